"""PID 1 of a lab host: gives it its own files, collects its syslog, reaps, and ends when its standard input does."""

import ctypes
import json
import os
import select
import signal
import socket
import sys

libc = ctypes.CDLL(None, use_errno=True)
BIND = 0x1000 | 0x4000
READ_ONLY = 0x1000 | 0x20 | 0x1  # remounts this one mount, and not its file system
DETACH = 2
DEVICES = {
    "null": (1, 3),
    "zero": (1, 5),
    "full": (1, 7),
    "random": (1, 8),
    "urandom": (1, 9),
    "tty": (5, 0),
    "ptmx": (5, 2),
    "fuse": (10, 229),
}


def call(function, *arguments):
    if getattr(libc, function)(*(each.encode() if isinstance(each, str) else each for each in arguments)):
        raise OSError(ctypes.get_errno(), f"{function}{arguments} failed")


def mount(source, target, kind="", options="", flags=0):
    os.makedirs(target, exist_ok=True)
    call("mount", source, target, kind, ctypes.c_ulong(flags), options)


def furnish(name, own, home, keep, writable, root):
    """With ``root``, the host boots from an overlay on that directory, and can write only to the lab's own files."""
    socket.sethostname(name)
    # What is about to be covered, such as a Python under /root, is mounted back from these.
    kept = {path: os.open(path, os.O_PATH) for path in (*keep, *writable)}
    top = f"{own}/root" if root else ""
    if root:
        mount("overlay", top, "overlay", f"lowerdir={root},upperdir={own}/changes,workdir={own}/changes-work")
        mount("proc", f"{top}/proc", "proc")
    mount("overlay", f"{top}/etc", "overlay", f"lowerdir={root}/etc,upperdir={own}/etc,workdir={own}/work")
    mount("tmpfs", f"{own}/dev", "tmpfs", "mode=755")
    for device, (major, minor) in DEVICES.items():
        os.mknod(f"{own}/dev/{device}", 0o20666, os.makedev(major, minor))
    for link, target in (("fd", ""), ("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2")):
        os.symlink(f"/proc/self/fd{target}", f"{own}/dev/{link}")
    mount(f"{own}/dev", f"{top}/dev", flags=BIND)
    mount("devpts", f"{top}/dev/pts", "devpts", "newinstance,ptmxmode=666,mode=620,gid=5")
    for path in ("/tmp", "/dev/shm"):
        mount("tmpfs", top + path, "tmpfs", "mode=1777")
    for path in ("/run", "/root", "/var/spool", "/var/lib/munge", "/var/lib/sudo"):
        mount("tmpfs", top + path, "tmpfs", "mode=755")
    mount(f"{own}/log", f"{top}/var/log", flags=BIND)
    mount(home, f"{top}/home", flags=BIND)
    os.makedirs(f"{own}/sbin", 0o755, exist_ok=True)
    mount(f"{own}/sbin", f"{top}/usr/local/sbin", flags=BIND)  # setup installs the node's command there
    for path, handle in sorted(kept.items()):
        mount(f"/proc/self/fd/{handle}", top + path, flags=BIND)
        os.close(handle)
        if root and path not in writable:
            mount("", top + path, flags=READ_ONLY)
    mount("sysfs", f"{top}/sys", "sysfs")
    mount("tmpfs", f"{top}/sys/fs/cgroup", "tmpfs", "mode=755")
    mount("cgroup", f"{top}/sys/fs/cgroup/freezer", "cgroup", "freezer")
    mount("cgroup2", f"{top}/sys/fs/cgroup/unified", "cgroup2")
    if root:
        os.chdir(top)
        call("pivot_root", ".", ".")
        call("umount2", ".", DETACH)
        os.chdir("/")


def main():
    os.umask(0)
    furnish(**json.loads(sys.argv[1]))
    syslog = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    syslog.bind("/dev/log")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel then reaps
    print("up", flush=True)
    with open("/var/log/syslog", "ab", buffering=0) as log:
        while sys.stdin not in select.select([syslog, sys.stdin], [], [])[0]:
            log.write(syslog.recv(65536) + b"\n")


main()
