"""Ties each process to a job: by its own evidence, by its ancestors', and last by its session's."""

from typing import Dict, Iterator, List, NamedTuple, Optional, Set, Tuple

from .._text import duration
from .facts import ENDED, FOREIGN, FOREVER, LIVE, JobFact
from .snapshot import Process
from .view import GATEWAYS, NodeView

UNKNOWN = "unknown"
_STRENGTH = {ENDED: 0, UNKNOWN: 1, LIVE: 2}


class Claim(NamedTuple):
    status: str  # LIVE, ENDED or UNKNOWN
    job: JobFact
    why: str
    source: Process  # the process that carries the evidence
    from_daemon: bool = False


_NO_JOB = JobFact("", UNKNOWN)
_Session = Tuple[str, int, int]  # kind, uid, number


class Claims:
    def __init__(self, view: NodeView) -> None:
        self._view = view
        self.by_pid: Dict[int, Claim] = {}
        self.launched: Set[int] = set()  # descendants of a daemon whose title names no job
        self._live_sessions = dict(self._sessions_of_daemons())
        for process in view.tree.top_down:
            claim = self._claim(process)
            if claim:
                self.by_pid[process.pid] = claim
        self._spread_in_sessions()

    def _sessions_of_daemons(self) -> Iterator[Tuple[int, Process]]:
        """Find the sessions that the scheduler opened for jobs. Their orphans are the job's, whatever they carry."""
        for process in self._view.tree.top_down:
            parent = self._view.tree.parent(process)
            if not parent or parent.daemon_job is None or not process.session:
                continue
            if parent.daemon_job or process.session == process.pid:
                yield process.session, parent

    def _claim(self, process: Process) -> Optional[Claim]:
        view = self._view
        if process.daemon_job is not None:
            return self._of_daemon(process) if process.daemon_job else None
        parent = view.tree.parent(process)
        opener = self._live_sessions.get(process.session)
        if (parent and (parent.daemon_job == "" or parent.pid in self.launched)) or (opener and not opener.daemon_job):
            self.launched.add(process.pid)

        inherited = self._inherited(process, parent)
        claims = list(self._own(process, inherited))
        if inherited:
            claims.append(inherited)
        if opener and opener.daemon_job and self._of_daemon(opener).status == LIVE:
            claims.append(self._of_daemon(opener))
        claim = max(claims, key=lambda each: _STRENGTH[each.status], default=None)
        if claim and claim.status == LIVE:
            return claim

        if claim and process.pid in self.launched and (view.owner_has_job(process) or view.facts.own_jobs_only):
            why = "descends from the scheduler's daemon, and its owner may have a live job here"
            return Claim(LIVE, _NO_JOB, why, process)
        settled = process.cgroup_jobs or view.saved(process) or (claim and claim.from_daemon)
        in_doubt = process.unreadable and process.name not in GATEWAYS and not settled
        # An unreadable init or login manager above this very run would put everything below it in doubt.
        if in_doubt and process.pid not in view.this_run and view.live_job_could_have_started(process):
            return Claim(UNKNOWN, _NO_JOB, unreadable_because(process), process)
        return claim

    def _inherited(self, process: Process, parent: Optional[Process]) -> Optional[Claim]:
        claim = self.by_pid.get(parent.pid) if parent else None
        if claim is None or claim.from_daemon or claim.source.uid == process.uid:
            return claim
        # A user's live job keeps its work under sudo or in a container. A tag on root's sshd taints no login.
        return claim if claim.status == LIVE and not self._view.policy.is_system(claim.source.uid) else None

    def _of_daemon(self, daemon: Process) -> Claim:
        job = self._view.job(daemon.daemon_job or "")
        trace = f"step daemon {daemon.pid} of job {job.id}"
        if job.status == LIVE:
            return Claim(LIVE, job, f"{trace}; {_standing(job)}", daemon, from_daemon=True)
        return self._of_ended(daemon, job, trace)._replace(from_daemon=True)

    def _own(self, process: Process, inherited: Optional[Claim]) -> Iterator[Claim]:
        view, facts = self._view, self._view.facts
        saved = view.saved(process)
        if saved and saved.verdict == "leftover":
            yield Claim(ENDED, view.job_of(saved), saved.why, process)
        for seen in process.cgroup_jobs:
            yield self._weigh(process, view.job(seen), f"in the cgroup of job {seen}", inherited)
        cluster, owner = process.cluster, process.job_owner
        for variable, seen in process.tags:
            job, trace = view.job(seen), f"{variable}={seen}"
            if cluster and facts.cluster and cluster.lower() != facts.cluster.lower():
                yield Claim(UNKNOWN, job, f"{trace} of the cluster {cluster}, which was not asked", process)
            elif facts.own_jobs_only and not job.state and owner not in (-1, process.uid):
                yield Claim(UNKNOWN, job, f"{trace} of uid {owner}, whose jobs are hidden from this run", process)
            elif job.status != LIVE or process.uid not in job.strangers:
                yield self._weigh(process, job, trace, inherited)

    def _weigh(self, process: Process, job: JobFact, trace: str, inherited: Optional[Claim]) -> Claim:
        view = self._view
        if job.status != LIVE:
            return self._of_ended(process, job, trace)
        saved = view.saved(process)
        if saved and saved.job == job.id:
            return Claim(ENDED, job, saved.why, process)
        if view.predates_current_run(process, job):
            run = "waits for its next run" if job.waiting else f"has run again for {duration(job.age)}"
            why = f"{trace}; {duration(view.age(process))} old, while the requeued job {run}"
            return Claim(ENDED, job, why, process)
        # An earlier run's process goes on forking after the next run has begun.
        if inherited and inherited.status == ENDED and inherited.job.id == job.id:  # noqa: SIM102
            if not process.tags or process.run == inherited.source.run:
                return inherited
        return Claim(LIVE, job, f"{trace}; {_standing(job)}", process)

    def _of_ended(self, process: Process, job: JobFact, trace: str) -> Claim:
        if job.status == FOREIGN:
            return Claim(UNKNOWN, job, f"{trace}, which is not a job of the scheduler that was asked", process)
        if self._view.has_restarted(job):
            return Claim(LIVE, job, f"{trace}; the job has started again since the scheduler was asked", process)
        # The daemon of a job that is listed as ended merely lingers. A job file says nothing of its age.
        if self._view.is_witnessed(job) and (not job.state or self._view.snapshot.job_files):
            return Claim(UNKNOWN, job, f"{trace}; {_standing(job)}, but this node's daemon still has it", process)
        return Claim(ENDED, job, f"{trace}; {_standing(job)}", process)

    def _spread_in_sessions(self) -> None:
        """Evidence flows up and sideways only in a session without a terminal that carries one job alone."""
        view = self._view
        members: Dict[_Session, List[Process]] = {}
        for process in view.tree.top_down:
            if process.session:
                members.setdefault(("Unix", process.uid, process.session), []).append(process)
            if process.audit_session >= 0:
                members.setdefault(("audit", process.uid, process.audit_session), []).append(process)
        spread: Dict[int, Claim] = {}
        for (kind, uid, _), session in members.items():
            claims = [self.by_pid[each.pid] for each in session if each.pid in self.by_pid]
            if len(claims) in (0, len(session)) or view.policy.is_system(uid) or any(p.terminal for p in session):
                continue
            claim = max(claims, key=lambda each: _STRENGTH[each.status])
            if any(each.pid == view.snapshot.own_pid for each in session):
                continue  # a person's, though it has no terminal
            if claim.status == ENDED and any(each.job.id != claim.job.id for each in claims):
                continue
            if claim.status != ENDED and kind == "audit":
                continue
            why = f"in one {kind} session with process {claim.source.pid}: {claim.why}"
            for process in session:
                rival = spread.get(process.pid)
                if process.pid in self.by_pid or (rival and rival.status != ENDED):
                    continue
                if claim.status != ENDED or self._may_blame(process, claim.job):
                    spread[process.pid] = claim._replace(why=why, source=process)
        self.by_pid.update(spread)
        for process in view.tree.top_down if spread else ():
            parent = view.tree.parent(process)
            if process.pid in self.by_pid or not parent or parent.pid not in spread or parent.name in GATEWAYS:
                continue
            if parent.uid == process.uid and not process.unreadable:
                self.by_pid[process.pid] = spread[process.pid] = spread[parent.pid]

    def _may_blame(self, process: Process, job: JobFact) -> bool:
        view = self._view
        if process.unreadable or process.service or process.pid in self.launched:
            return False
        if any(view.rules.is_server(each) for each in (process, *view.tree.ancestors(process))):
            return False
        if not view.live_job_could_have_started(process):
            return True
        # Either job could have started it. Blame the ended one only if it is known to have been running then.
        age = view.age(process)
        if job.status == LIVE:
            return view.predates_current_run(process, job)
        return job.ended_ago < FOREVER and job.ended_ago <= age <= job.age


def unreadable_because(process: Process) -> str:
    if process.unreadable == "blocked":
        return f"reading its environment blocked (state {process.state})"
    return "only root may read its environment"


def _standing(job: JobFact) -> str:
    if job.state:
        return f"the job is {job.state}"
    return "the job is not known to have ended" if job.status == LIVE else "the job has ended"
