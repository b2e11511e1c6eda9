"""Writes to the node's syslog. The C library's syslog() waits for ever on a hung daemon; this gives up."""

import os
import socket
from typing import Iterable

from ._text import printable, shorten

NOTICE, ERROR = 5, 3
_DAEMON = 3 << 3


def log(messages: Iterable[str], severity: int = NOTICE) -> None:
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.settimeout(1)
            channel.connect("/dev/log")
            for message in messages:
                line = f"<{_DAEMON | severity}>hpcops.reaper[{os.getpid()}]: {shorten(printable(message), 900)}"
                channel.send(line.encode())
    except OSError:
        return  # a node without syslog still gets cleaned
