#!/usr/bin/python3
"""Runs a command with a socket open. Usage: plug listen|accept|connect PATH|PORT COMMAND..."""

import os
import socket
import sys
import time

mode, address, *command = sys.argv[1:]
family, address = (socket.AF_INET, ("127.0.0.1", int(address))) if address.isdigit() else (socket.AF_UNIX, address)
sockets = [socket.socket(family)]
if mode == "connect":
    while sockets[0].connect_ex(address):
        time.sleep(0.05)
else:
    sockets[0].bind(address)
    sockets[0].listen()
    if mode == "accept":
        sockets.append(sockets[0].accept()[0])
for each in sockets:
    each.set_inheritable(True)
os.execvp(command[0], command)
