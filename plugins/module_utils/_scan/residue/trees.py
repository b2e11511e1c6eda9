"""Walks a tree of any depth by descriptors. It follows no link, and enters no other mount."""

import os
import stat
import time
from typing import Callable, Iterator, List, Optional, Tuple

from ..._judge.item import Item
from . import mounts
from .directories import OPEN_DIRECTORY, step

TOO_LARGE = "it is too large to go through within reaper_residue_timeout"

Visit = Callable[[int, str, os.stat_result], None]  # gets a directory's descriptor, a name in it, and its status


class KeptError(Exception):
    """The item must stay. The message says why."""


def walk(parent: int, item: Item, visit: Visit, until: float, leave: Optional[Visit] = None) -> None:
    """``visit`` gets each entry before what is below it, and ``leave`` gets each directory afterwards."""
    # Besides the parent, only one directory is open at a time: a tree can be deeper than a process has descriptors.
    above: List[Tuple[Iterator[str], str, os.stat_result]] = []
    here, names = parent, iter([item.path.rpartition("/")[2]])
    try:
        while True:
            for name in names:
                if time.monotonic() > until:
                    raise KeptError(TOO_LARGE)
                try:
                    status = os.lstat(name, dir_fd=here)
                except FileNotFoundError:
                    continue
                if not above and status.st_ino != item.inode:
                    raise KeptError("it was replaced")
                visit(here, name, status)
                if stat.S_ISDIR(status.st_mode):
                    here, left = _enter(here, name, status, item.mount, unlock=leave is not None), here
                    if above:
                        os.close(left)
                    above.append((names, name, status))
                    names = iter(os.listdir(here))
                    break
            else:
                if not above:
                    return
                names, name, status = above.pop()
                if above:
                    here = step(here, "..", os.O_PATH)
                    if os.fstat(here).st_ino != above[-1][2].st_ino:
                        raise KeptError("a directory in it was moved")
                else:
                    here, left = parent, here
                    os.close(left)
                if leave:
                    leave(here, name, status)
    finally:
        if here != parent:
            os.close(here)


def _enter(here: int, name: str, listed: os.stat_result, mount: int, unlock: bool) -> int:
    is_locked = unlock and listed.st_mode & 0o700 != 0o700
    handle = os.open(name, OPEN_DIRECTORY | (os.O_PATH if is_locked else 0), dir_fd=here)
    try:
        if mounts.identify(handle)[0] != mount:
            raise KeptError("it holds a mount point")
        if os.fstat(handle).st_ino != listed.st_ino:
            raise KeptError("a directory in it was replaced")
        if is_locked:
            os.chmod(f"/proc/self/fd/{handle}", 0o700)
            return step(handle, ".")
    except BaseException:
        os.close(handle)
        raise
    return handle
