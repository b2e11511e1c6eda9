qmgr -c 'create hook hpcops_reaper_cleanup'
