qmgr -c 'import hook hpcops_reaper_cleanup application/x-python default -'
