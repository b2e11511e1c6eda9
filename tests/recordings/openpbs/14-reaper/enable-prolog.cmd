qmgr -c 'set hook hpcops_reaper_prolog enabled = true'
