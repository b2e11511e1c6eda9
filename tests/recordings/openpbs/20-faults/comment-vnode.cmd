qmgr -c 'set node pb-n2[0] comment = "reaper: unkillable: job 900.pb-head.cluster.example, 1 process (was: new DIMM, ticket 4711) [v1]"'
