qmgr -c 'set hook hpcops_reaper_epilog event = execjob_end'
