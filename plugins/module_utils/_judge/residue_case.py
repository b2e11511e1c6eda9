"""The evidence on a node's residue, and the questions that the rules ask of it."""

from typing import Collection, Dict, List, Mapping, NamedTuple, Optional, Sequence, Set

from .decide import Case
from .facts import FOREVER, Waiting, number_of
from .item import Item
from .snapshot import Process
from .units import owner_of
from .view import NodeView

NAMED, MOUNTED = "the paths that processes name", "the paths that mounts are built on"
AWAITED, SITE_RULES = "the waiting jobs", "reaper_keep_residue"
_SESSION_BUS = ("/dbus.service", "/dbus-broker.service")


class Evidence(NamedTuple):
    """None stands for what has not been read."""

    view: NodeView
    answered: float  # the time on the node's own clock before the scheduler was first asked
    is_stale: bool  # a removal is next, and the scheduler's answer is from before the kill
    doomed: Collection[int]  # pids to treat as already killed, in a preview
    known_uids: Collection[int]  # without a sweep's answer: those whose every job on this node is known all the same
    noted_jobs: Collection[str]  # those that a prolog has seen begin since the answer
    named: Optional[Mapping[str, int]]  # by path, a pid
    mounted: Optional[Mapping[str, str]]  # by path, how
    awaited: Optional[Waiting]
    site_rules: Optional[Mapping[str, str]]  # by path, the rule that protects it
    job_directories: Collection[str] = ()  # the paths of the items in which the owners' live jobs work, or will


class ResidueCase(Case[Item]):
    def __init__(self, items: Sequence[Item], evidence: Evidence) -> None:
        super().__init__(dict(enumerate(items)))
        view = self.view = evidence.view
        self.evidence, self.policy, self.facts = evidence, view.policy, view.facts
        self.waiting = evidence.awaited or Waiting()
        self.of_jobs = [key for key, item in enumerate(items) if item.job]
        self.of_users = [key for key, item in enumerate(items) if not item.job]
        self.held = [key for key, item in enumerate(items) if item.holders or item.is_busy]
        self.oldest_of_all = FOREVER if view.facts.own_jobs_only else view.oldest_job_of(None)
        self.oldest_job = {uid: view.oldest_job_of(uid) for uid in {item.uid for item in items}}
        self.oldest_process: Dict[int, float] = {}  # by uid
        self.jobs_here: Set[str] = set(map(number_of, evidence.noted_jobs))
        own = {each.pid for each in view.this_run}
        for process in view.running.values():
            # A lingering user's service manager and its session bus outlive every job, and use none of their files.
            lingers = process.service.startswith("user@") or process.unit.endswith(_SESSION_BUS)
            is_bystander = process.pid in own or process.ppid == view.snapshot.own_pid or lingers
            if not (process.pid in evidence.doomed or (view.is_system(process) and not process.unit) or is_bystander):
                for uid in (process.uid, owner_of(process)):
                    self.oldest_process[uid] = max(view.age(process), self.oldest_process.get(uid, 0))
                self.jobs_here.update(self._numbers_of(process))
            elif process.tags and not (process.pid in evidence.doomed or process.service or is_bystander):
                self.jobs_here.update(self._numbers_of(process))  # as a site's epilog, copying out in the background

    def has_read(self, part: str) -> bool:
        seen = self.evidence
        parts = {NAMED: seen.named, MOUNTED: seen.mounted, AWAITED: seen.awaited, SITE_RULES: seen.site_rules}
        return parts[part] is not None

    def age(self, item: Item) -> float:
        """Negative if it has changed since the scheduler was asked."""
        return self.evidence.answered - item.changed

    def holders(self, item: Item) -> List[int]:
        return [pid for pid in item.holders if pid not in self.evidence.doomed]

    def is_released(self, item: Item) -> bool:
        """Whether it had holders, and this run has killed them all, or would."""
        return item.released or (bool(item.holders) and not self.holders(item))

    def job_could_have_changed(self, item: Item, anybodys: bool) -> bool:
        """Whether a live job of its owner, or of anybody, was here at its last change."""
        oldest = self.oldest_of_all if anybodys else self.oldest_job[item.uid]
        return oldest is not None and self.age(item) <= oldest + self.policy.clock_margin

    def process_could_have_changed(self, item: Item) -> bool:
        return item.uid in self.oldest_process and self.age(item) <= self.oldest_process[item.uid]

    def who_may_open(self, item: Item) -> str:
        if self.oldest_job[item.uid] is not None:
            return "its owner has a live job here, which may open it"
        if item.uid in self.oldest_process:
            return "its owner has a process here, which may open it"
        if item.is_shared and self.oldest_of_all is not None:
            return "other users may use it, and the node may have a job"
        if item.is_shared and self.waiting.anybody_asks:
            return "other users may use it, and a waiting job asks for this node"
        if item.uid in self.waiting.requeued:
            return "its owner has a requeued job, which may come back for it"
        return ""

    def jobs_of(self, process: Process) -> Set[str]:
        daemon = self.view.daemon_above.get(process.pid)
        return {*(seen for _, seen in process.tags), *process.cgroup_jobs, (daemon and daemon.daemon_job) or ""} - {""}

    def _numbers_of(self, process: Process) -> Set[str]:
        """The tasks of an array may share a directory that has the array's number."""
        numbers = {number_of(self.view.job(seen).id) for seen in self.jobs_of(process)}
        return {*numbers, *(each.partition("[")[0] for each in numbers), process.alias.partition("_")[0]}
