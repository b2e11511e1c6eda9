"""Judging: a pure function from a snapshot and the scheduler's facts to a verdict, with its reason, on each process."""

from typing import Dict, List, Mapping, NamedTuple, Optional, Sequence, Tuple

from .case import COLLATERAL, FOREIGN_UNIT, LOGIN, NEWER, SERVICE, SITE_RULE, Processes
from .decide import LEFTOVER, LIVE, SPARED, STRAY, UNKNOWN, Reason, Table, decide
from .facts import Facts
from .overrule import drop_objections, is_overrulable, overruled_for
from .rules.services import is_a_service, of_this_run
from .rules.table import TABLE
from .saved import SavedVerdict
from .snapshot import Process, Snapshot
from .units import unit_of
from .view import NodeView, Site

__all__ = ["KILLABLE", "LEFTOVER", "SPARED", "STRAY", "TOO_YOUNG", "UNKNOWN", "ZOMBIE", "Judgement", "Verdict"]

ZOMBIE = "zombie"
KILLABLE = (LEFTOVER, STRAY)
TOO_YOUNG = "younger than reaper_stray_min_age"
IN_ITS_OWN_UNIT = "in a unit or container of its own"
_UNCLAIMED = "no job claims it"


class Verdict(NamedTuple):
    verdict: str
    job: str
    why: str
    rule: str = ""  # what protects a spared process, in words
    proof: str = ""  # the strongest, by name
    veto: str = ""  # the same
    quiet: bool = False  # too ordinary to report unless every process is asked for
    dying: bool = False  # already killed or exiting, so a signal changes nothing and only waiting is left
    vetoes: Tuple[str, ...] = ()  # all that hold, sorted
    is_this_run: bool = False
    is_service: bool = False  # or part of this run; a system account alone makes it neither
    overruled: Tuple[str, ...] = ()  # the vetoes without whose overruling it would not be killable
    is_overrulable: bool = False  # worked out only where a veto holds, or other nodes may add one

    @property
    def is_only_too_new(self) -> bool:
        """Whether it is spared for having been born after the answer, and for no reason that would last."""
        return self.verdict == SPARED and NEWER in self.vetoes and {NEWER, FOREIGN_UNIT, COLLATERAL} >= set(self.vetoes)


class Judgement:
    """The table's decisions on one snapshot."""

    def __init__(
        self, snapshot: Snapshot, facts: Facts, site: Site, saved: Mapping[str, SavedVerdict], table: Table = TABLE
    ) -> None:
        self.case = Processes(NodeView(snapshot, facts, site, saved))
        self._table = table
        decide(self.case, table, drop_objections)

    def add(self, snapshot: Snapshot) -> None:
        """``snapshot`` is the same, but for parts that had not been read."""
        self.case.view.snapshot = snapshot
        decide(self.case, self._table, drop_objections)

    def is_dying(self, pid: int) -> bool:
        return _has_been_killed(self.case.view, self.case.subjects[pid])

    def verdicts(self, if_all_were_read: bool = False) -> Dict[int, Verdict]:
        """Return them by pid. A system account's process has one only if it carries a job's evidence."""
        case, view, snapshot = self.case, self.case.view, self.case.view.snapshot
        at_stake = set(case.at_stake if if_all_were_read else ())
        verdicts = {}
        for process in view.tree.top_down:
            if process.daemon_job is None and snapshot.is_in_reach(process):
                verdict = _verdict(
                    case, process, [] if process.pid in at_stake else case.objections.get(process.pid, [])
                )
                if verdict:
                    verdicts[process.pid] = verdict
        for process in snapshot.processes.values():
            if process.state == "Z" and not view.is_system(process) and snapshot.is_in_reach(process):
                verdicts[process.pid] = _zombie(view, process, verdicts.get(process.ppid))
        for members in view.units.values():
            _share_a_live_job(members, verdicts)
        return verdicts


def _verdict(case: Processes, process: Process, objections: List[Reason]) -> Optional[Verdict]:
    view, proof = case.view, case.proof(process)
    if proof and _has_been_killed(view, process):  # no veto can bring it back
        saved = view.saved[process.pid]
        return Verdict(saved.verdict, saved.job, saved.why, proof=proof.rule, dying=True)
    if not objections:
        if not proof:
            return _without_proof(view, process, None)
        dying = proof.rule == STRAY and process.is_stuck_in_exit
        condemned = Verdict(proof.verdict, proof.job, proof.why, proof=proof.rule, dying=dying)
        connections = view.snapshot.connections
        if view.facts.remote_use is None and connections and connections.remote:
            condemned = condemned._replace(is_overrulable=is_overrulable(case, process))
        return condemned._replace(overruled=overruled_for(case, process)) if view.facts.overrule.jobs else condemned
    veto = objections[0]
    vetoes: Tuple[str, ...] = (veto.rule,)
    if len(objections) > 1:
        veto = next((each for each in objections if each.rule != COLLATERAL), veto)  # its own reason goes first
        vetoes = tuple(sorted({each.rule for each in objections}))
    if veto.verdict != SPARED:
        return Verdict(veto.verdict, veto.job, veto.why, "", proof.rule if proof else "", veto.rule, vetoes=vetoes)
    is_this_run = SERVICE in vetoes and process.pid in of_this_run(case)
    if not proof:
        verdict = _without_proof(view, process, objections)
        return verdict and verdict._replace(vetoes=vetoes, is_this_run=is_this_run)
    is_ordinary = LOGIN in vetoes or SERVICE in vetoes or vetoes == (COLLATERAL,)
    quiet = is_this_run or (proof.verdict == STRAY and is_ordinary)
    is_service = is_this_run or (SERVICE in vetoes and is_a_service(case, process))
    verdict = Verdict(SPARED, proof.job, proof.why, veto.why, proof.rule, veto.rule, quiet, vetoes=vetoes)
    return verdict._replace(
        is_this_run=is_this_run, is_service=is_service, is_overrulable=is_overrulable(case, process)
    )


def _has_been_killed(view: NodeView, process: Process) -> bool:
    saved = view.saved.get(process.pid)
    return saved is not None and saved.killed_at is not None and not view.is_system(process)


def _without_proof(view: NodeView, process: Process, objections: Optional[List[Reason]]) -> Optional[Verdict]:
    """It gets no signal in any case. The verdict tells the reader why."""
    if process.unit:
        return _in_an_unclaimed_unit(view, process, next((e for e in objections or () if e.rule == SITE_RULE), None))
    if view.is_system(process):
        return None
    if objections:
        return Verdict(SPARED, "", _UNCLAIMED, objections[0].why, veto=objections[0].rule, quiet=True)
    if view.live_job_could_have_started(process):
        return Verdict(LIVE, "", f"{_UNCLAIMED}, but a live job of its owner could have started it")
    if not view.facts.compute_node:
        return Verdict(SPARED, "", _UNCLAIMED, "not a compute node", quiet=True)
    if process.elsewhere:
        return Verdict(SPARED, "", _UNCLAIMED, IN_ITS_OWN_UNIT, quiet=True)
    # A user who looks for their own processes wants to see this one too.
    return Verdict(SPARED, "", _UNCLAIMED, TOO_YOUNG, quiet=view.snapshot.own_uid == 0)


def _in_an_unclaimed_unit(view: NodeView, process: Process, site_rule: Optional[Reason]) -> Verdict:
    unit, members = unit_of(process.unit), view.units[process.unit]
    if unit.uid and view.live_job_could_have_started(members[0]._replace(uid=unit.uid)):
        return Verdict(LIVE, "", f"{_UNCLAIMED}, but a live job of its owner could have started it")
    is_ordinary = unit.is_routine or bool(members[0].service)
    if site_rule:
        return Verdict(SPARED, "", _UNCLAIMED, site_rule.why, veto=site_rule.rule, quiet=is_ordinary)
    return Verdict(SPARED, "", _UNCLAIMED, IN_ITS_OWN_UNIT, quiet=is_ordinary)


def _share_a_live_job(members: Sequence[Process], verdicts: Dict[int, Verdict]) -> None:
    """A unit that has a live job's process in it is that job's, with its members that carry no evidence."""
    known = [(each.pid, verdicts[each.pid]) for each in members if each.pid in verdicts]
    live = next((each for _, each in known if each.verdict == LIVE and each.job), None)
    for pid, verdict in known:
        if live and not verdict.proof and not verdict.job:
            verdicts[pid] = Verdict(LIVE, live.job, f"in one unit with a live process: {live.why}", veto=live.veto)


def _zombie(view: NodeView, process: Process, parents: Optional[Verdict]) -> Verdict:
    parent = view.snapshot.processes.get(process.ppid)
    why = f"has exited, and its parent {process.ppid} ({parent.name if parent else 'unseen'}) has not reaped it"
    if parents:
        why += f"; the parent is {parents.verdict}"
    # Any process is a zombie for a moment.
    return Verdict(ZOMBIE, parents.job if parents else "", why, quiet=view.age(process) < 0)
