qmgr -c 'set node pb-n2[0] comment = "new DIMM, ticket 4711"'
