qmgr -c 'set hook hpcops_reaper_prolog alarm = 190'
