"""The case that the rules on processes work on, and what several of them ask about it."""

from typing import Dict, List, Optional, Set

from .claims import by_status, find_claims
from .decide import LEFTOVER, LIVE, UNSEEN, Case, Reason, Step, once, strongest
from .snapshot import Process
from .units import founders
from .view import NodeView

# The vetoes that other rules, or the callers, ask about.
LIVE_JOB, SUBMITTER, SILENT, SERVICE, SITE_RULE = "live job", "submitter", "silent manager", "service", "site rule"
SHARED_SERVER, IN_USE, LOGIN, NEWER = "shared server", "in use", "login", "newer than the answer"
FOREIGN_UNIT, COLLATERAL = "foreign unit", "collateral"
DESCENT = "descent"
# The ranks of proofs. A process's job is that of its strongest proof.
BY_UNIT, BY_CGROUP, BY_VARIABLES, BY_MEMORY, BY_DESCENT, BY_SESSION, BY_ALLOCATION, BY_ELIMINATION = range(8)

_OF_LIVE_WORK = (LIVE_JOB, SUBMITTER, UNSEEN, NEWER)


class Processes(Case[Process]):
    """The running processes of one node, by pid. What a row ``needs`` is a field of the Snapshot."""

    def __init__(self, view: NodeView) -> None:
        super().__init__(view.running)
        self.view = view
        self.claims = find_claims(view)
        self.claims_by_status = by_status(self.claims)
        self.overruled: Dict[int, Set[str]] = {}  # by pid, the vetoes that were dropped

    def has_read(self, part: str) -> bool:
        return getattr(self.view.snapshot, part) is not None or (part == "connections" and not may_have_users(self))

    def proof(self, process: Optional[Process]) -> Optional[Reason]:
        return strongest(self.proofs.get(process.pid)) if process else None

    def is_tied_to_a_job(self, process: Optional[Process]) -> bool:
        proof = self.proof(process)
        return proof is not None and proof.verdict == LEFTOVER

    def basis(self, process: Process) -> Optional[Reason]:
        """Return its own proof, or that of the process from which it has inherited one."""
        proof = self.proof(process)
        if proof and proof.rank == BY_UNIT:
            firsts = (self.proofs.get(each.pid, ()) for each in founders(self.view.units[process.unit]))
            proof = next(each for proofs in firsts for each in proofs if each.rank != BY_UNIT)
        if proof and proof.rule == DESCENT:
            proof = next(each for each in self.proofs[proof.source] if each.rank != BY_UNIT and each.rule != DESCENT)
        return proof

    def is_accused_by_a_cgroup(self, process: Process) -> bool:
        basis = self.basis(process)
        return basis is not None and basis.rank == BY_CGROUP

    def job_of_service(self, process: Process) -> Optional[str]:
        """Return the ended job that it is, or may be, a leftover of, and None if there is none.

        Return "" if that is known only from the time: two of a user's jobs may have overlapped.
        """
        view, proof, basis = self.view, self.proof(process), self.basis(process)
        if proof and basis:
            return proof.job if basis.rank < BY_ALLOCATION else ""
        for claim in self.claims.get(process.pid, ()):
            if claim.status != LIVE or view.job(claim.job).restarts:
                return claim.job
        may_be_theirs = view.facts.allocations and process.pid not in self.claims and view.is_where_jobs_run(process)
        return "" if may_be_theirs and view.allocation_of(process) else None

    def objection(self, pid: int, *vetoes: str) -> Optional[Reason]:
        for reason in self.objections.get(pid, ()):
            if reason.rule in vetoes:
                return reason
        return None

    def is_a_users(self, process: Process) -> bool:
        """A system account's process counts only if it is accused."""
        return process.pid in self.proofs or not self.view.is_system(process)

    def at(self, step: Step) -> Process:
        return self.subjects[step.key]


@once
def live_work(case: Processes) -> Dict[int, Reason]:
    """Return the processes that may be working for a live job, each with the reason."""
    view, work = case.view, {}
    could_be = Reason("no job claims it, but a live job of its owner could have started it", verdict=LIVE)
    for pid, process in case.subjects.items():
        if pid in case.proofs and pid not in case.objections:
            continue
        reason = case.objection(pid, *_OF_LIVE_WORK)
        if not (reason or pid in case.proofs or view.is_system(process) or process.service):
            reason = could_be if view.live_job_could_have_started(process) else None
        if reason and process.daemon_job is None:
            work[pid] = reason
    return work


@once
def may_have_users(case: Processes) -> bool:
    """Whether a live job, a person or a site's program could be using a leftover. If not, no connection counts."""
    view = case.view
    if view.has_a_job() or view.snapshot.may_have_remote_links or view.snapshot.site_rules or live_work(case):
        return True
    own = {each.pid for each in view.this_run}
    sshds = [each for pid, each in view.ssh_above.items() if pid == each.pid and pid not in own]
    has_a_person = any(not view.is_system(each) and view.may_be_a_persons_connection(each) for each in sshds)
    return has_a_person or any(case.objection(pid, LOGIN) for pid in case.objections)


@once
def sessions(case: Processes) -> Dict[int, List[int]]:
    """Return the pids in each Unix session."""
    members: Dict[int, List[int]] = {}
    for process in case.view.tree.top_down:
        members.setdefault(process.session, []).append(process.pid)
    return members


@once
def above_live_jobs(case: Processes) -> Dict[int, Process]:
    """Return the pid of each ancestor of a live job's process, with that process."""
    live = sorted(pid for pid in case.objections if case.objection(pid, LIVE_JOB))
    return case.view.tree.above([case.subjects[pid] for pid in live])
