qmgr -c 'unset node pb-n2 comment'
