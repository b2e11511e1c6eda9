qstat -x -f -F json 1.pb-head.cluster.example 900.pb-head.cluster.example
