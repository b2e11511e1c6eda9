"""Turns what a hook or a sweep does on this node into events, and writes them to the node's log at once.

At once, because the hook or the sweep may be cut off. No fault here stops a kill, and a hung disk costs one short wait.
"""

import contextlib
import os
import pwd
import time
import zlib
from typing import TYPE_CHECKING, Dict, Iterable, List, Mapping, NamedTuple, Optional, Sequence

from .._errors import ReaperError
from .._judge.facts import Facts
from .._judge.snapshot import TICKS, Description
from .._judge.units import unit_of
from .._policy import Policy
from .._scan import gpu_drivers, guard, proc, resources
from .._text import decode, printable, shorten
from . import log_writer, node_log
from .aliases import aliases_in
from .events import (
    DRAIN,
    KILL,
    MAX_TEXT,
    REMOVAL,
    RETURN,
    SURVIVOR,
    SWEEP,
    WOULD_DRAIN,
    WOULD_KILL,
    WOULD_REMOVE,
    Event,
)

if TYPE_CHECKING:
    from .kill_result import KillResult

_WRITE_WAIT = 3.0  # seconds
_NAME_WAIT = 2.0
_READ_WAIT = 0.5  # this one comes between a verdict and its signal
_ON_DISK = ("scratch",)


class Removal(NamedTuple):
    what: str  # a kind of residue, "container" or "unit"
    name: str  # its path or id
    size: int  # bytes
    uid: int
    job: str
    evidence: str


class _Held(NamedTuple):
    cpu_seconds: float = 0.0
    memory: int = 0
    gpus: Sequence[str] = ()
    gpus_used: int = 0


class Recorder:
    def __init__(self, policy: Policy, source: str = SWEEP, directory: str = node_log.DIRECTORY) -> None:
        self._policy = policy._replace(read_timeout=min(policy.read_timeout, _READ_WAIT))
        self._source = source
        self._directory = directory
        self._boot = proc.boot_id().replace("-", "")[:12]
        self._held: Dict[str, _Held] = {}  # by process id
        self._overruled: Dict[str, str] = {}  # the same
        self._users: Dict[int, str] = {}
        self._events: Dict[str, Event] = {}
        self._ends: Mapping[str, float] = {}  # by job, as uptimes
        self._aliases: Mapping[str, str] = {}  # by job
        self._operator = ""
        self._account = gpu_drivers.Account()
        self._driver_wait = policy.read_timeout
        self.units: Mapping[str, Description] = {}  # by key, for their names
        self.problem = ""  # why the log was given up

    @property
    def events(self) -> List[Dict[str, object]]:
        """All so far, as plain data, whether or not the log could be written."""
        return [dict(event._asdict()) for event in self._events.values()]

    def begin_kill(self, facts: Facts) -> None:
        """The GPUs' drivers may be slow, so they are asked now, and not between a verdict and its signal."""
        self._ends = {job: facts.as_of - ago for job, ago in facts.ends.items()}
        self._aliases = aliases_in(facts)
        self._operator, self._account = facts.overrule.by, gpu_drivers.ask(self._driver_wait)

    def measure(self, results: "Iterable[KillResult]") -> None:
        """Call this before a signal: a process that has gone no longer shows what it held."""
        processes = [result.process for result in results if result.process.id not in self._held]
        try:
            gpus = resources.gpu_use(processes, self._policy, self._account) if processes else {}
            for process in processes:
                _, used, files = gpus[process.pid]
                self._held[process.id] = _Held(*resources.usage(process), gpus=[*used, *files], gpus_used=len(used))
        except (OSError, ReaperError):  # a description is never worth a failed kill
            return

    def signalled(self, results: "Sequence[KillResult]") -> None:
        self._add([self._about(KILL, result) for result in results])

    def survived(self, results: "Sequence[KillResult]") -> None:
        self.measure(results)
        self._add([self._about(SURVIVOR, result) for result in results])

    def would_kill(self, results: "Sequence[KillResult]") -> None:
        self.measure(results)
        self._add([self._about(WOULD_KILL, result) for result in results])

    def removed(self, removals: Iterable[Removal], pilot: bool = False) -> None:
        self._add(
            [
                (self._foreseen(WOULD_REMOVE, each.name, each.job) if pilot else self._event(REMOVAL))._replace(
                    job=each.job,
                    uid=each.uid,
                    what=each.what,
                    command=_text(each.name),
                    evidence=_text(each.evidence),
                    memory=0 if each.what in _ON_DISK else each.size,
                    disk=each.size if each.what in _ON_DISK else 0,
                )
                for each in removals
            ]
        )

    def drained(self, reason: str, job: str, pilot: bool = False) -> None:
        event = self._foreseen(WOULD_DRAIN, reason, job) if pilot else self._event(DRAIN)
        self._add([event._replace(job=job, detail=_text(reason))])

    def returned(self, reason: str) -> None:
        self._add([self._event(RETURN)._replace(detail=_text(reason))])

    def _foreseen(self, kind: str, text: str, job: str) -> Event:
        """A pilot finds the same thing again and again. It is one event."""
        return self._event(kind, f"{self._boot}:{job}:{zlib.crc32(text.encode(errors='replace')):08x}")

    def _event(self, kind: str, subject: str = "") -> Event:
        return Event(f"{kind}:{subject or os.urandom(8).hex()}", round(time.time(), 3), kind, self._source)

    def _about(self, kind: str, result: "KillResult") -> Event:
        process, held = result.process, self._held.get(result.process.id, _Held())
        ended = self._ends.get(result.verdict.job)
        # A client hangs up at the first signal, so by the next one there may be nothing to overrule.
        overruled = self._overruled[process.id] = ", ".join(result.verdict.overruled) or self._overruled.get(
            process.id, ""
        )
        return self._event(kind, f"{self._boot}:{process.id}")._replace(
            job=result.verdict.job,
            uid=process.uid,
            pid=process.pid,
            what="process",
            command=_text(process.command or f"[{process.name}]"),
            evidence=_text(result.verdict.why),
            signal=result.signal,
            detail=_text("; ".join(filter(None, (self._place(process.unit), result.detail)))),
            age=round(max(proc.uptime() - process.start / TICKS, 0), 1),
            since_end=None if ended is None else round(max(proc.uptime() - ended, 0), 1),
            overruled=overruled,
            overruled_by=overruled and _text(self._operator),
            **held._asdict(),
        )

    def _place(self, key: str) -> str:
        if not key:
            return ""
        unit, described = unit_of(key), self.units.get(key, Description())
        image = f" ({described.image})" if described.image else ""
        return f"in the {unit.manager} {unit.noun} {described.name or unit.id}{image}"

    def _add(self, events: List[Event]) -> None:
        if not events:
            return
        self._look_up({event.uid for event in events})
        events = [each._replace(user="" if each.uid is None else self._users[each.uid]) for each in events]
        events = [each._replace(alias=self._aliases.get(each.job, "")) for each in events]
        self._events.update((event.id, event) for event in events)
        if os.geteuid() != 0 or self.problem:  # an ordinary user's sweep has only its own history
            return
        try:
            if guard.read_all([0], lambda _: log_writer.append(events, self._directory), _WRITE_WAIT)[1]:
                raise ReaperError(f"{self._directory} does not answer")
        except (OSError, ReaperError) as error:
            self.problem = f"the node's log was not written: {getattr(error, 'cause', error)}"

    def _look_up(self, uids: Iterable[Optional[int]]) -> None:
        """Not through names.py: a name that came too late for the log must not count as unknown in a verdict."""
        new = [uid for uid in uids if uid is not None and uid not in self._users]
        self._users.update((uid, str(uid)) for uid in new)
        with contextlib.suppress(OSError, ReaperError):
            self._users.update(guard.read_all(new, _name_of, _NAME_WAIT)[0])


def _name_of(uid: int) -> str:
    try:
        return decode(os.fsencode(pwd.getpwuid(uid).pw_name))
    except KeyError:
        return str(uid)


def _text(text: str) -> str:
    return shorten(printable(text), MAX_TEXT)
