"""The tests of the proofs."""

from typing import Dict, List, Tuple

from ..._text import duration
from ..case import BY_CGROUP, BY_DESCENT, BY_ELIMINATION, BY_MEMORY, BY_SESSION, BY_UNIT, BY_VARIABLES, Processes
from ..claims import CGROUP, VARIABLES, Claim
from ..decide import LEFTOVER, Reason, Result, once
from ..facts import ENDED
from ..snapshot import Process
from ..units import founders, unit_of

_Session = Tuple[str, int, int]  # "Unix" or "audit", the uid, and its number


def is_in_the_jobs_cgroup(case: Processes, process: Process) -> Result:
    """A place below the job's step daemon counts too."""
    return _from_claim(case, process, CGROUP, BY_CGROUP)


def has_the_jobs_variables(case: Processes, process: Process) -> Result:
    return _from_claim(case, process, VARIABLES, BY_VARIABLES)


def was_condemned_before(case: Processes, process: Process) -> Result:
    """An earlier kill found another proof, and wrote it down before the evidence was lost."""
    saved = case.view.saved[process.pid]
    return Reason(saved.why, saved.job, saved.verdict, BY_MEMORY) if process.daemon_job is None else None


def is_in_an_ended_jobs_session(case: Processes, process: Process) -> Result:
    """An MPI proxy has no job variables, but shares its ssh login's audit session with ranks that have."""
    if process.unreadable or process.unit or process.daemon_job is not None or case.view.is_system(process):
        return None
    sessions = _sessions_of_one_ended_job(case)
    key = next(filter(sessions.__contains__, _sessions_of(process)), None)
    if not key or case.view.live_job_could_have_started(process):
        return None
    member, claim = sessions[key]
    return Reason(f"in one {key[0]} session with process {member.pid}: {claim.why}", claim.job, rank=BY_SESSION)


def is_old_and_nobodys(case: Processes, process: Process) -> Result:
    view, age = case.view, case.view.age(process)
    if not view.is_where_jobs_run(process) or view.live_job_could_have_started(process):
        return None
    if process.is_stuck_in_exit and age > 0:
        return Reason("stuck while exiting, and its environment is gone", rank=BY_ELIMINATION)
    if age < view.policy.stray_min_age:
        return None
    owner = "it is older than its owner's jobs here" if view.owner_has_job(process) else "its owner has no job here"
    return Reason(f"no job claims it; {duration(age)} old, and {owner}", rank=BY_ELIMINATION)


def passes_its_proof_on(case: Processes, process: Process) -> Result:
    """A proof that is inherited is no stronger than its source."""
    proof = case.proofs[process.pid][0]
    return proof._replace(rank=max(proof.rank, BY_DESCENT))


def is_in_a_leftovers_unit(case: Processes, process: Process) -> Result:
    """A unit's first process need not be above the others. All of it counts as that process's job's."""
    first = next(filter(None, map(case.proof, founders(case.view.units[process.unit]))), None)
    own = case.proof(process)
    if not first or first.verdict != LEFTOVER or (own and own.job == first.job):
        return None
    return Reason(
        f"in one {unit_of(process.unit).noun} with process {first.source}: {first.why}", first.job, rank=BY_UNIT
    )


def _from_claim(case: Processes, process: Process, kind: str, rank: int) -> Result:
    for claim in case.claims[process.pid]:
        if claim.kind == kind and claim.status == ENDED and process.daemon_job is None:
            return Reason(claim.why, claim.job, rank=rank)
    return None


def _sessions_of(process: Process) -> List[_Session]:
    unix = [("Unix", process.uid, process.session)] if process.session else []
    return [*unix, ("audit", process.uid, process.audit_session)] if process.audit_session >= 0 else unix


@once
def _sessions_of_one_ended_job(case: Processes) -> Dict[_Session, Tuple[Process, Claim]]:
    """Return the sessions that have no terminal and only one ended job's evidence, each with a process that has it."""
    view = case.view
    if not case.claims_by_status[ENDED]:
        return {}
    found: Dict[_Session, Tuple[Process, Claim]] = {}
    jobs: Dict[_Session, str] = {}
    mixed = set()
    for process in view.tree.top_down:
        # All of a user's units share their manager's audit session. This run's session is a person's.
        is_shared = (
            view.is_system(process) or process.service.startswith("user@") or process.pid == view.snapshot.own_pid
        )
        for key in _sessions_of(process):
            if process.terminal or is_shared:
                mixed.add(key)
            for claim in case.claims.get(process.pid, ()):
                if claim.status != ENDED or claim.job != jobs.setdefault(key, claim.job):
                    mixed.add(key)
                if not process.unit:  # a unit's variables are stored with it, and say nothing of who started it
                    found.setdefault(key, (process, claim))
    return {key: member for key, member in found.items() if key not in mixed}
