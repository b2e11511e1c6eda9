pbsnodes -c -N 'admin: bad DIMM' pb-n2
