qmgr -c 'list hook'
