"""Judges what is left besides processes. "Nobody holds it" can be proved, but "nobody will open it again" cannot."""

import re
from typing import Collection, Dict, NamedTuple, Optional, Set, Tuple

from .decide import LEFTOVER, SPARED, UNKNOWN
from .facts import ENDED, FOREVER, LIVE, number_of
from .item import FILE, PRIVATE_SEGMENT, Item
from .snapshot import Process
from .units import owner_of
from .view import NodeView

_MAX_DEPTH = 8
_SESSION_BUS = ("/dbus.service", "/dbus-broker.service")

Ruling = Tuple[str, str]  # a verdict, and why


class Outlook(NamedTuple):
    """What judging needs besides the node's processes and the scheduler's facts."""

    answered: float  # the time on the node's own clock before the scheduler was asked
    doomed: Collection[int] = ()  # pids to treat as already killed, in a preview
    idle_uids: Collection[int] = ()  # where no scheduler is asked: those whose every job would show on this node
    noted_jobs: Collection[str] = ()  # those that a prolog has seen begin since the answer


class ResidueJudge:
    def __init__(self, view: NodeView, outlook: Outlook) -> None:
        self._view, self._outlook, self._policy = view, outlook, view.policy
        self._oldest_of_all = FOREVER if view.facts.own_jobs_only else view.oldest_job_of(None)
        self._doomed = set(outlook.doomed)
        self._oldest_process: Dict[int, float] = {}
        self._jobs_here: Set[str] = set(map(number_of, outlook.noted_jobs))
        self._named: Dict[str, Process] = {}  # by each path in a command line, and each directory above it
        own = {each.pid for each in view.this_run}
        for process in view.running.values():
            # A lingering user's service manager and its session bus outlive every job, and use none of their files.
            lingers = process.service.startswith("user@") or process.unit.endswith(_SESSION_BUS)
            is_bystander = process.pid in own or process.ppid == view.snapshot.own_pid or lingers
            if not (process.pid in self._doomed or (view.is_system(process) and not process.unit) or is_bystander):
                for uid in (process.uid, owner_of(process)):
                    self._oldest_process[uid] = max(view.age(process), self._oldest_process.get(uid, 0))
                self._jobs_here.update(_numbers_of(view, process))
                self._named.update(dict.fromkeys(_paths_in(process.command), process))

    def judge(self, item: Item) -> Ruling:
        holders = [pid for pid in item.holders if pid not in self._doomed]
        released = item.released or (bool(item.holders) and not holders)
        age = self._outlook.answered - item.changed
        if item.job:
            objection = self._job_may_be_live(item.job)
        else:
            oldest = self._view.oldest_job_of(item.uid)
            is_young = oldest is not None and age <= oldest + self._policy.clock_margin and not released
            objection = (LIVE, "a live job of its owner could have made it") if is_young else None
        objection = objection or self._held(item, holders, released)
        if objection:
            return objection
        naming = self._named.get(item.path) or self._named.get(item.alias)
        if naming:
            return SPARED, f"process {naming.pid} ({naming.name}) has it in its command line"
        if item.doubt:
            return SPARED, item.doubt
        if item.job:
            # An epilog comes as its job ends, so what the job has left is never old by then.
            return self._if_old(age, f"job {item.job} has ended", released or self._view.facts.in_epilog)
        if released and item.form in (FILE, PRIVATE_SEGMENT) and self._predates_all_users(item, age):
            return LEFTOVER, "only leftovers held it"
        return self._may_be_wanted(item) or self._if_old(age, "nothing holds it, and its owner has nothing here")

    def is_named(self, item: Item) -> bool:
        return item.path in self._named

    def _job_may_be_live(self, seen: str) -> Optional[Ruling]:
        view, job = self._view, self._view.job(seen)
        if job.status == LIVE:
            return LIVE, f"job {seen} is {job.state or 'not known to have ended'}"
        if job.status != ENDED or view.is_witnessed(job) or view.has_a_later_run(job):
            return UNKNOWN, f"the scheduler does not list job {seen} as live, but it may be"
        if number_of(job.id) in self._jobs_here:
            return SPARED, f"job {seen} still has processes here, or has started again"
        return None

    def _held(self, item: Item, holders: Collection[int], released: bool) -> Optional[Ruling]:
        view = self._view
        running = [view.running[pid] for pid in holders if pid in view.running]
        for process in running:
            if any(view.job(seen).status == LIVE for seen in _jobs_of(view, process)):
                return LIVE, f"held by process {process.pid} ({process.name}) of a live job"
        if running:
            return SPARED, f"held by process {running[0].pid} ({running[0].name})"
        if holders or (item.is_busy and not (released and item.holders)):
            return SPARED, "held by a process that this scan did not see"
        return None

    def _predates_all_users(self, item: Item, age: float) -> bool:
        """Nothing that could open it again was there when it was last changed, and it is nobody's input."""
        view = self._view
        jobs = self._oldest_of_all if item.is_shared else view.oldest_job_of(item.uid)
        if item.uid not in self._outlook.idle_uids and not view.facts.compute_node:
            jobs = FOREVER
        if jobs is not None and (item.is_input or age <= jobs + self._policy.clock_margin):
            return False
        return item.uid not in self._oldest_process or (age > self._oldest_process[item.uid] and not item.is_input)

    def _may_be_wanted(self, item: Item) -> Optional[Ruling]:
        view = self._view
        if view.oldest_job_of(item.uid) is not None:
            return SPARED, "its owner has a live job here, which may open it"
        if item.uid in self._oldest_process:
            return SPARED, "its owner has a process here, which may open it"
        if item.is_shared and self._oldest_of_all is not None:
            return SPARED, "other users may use it, and the node has a job"
        if view.facts.compute_node or item.uid in self._outlook.idle_uids:
            return None
        if view.facts.busy is None:
            return UNKNOWN, "no scheduler was asked whether its owner has a job here"
        return SPARED, "not a compute node"

    def _if_old(self, age: float, why: str, is_exempt: bool = False) -> Ruling:
        if is_exempt or age >= self._policy.residue_min_age:
            return LEFTOVER, why
        return SPARED, "changed since the scheduler answered" if age < 0 else "younger than reaper_residue_min_age"


def _jobs_of(view: NodeView, process: Process) -> Set[str]:
    daemon = view.daemon_above.get(process.pid)
    return {*(seen for _, seen in process.tags), *process.cgroup_jobs, (daemon and daemon.daemon_job) or ""} - {""}


def _numbers_of(view: NodeView, process: Process) -> Set[str]:
    """The tasks of an array may share a directory that has the array's number."""
    numbers = {number_of(view.job(seen).id) for seen in _jobs_of(view, process)}
    return {*numbers, *(each.partition("[")[0] for each in numbers), process.alias.partition("_")[0]}


def _paths_in(command: str) -> Set[str]:
    paths = (each.split("/")[:_MAX_DEPTH] for each in re.findall(r"/[^\s:;,='\"]+", command))
    return {"/".join(parts[:depth]) for parts in paths for depth in range(3, len(parts) + 1)}
