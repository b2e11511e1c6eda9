"""One node as judging sees it: plain data, and the questions that the rules ask of it. Nothing here does I/O."""

import re
from typing import Dict, Mapping, NamedTuple, Optional, Sequence, Set

from .._policy import Policy
from .facts import ENDED, LIVE, Facts, JobFact
from .snapshot import TICKS, Process, Snapshot, digest_of_run
from .traces import Traces
from .tree import Tree

# The far end of an ssh connection. A control master may carry the sessions of several jobs through one of them.
GATEWAYS = ("sshd", "sshd-session")


class SavedVerdict(NamedTuple):
    """What an earlier judgement decided about a process, which may since have lost its evidence."""

    verdict: str
    job: str
    why: str
    killed_at: Optional[float] = None  # the node's uptime at the first SIGKILL


class Rules:
    """A policy with its patterns compiled."""

    def __init__(self, policy: Policy, traces: Sequence[Traces]) -> None:
        self.policy = policy
        self.daemons = {each.daemon for each in traces}
        self.clients = {name for each in traces for name in each.clients}
        self.step_clients = {name for each in traces for name in each.step_clients}
        self._servers = [re.compile(pattern) for pattern in policy.shared_servers]
        self._known: Dict[str, bool] = {}

    def is_server(self, process: Process) -> bool:
        text = process.command or process.name
        if text not in self._known:
            self._known[text] = any(server.search(text) for server in self._servers)
        return self._known[text]


class NodeView:
    def __init__(self, snapshot: Snapshot, facts: Facts, rules: Rules, earlier: Mapping[str, SavedVerdict]) -> None:
        self.snapshot = snapshot
        self.facts = facts
        self.rules = rules
        self.policy = rules.policy
        self.tree = Tree({pid: process for pid, process in snapshot.processes.items() if process.state != "Z"})
        own = snapshot.processes.get(snapshot.own_pid)
        self.this_run = {own.pid, *(each.pid for each in self.tree.ancestors(own))} if own else set()
        self._saved_verdicts = earlier
        self._by_id = {job.id: job for job in facts.jobs.values()}
        self._witnesses = {_number(self.job(seen).id) for seen in snapshot.job_files}
        self._started_since: Set[str] = set()
        self._current_runs: Dict[str, Set[int]] = {}
        self._oldest_job = dict(facts.oldest_job)
        for process in self.tree.top_down:
            self._note_daemon(process)
        for process in self.tree.top_down:
            self._note_live_jobs(process)

    def job(self, seen: str) -> JobFact:
        return self.facts.jobs.get(seen) or JobFact(seen, LIVE)

    def age(self, process: Process) -> float:
        """Negative for a process that was born after the scheduler could have known of it."""
        return self.facts.as_of - process.start / TICKS

    def saved(self, process: Process) -> Optional[SavedVerdict]:
        return self._saved_verdicts.get(process.id) if self._saved_verdicts else None

    def job_of(self, saved: SavedVerdict) -> JobFact:
        return self._by_id.get(saved.job) or JobFact(saved.job, ENDED)

    def is_witnessed(self, job: JobFact) -> bool:
        """Whether the node's own daemon thinks that the job is here."""
        return _number(job.id) in self._witnesses and not self.facts.in_epilog

    def has_restarted(self, job: JobFact) -> bool:
        """An ended job can be requeued by hand. Its step daemon is then younger than the scheduler's answer."""
        return job.id in self._started_since

    def owner_has_job(self, process: Process) -> bool:
        return process.uid in self._oldest_job

    def owner_may_be_busy(self, process: Process) -> bool:
        return self.facts.busy is None or process.uid in self.facts.busy

    def live_job_could_have_started(self, process: Process) -> bool:
        oldest = self._oldest_job.get(process.uid)
        return oldest is not None and self.age(process) <= oldest + self.policy.clock_margin

    def predates_current_run(self, process: Process, job: JobFact) -> bool:
        if job.restarts < 1 or (self.is_witnessed(job) and not job.here):
            return False
        run = process.run
        if run == digest_of_run(job.restarts) or run in self._current_runs.get(job.id, ()):
            return False
        # On a node that the current run does not use, any process older than that run belongs to an earlier one.
        margin = self.policy.clock_margin if job.here or job.waiting else 0
        return self.age(process) > job.age + margin

    def _note_daemon(self, process: Process) -> None:
        if process.daemon_job:
            self._witnesses.add(_number(self.job(process.daemon_job).id))
            if self.age(process) < 0:
                self._started_since.add(self.job(process.daemon_job).id)
        parent = self.tree.parent(process)
        if parent and parent.daemon_job is not None and process.run:
            for _, seen in process.tags:
                self._current_runs.setdefault(self.job(seen).id, set()).add(process.run)

    def _note_live_jobs(self, process: Process) -> None:
        """A job is on the node wherever its processes are: ``salloc`` runs outside the job's node list."""
        parent = self.tree.parent(process)
        ids = [seen for _, seen in process.tags] + list(process.cgroup_jobs)
        if parent and parent.daemon_job:
            ids.append(parent.daemon_job)
        for job in map(self.job, ids):
            if job.status == LIVE and process.uid not in job.strangers and not self.predates_current_run(process, job):
                self._oldest_job[process.uid] = max(job.age, self._oldest_job.get(process.uid, 0))


def _number(job_id: str) -> str:
    """Job files may cut the server's name short, so they are matched by number. That can only spare more."""
    return job_id.partition(".")[0]
