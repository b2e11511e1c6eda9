"""Finds which socket is a client of which, for Unix, TCP and UDP sockets, by their inode numbers."""

import hashlib
import os
import socket
import struct
from collections import Counter
from typing import Collection, Dict, Iterator, List, Mapping, NamedTuple, Optional, Sequence, Set, Tuple

from .._judge.snapshot import POLLS, TICKS, RemoteLink
from . import guard, netlink
from .logins import from_hex

_NETLINK_SOCK_DIAG, _BY_FAMILY = 4, 20
_NAME, _FILE, _PEER, _WAITING = range(4)  # the attributes of a Unix socket; asking for each is a bit in that place
_LISTENING = 10
_FIRST_USERS_PORT = 1024
_ESTABLISHED, _TIME_WAIT = "01", "06"
TIME_WAIT_LASTS = 60  # seconds
_POLLS_AT_ONE_END = (POLLS + 1) // 2  # between two hosts, each remembers only those that it has closed
_CLONE_NEWNET = 0x40000000
_IPV4_IN_IPV6 = ("0000000000000000FFFF0000", "00000000000000000000FFFF")  # in either byte order
_LOOPBACK = ("7F", "00000000000000000000000001000000")


class _Unix(NamedTuple):
    inode: int
    listens: bool
    name: bytes  # a socket that a listener has accepted has the listener's
    peer: int
    waiting: Sequence[int]  # clients that have connected, and are not yet accepted


class _Inet(NamedTuple):
    inode: int  # 0 until it is accepted
    listens: bool  # a UDP socket listens if it is not connected
    local: str
    remote: str
    is_established: bool
    uid: int
    closed_ago: Optional[float] = None  # the end that closes first remembers the connection for a minute


class Sockets(NamedTuple):
    servers: Dict[int, List[int]]  # by client: the socket at the other end, and the listener that accepted it
    over_tcp: Collection[int]  # those of the clients that use TCP
    unread: List[str]  # network namespaces
    remote: List[Tuple[int, RemoteLink]]  # each with its socket, or its listener's until it is accepted
    closed: Dict[int, List[float]]  # by listener: how long ago its connections from this host were closed
    ports: Dict[int, int]  # by listener, for those that other hosts can reach


def read(members: Mapping[str, int], own: str, timeout: float) -> Sockets:
    """``members`` gives a pid in each network namespace, and ``own`` is the caller's namespace."""
    spaces = sorted(members, key=lambda space: space != own)  # the reader cannot come back to its own

    def tables(index: int) -> Optional[Tuple[List[Tuple[object, ...]], ...]]:
        pid = members[spaces[index]]
        try:
            if spaces[index] != own:
                _enter(pid)
            kinds = (_unix_sockets(), _inet_sockets("tcp"), _inet_sockets("udp"))
            return tuple([tuple(each) for each in kind] for kind in kinds)
        except (OSError, ImportError):
            return None

    found, _ = guard.read_all(range(len(spaces)), tables, timeout)
    read = {spaces[index]: each for index, each in found.items() if each}
    servers = _unix_servers([_Unix(*row) for unix, _, _ in read.values() for row in unix])
    by_space = {space: [_Inet(*row) for row in tcp] for space, (_, tcp, _) in read.items()}
    over_tcp, remote = _tcp_servers(by_space)
    closed: Dict[int, List[float]] = {}
    for listener, polls in (each for tcp in by_space.values() for each in _polls(tcp)):
        if _is_with_another_host(polls[0]):
            from_any_port = polls[0]._replace(remote=polls[0].remote.partition(":")[0] + ":0")
            remote.append((listener.inode, _remote_link(from_any_port, is_incoming=True)))
        else:
            closed.setdefault(listener.inode, []).extend(each.closed_ago or 0 for each in polls)
    for _, _, udp in read.values():
        servers.update(_udp_servers([_Inet(*row) for row in udp]))
    unread = [space for space in spaces if space not in read]
    ports = {each.inode: _port(each.local) for each in by_space.get(own, ()) if _serves_other_hosts(each)}
    return Sockets({**servers, **over_tcp}, over_tcp, unread, remote, closed, ports)


def _unix_servers(sockets: Sequence[_Unix]) -> Dict[int, List[int]]:
    names = {each.inode: each.name for each in sockets}
    listeners = {each.name: each.inode for each in sockets if each.listens}
    servers = {client: [each.inode] for each in sockets for client in each.waiting}
    for each in sockets:
        theirs = names.get(each.peer, b"")
        if each.peer and not (each.name and (each.name in listeners or not theirs)):
            servers[each.inode] = [each.peer, *([listeners[theirs]] if theirs in listeners else [])]
    return servers


def _tcp_servers(by_space: Mapping[str, Sequence[_Inet]]) -> Tuple[Dict[int, List[int]], List[Tuple[int, RemoteLink]]]:
    """Return the servers on this node by their clients, and the connections with other hosts.

    If the listener has been closed, nothing says which end is the server, so each counts as the other's.
    Between hosts, a port that the kernel would not have chosen is the server's.
    """
    listeners: Dict[Tuple[str, str], List[int]] = {}
    ends: Dict[Tuple[str, str, str], Tuple[str, int]] = {}
    for space, sockets in by_space.items():
        for each in sockets:
            if each.listens:
                listeners.setdefault((space, _as_bound(each.local)), []).append(each.inode)
            else:
                ends[_scope(space, each.local), each.local, each.remote] = (space, each.inode)

    def listening(space: str, endpoint: str) -> List[int]:
        return listeners.get((space, endpoint)) or listeners.get((space, endpoint.partition(":")[2]), [])

    servers = {}
    for (scope, local, remote), (space, inode) in ends.items():
        other = ends.get((scope, remote, local))
        if other and inode and not listening(space, local):
            servers[inode] = [each for each in (other[1], *listening(other[0], remote)) if each]
    links, chosen = [], _ephemeral_ports()
    for space, sockets in by_space.items():
        for each in (each for each in sockets if _is_remote(each) and ("", each.remote, each.local) not in ends):
            own = listening(space, each.local)
            port = _port(each.local)
            link = _remote_link(each, bool(own) or (port >= _FIRST_USERS_PORT and port not in chosen))
            links += [(inode, link) for inode in ([each.inode] if each.inode else []) + own]
    return servers, links


def _polls(sockets: Sequence[_Inet]) -> Iterator[Tuple[_Inet, List[_Inet]]]:
    """Return each listener to which one host has lately connected again and again, with those connections."""
    listeners = {_as_bound(each.local): each for each in sockets if each.listens}
    found: Dict[Tuple[_Inet, str], List[_Inet]] = {}
    for each in (each for each in sockets if each.closed_ago is not None):
        ends = (each.local,) if _is_with_another_host(each) else (each.local, each.remote)
        for listener in filter(None, (listeners.get(end) or listeners.get(end.partition(":")[2]) for end in ends)):
            found.setdefault((listener, each.remote.partition(":")[0]), []).append(each)
    for (listener, _), closed in found.items():
        if len(closed) >= (_POLLS_AT_ONE_END if _is_with_another_host(closed[0]) else POLLS):
            yield listener, closed


def owners_of_remote_links() -> Set[int]:
    """Return the uids that have a TCP connection with another host, or wait for one, in the caller's namespace."""
    return {each.uid for each in _inet_sockets("tcp") if _is_remote(each) or _serves_other_hosts(each)}


def polled() -> Dict[str, List[int]]:
    """Return, by address, the ports of other hosts to which this one has lately connected again and again."""
    closed = (each for each in _inet_sockets("tcp") if each.closed_ago is not None and _is_with_another_host(each))
    found: Dict[str, List[int]] = {}
    for endpoint, times in Counter(each.remote for each in closed).items():
        if times >= _POLLS_AT_ONE_END:
            found.setdefault(from_hex(endpoint.partition(":")[0]), []).append(_port(endpoint))
    return found


def _serves_other_hosts(each: _Inet) -> bool:
    return each.listens and not _scope("any", each.local)


def _port(endpoint: str) -> int:
    return int(endpoint.partition(":")[2], 16)


def _is_remote(connection: _Inet) -> bool:
    return connection.is_established and _is_with_another_host(connection)


def _is_with_another_host(connection: _Inet) -> bool:
    here, there = (each.partition(":")[0] for each in (connection.local, connection.remote))
    return here != there and not _scope("any", connection.remote)


def _remote_link(connection: _Inet, is_incoming: bool) -> RemoteLink:
    local, remote = (
        (from_hex(address), port)
        for address, _, port in (each.partition(":") for each in (connection.local, connection.remote))
    )
    digest = hashlib.blake2b(repr(sorted((local, remote))).encode(), digest_size=8).digest()
    return RemoteLink(int.from_bytes(digest, "big"), remote[0], is_incoming, int(remote[1], 16) < _FIRST_USERS_PORT)


def _ephemeral_ports() -> range:
    with open("/proc/sys/net/ipv4/ip_local_port_range", encoding="ascii") as file:
        first, last = map(int, file.read().split())
    return range(first, last + 1)


def _udp_servers(sockets: Sequence[_Inet]) -> Dict[int, List[int]]:
    bound: Dict[str, List[int]] = {}
    for each in sockets:
        bound.setdefault(_as_bound(each.local), []).append(each.inode)
    servers = {}
    for each in sockets:
        address, _, port = each.remote.partition(":")
        # A socket that is connected to this very host sends from the address that it sends to.
        if not each.listens and (address.endswith(_LOOPBACK) or each.local.startswith(address)):
            servers[each.inode] = bound.get(each.remote) or bound.get(port, [])
    return servers


def _as_bound(endpoint: str) -> str:
    """Return the port alone for a socket that is bound to every address."""
    address, _, port = endpoint.partition(":")
    return endpoint if address.strip("0") else port


def _scope(space: str, endpoint: str) -> str:
    """Each network namespace has loopback addresses of its own."""
    address = endpoint.partition(":")[0]
    return space if address == _LOOPBACK[1] or (len(address) == 8 and address.endswith(_LOOPBACK[0])) else ""


def _enter(pid: int) -> None:
    import ctypes

    with open(f"/proc/{pid}/ns/net", "rb") as space:
        if ctypes.CDLL(None).setns(space.fileno(), _CLONE_NEWNET):
            raise OSError("cannot enter the network namespace")


def _unix_sockets() -> Iterator[_Unix]:
    wanted = sum(1 << each for each in (_NAME, _FILE, _PEER, _WAITING))
    request = struct.pack("=BBHIII8x", socket.AF_UNIX, 0, 0, 0xFFFFFFFF, 0, wanted)
    for message in netlink.dump(_NETLINK_SOCK_DIAG, _BY_FAMILY, request):
        state, inode = struct.unpack_from("=2xBxI", message)
        attributes = netlink.attributes(message[16:])
        peers = [number for (number,) in struct.iter_unpack("=I", attributes.get(_PEER, bytes(4)))]
        waiting = [number for (number,) in struct.iter_unpack("=I", attributes.get(_WAITING, b""))]
        name = attributes.get(_NAME, b"") + attributes.get(_FILE, b"")
        yield _Unix(inode, state == _LISTENING, name, peers[0], waiting)


def _inet_sockets(protocol: str) -> Iterator[_Inet]:
    for table in filter(os.path.exists, (f"/proc/self/net/{protocol}", f"/proc/self/net/{protocol}6")):
        with open(table, encoding="ascii") as lines:
            for fields in (line.split() for line in list(lines)[1:]):
                local, remote = (each[24:] if each.startswith(_IPV4_IN_IPV6) else each for each in fields[1:3])
                state, inode, uid = fields[3], int(fields[9]), int(fields[7])
                closed_ago = TIME_WAIT_LASTS - int(fields[5][3:], 16) / TICKS if state == _TIME_WAIT else None
                yield _Inet(inode, remote.endswith(":0000"), local, remote, state == _ESTABLISHED, uid, closed_ago)
