pbsnodes -o -N 'reaper: rebooting: job 900.pb-head.cluster.example, 1 process, boot 0123abcd [v1]' pb-n2
