"""Which ended jobs had a node, and when: from the job list, from accounting, and from the epilog's notes."""

from typing import Collection, Dict, FrozenSet, Iterable, List, NamedTuple, Optional, Tuple

from .._judge.facts import ENDED, LIVE
from .._scan.summaries import Summary
from .._schedulers.base import Job, JobList
from .job_index import JobIndex
from .places import User

_SLACK = 2  # seconds by which the scheduler's clock may have been misread


class Run(NamedTuple):
    """One run of a job. The times are by the scheduler's clock, in seconds since 1970."""

    job: Job
    start: float
    end: float
    nodes: FrozenSet[str]  # with those of the other parts of a heterogeneous job


class Allocations:
    def __init__(self, index: JobIndex, since_the_scan: float) -> None:
        """``since_the_scan`` is the most that can have passed between a node's scan and the scheduler's answer."""
        self._index, self._since_the_scan = index, since_the_scan
        self._listings = [index.listing]
        self._by_user: Dict[User, Dict[str, List[Run]]] = {}  # and then by node
        self._ends: Optional[Dict[str, float]] = None  # by job

    def add(self, accounted: JobList) -> None:
        self._listings.append(accounted)
        self._by_user.clear()
        self._ends = None

    def ends(self, summary: Summary, jobs: Iterable[str]) -> Dict[str, float]:
        """Return the least time from the end of each job's last run to a node's scan, where it is known."""
        clock = self._index.listing.clock
        if clock is None:
            return {}
        if self._ends is None:
            self._ends = dict(sorted(each for listing in self._listings for each in self._ends_in(listing)))
        noted = dict(sorted((note["job"], note["end"]) for note in summary["allocations"]))
        ends = {job: self._ends.get(job) or noted.get(job) for job in jobs}
        earliest, _ = self._time_of_scan(summary, clock)
        return {job: round(max(earliest - end, 0)) for job, end in ends.items() if end}

    def _ends_in(self, listing: JobList) -> Iterable[Tuple[str, float]]:
        for job in listing.jobs:
            if job.ended and job.ended_ago is not None and listing.clock and self._has_ended(job, job.ended_ago):
                yield job.id, listing.clock - job.ended_ago

    def on(self, summary: Summary, names: Collection[str], user: User) -> List[Tuple[Run, float, float]]:
        """Return a user's ended runs on a node, each with the ages, at the node's scan, of its start and its end."""
        clock = self._index.listing.clock
        if clock is None:
            return []
        if user not in self._by_user:
            self._by_user[user] = {}
            for run in (each for listing in self._listings for each in self._runs_of(user, listing)):
                for node in run.nodes:
                    self._by_user[user].setdefault(node, []).append(run)
        runs = [run for name in names for run in self._by_user[user].get(name, ())]
        for note in summary["allocations"]:
            job = Job(note["job"], "", True, uid=note["uid"], nodes=note["nodes"])
            if note["uid"] == user[0] and self._has_ended(job, clock - note["end"]):
                runs.append(Run(job, note["start"], note["end"], self._index.nodes_of(job)))
        earliest, latest = self._time_of_scan(summary, clock)
        # A run counts only for as long as it surely lasted. The scheduler rounds its times down to the second.
        return [(run, earliest - run.start, latest - (run.end + 1)) for run in runs]

    def _time_of_scan(self, summary: Summary, clock: float) -> Tuple[float, float]:
        """Return the earliest and the latest, by the scheduler's clock. A node's own is exact if it is right at all."""
        earliest = clock - self._since_the_scan - _SLACK
        own = summary["time"]
        return (own, own) if earliest <= own <= clock + _SLACK else (earliest, clock)

    def _runs_of(self, user: User, listing: JobList) -> Iterable[Run]:
        uid, name = user
        own = [
            job
            for job in listing.jobs
            if job.ended and (job.uid == uid if job.uid is not None else job.user == name != "")
        ]
        groups: Dict[str, FrozenSet[str]] = {}
        for job in (each for each in own if each.group):
            groups[job.group] = groups.get(job.group, frozenset()) | self._index.nodes_of(job)
        for job in own:
            if job.age is None or job.ended_ago is None or listing.clock is None:
                continue
            if self._has_ended(job, job.ended_ago):
                nodes = groups.get(job.group) or self._index.nodes_of(job)
                yield Run(job, listing.clock - job.age, listing.clock - job.ended_ago, nodes)

    def _has_ended(self, job: Job, ended_ago: float) -> bool:
        """Only the job list says whether a job is live. If it is, this must be a run before its current one."""
        now, group = self._index.fact(job.id), self._index.fact(job.group or job.id)
        if now.status == ENDED and group.status == ENDED:
            return True
        return now.status == LIVE and now.restarts > 0 and ended_ago + _SLACK >= now.age
