"""Writes to the node's syslog. The C library's syslog() waits for ever on a hung daemon; this gives up."""

import os
import socket
import time
from typing import Iterable

from ._text import counted, printable, shorten

NOTICE, ERROR = 5, 3
_DAEMON = 3 << 3
_PER_LINE = 0.001  # more than a healthy daemon takes, so that it loses nothing of a large kill

# The seconds that this process may still wait for the daemon. Errors have their own, which notices cannot use up.
_patience = {NOTICE: 1.0, ERROR: 1.0}


def log(messages: Iterable[str], severity: int = NOTICE) -> None:
    """Once the daemon has been too slow, a line that it cannot take at once is left out."""
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.connect("/dev/log")
            lost = sum(not _send(channel, message, severity) for message in messages)
            if lost:
                _send(channel, f"syslog is too slow, so {counted(lost, 'line')} were left out", ERROR)
    except OSError:
        return  # a node without syslog still gets cleaned


def _send(channel: socket.socket, message: str, severity: int) -> bool:
    line = f"<{_DAEMON | severity}>hpcops.reaper[{os.getpid()}]: {shorten(printable(message), 900)}"
    began = time.monotonic()
    channel.settimeout(max(_patience[severity], 0))
    try:
        channel.send(line.encode())
    except (BlockingIOError, socket.timeout):
        _patience[severity] = 0
        return False
    _patience[severity] = min(_patience[severity] + _PER_LINE - (time.monotonic() - began), 1)
    return True
