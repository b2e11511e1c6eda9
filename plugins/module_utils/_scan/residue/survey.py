"""Looks into a node's residue: how large each item is, who holds or names it, and which mounts need it."""

import os
import stat
from typing import Collection, Dict, List, Mapping, NamedTuple, Optional, Sequence, Set

from ..._judge.item import CGROUP, FILE, QUEUE, SEMAPHORES, TREE, Item, Uses
from ..._judge.snapshot import Process, Snapshot
from ..._policy import SYSV, Policy
from .. import names
from . import cgroups, contents, holders, mounts, naming, sysv
from .contents import Contents
from .holders import Holders
from .listing import Listing
from .mounts import Mounts, Place


class Survey(NamedTuple):
    items: List[Item]
    users: Dict[int, str]
    uses: Uses
    mounts: Mounts
    trees: Mapping[str, Contents]  # by path
    held_inodes: Collection[int] = ()


def survey(listing: Listing, policy: Policy, snapshot: Snapshot, doomed: Collection[int] = ()) -> Survey:
    table, items = listing.mounts, list(listing.items)
    if not items:
        return Survey([], {}, Uses({}, {}), table, {})
    users = names.of_users({item.uid for item in items}, policy.read_timeout)
    pinned = mounts.pinned([table])  # a file system that is mounted in a tree may be hung
    trees = contents.read(
        [each for each in items if each.form == TREE and _place(each, table) not in pinned], policy.residue_timeout
    )
    for index, item in enumerate(items):
        # Nearly all of a great many files are plain, and for those this is all the work.
        if item.form != FILE or item.job or item.uid not in users:
            doubt = item.doubt or _doubt(item, users, snapshot, policy)
            tree = trees.get(item.path)
            items[index] = tree.describe(item, doubt) if tree else item._replace(doubt=doubt)
    return with_uses(Survey(items, users, Uses(), table, trees), policy, snapshot, doomed)


def with_uses(earlier: Survey, policy: Policy, snapshot: Snapshot, doomed: Collection[int] = ()) -> Survey:
    """Find out what uses these items now. No tree is walked, so the answer is fresh whatever their size."""
    table, items, doomed = earlier.mounts, list(earlier.items), set(doomed)
    devices = {table[mount].device for mount in {item.mount for item in items} if mount}
    found = holders.read(snapshot, devices, doomed, policy.read_timeout)
    inodes = {inode for _, inode in found.files}
    for index, item in enumerate(items):
        if item.form != FILE or item.inode in inodes or item.holders:
            items[index] = _with_holders(item, earlier, found, inodes, snapshot)
    places = _Places(items, table)
    named = naming.read(_staying(snapshot, doomed), places.has, policy.read_timeout) if devices else {}
    mounted = _mounted(items, earlier.trees, places, found.tables, policy) if devices else {}
    if named is None or found.unread:
        uses = Uses(None, mounted)
    else:
        uses = Uses({path: pid for place, pid in named.items() for path in places.paths(place)}, mounted)
    return earlier._replace(items=items, uses=uses, held_inodes=inodes)


def holding(seen: Survey, directories: Mapping[int, Collection[str]], timeout: float) -> Optional[Set[str]]:
    """Return the paths of the items that are on the way to these users' directories, or None if that is not known."""
    if not directories:
        return set()
    places, reached = _Places(seen.items, seen.mounts), naming.on_the_way_to(directories, seen.mounts, timeout)
    return None if reached is None else {path for place in reached for path in places.paths(place)}


class _Places:
    """Where items are on their devices, which is the same in every namespace and under every bind mount."""

    def __init__(self, items: Sequence[Item], table: Mounts) -> None:
        self._paths = {item.path: item.mount for item in items if item.mount}
        self._mounts = {number: table[number] for number in set(self._paths.values())}

    def paths(self, place: Place) -> List[str]:
        return [
            path
            for number, mount in self._mounts.items()
            for path in [mount.path_of(place)]
            if self._paths.get(path) == number
        ]

    def has(self, place: Place) -> bool:
        return bool(self.paths(place))


def _place(item: Item, table: Mounts) -> Place:
    return table[item.mount].place_of(item.path)


def _staying(snapshot: Snapshot, doomed: Collection[int]) -> List[Process]:
    """This run's own command lines may name what it is to remove."""
    own, pid = set(), snapshot.own_pid
    while pid in snapshot.processes and pid not in own:
        own.add(pid)
        pid = snapshot.processes[pid].ppid
    return [
        each
        for each in snapshot.processes.values()
        if snapshot.is_in_reach(each) and not each.exiting and each.ppid != snapshot.own_pid
        if each.pid not in own and each.pid not in doomed
    ]


def _mounted(
    items: Sequence[Item], trees: Mapping[str, Contents], places: _Places, tables: Mapping[int, Mounts], policy: Policy
) -> Optional[Dict[str, str]]:
    layers = naming.under_mounts(tables, policy.read_timeout)
    if layers is None:
        return None
    reasons: Dict[Place, str] = {**dict.fromkeys(layers, "a mount is built on it"), **mounts.pinned(tables.values())}
    mounted = {path: why for place, why in reasons.items() for path in places.paths(place)}
    # The kernel does not say where a relative path began, so any directory of that name may be the layer.
    paths = {path for table in tables.values() for mount in table.values() for path in mount.layers}
    relative = {os.path.basename(os.path.normpath(path)) for path in paths if not path.startswith("/")}
    if not relative:
        return mounted
    for item in items:
        if item.path in trees and not relative.isdisjoint((".", "..", *trees[item.path].directories)):
            mounted.setdefault(item.path, "a mount may be built on it, by a relative path")
    return mounted


def _doubt(item: Item, users: Mapping[int, str], snapshot: Snapshot, policy: Policy) -> str:
    if item.form == CGROUP:
        return ""
    if policy.is_system(item.uid):
        return "a system account owns it"
    if item.uid not in users:  # such as a subordinate uid, which belongs to some user's container
        return "its owner's name did not resolve"
    if item.user not in ("", users[item.uid], str(item.uid)):
        return "its owner is not the user whom its path names"
    if item.form == TREE and snapshot.own_uid != 0:
        return "only root can see who is in a directory"
    return ""


def _with_holders(item: Item, earlier: Survey, found: Holders, inodes: Set[int], snapshot: Snapshot) -> Item:
    pids: Sequence[int]
    if item.form == CGROUP:
        pids = cgroups.members(item)
    elif item.form in (SEMAPHORES, QUEUE):  # these show no holder, so the last user counts as one while it runs
        last = item.holders if item.form == QUEUE else (sysv.last_user(item),)
        pids = [pid for pid in last if pid in snapshot.processes and snapshot.processes[pid].state != "Z"]
    elif item.kind == SYSV:
        pids = found.segments.get(item.inode, [])
    else:
        device, tree = earlier.mounts[item.mount].device, earlier.trees.get(item.path)
        held = inodes.intersection(tree.inodes if tree else (item.inode,))
        sockets = tree.sockets if tree else [os.path.basename(item.path)] * stat.S_ISSOCK(item.mode)
        pids = [pid for inode in held for pid in found.files.get((device, inode), ())]
        pids += [pid for name in sockets for pid in found.sockets.get(name, ())]
        if item.is_input and (device, item.inode) in found.written:
            item = item._replace(is_input=False)
    return item._replace(holders=tuple(sorted(set(pids)))) if pids or item.holders else item
