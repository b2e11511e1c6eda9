pbsnodes -r -C '' pb-n2
