qmgr -c 'set node pb-n2 comment = "reaper: rebooting: job 900.pb-head.cluster.example, 1 process, boot 0123abcd [v1]"'
