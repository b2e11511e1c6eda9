qmgr -c 'set hook hpcops_reaper_cleanup enabled = true'
