qmgr -c 'set hook hpcops_reaper_cleanup event = exechost_periodic'
