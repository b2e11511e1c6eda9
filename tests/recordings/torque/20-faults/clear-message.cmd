momctl -h pb-n2 -q clearmsg
