qmgr -c 'export hook hpcops_reaper_epilog application/x-python default'
