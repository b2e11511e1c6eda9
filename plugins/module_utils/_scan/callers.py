"""Finds the hosts that may be polling a server here.

A client that closes first leaves no socket on the server's node. Only the kernel's cache of TCP metrics remembers its
host, and not the port. The client's own node knows the rest. Where that cannot be asked, a short watch tells a poll
from a single call, such as one of the scheduler's.
"""

import socket
import struct
import time
from typing import Iterator, List

from . import netlink
from .sockets import TIME_WAIT_LASTS

WATCH = 10  # seconds
_NETLINK_GENERIC, _FAMILIES, _GET_FAMILY, _GET_METRICS = 16, 16, 3, 1
_FAMILY_ID, _FAMILY_NAME, _AGE = 1, 2, 3
_ADDRESSES = ((socket.AF_INET, 1, 11), (socket.AF_INET6, 2, 12))  # the attributes with the peer's, and this node's


def recent(seconds: float = TIME_WAIT_LASTS) -> List[str]:
    """Return "PEER OWN", two addresses, for each other host with which a TCP connection has lately been closed."""
    try:
        return sorted(set(_recent(seconds)))
    except OSError:
        return []


def watch(seconds: float = WATCH) -> List[str]:
    """Wait, and return those that have called meanwhile."""
    time.sleep(seconds)
    return recent(seconds)


def _recent(seconds: float) -> Iterator[str]:
    for family in map(netlink.attributes, _dump(_FAMILIES, _GET_FAMILY)):
        if family.get(_FAMILY_NAME) != b"tcp_metrics\0":
            continue
        for row in map(netlink.attributes, _dump(struct.unpack("=H", family[_FAMILY_ID])[0], _GET_METRICS)):
            is_recent = struct.unpack("=Q", row[_AGE])[0] < seconds * 1000
            for kind, peer, own in _ADDRESSES:
                if is_recent and own in row and row[peer] != row[own]:
                    yield f"{socket.inet_ntop(kind, row[peer])} {socket.inet_ntop(kind, row[own])}"


def _dump(family: int, command: int) -> List[bytes]:
    return [row[4:] for row in netlink.dump(_NETLINK_GENERIC, family, struct.pack("=BB2x", command, 1))]
