pbsnodes -o -N 'reaper: unkillable: job 900.pb-head.cluster.example, 1 process (was: admin: bad DIMM) [v1]' pb-n2
