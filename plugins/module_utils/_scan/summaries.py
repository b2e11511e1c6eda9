"""Sums a snapshot up by job and by user, so that what a clean node sends back does not grow with its processes."""

from typing import Any, Dict, List, Optional, Set, Tuple

from .._judge.snapshot import SSHD, TICKS, Process, Snapshot
from .._judge.tree import Tree
from .._policy import Policy
from .._typing import TypedDict
from .holders import ContainerRow, HolderRow
from .installation import HookStatus
from .proc import MAX_FAMILIES
from .residue.listing import ResidueSummary


class JobRow(TypedDict):
    job: str
    uid: int
    processes: int
    oldest: float  # seconds
    alias: str  # another name for the job: an array task's, or the number of a job that a cgroup names otherwise
    witnessed: bool  # its step daemon is here
    families: List[int]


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
    uids: Dict[str, int]  # by name, for those that were asked for
    blocked: List[str]
    hooks: Optional[HookStatus]
    survivors: Dict[str, float]  # by process id, the seconds since its first SIGKILL
    residue_summary: ResidueSummary
    containers: List[ContainerRow]
    holders: List[HolderRow]  # if they were asked for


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
        newest_first = [each.family for each in sorted(members, key=lambda each: -each.start) if each.family]
        for job in filter(None, {*tagged, *cgroup_jobs, daemon_job}):
            new = JobRow(job=job, uid=uid, processes=0, oldest=oldest, alias="", witnessed=False, families=[])
            row = rows.setdefault((job, uid), new)
            row["processes"] += len(members)
            row["oldest"] = round(max(row["oldest"], oldest), 2)
            row["witnessed"] |= bool(daemon_job) and job not in tagged - {daemon_job}
            row["families"] = list(dict.fromkeys(row["families"] + newest_first))[:MAX_FAMILIES]
            if alias and tagged == {job}:
                row["alias"] = alias
            elif not job[0].isdigit() and job in cgroup_jobs and len(tagged) == 1:
                row["alias"] = min(tagged)
    return [rows[key] for key in sorted(rows)]


def aliases(rows: List[JobRow]) -> Dict[str, str]:
    """Return, from the rows of ``jobs_seen``, each job's other name by its id."""
    return {row["job"]: row["alias"] for row in rows if row["alias"]}


def families(rows: List[JobRow]) -> List[int]:
    return sorted({family for row in rows for family in row["families"]})


def unclaimed(snapshot: Snapshot, policy: Policy) -> List[Process]:
    """Return the tops of the users' process trees that carry no evidence and are no login."""
    processes = snapshot.processes
    untagged = [
        process
        for process in processes.values()
        if not (process.tags or process.cgroup_jobs or process.terminal or process.service or process.elsewhere)
        and not process.unit
        and process.state != "Z"
        and not policy.is_system(process.uid)
    ]
    above_terminals: Set[int] = (
        {process.ppid for process in processes.values() if process.terminal} if untagged else set()
    )
    own = processes.get(snapshot.own_pid)
    this_run = {own.pid, *(each.pid for each in Tree(processes).ancestors(own))} if own and untagged else set()
    tops = []
    for process in untagged:
        parent = processes.get(process.ppid)
        if process.pid in above_terminals or process.pid in this_run or process.ppid == snapshot.own_pid:
            continue
        if (
            not parent
            or parent.uid != process.uid
            or parent.name in SSHD
            or parent.pid in above_terminals
            or parent.pid in this_run
        ):
            tops.append(process)
    return tops


def oddities(snapshot: Snapshot, policy: Policy) -> int:
    """Count the users' processes that call for a closer look whatever the scheduler says."""
    return sum(
        1
        for process in snapshot.processes.values()
        if (process.state == "Z" or process.unreadable or (process.exiting and process.state == "D"))
        and not policy.is_system(process.uid)
        and process.name not in SSHD
        and not process.service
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
