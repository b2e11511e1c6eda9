qmgr -c 'export hook hpcops_reaper_cleanup application/x-python default'
