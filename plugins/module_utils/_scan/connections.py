"""Reads what is connected to what: pipes, FIFOs, sockets, terminals, containers and FUSE mounts."""

import os
import stat
from typing import Callable, Dict, List, Mapping, Optional, Set, Tuple

from .._judge.snapshot import SOCKET, TCP, Connections, End, RemoteLink, Snapshot
from . import guard, proc, sockets

_FUSE = "/dev/fuse"
_NEVER_FIFOS = ("/dev/null", "/dev/pts/", "/dev/tty", "/proc/", "/sys/")

_Descriptors = Mapping[int, proc.Descriptors]  # by pid


class _Graph:
    def __init__(self) -> None:
        self.uses: Dict[int, List[End]] = {}
        self.holders: Dict[End, List[int]] = {}
        self.remote: Dict[int, List[RemoteLink]] = {}
        self.closed: Dict[int, List[float]] = {}
        self.ports: Dict[int, List[int]] = {}

    def use(self, pid: int, end: End) -> None:
        self.uses.setdefault(pid, []).append(end)

    def hold(self, pid: int, end: End) -> None:
        self.holders.setdefault(end, []).append(pid)

    def add_pipe(self, pid: int, pipe: str, mode: int) -> None:
        for access, side, other in ((stat.S_IRUSR, "read", "write"), (stat.S_IWUSR, "write", "read")):
            if mode & access:
                self.hold(pid, (pipe, side))
                self.use(pid, (pipe, other))


def read(snapshot: Snapshot, timeout: float, hung_paths: Set[str]) -> Connections:
    """``hung_paths`` gets the open files that cannot be looked at, so that the next call does not wait for them."""
    pids = [pid for pid, each in snapshot.processes.items() if each.state != "Z" and snapshot.is_in_reach(each)]
    rows, _ = guard.read_all(pids, proc.descriptors, timeout)
    found = {pid: proc.Descriptors(*row) for pid, row in rows.items() if row}
    own = proc.Descriptors(*proc.descriptors(os.getpid()) or ())
    graph = _Graph()
    for pid, each in found.items():
        for pipe, mode in each.pipes:
            graph.add_pipe(pid, pipe, mode)
        if each.pid_space not in ("", own.pid_space):
            graph.hold(pid, (each.pid_space, ""))
            graph.use(pid, (each.pid_space, ""))
    _add_fifos(graph, found, timeout, hung_paths)
    _add_terminals(graph, found)
    _add_fuse(graph, found, snapshot)
    sees_all = snapshot.own_uid == 0 and len(found) == len(pids)
    unread = _add_sockets(graph, found, own.net_space, sees_all, timeout)
    _turn_reverse_tunnels(graph, snapshot)
    unread.update(pid for pid in pids if pid not in rows)
    return Connections(graph.uses, graph.holders, unread, graph.remote, graph.closed, graph.ports)


def may_have_remote_links(snapshot: Snapshot, is_system: Callable[[int], bool]) -> bool:
    """Far quicker than ``read``. A container's connections are in its own network namespace, and may be root's."""
    has_units = any(each.unit for each in snapshot.processes.values())
    return (
        has_units
        or not all(map(is_system, sockets.owners_of_remote_links()))
        or has_other_networks(snapshot, is_system)
    )


def has_other_networks(snapshot: Snapshot, is_system: Callable[[int], bool]) -> bool:
    """Whether a user's process or a container has a network namespace of its own."""
    users = (pid for pid, each in snapshot.processes.items() if each.unit or not is_system(each.uid))
    return bool(set(map(proc.network, users)) - {"", proc.network(os.getpid())})


def only_pipes(pid: int) -> Optional[List[str]]:
    """Return its pipes, or None if it has a socket, a terminal's master, a FUSE mount or another PID namespace."""
    its, own = proc.descriptors(pid), proc.Descriptors(*proc.descriptors(os.getpid()) or ())
    found = proc.Descriptors(*its or ())
    serves = any(path == _FUSE or path.endswith("/ptmx") for _, path in found.files)
    if its is None or serves or found.sockets or found.pid_space not in ("", own.pid_space):
        return None
    return [pipe for pipe, _ in found.pipes]


def _add_sockets(graph: _Graph, found: _Descriptors, own_space: str, sees_all: bool, timeout: float) -> Set[int]:
    """Return the pids that may have a client which could not be seen."""
    holders: Dict[int, List[int]] = {}
    for pid, each in found.items():
        for inode in each.sockets:
            holders.setdefault(inode, []).append(pid)
    members = {each.net_space: pid for pid, each in found.items() if each.sockets and each.net_space}
    table = sockets.read({**members, own_space: os.getpid()}, own_space, timeout)
    unread = {pid for pid, each in found.items() if each.sockets and each.net_space in table.unread}
    for inode, link in table.remote:
        for pid in holders.get(inode, ()):
            graph.remote.setdefault(pid, []).append(link)
    for inode, port in table.ports.items():
        for pid in holders.get(inode, ()):
            graph.ports.setdefault(pid, []).append(port)
    now = proc.uptime()
    for inode, ages in table.closed.items():
        for pid in holders.get(inode, ()):
            graph.closed.setdefault(pid, []).extend(now - age for age in ages)
    for client, servers in table.servers.items():
        for server in servers:
            # The two ends of a socket pair make one channel.
            kind = TCP if client in table.over_tcp else SOCKET
            end = (f"{kind}{min(client, server)}-{max(client, server)}", str(server))
            graph.holders[end] = holders.get(server, [])
            for pid in holders.get(client, ()):
                graph.use(pid, end)
            if client not in holders and not sees_all:
                unread.update(graph.holders[end])
    return unread


def _turn_reverse_tunnels(graph: _Graph, snapshot: Snapshot) -> None:
    """An ssh that is a client of more than its sshd forwards a port with -R, for a client on the other host."""
    for pid, links in graph.remote.items():
        if snapshot.processes[pid].name == "ssh":
            outgoing = [each for each in links if not each.is_incoming]
            if len(outgoing) > 1 or any(channel.startswith(TCP) for channel, _ in graph.uses.get(pid, ())):
                tunnels = [each for each in outgoing if each.is_to_a_daemon] or outgoing
                links[:] = [each._replace(is_incoming=True) if each in tunnels else each for each in links]


def _add_fifos(graph: _Graph, found: _Descriptors, timeout: float, hung_paths: Set[str]) -> None:
    """Only stat tells a FIFO from a file, and it can hang, so it is used on names that several processes have open."""
    by_name: Dict[str, List[Tuple[int, int, str]]] = {}
    for pid, each in found.items():
        for number, path in each.files:
            if not path.startswith(_NEVER_FIFOS):
                by_name.setdefault(path.rpartition("/")[2], []).append((pid, number, path))
    by_path: Dict[str, List[Tuple[int, int]]] = {}
    for opened in by_name.values():
        if opened[0][0] != opened[-1][0]:  # more than one process has it
            for pid, number, path in opened:
                by_path.setdefault(path, []).append((pid, number))
    paths = list(by_path)

    def identify(index: int) -> Optional[str]:
        for pid, number in by_path[paths[index]]:
            try:
                status = os.stat(f"/proc/{pid}/fd/{number}")
            except OSError:
                continue
            return f"fifo:{status.st_dev}:{status.st_ino}" if stat.S_ISFIFO(status.st_mode) else None
        return None

    fifos, blocked = guard.read_all([at for at, path in enumerate(paths) if path not in hung_paths], identify, timeout)
    hung_paths.update(paths[index] for index in blocked)
    fifos.update((index, f"fifo:{path}") for index, path in enumerate(paths) if path in hung_paths)  # it may be one
    for index, fifo in fifos.items():
        if fifo:
            for pid, number in by_path[paths[index]]:
                graph.add_pipe(pid, fifo, proc.access(pid, number))


def _add_terminals(graph: _Graph, found: _Descriptors) -> None:
    """A process that has a pseudo-terminal open uses the one that holds its master."""
    for pid, each in found.items():
        for number, path in each.files:
            if path.endswith("/ptmx"):
                graph.hold(pid, (f"/dev/pts/{proc.terminal_number(pid, number)}", "master"))
            elif path.startswith(("/dev/pts/", "/dev/tty")) and path != "/dev/tty":
                graph.use(pid, (path, "master"))


def _add_fuse(graph: _Graph, found: _Descriptors, snapshot: Snapshot) -> None:
    """A mount such as sshfs is used without a connection that shows, so any process of its owner may be using it."""
    for pid, each in found.items():
        if any(path == _FUSE for _, path in each.files):
            graph.hold(pid, (_FUSE, str(snapshot.processes[pid].uid)))
    for pid in found:
        end = (_FUSE, str(snapshot.processes[pid].uid))
        if end in graph.holders:
            graph.use(pid, end)
