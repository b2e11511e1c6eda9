qmgr -c 'set node pb-n2 comment = "reaper: unkillable: job 900.pb-head.cluster.example, 1 process (was: admin: bad DIMM) [v1]"'
