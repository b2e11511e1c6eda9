"""The proofs. A process is killable only if one of them holds, and no veto does. docs/verdicts.md lists them."""

from typing import Dict, List, Mapping, NamedTuple, Optional, Sequence, Tuple

from .._text import duration
from .claims import CGROUP, VARIABLES, Claim
from .facts import ENDED
from .snapshot import SSHD, Process
from .units import founders, unit_of
from .view import NodeView

LEFTOVER, STRAY = "leftover", "stray"

_Session = Tuple[str, int, int]  # "Unix" or "audit", the uid, and its number


class Proof(NamedTuple):
    name: str
    job: str
    why: str
    source: Process  # the process that carries the evidence
    basis: str  # the name of that process's own proof
    verdict: str = LEFTOVER


class Proving:
    """What the proofs work on. Parents are tried first, so ``proved`` holds the proofs of all ancestors."""

    def __init__(self, view: NodeView, claims: Mapping[int, Sequence[Claim]]) -> None:
        self.view = view
        self.claims = claims
        self.sessions = _sessions_of_one_ended_job(view, claims)
        self.proved: Dict[int, Proof] = {}


def cgroup(case: Proving, process: Process) -> Optional[Proof]:
    """It is in an ended job's cgroup, or below that job's step daemon."""
    return _from_claim(case, process, CGROUP)


def variables(case: Proving, process: Process) -> Optional[Proof]:
    """Its own job variables name an ended job, or an earlier run of a requeued one."""
    return _from_claim(case, process, VARIABLES)


def remembered(case: Proving, process: Process) -> Optional[Proof]:
    """An earlier kill found one of the other proofs, and wrote it down before the evidence was lost."""
    saved = case.view.saved.get(process.pid)
    if saved is None:
        return None
    return Proof("remembered", saved.job, saved.why, process, STRAY if saved.verdict == STRAY else "", saved.verdict)


def descent(case: Proving, process: Process) -> Optional[Proof]:
    """Its parent has the same owner, and has a proof."""
    parent = case.view.tree.parent(process)
    above = case.proved.get(parent.pid) if parent and parent.uid == process.uid else None
    if not parent or not above or parent.unit not in ("", process.unit):
        return None
    # sshd starts what its client asks for, and that may be a live job.
    if parent.name in SSHD and (above.verdict == STRAY or case.view.live_job_could_have_started(process)):
        return None
    return above._replace(name="descent")


def session(case: Proving, process: Process) -> Optional[Proof]:
    """It shares a session that has no terminal with one ended job alone, and no live job could have started it."""
    for key in _sessions_of(process) if case.sessions and not (process.unreadable or process.unit) else ():
        if key in case.sessions and not case.view.live_job_could_have_started(process):
            member, claim = case.sessions[key]
            why = f"in one {key[0]} session with process {member.pid}: {claim.why}"
            return Proof("session", claim.job, why, process, "session")
    return None


def stray(case: Proving, process: Process) -> Optional[Proof]:
    """No job claims it, no live job of its owner could have started it, and it is where users' work lives."""
    view, age = case.view, case.view.age(process)
    if process.pid in case.claims or view.is_system(process) or process.elsewhere or not view.facts.compute_node:
        return None
    if process.unit or view.live_job_could_have_started(process):
        return None
    if is_stuck_in_exit(process) and age > 0:
        return Proof(STRAY, "", "stuck while exiting, and its environment is gone", process, STRAY, STRAY)
    if age < view.policy.stray_min_age:
        return None
    owner = "it is older than its owner's jobs here" if view.owner_has_job(process) else "its owner has no job here"
    return Proof(STRAY, "", f"no job claims it; {duration(age)} old, and {owner}", process, STRAY, STRAY)


def unit(case: Proving, process: Process) -> Optional[Proof]:
    """It is in a container or a user's unit whose first process has a proof."""
    members = case.view.units.get(process.unit)
    first = (
        next((case.proved[each.pid] for each in founders(members) if each.pid in case.proved), None)
        if members
        else None
    )
    if not first or first.verdict != LEFTOVER:
        return None
    own = case.proved.get(process.pid)
    if own and own.job == first.job:
        return own
    why = f"in one {unit_of(process.unit).noun} with process {first.source.pid}: {first.why}"
    return first._replace(name="unit", why=why, source=process)


PROOFS = (cgroup, variables, remembered, descent, session, stray)


def find_proofs(view: NodeView, claims: Mapping[int, Sequence[Claim]]) -> Dict[int, Proof]:
    """Return, by pid, the first proof that holds. A tie to a job goes before descent from a stray."""
    case = Proving(view, claims)
    for process in view.tree.top_down:
        for prove in PROOFS if process.daemon_job is None else ():
            proof = prove(case, process)
            if proof and (proof.verdict == LEFTOVER or process.pid not in case.proved):
                case.proved[process.pid] = proof
                if proof.verdict == LEFTOVER:
                    break
    # Last, because a unit's first process need not be above the others. All of it then counts as one job's.
    whole = [(each.pid, unit(case, each)) for members in view.units.values() for each in members]
    case.proved.update((pid, proof) for pid, proof in whole if proof)
    return case.proved


def is_stuck_in_exit(process: Process) -> bool:
    return process.exiting and process.state == "D"


def _from_claim(case: Proving, process: Process, kind: str) -> Optional[Proof]:
    for claim in case.claims.get(process.pid, ()):
        if claim.kind == kind and claim.status == ENDED:
            return Proof(kind, claim.job, claim.why, process, kind)
    return None


def _sessions_of(process: Process) -> List[_Session]:
    unix = [("Unix", process.uid, process.session)] if process.session else []
    return [*unix, ("audit", process.uid, process.audit_session)] if process.audit_session >= 0 else unix


def _sessions_of_one_ended_job(
    view: NodeView, claims: Mapping[int, Sequence[Claim]]
) -> Dict[_Session, Tuple[Process, Claim]]:
    """An MPI proxy has no job variables, but shares its ssh login's audit session with ranks that have."""
    found: Dict[_Session, Tuple[Process, Claim]] = {}
    jobs: Dict[_Session, str] = {}
    mixed = set()
    for process in view.tree.top_down:
        for key in _sessions_of(process):
            # All of a user's units share their manager's audit session. This run's session is a person's.
            is_shared = (
                view.is_system(process) or process.service.startswith("user@") or process.pid == view.snapshot.own_pid
            )
            if process.terminal or is_shared:
                mixed.add(key)
            for claim in claims.get(process.pid, ()):
                if claim.status != ENDED or claim.job != jobs.setdefault(key, claim.job):
                    mixed.add(key)
                if not process.unit:  # a unit's variables are stored with it, and say nothing of who started it
                    found.setdefault(key, (process, claim))
    return {key: member for key, member in found.items() if key not in mixed}
