"""The tests of the proofs."""

from ..._text import duration
from ..case import (
    BY_ALLOCATION,
    BY_CGROUP,
    BY_DESCENT,
    BY_ELIMINATION,
    BY_MEMORY,
    BY_SESSION,
    BY_UNIT,
    BY_VARIABLES,
    Processes,
)
from ..claims import CGROUP, VARIABLES
from ..decide import LEFTOVER, Reason, Result
from ..facts import ENDED
from ..sessions import ended_jobs_session
from ..snapshot import Process
from ..units import founders, unit_of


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
    found = ended_jobs_session(case, process)
    if not found or case.view.live_job_could_have_started(process):
        return None
    kind, member, claim = found
    return Reason(f"in one {kind} session with process {member.pid}: {claim.why}", claim.job, rank=BY_SESSION)


def began_in_an_allocation(case: Processes, process: Process) -> Result:
    view = case.view
    if not (view.facts.allocations and view.policy.kill_by_allocation and view.is_where_jobs_run(process)):
        return None
    allocation = view.allocation_of(process)
    if not allocation or view.live_job_could_have_started(process):
        return None
    why = f"came {_route(case, process)} while job {allocation.job} had this node; that run has ended"
    return Reason(why, allocation.job, rank=BY_ALLOCATION)


def is_nobodys(case: Processes, process: Process) -> Result:
    """What came from a compute node is no person's afterthought, so it need not be old."""
    view, age = case.view, case.view.age(process)
    if not (view.facts.compute_node and view.is_where_jobs_run(process)) or view.live_job_could_have_started(process):
        return None
    if process.is_stuck_in_exit and age > 0:
        return Reason("stuck while exiting, and its environment is gone", rank=BY_ELIMINATION)
    is_from_a_node = view.origin(process).is_from_the_daemon or view.came_from_a_node(process)
    if age < (0 if is_from_a_node else view.policy.stray_min_age):
        return None
    owner = "it is older than its owner's jobs here" if view.owner_has_job(process) else "its owner has no job here"
    why = f"no job claims it; {duration(age)} old, and {owner}"
    if is_from_a_node:
        fault = view.facts.accounting_fault
        why += f"; it came {_route(case, process)}" + (
            f", and accounting would tell its job, but {fault}" if fault else ""
        )
    return Reason(why, rank=BY_ELIMINATION)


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


def _route(case: Processes, process: Process) -> str:
    peers = [case.view.facts.peers.get(peer, peer) for peer in case.view.origin(process).peers]
    return f"over ssh from {peers[0]}" if peers else "through the scheduler's daemon"


def _from_claim(case: Processes, process: Process, kind: str, rank: int) -> Result:
    for claim in case.claims[process.pid]:
        if claim.kind == kind and claim.status == ENDED and process.daemon_job is None:
            return Reason(claim.why, claim.job, rank=rank)
    return None
