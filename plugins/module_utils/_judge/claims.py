"""Sets each piece of a process's own evidence against the scheduler's answer. Proofs and vetoes start from these."""

from typing import Dict, Iterator, List, Mapping, NamedTuple, Optional, Sequence, Tuple

from .._text import duration
from .facts import ENDED, FOREIGN, LIVE, UNLISTED, JobFact
from .snapshot import Process
from .units import unit_of
from .view import NodeView

LATER, IN_DOUBT = "later", "in doubt"
CGROUP, VARIABLES = "cgroup", "variables"


class Claim(NamedTuple):
    status: str  # LIVE, ENDED, LATER (a run that the scheduler's answer lacks) or IN_DOUBT
    kind: str  # CGROUP, which covers descent from a step daemon, or VARIABLES
    job: str
    why: str


def find_claims(view: NodeView) -> Dict[int, List[Claim]]:
    """Return the claims of each process that has any, by pid."""
    claims: Dict[int, List[Claim]] = {}
    ended: Dict[int, Tuple[str, int]] = {}  # by pid: the job and the run that it or an ancestor is a leftover of
    for process in view.tree.top_down:
        parent = view.tree.parent(process)
        above = ended.get(parent.pid) if parent and parent.uid == process.uid else None
        own = []
        for claim in _claims_of(view, process):
            # An earlier run's process goes on forking after the next run has begun. Those children are not the new run.
            forked = above and above[0] == claim.job and (not process.tags or process.run == above[1])
            if not (forked and claim.status in (LIVE, LATER)):
                own.append(claim)
        if own:
            claims[process.pid] = own
        over = _with_status(own, ENDED)
        if over or above:
            ended[process.pid] = (over.job, process.run) if over else above or ("", 0)
    return claims


def by_status(claims: Mapping[int, Sequence[Claim]]) -> Dict[str, Dict[int, Claim]]:
    """Return, by status and pid, the first claim that has that status."""
    found: Dict[str, Dict[int, Claim]] = {status: {} for status in (LIVE, ENDED, LATER, IN_DOUBT)}
    for pid, own in claims.items():
        for claim in own:
            found[claim.status].setdefault(pid, claim)
    return found


def _with_status(claims: Sequence[Claim], status: str) -> Optional[Claim]:
    for claim in claims:
        if claim.status == status:
            return claim
    return None


def _claims_of(view: NodeView, process: Process) -> Iterator[Claim]:
    for seen in process.cgroup_jobs:
        yield _weigh(view, process, view.job(seen), CGROUP, f"in the cgroup of job {seen}")
    facts = view.facts
    for variable, seen in process.tags:
        job, trace = view.job(seen), f"{variable}={seen}"
        if process.cluster and facts.cluster and process.cluster.lower() != facts.cluster.lower():
            yield Claim(IN_DOUBT, VARIABLES, job.id, f"{trace} of the cluster {process.cluster}, which was not asked")
        elif facts.own_jobs_only and not job.state and process.job_owner not in (-1, process.uid):
            why = f"{trace} of uid {process.job_owner}, whose jobs are hidden from this run"
            yield Claim(IN_DOUBT, VARIABLES, job.id, why)
        # Another user's live job is no evidence, but a container runs under whichever uid it likes.
        elif job.status != LIVE or process.uid not in job.strangers or _is_in_a_container(process):
            yield _weigh(view, process, job, VARIABLES, trace)
    daemon = view.daemon_above.get(process.pid)
    if daemon and daemon.daemon_job:
        job = view.job(daemon.daemon_job)
        trace = f"below step daemon {daemon.pid} of job {job.id}"
        yield _live(job, CGROUP, trace) if job.status == LIVE else _weigh(view, daemon, job, CGROUP, trace)


def _is_in_a_container(process: Process) -> bool:
    return bool(process.unit) and unit_of(process.unit).is_container


def _weigh(view: NodeView, process: Process, job: JobFact, kind: str, trace: str) -> Claim:
    saved = view.saved.get(process.pid)
    if saved and saved.job == job.id and (job.status == LIVE or view.may_be_of_a_later_run(process, job)):
        return Claim(ENDED, kind, job.id, saved.why)
    if job.status == LIVE:
        if not view.predates_current_run(process, job):
            return _live(job, kind, trace)
        run = "waits for its next run" if job.waiting else f"has run again for {duration(job.age)}"
        return Claim(ENDED, kind, job.id, f"{trace}; {duration(view.age(process))} old, while the requeued job {run}")
    standing = f"the job is {job.state}" if job.state else "the job has ended"
    if job.status == FOREIGN:
        return Claim(IN_DOUBT, kind, job.id, f"{trace}, which is not a job of the scheduler that was asked")
    if view.may_be_of_a_later_run(process, job):
        return Claim(LATER, kind, job.id, f"{trace}; the job has started again, which the scheduler's answer lacks")
    # The daemon of a job that is listed as ended merely lingers. A job file says nothing of its age.
    if view.is_witnessed(job) and (not job.state or view.snapshot.job_files):
        listing = standing if job.state else "the scheduler does not list the job"
        return Claim(IN_DOUBT, kind, job.id, f"{trace}; {listing}, but this node's daemon still has it")
    if job.status == UNLISTED:
        why = f"{trace}; the scheduler does not list the job, but another node's daemon still has it"
        return Claim(IN_DOUBT, kind, job.id, why)
    return Claim(ENDED, kind, job.id, f"{trace}; {standing}")


def _live(job: JobFact, kind: str, trace: str) -> Claim:
    return Claim(LIVE, kind, job.id, f"{trace}; the job is {job.state or 'not known to have ended'}")
