"""Asks the kernel for the tables that /proc lacks."""

import socket
import struct
from typing import Dict, Iterator, Tuple

_ERROR, _DONE, _DUMP_REQUEST = 2, 3, 0x301


def dump(protocol: int, kind: int, request: bytes) -> Iterator[bytes]:
    """Yield the table's rows. Raise OSError if this kernel has no such table."""
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, protocol) as channel:
        channel.send(struct.pack("=IHHII", 16 + len(request), kind, _DUMP_REQUEST, 1, 0) + request)
        while True:
            for its_kind, message in _parts(channel.recv(1 << 20), "=IH10x"):
                if its_kind == _ERROR or (its_kind == _DONE and any(message)):
                    raise OSError("this kernel does not give that table")
                if its_kind == _DONE:
                    return
                yield message


def attributes(data: bytes) -> Dict[int, bytes]:
    return dict(_parts(data, "=HH"))


def _parts(data: bytes, header: str) -> Iterator[Tuple[int, bytes]]:
    """Split messages, or their attributes. Each has a header that starts with its length and its type."""
    at, size = 0, struct.calcsize(header)
    while at + size <= len(data):
        length, kind = struct.unpack_from(header, data, at)
        yield kind, data[at + size : at + length]
        at += max(length + 3 & ~3, size)
