"""Notices a killed leftover that something has started again, and names what did.

A supervisor loop does that within seconds, so the kill watches for it. cron takes longer, so the node writes down what
it has killed below a parent that stayed, and a later kill recognises it.
"""

import contextlib
import hashlib
import json
import os
from typing import Dict, Iterable, List, Mapping, Optional, Set, Tuple

from .. import _files
from .._judge.snapshot import SSHD, TICKS, Process, Snapshot
from .._judge.units import members_by_unit, unit_of
from .._judge.verdicts import LEFTOVER, Verdict
from .._judge.vetoes import NEWER
from .._scan import proc
from .._text import shorten
from . import memory

VERSION = 1
_FILE = "killed.json"
_KEPT_FOR = 2 * 86400  # seconds: longer than a daily cron job takes to come round
_MAX_KEPT = 1000
# They adopt orphans, or start whatever a client asks for, so a child of theirs was not brought back by them.
_NO_SUPERVISORS = ("systemd", *SSHD)


class Comebacks:
    def __init__(self) -> None:
        self._earlier = _recall()  # the uptime of the kill, by the digest of what was killed and its parent's name
        self._killed: Dict[str, float] = {}  # the same, for this kill
        self._signalled: Dict[Tuple[str, int, str], float] = {}  # the uptime, by job, uid and command
        self._units: Dict[str, float] = {}
        self._seen: Set[str] = set()
        self._supervisors: Dict[str, Process] = {}

    def note(self, snapshot: Snapshot, verdicts: Mapping[int, Verdict], condemned: Iterable[Process]) -> Dict[str, str]:
        """Call this before signals. It returns, by process id, the words for those that an earlier kill had ended."""
        again, now = {}, proc.uptime()
        for process in condemned:
            verdict = verdicts.get(process.pid)
            if process.id in self._seen or not verdict or verdict.verdict != LEFTOVER:
                continue
            self._seen.add(process.id)
            self._signalled.setdefault((verdict.job, process.uid, process.command), now)
            if process.unit and not process.unit.endswith(".scope"):
                self._units.setdefault(process.unit, now)
            supervisor = _supervisor(snapshot, verdicts, process)
            if supervisor:
                self._supervisors[supervisor.id] = supervisor
                digest = _digest(verdict.job, process, supervisor)
                self._killed[digest] = now
                if process.start / TICKS > self._earlier.get(digest, float("inf")):
                    again[process.id] = _words(snapshot, process, supervisor, "after an earlier kill")
        return again

    def may_come(self) -> bool:
        """Whether anything is left that could start a killed process again within seconds."""
        return bool(self._units) or any(proc.is_running(*each[:2]) for each in self._supervisors.values())

    def find(self, snapshot: Snapshot, verdicts: Mapping[int, Verdict]) -> List[Tuple[List[Process], str]]:
        """Return what has come back during this kill, each with the words for it."""
        found = []
        for key, members in members_by_unit(snapshot.processes.values() if self._units else ()).items():
            # What a manager runs to tidy up after a unit is new too, but is not what was killed.
            is_new = members[0].start / TICKS > self._units.get(key, float("inf"))
            if is_new and any(self._is_back(each, verdicts) for each in members):
                unit = unit_of(key)
                found.append((members, f"the {unit.noun} {unit.id[:40]} came back: {unit.manager} started it again"))
        for process in snapshot.processes.values() if self._signalled else ():
            supervisor = self._is_back(process, verdicts) and _supervisor(snapshot, verdicts, process)
            if supervisor:
                found.append(([process], _words(snapshot, process, supervisor, "after it was killed")))
        return found

    def save(self) -> None:
        if self._killed:
            newest = sorted({**_recall(), **self._killed}.items(), key=lambda each: each[1])[-_MAX_KEPT:]
            content = {"version": VERSION, "boot_id": proc.boot_id(), "killed": dict(newest)}
            with contextlib.suppress(OSError):  # the kill has already warned of a memory that cannot be written
                if memory.is_ours():
                    _files.replace(os.path.join(memory.directory(), _FILE), json.dumps(content), 0o600)

    def _is_back(self, process: Process, verdicts: Mapping[int, Verdict]) -> bool:
        verdict = verdicts.get(process.pid)
        if not verdict or process.id in self._seen or not (verdict.verdict == LEFTOVER or verdict.rule == NEWER):
            return False
        signalled = self._signalled.get((verdict.job, process.uid, process.command))
        return signalled is not None and process.start >= int(signalled * TICKS)


def _supervisor(snapshot: Snapshot, verdicts: Mapping[int, Verdict], process: Process) -> Optional[Process]:
    """Return its parent, or the leader of an orphan's session, if that is no job's and stays."""
    parent = snapshot.processes.get(process.session if process.ppid == 1 else process.ppid)
    if (
        not parent
        or process.unit
        or parent.pid in (1, process.pid)
        or parent.name in _NO_SUPERVISORS
        or parent.daemon_job is not None
    ):
        return None
    verdict = verdicts.get(parent.pid)
    is_a_jobs = verdict and (verdict.verdict == LEFTOVER or verdict.rule == NEWER)
    return None if is_a_jobs else parent


def _words(snapshot: Snapshot, process: Process, supervisor: Process, when: str) -> str:
    above = snapshot.processes.get(supervisor.ppid)
    below = f", below {above.name}" if above and above.pid != 1 else ""
    command = shorten(supervisor.command or supervisor.name, 80)
    return f"{process.name} came back {when}: process {supervisor.pid} ({command}){below} started it again"


def _digest(job: str, process: Process, supervisor: Process) -> str:
    """A command line can hold secrets."""
    return hashlib.sha256(repr((job, process.uid, process.command, supervisor.name)).encode()).hexdigest()[:24]


def _recall() -> Dict[str, float]:
    """This memory only adds a warning, so one that is damaged or of a later version counts as empty."""
    if not memory.is_ours():
        return {}
    try:
        with open(os.path.join(memory.directory(), _FILE), encoding="utf-8") as file:
            content = json.load(file)
        if (content["version"], content["boot_id"]) != (VERSION, proc.boot_id()):
            return {}
        return {digest: at for digest, at in content["killed"].items() if proc.uptime() - at < _KEPT_FOR}
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return {}
