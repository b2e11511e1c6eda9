qmgr -c 'set node pb-n2,pb-n2[0] state -= offline'
