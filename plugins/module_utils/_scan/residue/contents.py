"""Measures trees. All get a short turn before any gets a long one, so a huge tree cannot take the others' time."""

import os
import stat
import time
from array import array
from typing import Dict, List, NamedTuple, Sequence, Tuple

from ..._errors import ReaperError
from ..._judge.item import Item
from .. import guard
from . import directories, trees

_FIRST_TURN, _GROWTH = 1000, 8  # entries


class Contents(NamedTuple):
    size: int = 0
    changed: float = 0
    is_open: bool = False
    doubt: str = ""
    inodes: Sequence[int] = ()
    sockets: Sequence[str] = ()  # names
    directories: Sequence[str] = ()

    def describe(self, item: Item, doubt: str) -> Item:
        return item._replace(
            size=self.size,
            files=len(self.inodes) or 1,
            changed=max(item.changed, self.changed),
            is_open=self.is_open,
            doubt=doubt or self.doubt,
        )


def read(items: Sequence[Item], timeout: float) -> Dict[str, Contents]:
    """Return each tree's contents by its path. A hung file system holds up only its own trees."""
    by_mount: Dict[int, List[Item]] = {}
    for item in items:
        by_mount.setdefault(item.mount, []).append(item)
    until = time.monotonic() + timeout
    rows, _ = guard.read_all(list(by_mount), lambda mount: _in_turns(by_mount[mount], until), timeout + 1)
    hung = _packed(Contents(doubt="its file system does not answer"))
    found = {item.path: Contents._make(rows.get(item.mount, {}).get(item.path, hung)) for item in items}
    return {path: each._replace(inodes=array("Q", each.inodes)) for path, each in found.items()}


def _packed(contents: Contents) -> Tuple[object, ...]:
    """As bytes, the inodes take a fifth of the memory that a list does."""
    return (*contents[:4], array("Q", contents.inodes).tobytes(), *contents[5:])


def _in_turns(items: Sequence[Item], until: float) -> Dict[str, Tuple[object, ...]]:
    found = dict.fromkeys(
        (each.path for each in items), Contents(doubt="reaper_residue_timeout passed before its turn")
    )
    turn = float(_FIRST_TURN)
    with directories.Parents() as parents:
        while items and time.monotonic() < until:
            unfinished = []
            for item in items:
                if time.monotonic() > until:
                    break
                tree = _measure(parents, item, turn if len(items) > 1 else float("inf"), until)
                if tree.doubt == trees.TOO_LARGE:
                    unfinished.append(item)
                    tree = max(tree, found[item.path], key=lambda each: len(each.inodes))
                found[item.path] = tree
            items, turn = unfinished, turn * _GROWTH
    return {path: _packed(each) for path, each in found.items()}


def _measure(parents: directories.Parents, item: Item, turn: float, until: float) -> Contents:
    inodes = array("Q")
    sockets, below = [], []
    names_seen: Dict[int, int] = {}
    size, changed, modes, doubt = 0, 0.0, 0, ""

    def visit(_directory: int, name: str, status: os.stat_result) -> None:
        nonlocal size, changed, modes, doubt
        if len(inodes) >= turn:
            raise trees.KeptError(trees.TOO_LARGE)
        mode, inode, links = status.st_mode, status.st_ino, status.st_nlink
        inodes.append(inode)
        is_file = stat.S_ISREG(mode)
        if is_file and links > 1:
            names_seen[inode] = names_seen.get(inode, 0) + 1
        if not is_file or links == 1 or names_seen[inode] == links:  # or its data stays
            size += status.st_blocks * 512
        if status.st_ctime > changed:  # max() would take a tenth of the walk's time
            changed = status.st_ctime
        if is_file and status.st_atime > changed:
            changed = status.st_atime
        if status.st_uid != item.uid:
            doubt = "it holds another user's file"
        if is_file or not stat.S_ISLNK(mode):
            modes |= mode
        if is_file:
            return
        if stat.S_ISDIR(mode):
            below.append(name)
        elif stat.S_ISSOCK(mode):
            sockets.append(name)

    try:
        trees.walk(parents.of(item.path), item, visit, until)
    except (trees.KeptError, ReaperError) as error:
        doubt = doubt or str(error)
    except OSError as error:
        doubt = doubt or f"it could not be read: {error.strerror}"
    return Contents(size, changed, bool(modes & 0o022), doubt, inodes, sockets, below)
