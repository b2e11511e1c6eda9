qmgr -c 'set hook hpcops_reaper_cleanup enabled = false, event = periodic'
