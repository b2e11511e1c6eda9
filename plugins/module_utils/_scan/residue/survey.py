"""Looks into a node's residue: how large each item is, who holds it, and what else keeps it."""

import os
import stat
import time
from collections import defaultdict
from typing import Collection, Dict, List, NamedTuple, Set, Tuple

from ..._errors import ReaperError
from ..._judge.item import CGROUP, OTHER_FILE, QUEUE, SEMAPHORES, TREE, Item
from ..._judge.snapshot import Snapshot
from ..._policy import SYSV, Policy
from .. import guard, names
from . import cgroups, directories, holders, sysv, trees
from .holders import Holders
from .listing import Listing
from .mounts import Mounts


class Survey(NamedTuple):
    items: List[Item]
    users: Dict[int, str]
    held_inodes: Collection[int] = ()


def survey(listing: Listing, policy: Policy, snapshot: Snapshot, doomed: Collection[int] = ()) -> Survey:
    table, items = listing.mounts, list(listing.items)
    if not items:
        return Survey([], {})
    users = names.of_users({item.uid for item in items}, policy.read_timeout)
    devices = {table[mount].device for mount in {item.mount for item in items} if mount}
    found = holders.read(snapshot, devices, set(doomed), policy.read_timeout)
    inodes = {inode for _, inode in found.files}
    pinned_names = {path.rpartition("/")[2] for device, path in found.pinned if device in devices}
    trees_by_mount: Dict[int, List[int]] = {}
    for index, item in enumerate(items):
        # Nearly all of a great many files are plain and unheld, and for those this is all the work.
        is_plain = item.mount and item.form not in (TREE, OTHER_FILE) and item.inode not in inodes and not item.job
        if not is_plain or item.uid not in users or (pinned_names and os.path.basename(item.path) in pinned_names):
            items[index] = _inspect(item, found, table, users, snapshot, policy)
            if item.form == TREE and not _pinned(item, found, table):
                trees_by_mount.setdefault(item.mount, []).append(index)

    until = time.monotonic() + policy.residue_timeout

    def measure(mount: int) -> List[Tuple[object, ...]]:
        return [tuple(_measure(items[at], table[mount].device, found, inodes, until)) for at in trees_by_mount[mount]]

    measured, _ = guard.read_all(list(trees_by_mount), measure, policy.residue_timeout + 1)
    for mount, indexes in trees_by_mount.items():
        hung = [items[at]._replace(doubt="its file system does not answer") for at in indexes]
        for index, row in zip(indexes, measured.get(mount, hung)):
            items[index] = Item._make(row)
    return Survey(items, users, inodes)


def _inspect(
    item: Item, found: Holders, table: Mounts, users: Dict[int, str], snapshot: Snapshot, policy: Policy
) -> Item:
    if item.form == CGROUP:
        return item._replace(holders=cgroups.members(item))
    doubt = item.doubt
    if item.form in (SEMAPHORES, QUEUE):  # these show no holder, so the last user counts as one while it runs
        last = item.holders if item.form == QUEUE else (sysv.last_user(item),)
        pids = [pid for pid in last if pid in snapshot.processes and snapshot.processes[pid].state != "Z"]
    elif item.kind == SYSV:
        pids = found.segments.get(item.inode, [])
    else:
        pids = _holders_of(os.path.basename(item.path), item.mode, (table[item.mount].device, item.inode), found)
        doubt = _pinned(item, found, table)
        item = item._replace(is_input=item.is_input and (table[item.mount].device, item.inode) not in found.written)
    if policy.is_system(item.uid):
        doubt = doubt or "a system account owns it"
    elif item.uid not in users:  # such as a subordinate uid, which belongs to some user's container
        doubt = doubt or "its owner's name did not resolve"
    elif item.user not in ("", users[item.uid], str(item.uid)):
        doubt = doubt or "its owner is not the user whom its path names"
    if item.form == TREE and snapshot.own_uid != 0:
        doubt = doubt or "only root can see who is in a directory"
    if item.form == TREE and found.unread:
        doubt = doubt or f"what process {found.unread[0]} holds could not be read"
    return item._replace(holders=tuple(pids), doubt=doubt)


def _pinned(item: Item, found: Holders, table: Mounts) -> str:
    return found.pinned.get(table[item.mount].place_of(item.path), "")


def _holders_of(name: str, mode: int, file: holders.File, found: Holders) -> List[int]:
    return found.sockets.get(name, []) if stat.S_ISSOCK(mode) else found.files.get(file, [])


def _measure(item: Item, device: str, found: Holders, inodes: Collection[int], until: float) -> Item:
    pids: Set[int] = set()
    names_seen: Dict[int, int] = defaultdict(int)
    size, files, changed, doubt = 0, 0, item.changed, item.doubt

    def visit(_directory: int, name: str, status: os.stat_result) -> None:
        nonlocal size, files, changed, doubt
        files += 1
        is_file = stat.S_ISREG(status.st_mode)
        if is_file and status.st_nlink > 1:
            names_seen[status.st_ino] += 1
        if not is_file or status.st_nlink == 1 or names_seen[status.st_ino] == status.st_nlink:  # or its data stays
            size += status.st_blocks * 512
        changed = max(changed, status.st_ctime, status.st_atime if is_file else 0)
        if status.st_uid != item.uid:
            doubt = doubt or "it holds another user's file"
        if status.st_ino in inodes or name in found.sockets:
            pids.update(_holders_of(name, status.st_mode, (device, status.st_ino), found))

    try:
        with directories.opened(os.path.dirname(item.path)) as parent:
            trees.walk(parent, item, visit, until)
    except (trees.KeptError, ReaperError) as error:
        doubt = doubt or str(error)
    except OSError as error:
        doubt = doubt or f"it could not be read: {error.strerror}"
    return item._replace(size=size, files=files, changed=changed, holders=tuple(sorted(pids)), doubt=doubt)
