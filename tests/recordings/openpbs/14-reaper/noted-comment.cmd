qmgr -c 'set node pb-n2 comment = "reaper: job 900.pb-head.cluster.example: 1 process survived SIGKILL (was: admin: bad DIMM) [v1]"'
