#!/usr/bin/python3
"""Usage: keep HOW NAME [MEGABYTES]. Makes a file or a System V object, and holds it in some way until it is killed."""

import array
import ctypes
import os
import signal
import socket
import sys

libc = ctypes.CDLL(None)
libc.mmap.restype = libc.shmat.restype = ctypes.c_void_p
how, name, size = sys.argv[1], sys.argv[2], int((sys.argv[3:] or [1])[0]) << 20
CREATE, SHARED, ANONYMOUS = 0o1600, 0x1, 0x20


def opened():
    descriptor = os.open(name, os.O_RDWR | os.O_CREAT, 0o600)
    os.ftruncate(descriptor, size)
    return descriptor


def fill(descriptor, flags=SHARED):
    ctypes.memset(libc.mmap(None, ctypes.c_size_t(size), 3, flags, descriptor, ctypes.c_long(0)), 1, size)


if how == "mapped":
    descriptor = opened()
    fill(descriptor)
    os.close(descriptor)
elif how == "nameless":
    fill(-1, SHARED | ANONYMOUS)
elif how == "in-flight":
    ends, descriptor = socket.socketpair(), opened()
    ends[0].sendmsg([b"x"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [descriptor]))])
    os.close(descriptor)
elif how == "path-only":
    os.close(opened())
    os.open(name, os.O_PATH)
elif how == "listening":
    server = socket.socket(socket.AF_UNIX)
    server.bind(name)
elif how == "semaphore":
    libc.sem_open(name.encode(), os.O_CREAT, 0o600, 0)
elif how == "segment":
    ctypes.memset(libc.shmat(libc.shmget(int(name), ctypes.c_size_t(size), CREATE), None, 0), 1, size)
else:
    sys.exit(f"keep: {how}?")
open(f"/tmp/kept-{os.getpid()}", "w").close()
signal.pause()
