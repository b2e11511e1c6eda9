"""Walks a tree of any depth by descriptors. It follows no link, and enters no other mount."""

import os
import stat
import time
from typing import Callable, Iterator, List, Optional, Tuple

from ..._judge.item import Item
from . import mounts
from .directories import OPEN_DIRECTORY, step

Visit = Callable[[int, str, os.stat_result], None]  # gets a directory's descriptor, a name in it, and its status


class KeptError(Exception):
    """The item must stay. The message says why."""


def walk(parent: int, item: Item, visit: Visit, until: float, leave: Optional[Visit] = None) -> None:
    """``visit`` gets each entry before what is below it, and ``leave`` gets each directory afterwards."""
    top = os.path.basename(item.path)
    # Only one directory is open at a time, since a tree can be deeper than a process has descriptors.
    above: List[Tuple[Iterator[str], int, str, os.stat_result]] = []
    here, names = os.dup(parent), iter([top])
    try:
        while True:
            for name in names:
                if time.monotonic() > until:
                    raise KeptError("it is too large to go through within reaper_residue_timeout")
                try:
                    status = os.lstat(name, dir_fd=here)
                except FileNotFoundError:
                    continue
                if not above and status.st_ino != item.inode:
                    raise KeptError("it was replaced")
                visit(here, name, status)
                if stat.S_ISDIR(status.st_mode):
                    above.append((names, os.fstat(here).st_ino, name, status))
                    here = _enter(here, name, status.st_ino, item.mount, unlock=leave is not None)
                    names = iter(os.listdir(here))
                    break
            else:
                if not above:
                    return
                names, inode, name, status = above.pop()
                here = step(here, "..", os.O_PATH)
                if os.fstat(here).st_ino != inode:
                    raise KeptError("a directory in it was moved")
                if leave:
                    leave(here, name, status)
    finally:
        os.close(here)


def _enter(here: int, name: str, inode: int, mount: int, unlock: bool) -> int:
    handle = os.open(name, OPEN_DIRECTORY | os.O_PATH, dir_fd=here)
    try:
        if mounts.identify(handle)[0] != mount:
            raise KeptError("it holds a mount point")
        status = os.fstat(handle)
        if status.st_ino != inode:
            raise KeptError("a directory in it was replaced")
        if unlock and status.st_mode & 0o700 != 0o700:
            os.chmod(f"/proc/self/fd/{handle}", 0o700)
        below = os.open(".", OPEN_DIRECTORY, dir_fd=handle)
    finally:
        os.close(handle)
    os.close(here)
    return below
