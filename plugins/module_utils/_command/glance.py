"""Decides from the node alone whether a cleanup must ask the scheduler. It accuses nothing: an error only delays.

A job's step daemon, job file or prolog note is a *witness* that the job is still here. A user's process is then:

    part of a job   below its step daemon or pbs_mom, or in its cgroup          never asked about
    vouched for     detached, and no older than a witnessed job that may own it  asked about once an hour
    a suspect       anything else                                                asked about at once

A witness can go stale, which is why it vouches for only an hour.
"""

import contextlib
import os
import time
from typing import Any, Dict, Iterable, Mapping, Optional, Set, Tuple

from .._judge.job_ids import number_of
from .._judge.snapshot import SSHD, TICKS, Process, Snapshot
from .._judge.tree import Tree
from .._paths import INSTALLATION, OWN_DRAIN
from .._policy import Policy, policy_from
from .._scan import job_notes, memory, proc
from .._scan.scanner import Scanner

NOTHING = "nothing looks left over; --ask has the scheduler confirm that"
_VERSION = "1"
_TRUSTED_FOR = 3600
_RESIDUE = "residue:"


class Glance:
    def __init__(self, policy: Policy) -> None:
        snapshot = Scanner(policy).scan(brief=True)
        tree = Tree({pid: each for pid, each in snapshot.processes.items() if each.state != "Z"})
        daemons = tree.downwards({each.pid: each for each in tree.top_down if each.daemon_job is not None})
        self.blocked = snapshot.blocked()
        self.witnesses, self._owners = _witnesses(snapshot, tree, daemons)
        self.suspects = set(memory.recall())
        self._now, self._is_vouching = snapshot.uptime, False
        for process in tree.top_down:
            if (process.unit or not (policy.is_system(process.uid) or process.service)) and _is_a_top(process, tree):
                self._sort(process, daemons.get(process.pid))
        if policy.remove_residue:
            self._sort_residue(policy)

    def is_due(self, is_periodic: bool) -> bool:
        """Only a periodic cleanup passes over what the last answer has settled."""
        if os.path.exists(OWN_DRAIN):
            return True
        if not (self.suspects or self._is_vouching):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(_path())
            return False
        last = _last_answer()
        if last is None:
            self.note_answer(())
            return bool(self.suspects)
        at, witnesses, settled = last
        still_holds = is_periodic and witnesses <= self._circumstances()
        return self._now - at > _TRUSTED_FOR or not self.suspects <= (settled if still_holds else set())

    def note_answer(self, settled: Iterable[str], with_residue: bool = False) -> None:
        """These suspects stay whatever the scheduler says next, for as long as the witnesses do."""
        keys = self.suspects.intersection(settled)
        keys.update(each for each in self.suspects if with_residue and each.startswith(_RESIDUE))
        with contextlib.suppress(OSError):
            os.makedirs(memory.directory(), mode=0o700, exist_ok=True)
            with open(_path(), "w", encoding="ascii") as file:
                file.write(f"{_VERSION} {self._now}\n{' '.join(self._circumstances())}\n{' '.join(keys)}")

    def _circumstances(self) -> Set[str]:
        """A new ``setup`` may have brought other rules, or ended a pilot."""
        setup = os.stat(INSTALLATION).st_mtime_ns if os.path.exists(INSTALLATION) else 0
        return {*self.witnesses, f"setup:{setup}"}

    def _sort(self, process: Process, daemon: Optional[Process]) -> None:
        jobs = _jobs_of(process)
        began = [self.witnesses[job] for job in jobs if job in self.witnesses]
        if (daemon and daemon.daemon_job) or (began and (daemon or process.cgroup_jobs)):
            return
        if not jobs and process.terminal and process.ppid != 1:  # a login
            return
        since = min(began, default=None) if jobs else self._owners.get(process.uid)
        if since is not None and process.start / TICKS >= since:
            self._is_vouching = True
        else:
            self.suspects.add(process.id)

    def _sort_residue(self, policy: Policy) -> None:
        from .._scan.residue.listing import list_all

        counts: Dict[str, int] = {}
        now = time.time()
        for item in list_all(policy).items:
            idle = now - item.changed
            if item.kind not in policy.remove_residue or not (item.job or idle >= policy.residue_min_age):
                continue
            is_a_jobs = self._now - idle >= self._owners.get(item.uid, float("inf"))
            if number_of(item.job) in self.witnesses if item.job else is_a_jobs:
                self._is_vouching = True
            else:  # an item that is too young to go gets another key when it is old enough
                key = f"{_RESIDUE}{item.kind}:{item.uid}:{number_of(item.job)}:{idle >= policy.residue_min_age}"
                counts[key] = counts.get(key, 0) + 1
        self.suspects.update(f"{key}:{count}" for key, count in counts.items())


def finds_nothing(config: Mapping[str, Any]) -> bool:
    try:
        return not Glance(policy_from(config)).is_due(is_periodic=False)
    except Exception:  # the whole cleanup meets the same fault, and reports it
        return False


def in_the_background(config: Mapping[str, Any]) -> int:
    """Return at once. All that the cleanup has to say goes to syslog."""
    from .._hooks.detach import detach
    from .._scan import turns

    if not detach():
        return 0
    try:
        with turns.taken(0, "cleanup") as is_running_already:
            glance = None if is_running_already else Glance(policy_from(config))
            if glance and glance.is_due(is_periodic=True):
                from .cleanup import Request, clean_and_log

                clean_and_log(config, Request(config["scheduler_timeout"]), glance)
    except Exception as error:
        from .. import _syslog

        _syslog.log([f"cleanup failed: {type(error).__name__}: {error}"], _syslog.ERROR)
    return 0


def _witnesses(
    snapshot: Snapshot, tree: Tree, daemons: Mapping[int, Process]
) -> Tuple[Dict[str, float], Dict[int, float]]:
    """Return the uptime of the first sign here of each witnessed job, or 0, and that of each user's oldest such job."""
    files, notes, boot = set(map(number_of, snapshot.job_files)), job_notes.owners(), proc.time_at(0)
    signs = [((job_notes.written_at(job) or 0) - boot - 1, job) for job in notes]
    for pid, daemon in daemons.items():
        process = snapshot.processes[pid]
        if daemon is process and process.daemon_job:
            signs += [(process.start / TICKS, job) for job in (process.daemon_job, *process.cgroup_jobs)]
        elif daemon.pid == process.ppid and not daemon.daemon_job:
            signs += [(process.start / TICKS, job) for job in files.intersection(_jobs_of(process))]
    began = dict.fromkeys(files, 0.0)
    began.update((number_of(job), at) for at, job in sorted(signs, reverse=True))
    owned = [(began[number_of(job)], uid) for job, uid in notes.items()]
    for process in tree.top_down:
        owned += [(began[job] or process.start / TICKS, process.uid) for job in _jobs_of(process) if job in began]
    return began, {uid: at for at, uid in sorted(owned, reverse=True)}


def _jobs_of(process: Process) -> Set[str]:
    return {number_of(job) for job in (*(job for _, job in process.tags), *process.cgroup_jobs)}


def _is_a_top(process: Process, tree: Tree) -> bool:
    """Any other process shares its parent's fate, as far as a glance can tell."""
    parent = tree.parent(process)
    if process.name in SSHD and tree.children(process):
        return False
    if not parent or parent.name in SSHD or parent.service or (parent.uid, parent.unit) != (process.uid, process.unit):
        return True
    return bool(process.tags or process.cgroup_jobs) and _jobs_of(process) != _jobs_of(parent)


def _path() -> str:
    return os.path.join(memory.directory(), "asked")


def _last_answer() -> Optional[Tuple[float, Set[str], Set[str]]]:
    try:
        with open(_path(), encoding="ascii") as file:
            (version, at), witnesses, settled = (line.split() for line in file.read().split("\n"))
        return (float(at), set(witnesses), set(settled)) if version == _VERSION else None
    except (OSError, ValueError):
        return None
