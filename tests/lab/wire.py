#!/usr/bin/python3
"""Runs a command with TCP sockets open. Usage: wire [PORT*CLIENTS] [HOST:PORT]... -- COMMAND..."""

import os
import socket
import sys
import time

wanted, command = sys.argv[1 : sys.argv.index("--")], sys.argv[sys.argv.index("--") + 1 :]
sockets, clients = [], 0
if "*" in wanted[0]:
    port, clients = map(int, wanted.pop(0).split("*"))
    sockets.append(socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True))
while wanted:
    try:
        sockets.append(socket.create_connection(wanted[0].rsplit(":", 1)))
        wanted.pop(0)
    except ConnectionRefusedError:
        time.sleep(0.05)
sockets += [sockets[0].accept()[0] for _ in range(clients)]
for each in sockets:
    each.set_inheritable(True)
os.execvp(command[0], command)
