"""Kills a batch of condemned processes, and whatever they bear meanwhile, and proves that all are gone."""

import time
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM
from typing import Collection, Dict, List, Optional

from .. import _syslog
from .._judge.facts import Facts
from .._judge.view import Sentence
from .._policy import Policy
from .._scan import proc
from .._scan.proc import Process
from .._scan.scanner import OnSight, Scanner, Snapshot
from . import memory
from .signals import Signaller
from .targets import DYING, FAILED, GONE, KILLED, SURVIVED, WOULD_KILL, Docket, Fate, Order

_TICK = 1 / proc.TICKS
_RESCAN_EVERY = 1.0
_GENERATIONS = 5  # a family that outruns SIGTERM this often is not tidying up
_LAST_WAIT = 1.0  # even with no time to settle, a process needs a moment to die
_OVERTIME = 15.0  # on top of the settle time, for processes that were born after the first SIGKILL


class Kill:
    """Every signal follows a fresh verdict."""

    def __init__(self, policy: Policy, facts: Facts, order: Order, scanner: Scanner) -> None:
        self._policy = policy
        self._scanner = scanner
        self._docket = Docket(policy, facts, order, memory.recall())
        self._signaller = Signaller()
        self._recorded: Dict[str, Sentence] = {}
        self._rescan_at = 0.0
        self._snapshot = Snapshot({}, 0)
        self.warnings: List[str] = []

    def preview(self) -> List[Fate]:
        """Send nothing. What would be signalled has the outcome WOULD_KILL."""
        self._look()
        if self._docket.unripe:
            self._look()
        return [
            self._unfinished(key, WOULD_KILL) if key in self._docket.doomed else fate
            for key, fate in self._docket.fates.items()
        ]

    def run(self, time_limit: float = float("inf")) -> List[Fate]:
        """With a ``time_limit`` too short for the grace and the settle time, the outcome may be DYING."""
        limit = time.monotonic() + time_limit
        if self._look():
            self._terminate(time.monotonic() + min(self._policy.grace, time_limit / 2))
            self._destroy(limit)
        fates = self._conclude()
        memory.prune()
        return fates

    def _terminate(self, deadline: float) -> None:
        """Helpers that a process starts to tidy up get no SIGTERM while it lives."""
        docket = self._docket
        for _ in range(_GENERATIONS):
            waiting = [key for key in docket.doomed if not docket.fates[key].verdict.dying]
            if not waiting and not docket.unripe:
                return
            self._record()
            # A stopped process acts on SIGTERM only after SIGCONT.
            self._signal([key for key in waiting if not docket.fates[key].signal], "SIGTERM", SIGTERM, SIGCONT)
            while not self._wait(waiting, deadline) and time.monotonic() < deadline:
                self._look()
                self._record()
            self._look()
            if time.monotonic() >= deadline:
                return

    def _destroy(self, limit: float) -> None:
        """SIGKILL, and wait until each is gone or has had its settle time."""
        docket = self._docket
        settle = max(self._policy.settle, _LAST_WAIT)
        limit = min(limit, time.monotonic() + settle + _OVERTIME)
        while docket.doomed or docket.unripe:
            if docket.unripe or self._not_yet_killed():
                self._stop_and_look()
            self._signal(list(docket.doomed), "SIGKILL", SIGKILL)
            now = proc.uptime()
            for key in self._not_yet_killed():
                docket.sentences[key] = docket.sentences[key]._replace(killed_at=now)
            self._record()
            last_kill = max((docket.sentences[key].killed_at or 0 for key in docket.doomed), default=0)
            until = min(limit, time.monotonic() + last_kill + settle - proc.uptime())
            self._wait(docket.doomed, until)
            is_over = time.monotonic() >= until
            newborn = self._look()
            if is_over and (not newborn or time.monotonic() >= limit):
                return

    def _stop_and_look(self) -> None:
        """Stop the doomed, so that no child slips out between the last look and SIGKILL."""
        docket = self._docket
        self._record()
        stopped = [docket.doomed[key] for key in self._not_yet_killed()]
        self._signal([process.id for process in stopped], "", SIGSTOP)
        time.sleep(_TICK)  # so that their last children are ripe
        self._look(self._stop_on_sight)
        if self._snapshot.stopped:
            stopped += [self._snapshot.processes[pid] for pid in self._snapshot.stopped]
            self._look()
        for process in stopped:
            fate = docket.fates.get(process.id)
            if process.id not in docket.doomed and not (fate and fate.outcome == FAILED):
                self._signaller.send(process.pid, process.start, SIGCONT)

    def _stop_on_sight(self, process: Process, handle: int) -> bool:
        if not self._docket.condemns_on_sight(process, self._scanner.read):
            return False
        return self._signaller.send_through(handle, process.pid, process.start, SIGSTOP)

    def _look(self, on_sight: Optional[OnSight] = None) -> bool:
        """Scan and judge, and return whether anything new was condemned."""
        if self._docket.unripe:
            time.sleep(_TICK)
        self._snapshot = self._scanner.scan(on_sight=on_sight)
        newborn = self._docket.review(self._snapshot)
        # On a crowded node, rescans take at most a fifth of the time.
        self._rescan_at = time.monotonic() + max(_RESCAN_EVERY, 4 * (proc.uptime() - self._snapshot.uptime))
        return newborn

    def _wait(self, keys: Collection[str], deadline: float) -> bool:
        """Wait until these are gone, which returns True, or until the deadline or the next rescan."""
        until, pause = min(deadline, self._rescan_at), 0.005
        waiting = [self._docket.doomed[key] for key in keys if key in self._docket.doomed]
        while True:
            while waiting and not proc.is_running(waiting[-1].pid, waiting[-1].start):
                waiting.pop()
            if not waiting or time.monotonic() >= until:
                return not waiting
            time.sleep(min(pause, max(until - time.monotonic(), 0)))
            pause = min(pause * 2, 0.1)

    def _not_yet_killed(self) -> List[str]:
        return [key for key in self._docket.doomed if self._docket.sentences[key].killed_at is None]

    def _signal(self, keys: Collection[str], name: str, *numbers: int) -> None:
        """``name`` is what the report and syslog are told, if anything."""
        fates, lines = self._docket.fates, []
        for key in keys:
            fate = fates[key]
            try:
                sent = self._signaller.send(fate.process.pid, fate.process.start, *numbers)
            except PermissionError as error:
                fates[key] = fate._replace(outcome=FAILED, detail=f"the signal was refused: {error.strerror}")
                del self._docket.doomed[key]
                continue
            if sent and name and name != fate.signal:
                fates[key] = fate._replace(signal=name)
                lines.append(_log_line(name, fate))
        _syslog.log(lines)

    def _record(self) -> None:
        known = self._docket.sentences
        sentences = {key: known[key] for key in self._docket.doomed}
        if not sentences.items() <= self._recorded.items() or self._recorded.keys() - known.keys():
            self._recorded = sentences
            try:
                memory.remember(sentences)
            except OSError as error:
                self.warnings = [f"the node cannot remember what it condemned: {error}"]

    def _conclude(self) -> List[Fate]:
        self._record()
        fates = self._docket.still_being_born()
        for key, fate in self._docket.fates.items():
            if key in self._docket.doomed and proc.is_running(fate.process.pid, fate.process.start):
                fates.append(self._unfinished(key, DYING))
            else:
                fates.append(fate._replace(outcome=KILLED) if fate.outcome == GONE and fate.signal else fate)
        survivors = [fate for fate in fates if fate.outcome == SURVIVED]
        _syslog.log([f"{_log_line('survivor', fate)}; {fate.detail}" for fate in survivors], _syslog.ERROR)
        return fates

    def _unfinished(self, key: str, otherwise: str) -> Fate:
        process, killed_at = self._docket.doomed[key], self._docket.sentences[key].killed_at
        fate = self._docket.fates[key]._replace(process=process, outcome=otherwise)
        if killed_at is None:
            return fate
        detail = f"state {process.state}, waiting in {proc.wait_channel(process.pid) or 'an unknown place'}"
        settled = proc.uptime() - killed_at >= self._policy.settle
        return fate._replace(outcome=SURVIVED if settled else otherwise, detail=detail)


def _log_line(event: str, fate: Fate) -> str:
    process, verdict = fate.process, fate.verdict
    return (
        f"{event} pid={process.pid} uid={process.uid} job={verdict.job or '-'} verdict={verdict.verdict} "
        f"({verdict.why}) command={process.command[:200] or process.name}"
    )
