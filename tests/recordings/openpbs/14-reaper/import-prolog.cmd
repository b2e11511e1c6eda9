qmgr -c 'import hook hpcops_reaper_prolog application/x-python default -'
