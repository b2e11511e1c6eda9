"""Notices a killed leftover that something has started again, and names what did.

A supervisor loop does that within seconds, so the kill watches for it. cron takes longer, so the node writes down what
it has killed below a parent that stayed, and a later kill recognises it.
"""

import contextlib
import hashlib
import json
import os
import re
from typing import Dict, Iterable, List, Mapping, Sequence, Set, Tuple

from .. import _files
from .._judge.case import COLLATERAL, FOREIGN_UNIT
from .._judge.snapshot import SSHD, TICKS, Description, Process, Snapshot
from .._judge.units import members_by_unit, unit_of
from .._judge.verdicts import LEFTOVER, SPARED, Verdict
from .._scan import memory, proc
from .._text import shorten

VERSION = 1
_FILE = "killed.json"
_KEPT_FOR = 2 * 86400  # seconds: longer than a daily cron job takes to come round
# They adopt orphans, or start whatever a client asks for, so a child of theirs was not brought back by them.
_NO_SUPERVISORS = ("systemd", *SSHD)


class Comebacks:
    def __init__(self, described: Mapping[str, Description]) -> None:
        self._described = described
        self._earlier = _recall()  # the uptime of the kill, by the digest of what was killed and its parent's name
        self._killed: Dict[str, float] = {}  # the same, for this kill
        self._signalled: Dict[Tuple[str, int, str], float] = {}  # the uptime, by job, uid and command
        self._began = int(proc.uptime() * TICKS)
        self._units: Dict[str, float] = {}
        self._seen: Set[str] = set()
        self._supervisors: Dict[str, Process] = {}

    def note(self, snapshot: Snapshot, verdicts: Mapping[int, Verdict], condemned: Iterable[Process]) -> Dict[str, str]:
        """Call this before signals. It returns, by process id, the words for those that an earlier kill had ended."""
        again, now = {}, proc.uptime()
        new = [each for each in condemned if each.id not in self._seen]
        self._seen.update(each.id for each in new)
        for process in new:
            verdict = verdicts.get(process.pid)
            if not verdict or verdict.verdict != LEFTOVER:
                continue
            self._signalled.setdefault((verdict.job, process.uid, process.command), now)
            if process.unit and not process.unit.endswith(".scope"):
                self._units.setdefault(process.unit, now)
            above = self._staying_above(snapshot, verdicts, process)
            self._supervisors.update((each.id, each) for each in above)
            if above:
                digest = _digest(verdict.job, process, above[0])
                self._killed[digest] = now
                if process.start / TICKS > self._earlier.get(digest, float("inf")):
                    again[process.id] = _words(process, above, "after an earlier kill")
        return again

    def may_come(self) -> bool:
        """Whether anything is left that could start a killed process again within seconds."""
        return bool(self._units) or any(proc.is_running(*each[:2]) for each in self._supervisors.values())

    def find(self, snapshot: Snapshot, verdicts: Mapping[int, Verdict]) -> List[Tuple[List[Process], str]]:
        """Return what has come back during this kill, each with the words for it."""
        if not self._signalled:
            return []
        found = []
        for key, members in members_by_unit(snapshot.processes.values()).items():
            # What a manager runs to tidy up after a unit is new too, but is not what was killed.
            is_new = members[0].start / TICKS > self._units.get(key, float("inf"))
            if is_new and any(self._is_back(each, verdicts) for each in members):
                found.append((members, _words_for_unit(snapshot, key, self._described.get(key, Description()).name)))
        for process in snapshot.processes.values():
            above = self._staying_above(snapshot, verdicts, process) if self._is_back(process, verdicts) else []
            if above:
                # A wrapper such as runuser is new each time. The one that was there before is to blame.
                known = [each for each in above if each.id in self._supervisors]
                found.append(([process], _words(process, known or above, "after it was killed")))
        return found

    def save(self) -> None:
        if self._killed:
            content = {"version": VERSION, "boot_id": proc.boot_id(), "killed": {**_recall(), **self._killed}}
            with contextlib.suppress(OSError):  # the kill has already warned of a memory that cannot be written
                if memory.is_ours():
                    _files.replace(os.path.join(memory.directory(), _FILE), json.dumps(content), 0o600)

    def _is_back(self, process: Process, verdicts: Mapping[int, Verdict]) -> bool:
        verdict = verdicts.get(process.pid)
        if not verdict or process.id in self._seen:
            return False
        # A unit that is back is spared for that very reason, or for the client that has brought it back.
        is_wanted_back = (
            process.unit and verdict.verdict == SPARED and {FOREIGN_UNIT, COLLATERAL} >= set(verdict.vetoes)
        )
        if not (_is_accused(verdict) or is_wanted_back):
            return False
        signalled = self._signalled.get((verdict.job, process.uid, process.command))
        return signalled is not None and process.start >= int(signalled * TICKS)

    def _staying_above(self, snapshot: Snapshot, verdicts: Mapping[int, Verdict], process: Process) -> List[Process]:
        """Return its ancestors that the kill leaves, nearest first. An orphan counts as below its session's leader."""
        above: List[Process] = []
        parent = (
            None if process.unit else snapshot.processes.get(process.session if process.ppid == 1 else process.ppid)
        )
        while parent and parent.pid not in (1, process.pid) and parent not in above:
            verdict = verdicts.get(parent.pid)
            is_newborn = verdict and _is_accused(verdict) and parent.start >= self._began
            is_going = parent.id in self._seen or parent.exiting or is_newborn
            if is_going or parent.name in _NO_SUPERVISORS or parent.daemon_job is not None:
                break
            above.append(parent)
            parent = snapshot.processes.get(parent.ppid)
        return above


def _is_accused(verdict: Verdict) -> bool:
    return verdict.verdict == LEFTOVER or verdict.is_only_too_new


def _words(process: Process, above: Sequence[Process], when: str) -> str:
    below = f", below {above[1].name}," if len(above) > 1 else ""
    command = shorten(above[0].command or above[0].name, 80)
    return f"{process.name} came back {when}: process {above[0].pid} ({command}){below} started it again"


def _words_for_unit(snapshot: Snapshot, key: str, name: str) -> str:
    """A manager does not say who asked, so only a command line can."""
    unit = unit_of(key)
    name = name or (unit.id[:12] if unit.is_container else unit.id)
    start = re.compile(rf"\b(re)?start\s([^;&|]*\s)?({re.escape(name)}|{re.escape(unit.id[:12])}\w*)(?![\w.-])")
    askers = [each for each in snapshot.processes.values() if each.unit != key and start.search(each.command)]
    head = f"the {unit.noun} {name} came back"
    if not askers:
        return f"{head}: {unit.manager} started it again, by itself or for a client"
    asker = min(askers, key=lambda each: each.start)
    parent = snapshot.processes.get(asker.ppid)
    if asker.name in (unit.manager, "systemctl") and parent and parent.name not in _NO_SUPERVISORS:
        asker = parent
    return f"{head}: process {asker.pid} ({shorten(asker.command, 80)}) has a command that starts it"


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
