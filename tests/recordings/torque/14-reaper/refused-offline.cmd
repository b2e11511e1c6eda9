pbsnodes -o -N 'reaper: job 900.pb-head.cluster.example: 1 process survived SIGKILL [v1]' pb-n2
