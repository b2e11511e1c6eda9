"""Lets one process at a time do something on a node. No safety depends on it, so a fault only gives up the turn."""

import contextlib
import fcntl
import os
import time
from typing import Callable, Iterator

from . import memory


@contextlib.contextmanager
def taken(until: float, name: str = "") -> Iterator[bool]:
    """Yield whether another had the turn first. Go on without it at the time ``until``.

    The turn with no name is for the node's memory. Its holder must not fork: a reader that hangs would keep it.
    """
    was_taken = False
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            os.makedirs(memory.directory(), mode=0o700, exist_ok=True)
            if memory.is_ours():
                path = os.path.join(memory.directory(), name and f"{name}.lock")
                descriptor = os.open(path, os.O_WRONLY | os.O_CREAT if name else os.O_RDONLY, 0o600)
                stack.callback(os.close, descriptor)
                while not _try(fcntl.lockf if name else fcntl.flock, descriptor):
                    was_taken = True
                    if time.monotonic() >= until:
                        break
                    time.sleep(0.02)
        yield was_taken


def _try(lock: Callable[[int, int], object], descriptor: int) -> bool:
    try:
        lock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
