"""One node as judging sees it: plain data, and the questions that the proofs and vetoes ask of it."""

from typing import Dict, FrozenSet, Mapping, Optional, Sequence, Set

from .. import _hostlist
from .facts import FOREVER, LIVE, UNLISTED, Allocation, Facts, JobFact, number_of
from .origins import Origin, Origins
from .saved import SavedVerdict
from .snapshot import SSHD, TICKS, Process, Snapshot
from .traces import Site
from .tree import Tree
from .units import members_by_unit

__all__ = ["NodeView", "SavedVerdict", "Site"]

_ROUNDING = 2  # seconds by which a job's end may seem earlier than it was


class NodeView:
    def __init__(self, snapshot: Snapshot, facts: Facts, site: Site, saved: Mapping[str, SavedVerdict]) -> None:
        self.snapshot = snapshot
        self.facts = facts
        self.site = site
        self.policy = site.policy
        self.running = {pid: process for pid, process in snapshot.processes.items() if process.state != "Z"}
        self.tree = Tree(self.running)
        self.units = members_by_unit(self.tree.top_down)
        self.saved = {pid: saved[each.id] for pid, each in self.running.items() if each.id in saved} if saved else {}
        own = self.running.get(snapshot.own_pid)
        self.this_run = [own, *self.tree.ancestors(own)] if own else []
        self.daemons = [each for each in self.running.values() if each.daemon_job is not None]
        self.daemon_above = self.tree.downwards({each.pid: each for each in self.daemons})
        self.newborns = [pid for pid, each in self.running.items() if each.start / TICKS > facts.as_of]
        self.ssh_above = self.tree.downwards({pid: each for pid, each in self.running.items() if each.name in SSHD})
        self._witnesses = self._find_witnesses(self.daemons)
        self._current_runs: Dict[str, Set[int]] = {}
        self._later_runs: Dict[str, float] = {}  # by job: the age of the oldest sign of a run that the list lacks
        self._expanded: Dict[str, FrozenSet[str]] = {}
        self._oldest_job = dict(facts.oldest_job)
        self._anybodys_job: Optional[float] = None  # the age of a job here whose owner is not known
        self._origins: Optional[Origins] = None
        self._note_runs()
        self._note_live_jobs()

    def job(self, seen: str) -> JobFact:
        return self.facts.jobs.get(seen) or JobFact(seen, LIVE)

    def age(self, process: Process) -> float:
        """Negative for a process that was born after the scheduler could have known of it."""
        return self.facts.as_of - process.start / TICKS

    def origin(self, process: Process) -> Origin:
        self._origins = self._origins or Origins(self.snapshot, self.tree, self.site)
        return self._origins.of(process)

    def is_system(self, process: Process) -> bool:
        return self.policy.is_system(process.uid)

    def is_where_jobs_run(self, process: Process) -> bool:
        """Whether it is a user's, and in no unit but a login's, sshd's or the scheduler's."""
        is_apart = self.is_system(process) or process.unit or process.daemon_job is not None
        return not (is_apart or (process.elsewhere and not self.origin(process).is_from_the_daemon))

    def began_its_session(self, process: Process) -> bool:
        """slurmstepd begins a session for its step, but does not lead it, and may be hidden."""
        is_step = bool(process.daemon_job) or process.ppid in self.snapshot.hidden
        return process.session != 0 and (process.session == process.pid or is_step)

    def is_witnessed(self, job: JobFact) -> bool:
        """Whether the node's own daemon thinks that the job is here."""
        return number_of(job.id) in self._witnesses and not self.facts.in_epilog

    def has_a_job(self) -> bool:
        return bool(self._oldest_job) or self._anybodys_job is not None

    def oldest_job_of(self, uid: Optional[int]) -> Optional[float]:
        """Return the age of the oldest live job here that may be this user's, or with None anybody's."""
        own = [self._oldest_job.get(uid)] if uid is not None else [*self._oldest_job.values(), self.facts.oldest_of_all]
        return max((age for age in (*own, self._anybodys_job) if age is not None), default=None)

    def has_a_later_run(self, job: JobFact) -> bool:
        return job.id in self._later_runs

    def owner_has_job(self, process: Process) -> bool:
        return process.uid in self._oldest_job or self._anybodys_job is not None

    def owner_may_be_busy(self, process: Process) -> bool:
        """Whether its owner may have a live job on any node."""
        return self.facts.busy is None or process.uid in self.facts.busy or self.owner_has_job(process)

    def live_job_could_have_started(self, process: Process) -> bool:
        """A job can start a process on its own nodes, and over ssh on any other."""
        lead = self.age(process) - self.policy.clock_margin
        if any(age is not None and lead <= age for age in (self._oldest_job.get(process.uid), self._anybodys_job)):
            return True
        age = self.oldest_job_that_reaches(process)
        return age is not None and lead <= age

    def allocation_of(self, process: Process) -> Optional[Allocation]:
        """Return the one that it began in, if it came from that job's side, and so did its login and its parents."""
        origin, allocations = self.origin(process), self.facts.allocations
        if not (origin.is_from_the_daemon or origin.peers):
            return None
        own, first = (
            next((each for each in allocations if each.holds(process.uid, age, origin.peers)), None)
            for age in (self.age(process), self.facts.as_of - origin.began / TICKS)
        )
        return first and own

    def oldest_job_that_reaches(self, process: Process) -> Optional[float]:
        """Return the age of its owner's oldest job on any node, if one may be at the other end of its ssh session."""
        origin = self.origin(process)
        if origin.is_from_the_daemon or not (origin.peers or origin.is_connected or process.audit_session >= 0):
            return None
        if self.facts.busy is None:
            return FOREVER
        running = self.facts.running.get(process.uid)
        if running and running.nodes is not None and self.came_from_a_node(process):
            return running.age if any(self._is_among(peer, running.nodes) for peer in origin.peers) else None
        return running.age if running else None

    def any_job_could_have_started(self, process: Process, margin: float) -> bool:
        """Whether it is no older than some live job on this node, whoever owns that."""
        oldest = self.oldest_job_of(None)
        return oldest is not None and self.age(process) - margin <= oldest

    def came_late(self, process: Process) -> bool:
        """Whether its login, or its tree, is known to have begun after the end of a job whose id it carries."""
        if process.unit:  # the rules on units weigh a borrowed id
            return False
        ended = max((self.facts.ends.get(self.job(seen).id, 0) for _, seen in process.tags), default=0) - _ROUNDING
        return self.age(process) < ended and self.facts.as_of - self.origin(process).began / TICKS < ended

    def came_from_a_node(self, process: Process) -> bool:
        """Whether its ssh session is known to have come from a compute node."""
        peers = self.origin(process).peers
        return bool(peers) and all(self._is_among(peer, self.facts.nodes) for peer in peers)

    def came_from_another_known_host(self, process: Process) -> bool:
        """As from a login node. An address without a name may well be a crashed node's interconnect."""
        names = self.snapshot.peer_names or {}
        return any(map(names.get, self.origin(process).peers)) and not self.came_from_a_node(process)

    def may_be_a_persons_connection(self, process: Process) -> bool:
        """Whether its ssh connection is up, and comes from outside the compute nodes or from where its owner is.

        The controller counts as outside for the user that it logs in as, even if it is a compute node.
        """
        origin = self.origin(process)
        if not origin.is_connected:
            return False
        own = [self.origin(each).peers for each in self.this_run if each.name in SSHD and each.uid == process.uid]
        is_attended = any(f"{process.uid}@{peer}" in self.facts.attended for peer in origin.peers)
        return is_attended or origin.peers in own or not self.came_from_a_node(process)

    def predates_current_run(self, process: Process, job: JobFact) -> bool:
        if job.restarts < 1 or (self.is_witnessed(job) and not job.here):
            return False
        if process.restarts >= job.restarts or process.run in self._current_runs.get(job.id, ()):
            return False
        # On a node that the current run does not use, any process older than that run belongs to an earlier one.
        margin = self.policy.clock_margin if job.here or job.waiting else 0
        return self.age(process) > job.age + margin

    def may_be_of_a_later_run(self, process: Process, job: JobFact) -> bool:
        """An ended job can be requeued by hand. If that was before the answer, the answer is stale."""
        began = self._later_runs.get(job.id)
        return began is not None and (began >= 0 or self.age(process) < 0)

    def _is_among(self, peer: str, hostlist: str) -> bool:
        if hostlist not in self._expanded:
            self._expanded[hostlist] = frozenset(_hostlist.expand(hostlist))
        names = (peer, self.facts.peers.get(peer), *(self.snapshot.peer_names or {}).get(peer, ()))
        return not self._expanded[hostlist].isdisjoint(names)

    def _find_witnesses(self, daemons: Sequence[Process]) -> Dict[str, JobFact]:
        # A step daemon has the job's number in its title, and may have another name for the job in its cgroup.
        named = [seen for each in daemons if each.daemon_job for seen in (each.daemon_job, *each.cgroup_jobs)]
        files = [
            each for each in self.snapshot.job_files if not self.facts.is_stale(each, self.snapshot.idle_job_files)
        ]
        return {number_of(job.id): job for job in map(self.job, (*files, *named))}

    def _note_runs(self) -> None:
        for process in self.tree.top_down:
            if not (process.restarts or process.run or process.daemon_job):
                continue
            carried = [self.job(seen) for _, seen in process.tags]
            later = [job for job in carried if job.state and process.restarts > job.restarts]
            if process.daemon_job and self.age(process) < 0:
                later.append(self.job(process.daemon_job))
            for job in later:
                self._later_runs[job.id] = max(self.age(process), self._later_runs.get(job.id, -FOREVER))
            parent = self.tree.parent(process)
            if process.run and parent and parent.daemon_job is not None:
                for job in carried:
                    self._current_runs.setdefault(job.id, set()).add(process.run)

    def _note_live_jobs(self) -> None:
        """A job is on the node wherever its processes are: ``salloc`` runs outside the job's node list."""
        owned = set()
        # Processes that differ only in age count as their youngest, which is the most likely to be a live run's.
        kinds: Dict[object, Process] = {}
        for each in self.tree.top_down:
            daemon = self.daemon_above.get(each.pid)
            kind = (each.uid, each.tags, each.cgroup_jobs, each.restarts, each.run, daemon and daemon.pid)
            if kind not in kinds or kinds[kind].start < each.start:
                kinds[kind] = each
        for process in kinds.values():
            daemon = self.daemon_above.get(process.pid)
            carried = {*(seen for _, seen in process.tags), *process.cgroup_jobs, daemon and daemon.daemon_job}
            for job in [self.job(seen) for seen in carried if seen]:
                age = self._age_if_live(job, process)
                if age is not None and process.uid not in job.strangers:
                    self._oldest_job[process.uid] = max(age, self._oldest_job.get(process.uid, 0))
                    if not self.is_system(process):
                        owned.add(number_of(job.id))
        for number, job in self._witnesses.items():
            # The scheduler has named the owner of each job that it lists.
            if number not in owned and not job.state and (job.status == LIVE or self.is_witnessed(job)):
                age = 0 if self._later_runs.get(job.id, 0) < 0 else FOREVER
                self._anybodys_job = max(age, self._anybodys_job or 0)

    def _age_if_live(self, job: JobFact, process: Process) -> Optional[float]:
        if job.status == LIVE:
            return None if self.predates_current_run(process, job) else job.age
        if job.status == UNLISTED or (not job.state and self.is_witnessed(job)):
            return FOREVER
        return max(self._later_runs[job.id], 0) if self.may_be_of_a_later_run(process, job) else None
