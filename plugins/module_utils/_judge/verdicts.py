"""Judging: a pure function from a snapshot and the scheduler's facts to a verdict, with its reason, on each process.

Killing needs a proof (proofs.py). Sparing needs only a veto (vetoes.py).
"""

from typing import Dict, Mapping, NamedTuple, Optional, Sequence, Tuple

from .case import SPARED, UNKNOWN, Case, Objection, Veto
from .claims import find_claims
from .facts import LIVE, Facts
from .proofs import LEFTOVER, STRAY, Proof, find_proofs, is_stuck_in_exit
from .snapshot import Process, Snapshot
from .units import unit_of
from .vetoes import THIS_RUN, VETOES, may_have_users
from .view import NodeView, SavedVerdict, Site

__all__ = ["KILLABLE", "LEFTOVER", "SPARED", "STRAY", "TOO_YOUNG", "UNKNOWN", "ZOMBIE", "Judgement", "Verdict", "judge"]

ZOMBIE = "zombie"
KILLABLE = (LEFTOVER, STRAY)
TOO_YOUNG = "younger than reaper_stray_min_age"
IN_ITS_OWN_UNIT = "in a unit or container of its own"
_UNCLAIMED = "no job claims it"
_STRENGTH = {LIVE: 2, UNKNOWN: 1, SPARED: 0}


class Verdict(NamedTuple):
    verdict: str
    job: str
    why: str
    rule: str = ""  # what protects a spared process, in words
    proof: str = ""  # by name, as is the veto
    veto: str = ""
    quiet: bool = False  # too ordinary to report unless every process is asked for
    dying: bool = False  # already killed or exiting, so a signal changes nothing and only waiting is left


class Judgement(NamedTuple):
    verdicts: Dict[int, Verdict]  # by pid; processes of system accounts get one only if they carry a job's evidence
    may_have_users: bool  # if not, the connections need not be read


def judge(
    snapshot: Snapshot, facts: Facts, site: Site, saved: Mapping[str, SavedVerdict], vetoes: Sequence[Veto] = VETOES
) -> Judgement:
    view = NodeView(snapshot, facts, site, saved)
    claims = find_claims(view)
    case = Case(view, claims, find_proofs(view, claims), vetoes)
    strongest: Dict[int, Tuple[str, Objection]] = {}
    for veto in vetoes:
        for pid, objection in case.objections(veto).items():
            if pid not in strongest or _STRENGTH[objection.verdict] > _STRENGTH[strongest[pid][1].verdict]:
                strongest[pid] = (name_of(veto), objection)
    verdicts = {}
    for process in view.tree.top_down:
        if process.daemon_job is None and snapshot.is_in_reach(process):
            verdict = _verdict(view, process, case.proofs.get(process.pid), strongest.get(process.pid))
            if verdict:
                verdicts[process.pid] = verdict
    for process in snapshot.processes.values():
        if process.state == "Z" and not view.is_system(process) and snapshot.is_in_reach(process):
            verdicts[process.pid] = _zombie(view, process, verdicts.get(process.ppid))
    for members in view.units.values():
        _share_a_live_job(members, verdicts)
    return Judgement(verdicts, may_have_users(case))


def name_of(veto: Veto) -> str:
    return veto.__name__.replace("_", " ")


def _verdict(
    view: NodeView, process: Process, proof: Optional[Proof], vetoed: Optional[Tuple[str, Objection]]
) -> Optional[Verdict]:
    if proof is None:
        return _without_proof(view, process, vetoed)
    saved = view.saved.get(process.pid)
    if saved and saved.killed_at is not None and not view.is_system(process):  # no veto can bring it back
        return Verdict(saved.verdict, saved.job, saved.why, proof=proof.name, dying=True)
    why = proof.why if proof.source.pid == process.pid else f"below process {proof.source.pid}: {proof.why}"
    if vetoed is None:
        dying = proof.name == STRAY and is_stuck_in_exit(process)
        return Verdict(proof.verdict, proof.job, why, proof=proof.name, dying=dying)
    name, objection = vetoed
    if objection.verdict != SPARED:
        return Verdict(objection.verdict, objection.job, objection.why, proof=proof.name, veto=name)
    quiet = objection.why == THIS_RUN or (proof.verdict == STRAY and name in ("login", "service", "collateral"))
    return Verdict(SPARED, proof.job, why, objection.why, proof.name, name, quiet)


def _without_proof(view: NodeView, process: Process, vetoed: Optional[Tuple[str, Objection]]) -> Optional[Verdict]:
    """It gets no signal in any case. The verdict tells the reader why."""
    if vetoed and vetoed[1].verdict != SPARED:
        return Verdict(vetoed[1].verdict, vetoed[1].job, vetoed[1].why, veto=vetoed[0])
    if process.unit:
        return _in_an_unclaimed_unit(view, process, vetoed)
    if view.is_system(process):
        return None
    if vetoed:
        return Verdict(SPARED, "", _UNCLAIMED, vetoed[1].why, veto=vetoed[0], quiet=True)
    if view.live_job_could_have_started(process):
        return Verdict(LIVE, "", f"{_UNCLAIMED}, but a live job of its owner could have started it")
    if not view.facts.compute_node:
        return Verdict(SPARED, "", _UNCLAIMED, "not a compute node", quiet=True)
    if process.elsewhere:
        return Verdict(SPARED, "", _UNCLAIMED, IN_ITS_OWN_UNIT, quiet=True)
    # A user who looks for their own processes wants to see this one too.
    return Verdict(SPARED, "", _UNCLAIMED, TOO_YOUNG, quiet=view.snapshot.own_uid == 0)


def _in_an_unclaimed_unit(view: NodeView, process: Process, vetoed: Optional[Tuple[str, Objection]]) -> Verdict:
    unit, members = unit_of(process.unit), view.units[process.unit]
    if unit.uid and view.live_job_could_have_started(members[0]._replace(uid=unit.uid)):
        return Verdict(LIVE, "", f"{_UNCLAIMED}, but a live job of its owner could have started it")
    is_ordinary = unit.is_routine or bool(members[0].service)
    if vetoed and vetoed[0] == "site rule":
        return Verdict(SPARED, "", _UNCLAIMED, vetoed[1].why, veto=vetoed[0], quiet=is_ordinary)
    return Verdict(SPARED, "", _UNCLAIMED, IN_ITS_OWN_UNIT, quiet=is_ordinary)


def _share_a_live_job(members: Sequence[Process], verdicts: Dict[int, Verdict]) -> None:
    """A unit that has a live job's process in it is that job's, with its members that carry no evidence."""
    known = [(each.pid, verdicts[each.pid]) for each in members if each.pid in verdicts]
    live = next((each for _, each in known if each.verdict == LIVE and each.job), None)
    for pid, verdict in known if live else ():
        if live and not verdict.proof and not verdict.job:
            verdicts[pid] = Verdict(LIVE, live.job, f"in one unit with a live process: {live.why}", veto=live.veto)


def _zombie(view: NodeView, process: Process, parents: Optional[Verdict]) -> Verdict:
    parent = view.snapshot.processes.get(process.ppid)
    why = f"has exited, and its parent {process.ppid} ({parent.name if parent else 'unseen'}) has not reaped it"
    if parents:
        why += f"; the parent is {parents.verdict}"
    # Any process is a zombie for a moment.
    return Verdict(ZOMBIE, parents.job if parents else "", why, quiet=view.age(process) < 0)
