"""Cgroups that a scheduler made for a job."""

import glob
import os
from typing import Iterator, List, Sequence, Tuple

from ..._judge.item import CGROUP, Item
from ..._policy import CGROUPS
from ..evidence import Evidence
from .mounts import Mounts


def find(patterns: Sequence[str], evidence: Evidence, table: Mounts) -> List[Item]:
    hierarchies = {each.device: each.point for each in table.values() if each.kind in ("cgroup", "cgroup2")}
    return [item for top in hierarchies.values() for pattern in patterns for item in _matches(top, pattern, evidence)]


def members(item: Item) -> Tuple[int, ...]:
    """Return the pids in it and below it. One of another PID namespace may be 0."""
    pids: List[int] = []
    for directory, _, _ in os.walk(item.path):
        try:
            with open(os.path.join(directory, "cgroup.procs"), encoding="ascii") as file:
                pids += map(int, file)
        except OSError:  # it is gone, or it is a threaded cgroup, whose parent lists its processes
            continue
    return tuple(pids)


def remove(item: Item) -> None:
    """The kernel refuses to remove one that has a process."""
    for directory in [each for each, _, _ in os.walk(item.path, topdown=False)] or [item.path]:
        os.rmdir(directory)


def _matches(top: str, pattern: str, evidence: Evidence) -> Iterator[Item]:
    for directory in glob.iglob(f"{glob.escape(top)}/{pattern}/"):
        path = directory.rstrip("/")
        for job in evidence.cgroups(b"0::" + os.fsencode(path[len(top) :]))[0]:
            try:
                status = os.lstat(path)
            except FileNotFoundError:
                continue
            yield Item(CGROUPS, CGROUP, path, status.st_uid, status.st_mode, status.st_ctime, job=job)
