qstat -x -f -F json '8[7].pb-head.cluster.example'
