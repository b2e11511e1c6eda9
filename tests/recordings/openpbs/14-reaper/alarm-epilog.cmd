qmgr -c 'set hook hpcops_reaper_epilog alarm = 190'
