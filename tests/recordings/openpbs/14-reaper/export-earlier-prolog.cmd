qmgr -c 'export hook hpcops_reaper_prolog application/x-python default'
