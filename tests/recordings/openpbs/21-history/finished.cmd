qstat -x -f -F json 1.pb-head.cluster.example
