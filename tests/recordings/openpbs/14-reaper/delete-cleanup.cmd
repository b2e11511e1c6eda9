qmgr -c 'delete hook hpcops_reaper_cleanup'
