qmgr -c 'import hook hpcops_reaper_epilog application/x-python default -'
