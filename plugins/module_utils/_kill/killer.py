"""Kills a batch of condemned processes, and the children that they start meanwhile, and proves that all are gone."""

import time
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM
from typing import Collection, Dict, List, Optional, Set

from .. import _syslog
from .._assess.assessor import Assessor
from .._history.kill_result import KillResult
from .._history.recorder import Recorder
from .._judge.case import SILENT
from .._judge.facts import Facts
from .._judge.saved import SavedVerdict
from .._judge.snapshot import TICKS, Process, Snapshot
from .._scan import memory, proc, turns
from .._scan.scanner import OnSight, Scanner
from .comebacks import Comebacks
from .signals import Signaller
from .stopper import Stopper
from .targets import DYING, FAILED, GONE, KILLED, SURVIVED, WOULD_KILL, KillOrder, KillTargets

_TICK = 1 / TICKS
_RESCAN_EVERY = 1.0
_GENERATIONS = 5  # processes that fork again after so many rounds of SIGTERM are not tidying up
_LAST_WAIT = 1.0  # even with no time to settle, a process needs a moment to die
_WATCH = 4.0  # seconds for which a supervisor or a manager gets to start a killed process again
_WATCH_EVERY = 0.5
_TURN = 0.5  # the longest wait for another kill to finish its note in the node's memory
_PRECEDENCE = 2.0  # seconds beyond the grace, in which a kill that came first sends its own SIGKILL
_OVERTIME = 15.0  # on top of the settle time, for processes that were born after the first SIGKILL


class Kill:
    """Every signal follows a fresh verdict.

    What another kill has begun with is only watched. It is taken over if it outlasts the grace.
    """

    def __init__(
        self, assessor: Assessor, facts: Facts, order: KillOrder, scanner: Scanner, recorder: Optional[Recorder] = None
    ) -> None:
        self._policy = assessor.policy
        self.recorder = recorder or Recorder(self._policy)
        self.recorder.units = assessor.reader.managers.described
        self.recorder.begin_kill(facts)
        self._scanner = scanner
        self._targets = KillTargets(assessor, facts, order, memory.recall())
        self._signaller = Signaller()
        self._stopper = Stopper(assessor.reader.managers, self._targets)
        self._comebacks = Comebacks(assessor.reader.managers.described)
        self._came_back: Dict[str, str] = {}  # by process id, the words for those that an earlier kill had ended
        self._recorded: Dict[str, SavedVerdict] = {}
        self._theirs: Set[str] = set()  # ids that another kill had condemned first
        self._rescan_at = 0.0
        self._snapshot = Snapshot({}, 0)
        self.warnings: List[str] = []

    def preview(self, is_a_pilot: bool = False) -> List[KillResult]:
        """Send nothing. What would be signalled has the outcome WOULD_KILL. A pilot logs that."""
        self._look()
        if self._targets.just_born:
            self._look()
        self._note_comebacks()
        results = [
            self._with_comeback(self._unfinished(key, WOULD_KILL) if key in self._targets.condemned else result)
            for key, result in self._targets.results.items()
        ]
        if is_a_pilot:
            condemned = [result for result in results if result.outcome == WOULD_KILL]
            self.recorder.would_kill(condemned)
            _syslog.log(log_line("would kill", result) for result in condemned)
        return results

    def run(self, time_limit: float = float("inf")) -> List[KillResult]:
        """With a ``time_limit`` too short for the grace and the settle time, the outcome may be DYING."""
        limit = time.monotonic() + time_limit
        if self._look():
            # Containers go first, and have a grace of their own: their helpers outside them must outlive them.
            grace = min(self._policy.grace, time_limit / (4 if self._stopper.due() else 2))
            self._stop_units(grace, limit)
            self._terminate(time.monotonic() + grace)
            self._wait_for_others(self._targets.condemned, min(limit, time.monotonic() + _PRECEDENCE))
            self._destroy(limit)
            self._stopper.confirm(limit)
            self._watch(limit)
        results = self._conclude()
        self._comebacks.save()
        memory.prune()
        return results

    def _stop_units(self, grace: float, limit: float) -> None:
        if self._targets.just_born and self._stopper.due():
            self._look()
        self._record()
        members = [each.id for unit in self._stopper.due().values() for each in unit]
        self._wait_for_others(members, min(limit, time.monotonic() + grace + _PRECEDENCE))
        units, results = self._stopper.due(), self._targets.results
        if not units:
            return
        keys = [each.id for members in units.values() for each in members]
        self._note_comebacks()
        self.recorder.measure(results[key] for key in keys)
        self._stopper.stop(units, grace, limit)
        signals = {key: self._stopper.signal_of(results[key].process) for key in keys}
        stopped = [results[key]._replace(signal=name) for key, name in signals.items() if name]
        results.update((result.process.id, result) for result in stopped)
        self.recorder.signalled(stopped)
        self._look()

    def _wait_for_others(self, keys: Collection[str], deadline: float) -> None:
        theirs = self._theirs.intersection(keys)
        while not theirs.isdisjoint(self._targets.condemned) and time.monotonic() < deadline:
            self._wait(theirs, deadline)
            self._look()
            self._record()

    def _watch(self, limit: float) -> None:
        """What is gone must stay gone."""
        until = min(limit, time.monotonic() + _WATCH)
        while self._comebacks.may_come() and time.monotonic() < until:
            time.sleep(_WATCH_EVERY)
            self._look()
            if self._targets.just_born or self._not_yet_killed():
                self._destroy(limit)

    def _note_comebacks(self) -> None:
        targets = self._targets
        self._came_back.update(self._comebacks.note(self._snapshot, targets.verdicts, targets.condemned.values()))

    def _with_comeback(self, result: KillResult) -> KillResult:
        words = self._came_back.get(result.process.id)
        return (
            result._replace(outcome=FAILED, detail=words)
            if words and result.outcome in (KILLED, WOULD_KILL)
            else result
        )

    def _terminate(self, deadline: float) -> None:
        """Helpers that a process starts to tidy up get no SIGTERM while it lives."""
        targets = self._targets
        for _ in range(_GENERATIONS):
            waiting = [key for key in targets.condemned if not targets.results[key].verdict.dying]
            if not waiting and not targets.just_born:
                return
            self._record()
            fresh = [key for key in waiting if not (targets.results[key].signal or key in self._theirs)]
            self._signal(fresh, "SIGTERM", SIGTERM, SIGCONT)  # a stopped process acts on SIGTERM only after SIGCONT
            self._give_grace(waiting, deadline)
            self._look()
            if time.monotonic() >= deadline:
                return

    def _give_grace(self, keys: Collection[str], deadline: float) -> None:
        """Rescans find new children and new clients. They are costly, so there is none while neither can have come."""
        before: List[int] = []
        while not self._wait(keys, deadline) and time.monotonic() < deadline:
            pids = proc.pids()
            if pids == before and not self._targets.may_get_a_client():
                self._rescan_at = time.monotonic() + _RESCAN_EVERY
            else:
                self._look()
                self._record()
            before = pids

    def _destroy(self, limit: float) -> None:
        """SIGKILL, and wait until each is gone or has had its settle time."""
        targets = self._targets
        settle = max(self._policy.settle, _LAST_WAIT)
        limit = min(limit, time.monotonic() + settle + _OVERTIME)
        while targets.condemned or targets.just_born:
            if targets.just_born or self._not_yet_killed():
                self._stop_and_look()
            self._signal(list(targets.condemned), "SIGKILL", SIGKILL)
            now = proc.uptime()
            for key in self._not_yet_killed():
                targets.saved_verdicts[key] = targets.saved_verdicts[key]._replace(killed_at=now)
            self._record()
            last_kill = max((targets.saved_verdicts[key].killed_at or 0 for key in targets.condemned), default=0)
            until = min(limit, time.monotonic() + last_kill + settle - proc.uptime())
            self._wait(targets.condemned, until)
            is_over = time.monotonic() >= until
            newborn = self._look()
            if is_over and (not newborn or time.monotonic() >= limit):
                return

    def _stop_and_look(self) -> None:
        """Stop the condemned, so that no child slips out between the last look and SIGKILL."""
        targets = self._targets
        self._record()
        stopped = [targets.condemned[key] for key in self._not_yet_killed()]
        self._signal([process.id for process in stopped], "", SIGSTOP)
        time.sleep(_TICK)  # a child that was born in this clock tick cannot be condemned before the next
        self._look(self._stop_on_sight)
        if self._snapshot.stopped:
            stopped += [self._snapshot.processes[pid] for pid in self._snapshot.stopped]
            self._look()
        for process in stopped:
            result = targets.results.get(process.id)
            if process.id not in targets.condemned and not (result and result.outcome == FAILED):
                self._signaller.send(process.pid, process.start, SIGCONT)

    def _stop_on_sight(self, process: Process, handle: int) -> bool:
        if not self._targets.condemns_on_sight(process, self._scanner.read):
            return False
        return self._signaller.send_through(handle, process.pid, process.start, SIGSTOP)

    def _look(self, on_sight: Optional[OnSight] = None) -> bool:
        """Scan and judge, and return whether anything new was condemned."""
        if self._targets.just_born:
            time.sleep(_TICK)
        self._snapshot = self._scanner.scan(on_sight=on_sight)
        newborn = self._targets.review(self._snapshot)
        for processes, words in self._comebacks.find(self._snapshot, self._targets.verdicts):
            self._targets.give_up(processes, words)  # another signal would only bring it back once more
        # On a crowded node, rescans take at most a fifth of the time.
        self._rescan_at = time.monotonic() + max(_RESCAN_EVERY, 4 * (proc.uptime() - self._snapshot.uptime))
        return newborn

    def _wait(self, keys: Collection[str], deadline: float) -> bool:
        """Wait until these are gone, which returns True, or until the deadline or the next rescan."""
        until, pause = min(deadline, self._rescan_at), 0.005
        waiting = [self._targets.condemned[key] for key in keys if key in self._targets.condemned]
        while True:
            while waiting and not proc.is_running(waiting[-1].pid, waiting[-1].start):
                waiting.pop()
            if not waiting or time.monotonic() >= until:
                return not waiting
            time.sleep(min(pause, max(until - time.monotonic(), 0)))
            pause = min(pause * 2, 0.1)

    def _not_yet_killed(self) -> List[str]:
        return [key for key in self._targets.condemned if self._targets.saved_verdicts[key].killed_at is None]

    def _signal(self, keys: Collection[str], name: str, *numbers: int) -> None:
        """``name`` is what the report, syslog and the node's log are told, if anything."""
        results, told = self._targets.results, []
        self._note_comebacks()
        self.recorder.measure(results[key] for key in keys if name)
        for key in keys:
            result = results[key]
            try:
                sent = self._signaller.send(result.process.pid, result.process.start, *numbers)
            except PermissionError as error:
                results[key] = result._replace(outcome=FAILED, detail=f"the signal was refused: {error.strerror}")
                del self._targets.condemned[key]
                continue
            if sent and name and name != result.signal:
                results[key] = result._replace(signal=name)
                told.append(results[key])
        self.recorder.signalled(told)
        _syslog.log(log_line(name, result) for result in told)

    def _record(self) -> None:
        known = self._targets.saved_verdicts
        saved_verdicts = {key: known[key] for key in self._targets.condemned}
        if not saved_verdicts.items() <= self._recorded.items() or self._recorded.keys() - known.keys():
            new, self._recorded = saved_verdicts.keys() - self._recorded.keys(), saved_verdicts
            try:
                with turns.taken(time.monotonic() + _TURN):
                    self._theirs.update(key for key in new & memory.in_other_hands() if known[key].killed_at is None)
                    memory.remember(saved_verdicts)
            except OSError as error:
                self.warnings = [f"the node cannot remember what it condemned: {error}"]

    def _conclude(self) -> List[KillResult]:
        self._record()
        results = self._targets.still_being_born()
        for key, result in self._targets.results.items():
            if key in self._targets.condemned and proc.is_running(result.process.pid, result.process.start):
                results.append(self._unfinished(key, DYING))
            else:
                results.append(result._replace(outcome=KILLED) if result.outcome == GONE and result.signal else result)
        results = list(map(self._with_comeback, results))
        failed = [result for result in results if result.outcome == FAILED]
        _syslog.log([f"{log_line('failed', result)}; {result.detail}" for result in failed], _syslog.ERROR)
        silent = [result for result in results if SILENT in result.verdict.vetoes]
        _syslog.log([log_line("not stopped", result) for result in silent], _syslog.ERROR)
        survivors = [result for result in results if result.outcome == SURVIVED]
        self.recorder.survived(survivors)
        _syslog.log([f"{log_line('survivor', result)}; {result.detail}" for result in survivors], _syslog.ERROR)
        return results

    def _unfinished(self, key: str, otherwise: str) -> KillResult:
        process, killed_at = self._targets.condemned[key], self._targets.saved_verdicts[key].killed_at
        result = self._targets.results[key]._replace(process=process, outcome=otherwise)
        if killed_at is None:
            return result
        detail = f"state {process.state}, waiting in {proc.wait_channel(process.pid) or 'an unknown place'}"
        settled = proc.uptime() - killed_at >= self._policy.settle
        return result._replace(outcome=SURVIVED if settled else otherwise, detail=detail)


def log_line(event: str, result: KillResult) -> str:
    process, verdict = result.process, result.verdict
    return (
        f"{event} pid={process.pid} uid={process.uid} job={verdict.job or '-'} verdict={verdict.verdict} "
        f"({verdict.why}) command={process.command[:200] or process.name}"
    )
