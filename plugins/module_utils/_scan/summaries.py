"""Sums a snapshot up by job and by user, so that what a clean node sends back does not grow with its processes."""

from typing import Any, Dict, List, Set, Tuple

from .._judge.snapshot import TICKS, Process, Snapshot
from .._judge.view import GATEWAYS
from .._policy import Policy
from .._typing import TypedDict


class JobRow(TypedDict):
    job: str
    uid: int
    processes: int
    oldest: float  # seconds
    alias: str


class UnclaimedRow(TypedDict):
    uid: int
    oldest: float


class ProcessSummary(TypedDict):
    jobs: List[JobRow]
    job_files: List[str]
    unclaimed: List[UnclaimedRow]
    oddities: int


class Summary(ProcessSummary):
    """What job_process_info always returns."""

    hostname: str
    boot_id: str
    uptime: float
    uid: int
    users: Dict[str, str]  # by uid
    blocked: List[str]


def jobs_seen(snapshot: Snapshot) -> List[JobRow]:
    """Return a row for each job and uid: how many processes carry the job's evidence, and the age of the oldest."""
    groups: Dict[Tuple[Any, ...], List[Process]] = {}
    for process in snapshot.processes.values():
        if (process.tags or process.cgroup_jobs or process.daemon_job) and process.state != "Z":
            groups.setdefault((process.uid, process.tags, process.cgroup_jobs, process.daemon_job), []).append(process)
    rows: Dict[Tuple[str, int], JobRow] = {}
    for (uid, tags, cgroup_jobs, daemon_job), members in groups.items():
        oldest = snapshot.uptime - min(process.start for process in members) / TICKS
        alias = max(process.alias for process in members)
        tagged = {job for _, job in tags}
        for job in filter(None, {*tagged, *cgroup_jobs, daemon_job}):
            row = rows.setdefault((job, uid), {"job": job, "uid": uid, "processes": 0, "oldest": oldest, "alias": ""})
            row["processes"] += len(members)
            row["oldest"] = round(max(row["oldest"], oldest), 2)
            if alias and tagged == {job}:
                row["alias"] = alias
    return [rows[key] for key in sorted(rows)]


def aliases(rows: List[JobRow]) -> Dict[str, str]:
    """Return, from the rows of ``jobs_seen``, each array task's name by its id."""
    return {row["job"]: row["alias"] for row in rows if row["alias"]}


def unclaimed(snapshot: Snapshot, policy: Policy) -> List[Process]:
    """Return the tops of the users' process trees that carry no evidence and are no login."""
    processes = snapshot.processes
    untagged = [
        process
        for process in processes.values()
        if not (process.tags or process.cgroup_jobs or process.terminal or process.service)
        and process.state != "Z"
        and not policy.is_system(process.uid)
    ]
    above_terminals: Set[int] = (
        {process.ppid for process in processes.values() if process.terminal} if untagged else set()
    )
    tops = []
    for process in untagged:
        parent = processes.get(process.ppid)
        if process.pid in above_terminals:
            continue
        if not parent or parent.uid != process.uid or parent.name in GATEWAYS or parent.pid in above_terminals:
            tops.append(process)
    return tops


def oddities(snapshot: Snapshot, policy: Policy) -> int:
    """Count the users' processes that call for a closer look whatever the scheduler says."""
    return sum(
        1
        for process in snapshot.processes.values()
        if (process.state == "Z" or process.unreadable or (process.exiting and process.state == "D"))
        and not policy.is_system(process.uid)
        and process.name not in GATEWAYS
    )


def summarize(snapshot: Snapshot, policy: Policy) -> ProcessSummary:
    oldest: Dict[int, float] = {}
    for process in unclaimed(snapshot, policy):
        oldest[process.uid] = max(oldest.get(process.uid, 0), round(snapshot.uptime - process.start / TICKS, 2))
    return {
        "jobs": jobs_seen(snapshot),
        "job_files": list(snapshot.job_files),
        "unclaimed": [{"uid": uid, "oldest": age} for uid, age in sorted(oldest.items())],
        "oddities": oddities(snapshot, policy),
    }
