qmgr -c 'set hook hpcops_reaper_epilog enabled = true'
