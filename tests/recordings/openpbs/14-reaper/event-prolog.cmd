qmgr -c 'set hook hpcops_reaper_prolog event = execjob_begin'
