"""Finds the processes that have a file open, mapped or as their directory, in whichever namespace."""

import os
import stat
from typing import Collection, Dict, List, NamedTuple, Optional, Set, Tuple

from ..._judge.snapshot import Snapshot
from .. import guard, proc
from . import mounts

File = Tuple[str, int]  # a device and an inode: a name may have been deleted, or differ in another namespace
_Use = Tuple[File, bool]  # and whether it is writable


class Holders(NamedTuple):
    files: Dict[File, List[int]]
    written: Set[File]  # those that some holder can write to
    segments: Dict[int, List[int]]
    sockets: Dict[str, List[int]]  # by the last part of the path that they are bound to
    tables: Dict[int, mounts.Mounts]  # by a pid in each mount namespace that stays
    unread: List[int]


def read(snapshot: Snapshot, devices: Collection[str], doomed: Collection[int], timeout: float) -> Holders:
    """Only files on these ``devices`` matter. The mounts of ``doomed`` processes will go with them."""
    pids = [pid for pid, each in snapshot.processes.items() if each.state != "Z" and snapshot.is_in_reach(each)]
    tables = {pid: _mounts_of(pid) for pid in _one_in_each(sorted(pids, key=doomed.__contains__), "ns/mnt", "root")}
    device_of = {n: each.device for table in tables.values() for n, each in table.items() if each.device in devices}
    bound = {inode: name for pid in _one_in_each(pids, "ns/net") for inode, name in _bound_sockets(pid)}
    own_ipc = _link("self", "ns/ipc")

    def holdings(pid: int) -> Tuple[Set[_Use], Set[int], Set[str]]:
        descriptors = proc.Descriptors(*proc.descriptors(pid) or ())
        opened = [*(_open_file(pid, n, device_of) for n, _ in descriptors.files), *_directories(pid, device_of)]
        mapped, segments = _mappings(pid, devices) if snapshot.processes[pid].unreadable != "blocked" else ((), ())
        names = {bound[inode] for inode in descriptors.sockets if inode in bound}
        return {*filter(None, opened), *mapped}, set(segments if _link(pid, "ns/ipc") == own_ipc else ()), names

    found, unread = guard.read_all(pids, holdings, timeout)
    lasting = {pid: table for pid, table in tables.items() if pid not in doomed}
    holders = Holders({}, set(), {}, {}, lasting, unread)
    for pid, (files, segments, names) in found.items():
        for file in {file for file, _ in files}:
            holders.files.setdefault(file, []).append(pid)
        holders.written.update(file for file, is_writable in files if is_writable)
        for segment in segments:
            holders.segments.setdefault(segment, []).append(pid)
        for name in names:
            holders.sockets.setdefault(name, []).append(pid)
    return holders


def _link(pid: object, name: str) -> str:
    try:
        return os.readlink(f"/proc/{pid}/{name}")
    except OSError:
        return ""


def _one_in_each(pids: List[int], *links: str) -> List[int]:
    first: Dict[Tuple[str, ...], int] = {}
    for pid in (os.getpid(), *pids):
        first.setdefault(tuple(_link(pid, each) for each in links), pid)
    return list(first.values())


def _mounts_of(pid: int) -> mounts.Mounts:
    try:
        return mounts.read(pid)
    except OSError:
        return {}


def _bound_sockets(pid: int) -> List[Tuple[int, str]]:
    try:
        with open(f"/proc/{pid}/net/unix", "rb") as file:
            rows = [line.split(None, 7) for line in file.read().split(b"\n")[1:]]
    except OSError:
        return []
    return [(int(row[6]), os.fsdecode(row[7].rpartition(b"/")[2])) for row in rows if row[7:] and row[6].isdigit()]


def _open_file(pid: object, descriptor: int, device_of: Dict[int, str]) -> Optional[_Use]:
    try:
        mount, inode = mounts.identify(descriptor, pid)
        if mount not in device_of:
            return None
        link = f"/proc/{pid}/fd/{descriptor}"
        return (device_of[mount], inode or os.stat(link).st_ino), bool(os.lstat(link).st_mode & stat.S_IWUSR)
    except (OSError, ValueError):
        return None


def _directories(pid: int, device_of: Dict[int, str]) -> List[Optional[_Use]]:
    found = []
    for link in ("cwd", "root"):
        try:
            descriptor = os.open(f"/proc/{pid}/{link}", os.O_PATH)
        except OSError:
            continue
        found.append(_open_file("self", descriptor, device_of))
        os.close(descriptor)
    return found


def _mappings(pid: int, devices: Collection[str]) -> Tuple[Collection[_Use], Collection[int]]:
    files, segments = set(), set()
    try:
        with open(f"/proc/{pid}/maps", "rb") as file:
            rows = {tuple(line.split(None, 5)[1:]) for line in file if b"/" in line}
    except OSError:
        return (), ()
    for access, _, numbers, inode, path in rows:
        device = ":".join(str(int(each, 16)) for each in numbers.split(b":"))
        if path.startswith(b"/SYSV"):
            segments.add(int(inode))
        elif device in devices:
            files.add(((device, int(inode)), access[1::2] == b"ws"))
    return files, segments
