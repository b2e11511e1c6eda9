"""Kills a batch of condemned processes, and whatever they bear meanwhile, and proves that all are gone."""

import time
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM
from typing import Collection, Dict, List, NamedTuple, Optional, Set, Tuple

from . import _ledger, _proc, _syslog
from ._facts import Facts
from ._policy import Policy
from ._proc import Process
from ._scan import Scanner, Snapshot
from ._scene import Rules, Sentence
from ._signals import Signaller
from ._tree import Tree
from ._verdicts import KILLABLE, LEFTOVER, Verdict, judge

KILLED, SURVIVED, GONE, SPARED, FAILED, DYING = "killed", "survived", "gone", "spared", "failed", "dying"
WOULD_KILL = "would_kill"

_RESCAN_EVERY = 1.0
_GENERATIONS = 5  # a family that outruns SIGTERM this often is not tidying up
_LAST_WAIT = 1.0  # even with no time to settle, a process needs a moment to die
_OVERTIME = 15.0  # on top of the settle time, for processes that were born after the first SIGKILL


class Order(NamedTuple):
    processes: Collection[str] = ()  # ids
    jobs: Collection[str] = ()  # every leftover of these jobs, whenever it was born
    judged_at: float = 0  # the uptime when the order was made; an older process that it leaves out stays out


class Fate(NamedTuple):
    process: Process
    verdict: Verdict
    outcome: str
    signal: str = ""  # the last one sent
    detail: str = ""


class Kill:
    """Every signal follows a fresh verdict: an order can narrow what is killed, and never widen it."""

    def __init__(self, policy: Policy, facts: Facts, order: Order, scanner: Scanner) -> None:
        self._policy = policy
        self._facts = facts
        self._order = order._replace(processes=set(order.processes), jobs=set(order.jobs))
        self._scanner = scanner
        self._rules = Rules(policy)
        self._signaller = Signaller()
        self._sentences = _ledger.recall()
        self._fates: Dict[str, Fate] = {}
        self._doomed: Dict[str, Process] = {}  # condemned and not yet seen gone, parents first
        self._sessions: Dict[int, Sentence] = {}  # Unix sessions that held nothing but doomed processes
        self._recorded: Dict[str, Sentence] = {}
        self._daemons_and_their_children: List[Process] = []
        self._rescan_at = 0.0
        self.snapshot = Snapshot({}, 0)
        self.verdicts: Dict[int, Verdict] = {}
        self.warnings: List[str] = []

    def preview(self) -> List[Fate]:
        """Send nothing. What would be signalled has the outcome WOULD_KILL."""
        self._review(self._scanner.scan())
        for key in self._doomed:
            self._fates[key] = self._unfinished(key, WOULD_KILL)
        return list(self._fates.values())

    def run(self, time_limit: float = float("inf")) -> List[Fate]:
        """With a ``time_limit`` too short for the grace and the settle time, the outcome may be DYING."""
        limit = time.monotonic() + time_limit
        if self._review(self._scanner.scan()):
            self._terminate(time.monotonic() + min(self._policy.grace, time_limit / 2))
            if self._doomed:
                self._destroy(limit)
            self._conclude()
        _ledger.prune()
        return list(self._fates.values())

    def _terminate(self, deadline: float) -> None:
        """Helpers that a process starts to tidy up get no SIGTERM while it lives."""
        for _ in range(_GENERATIONS):
            waiting = {key for key in self._doomed if not self._fates[key].verdict.dying}
            if not waiting:
                return
            self._record()
            self._signal([key for key in self._doomed if key in waiting and not self._fates[key].signal], SIGTERM)
            while not self._wait(waiting, deadline) and time.monotonic() < deadline:
                self._review(self._scanner.scan())
                self._record()
            self._review(self._scanner.scan())
            if time.monotonic() >= deadline:
                return

    def _destroy(self, limit: float) -> None:
        """SIGKILL, and wait until each is gone or has had its settle time."""
        settle = max(self._policy.settle, _LAST_WAIT)
        limit = min(limit, time.monotonic() + settle + _OVERTIME)
        while self._doomed:
            if any(self._sentences[key].killed_at is None for key in self._doomed):
                self._stop_and_look()
            self._signal(list(self._doomed), SIGKILL)
            self._record()
            last_kill = max((self._sentences[key].killed_at or 0 for key in self._doomed), default=0)
            until = min(limit, time.monotonic() + last_kill + settle - _proc.uptime())
            self._wait(set(self._doomed), until)
            is_over = time.monotonic() >= until
            newborn = self._review(self._scanner.scan())
            if is_over and (not newborn or time.monotonic() >= limit):
                return

    def _stop_and_look(self) -> None:
        """Stop the doomed, so that no child slips out between the last look and SIGKILL."""
        self._record()
        stopped = [process for key, process in self._doomed.items() if self._sentences[key].killed_at is None]
        self._signal([process.id for process in stopped], SIGSTOP)
        known = self.snapshot.processes
        daemons = {pid for pid, process in known.items() if process.daemon_job is not None}
        self._daemons_and_their_children = [each for each in known.values() if daemons & {each.pid, each.ppid}]
        snapshot = self._scanner.scan(on_sight=self._stop_on_sight)
        self._review(snapshot)
        for process in stopped + [snapshot.processes[pid] for pid in snapshot.stopped]:
            if process.id not in self._doomed:
                self._signaller.send(process.pid, process.start, SIGCONT)

    def _wait(self, keys: Set[str], deadline: float) -> bool:
        """Wait until these are gone, which returns True, or until the deadline or the next rescan."""
        until, pause = min(deadline, self._rescan_at), 0.005
        waiting = [self._doomed[key] for key in keys if key in self._doomed]
        while True:
            while waiting and not _proc.is_running(waiting[-1].pid, waiting[-1].start):
                waiting.pop()
            if not waiting or time.monotonic() >= until:
                return not waiting
            time.sleep(min(pause, max(until - time.monotonic(), 0)))
            pause = min(pause * 2, 0.1)

    def _review(self, snapshot: Snapshot) -> bool:
        """Judge afresh, let go of what is gone or now protected, and return whether anything new was condemned."""
        for process in snapshot.processes.values() if self._sessions else ():
            if process.session in self._sessions and self._is_newborn(process) and process.pid != process.session:
                self._sentences.setdefault(process.id, self._sessions[process.session])
        self.snapshot, self.verdicts = snapshot, judge(snapshot, self._facts, self._rules, self._sentences)
        before, self._doomed = self._doomed, {}
        tree = Tree(snapshot.processes)
        for process in tree.top_down:
            key, verdict = process.id, self.verdicts.get(process.pid)
            if process.state == "Z" or verdict is None:
                continue
            fate = self._fates.get(key)
            if verdict.verdict not in KILLABLE:
                if fate or key in self._order.processes:
                    self._fates[key] = Fate(process, verdict, SPARED, fate.signal if fate else "")
                    self._sentences.pop(key, None)
            elif fate and fate.outcome == FAILED:
                continue
            elif key in before or self._is_ordered(process, verdict, tree.parent(process)):
                self._doomed[key] = process
                self._fates[key] = fate._replace(outcome=GONE) if fate else Fate(process, verdict, GONE)
                self._sentences.setdefault(key, Sentence(verdict.verdict, verdict.job, verdict.why))
        # A remembered identity outranks a rescan that missed it.
        for key, process in before.items():
            if key not in self._doomed and self._fates[key].outcome == GONE and _proc.is_running(*process[:2]):
                self._doomed[key] = process
        self._find_sessions()
        # On a crowded node, rescans take at most a fifth of the time.
        self._rescan_at = time.monotonic() + max(_RESCAN_EVERY, 4 * (_proc.uptime() - snapshot.uptime))
        return not self._doomed.keys() <= before.keys()

    def _is_newborn(self, process: Process) -> bool:
        return process.start / _proc.TICKS >= self._order.judged_at - 1 / _proc.TICKS

    def _is_ordered(self, process: Process, verdict: Verdict, parent: Optional[Process]) -> bool:
        if process.id in self._order.processes or (verdict.verdict == LEFTOVER and verdict.job in self._order.jobs):
            return True
        if not self._is_newborn(process):
            return False
        return process.session in self._sessions or (parent is not None and parent.id in self._doomed)

    def _find_sessions(self) -> None:
        """An orphan with no evidence is still in the session that it was born in."""
        sessions = {p.session: self._sentences[key]._replace(killed_at=None) for key, p in self._doomed.items()}
        for process in self.snapshot.processes.values():
            if process.state != "Z" and process.id not in self._doomed:
                sessions.pop(process.session, None)
        sessions.pop(0, None)
        self._sessions = sessions

    def _stop_on_sight(self, process: Process) -> bool:
        """Judge one newborn before it can fork again, by its ancestors and the daemons of the last snapshot."""
        if not (process.tags or process.cgroup_jobs or process.session in self._sessions):
            return False
        view = {each.pid: each for each in self._daemons_and_their_children}
        view[process.pid] = ancestor = process
        while ancestor.ppid and ancestor.ppid not in view:
            known = self.snapshot.processes.get(ancestor.ppid)
            parent = known or self._scanner.read(ancestor.ppid)
            if parent is None or (known and known.pid in self.verdicts and known.id not in self._doomed):
                return False
            view[parent.pid] = ancestor = parent
        sentences = {process.id: self._sessions[process.session]} if process.session in self._sessions else {}
        verdict = judge(self.snapshot._replace(processes=view), self._facts, self._rules, sentences).get(process.pid)
        if not verdict or verdict.verdict not in KILLABLE or self._rules.is_server(process):
            return False
        if not self._is_ordered(process, verdict, view.get(process.ppid)):
            return False
        return self._signaller.send(process.pid, process.start, SIGSTOP)

    def _signal(self, keys: List[str], number: int) -> None:
        # A stopped process acts on SIGTERM only after SIGCONT.
        numbers: Tuple[int, ...] = (SIGTERM, SIGCONT) if number == SIGTERM else (number,)
        name = {int(SIGTERM): "SIGTERM", int(SIGKILL): "SIGKILL"}.get(number)
        now, lines = _proc.uptime(), []
        for key in keys:
            fate = self._fates[key]
            try:
                sent = self._signaller.send(fate.process.pid, fate.process.start, *numbers)
            except PermissionError as error:
                self._fates[key] = fate._replace(outcome=FAILED, detail=f"the signal was refused: {error.strerror}")
                self._doomed.pop(key, None)
                continue
            if number == SIGKILL and self._sentences[key].killed_at is None:
                self._sentences[key] = self._sentences[key]._replace(killed_at=now)
            if sent and name and name != fate.signal:
                self._fates[key] = fate._replace(signal=name)
                lines.append(_log_line(name, fate))
        _syslog.log(lines)

    def _record(self) -> None:
        sentences = {key: self._sentences[key] for key in self._doomed}
        if not sentences.items() <= self._recorded.items() or self._recorded.keys() - self._sentences.keys():
            self._recorded = sentences
            try:
                _ledger.remember(sentences)
            except OSError as error:
                self.warnings = [f"the node cannot remember what it condemned: {error}"]

    def _conclude(self) -> None:
        self._record()
        for key, fate in self._fates.items():
            process = self._doomed.get(key)
            if process and _proc.is_running(process.pid, process.start):
                self._fates[key] = self._unfinished(key, DYING)
            elif fate.outcome == GONE and fate.signal:
                self._fates[key] = fate._replace(outcome=KILLED)
        survivors = [fate for fate in self._fates.values() if fate.outcome == SURVIVED]
        _syslog.log((f"{_log_line('survivor', fate)}; {fate.detail}" for fate in survivors), _syslog.ERROR)

    def _unfinished(self, key: str, otherwise: str) -> Fate:
        process, killed_at = self._doomed[key], self._sentences[key].killed_at
        fate = self._fates[key]._replace(process=process, outcome=otherwise)
        if killed_at is None:
            return fate
        detail = f"state {process.state}, waiting in {_proc.wait_channel(process.pid) or 'an unknown place'}"
        settled = _proc.uptime() - killed_at >= self._policy.settle
        return fate._replace(outcome=SURVIVED if settled else otherwise, detail=detail)


def _log_line(event: str, fate: Fate) -> str:
    process, verdict = fate.process, fate.verdict
    return (
        f"{event} pid={process.pid} uid={process.uid} job={verdict.job or '-'} verdict={verdict.verdict} "
        f"({verdict.why}) command={process.command[:200] or process.name}"
    )
