"""Keeps track, from one scan of a kill to the next, of which processes are condemned. It sends no signal."""

from typing import Callable, Collection, Dict, Iterable, List, NamedTuple, Optional, Set

from .._assess.assessor import Assessor
from .._history.kill_result import KillResult
from .._judge.case import IN_USE, SILENT
from .._judge.facts import Facts
from .._judge.saved import SavedVerdict
from .._judge.snapshot import TICKS, Process, Snapshot
from .._judge.tree import Tree
from .._judge.units import members_by_unit, unit_of
from .._judge.verdicts import KILLABLE, LEFTOVER, SPARED, Verdict
from .._scan import proc

KILLED, SURVIVED, GONE, FAILED, DYING, WOULD_KILL = "killed", "survived", "gone", "failed", "dying", "would_kill"


class KillOrder(NamedTuple):
    """It can narrow what is killed, and never widen it."""

    processes: Collection[str] = ()  # ids
    jobs: Collection[str] = ()  # every leftover of these jobs, whenever it was born
    judged_at: float = 0  # the uptime when the order was made; an older process that it leaves out stays out


class KillTargets:
    def __init__(
        self, assessor: Assessor, facts: Facts, order: KillOrder, saved_verdicts: Dict[str, SavedVerdict]
    ) -> None:
        self._facts = facts
        self._assessor = assessor
        self._order = order._replace(processes=set(order.processes), jobs=set(order.jobs))
        self.saved_verdicts = saved_verdicts
        self.results: Dict[str, KillResult] = {}
        self.condemned: Dict[str, Process] = {}  # condemned and not yet seen gone, parents first
        # Start times count in ticks. A process that was read in the tick of its birth may share its id with the next
        # owner of its pid, so it is not condemned until a later scan has judged it again.
        self.just_born: Dict[str, Process] = {}
        self._sessions: Dict[int, SavedVerdict] = {}  # Unix sessions that held nothing but the condemned
        self._spared_families: Set[int] = set()
        self._snapshot = Snapshot({}, 0)
        self.verdicts: Dict[int, Verdict] = {}
        self._given_up: Set[str] = set()  # ids of processes and keys of units
        self._ordered_units: Set[str] = set()
        self._daemons_and_their_children: List[Process] = []

    def review(self, snapshot: Snapshot) -> bool:
        """Judge afresh, let go of what is gone or now protected, and return whether anything new was condemned."""
        saved_verdicts = {**self._by_session(snapshot.processes.values()), **self.saved_verdicts}
        self._snapshot, self.verdicts = snapshot, self._assessor.judge(snapshot, self._facts, saved_verdicts)
        before, self.condemned, self.just_born = self.condemned, {}, {}
        tree = Tree(snapshot.processes)
        for process in tree.top_down:
            verdict = self.verdicts.get(process.pid)
            if verdict and process.state != "Z":
                self._enter(process, verdict, tree.parent(process), before)
        # A remembered identity outranks a rescan that missed it.
        for key, process in before.items():
            if key not in self.condemned and self.results[key].outcome == GONE and proc.is_running(*process[:2]):
                self.condemned[key] = process
        self._keep_units_whole()
        self._leave_out_what_is_in_use()
        self._find_sessions()
        self._note_families()
        daemons = {pid for pid, process in snapshot.processes.items() if process.daemon_job is not None}
        self._daemons_and_their_children = [p for p in tree.top_down if p.pid in daemons or p.ppid in daemons]
        return bool(self.just_born) or not self.condemned.keys() <= before.keys()

    def condemns_on_sight(self, process: Process, read: Callable[[int], Optional[Process]]) -> bool:
        """Judge one newborn before it can fork again, by its ancestors and the daemons of the last snapshot."""
        if process.unit or not (process.tags or process.cgroup_jobs or process.session in self._sessions):
            return False
        if process.family in self._spared_families and process.session not in self._sessions:
            return False
        view = {each.pid: each for each in self._daemons_and_their_children}
        view[process.pid] = ancestor = process
        while ancestor.ppid and ancestor.ppid not in view:
            known = self._snapshot.processes.get(ancestor.ppid)
            parent = known or read(ancestor.ppid)
            if parent is None or (known and known.pid in self.verdicts and not self._is_condemned(known)):
                return False
            view[parent.pid] = ancestor = parent
        condemned = {each.pid for each in (*self.condemned.values(), *self.just_born.values())}
        verdict = self._assessor.judge_newborn(process, view, self._facts, self._by_session([process]), condemned)
        if not verdict or verdict.verdict not in KILLABLE:
            return False
        return self._is_ordered(process, verdict, view.get(process.ppid))

    def may_get_a_client(self) -> bool:
        return any(self._assessor.reader.pipes_of(each) is None for each in self.condemned.values())

    def give_up(self, processes: Iterable[Process], detail: str) -> None:
        """Count these as failed, and leave them alone from now on, with their children and their units."""
        for process in processes:
            result = self.results.get(process.id)
            verdict = result.verdict if result else self.verdicts.get(process.pid)
            if verdict:
                self.results[process.id] = KillResult(process, verdict, FAILED, result.signal if result else "", detail)
            self._given_up.update(filter(None, (process.id, process.unit)))
            self.condemned.pop(process.id, None)
            self.just_born.pop(process.id, None)
            self.saved_verdicts.pop(process.id, None)

    def _keep_units_whole(self) -> None:
        """An order cannot be widened, and a manager cannot stop a part of a unit."""
        units = {each.unit for key, each in self.condemned.items() if self.saved_verdicts[key].killed_at is None}
        for key, members in members_by_unit(
            each for each in self._snapshot.processes.values() if each.unit in units
        ).items():
            if key in self._ordered_units or all(
                self._is_condemned(each) or self._is_newborn(each) for each in members
            ):
                self._ordered_units.add(key)
            else:
                named = list(filter(self._is_condemned, members))
                self.give_up(named, f"its {unit_of(key).noun} can only be stopped whole; name all of its processes")

    def _leave_out_what_is_in_use(self) -> None:
        """A client may pause. So once a job's service is found in use, all of that job that is spared stays spared."""
        jobs = {each.job for each in self.verdicts.values() if IN_USE in each.vetoes}
        if jobs:
            its = [self._snapshot.processes[pid] for pid, each in self.verdicts.items() if each.job in jobs]
            ids = {*self._order.processes, *self.just_born} - {each.id for each in its if not self._is_condemned(each)}
            self._order = self._order._replace(processes=ids, jobs=set(self._order.jobs) - jobs)

    def still_being_born(self) -> List[KillResult]:
        return [KillResult(process, self.verdicts[process.pid], DYING) for process in self.just_born.values()]

    def _enter(self, process: Process, verdict: Verdict, parent: Optional[Process], before: Collection[str]) -> None:
        key = process.id
        result = self.results.get(key)
        if not self._given_up.isdisjoint((key, process.unit, parent.id if parent else "")):
            self._given_up.add(key)
        elif verdict.verdict not in KILLABLE:
            is_unsettled = verdict.is_only_too_new or SILENT in verdict.vetoes
            if result or key in self._order.processes or (is_unsettled and verdict.job in self._order.jobs):
                self.results[key] = KillResult(process, verdict, SPARED, result.signal if result else "")
                self.saved_verdicts.pop(key, None)
        elif (result and result.outcome == FAILED) or not (key in before or self._is_ordered(process, verdict, parent)):
            return
        elif process.start >= int(self._snapshot.uptime * TICKS):
            self.just_born[key] = process
        else:
            self.condemned[key] = process
            self.results[key] = result._replace(outcome=GONE) if result else KillResult(process, verdict, GONE)
            self.saved_verdicts.setdefault(key, SavedVerdict(verdict.verdict, verdict.job, verdict.why))

    def _is_condemned(self, process: Process) -> bool:
        return process.id in self.condemned or process.id in self.just_born

    def _is_newborn(self, process: Process) -> bool:
        return process.start >= int(self._order.judged_at * TICKS)

    def _is_ordered(self, process: Process, verdict: Verdict, parent: Optional[Process]) -> bool:
        if process.id in self._order.processes or (verdict.verdict == LEFTOVER and verdict.job in self._order.jobs):
            return True
        if process.unit in self._ordered_units:
            return True
        related = process.session in self._sessions or (parent is not None and self._is_condemned(parent))
        return related and self._is_newborn(process)

    def _by_session(self, processes: Collection[Process]) -> Dict[str, SavedVerdict]:
        """An orphan with no evidence is still in the session that it was born in."""
        return {
            process.id: self._sessions[process.session]
            for process in processes
            if process.session in self._sessions and process.pid != process.session and self._is_newborn(process)
        }

    def _note_families(self) -> None:
        """An orphan that is born later is known by its family, even when all who had it before are gone."""
        families = {*self._facts.families, *(each.family for each in self.condemned.values())}
        self._facts = self._facts._replace(families=list(families))
        spared = (self._snapshot.processes[pid] for pid, each in self.verdicts.items() if each.verdict == SPARED)
        self._spared_families = {each.family for each in spared if not self.verdicts[each.pid].is_only_too_new}

    def _find_sessions(self) -> None:
        self._sessions = {}
        mixed = {0}
        for process in self._snapshot.processes.values():
            if self._is_condemned(process):
                verdict = self.verdicts.get(process.pid) or self.results[process.id].verdict
                self._sessions[process.session] = SavedVerdict(verdict.verdict, verdict.job, verdict.why)
            elif process.state != "Z" and not process.exiting:
                mixed.add(process.session)
        for session in mixed:
            self._sessions.pop(session, None)
