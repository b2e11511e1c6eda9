pbsnodes -c -N '' pb-n2
