pbsnodes -r -C 'admin: bad DIMM' pb-n2
