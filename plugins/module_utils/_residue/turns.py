"""Lets one remover work on a node at a time, so that two do not take each other's removals for a user's changes."""

import contextlib
import fcntl
import os
import time
from typing import Iterator

from .._scan import memory


@contextlib.contextmanager
def taken(until: float) -> Iterator[bool]:
    """Yield whether another had its turn first. Go on without a turn if none comes. No safety depends on it."""
    has_waited = False
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            os.makedirs(memory.directory(), mode=0o700, exist_ok=True)
            descriptor = os.open(memory.directory(), os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            stack.callback(os.close, descriptor)
            stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # a forked reader that hangs shares the lock
            while memory.is_ours() and not _lock(descriptor) and time.monotonic() < until:
                has_waited = True
                time.sleep(0.05)
        yield has_waited


def _lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
