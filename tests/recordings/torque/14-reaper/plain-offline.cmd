pbsnodes -o -N 'reaper: unkillable: job 900.pb-head.cluster.example, 1 process [v1]' pb-n2
