"""Sums a snapshot up by job and by user, so that what a clean node sends back does not grow with its processes."""

from typing import Any, Dict, List, Optional, Tuple

from .._judge.origins import Origins
from .._judge.snapshot import SSHD, TICKS, Process, Snapshot
from .._judge.traces import Site
from .._judge.tree import Tree
from .._policy import Policy
from .._schedulers import known
from .._typing import TypedDict
from . import names
from .allocation_notes import AllocationNote
from .holders import ContainerRow, HolderRow
from .installation import HookStatus
from .proc import MAX_FAMILIES
from .residue.listing import ResidueSummary


class JobRow(TypedDict):
    job: str
    uid: int
    processes: int
    oldest: float  # seconds
    newest_over_ssh: Optional[float]  # of those that have an ssh client's address
    alias: str  # another name for the job: an array task's, or the number of a job that a cgroup names otherwise
    witnessed: bool  # its step daemon is here
    families: List[int]


class UnclaimedRow(TypedDict):
    uid: int
    oldest: float


class OriginRow(TypedDict):
    """A user's processes that carry no job's evidence, and that came the same way."""

    uid: int
    peers: Dict[str, List[str]]  # the addresses that their ssh sessions came from, each with its short names
    is_from_the_daemon: bool
    is_connected: bool
    has_a_terminal: bool  # of a login
    oldest: float  # seconds, of the tops of their trees
    newest: float


class ProcessSummary(TypedDict):
    jobs: List[JobRow]
    job_files: List[str]
    idle_job_files: Dict[str, str]
    unclaimed: List[UnclaimedRow]
    origins: List[OriginRow]
    oddities: int
    outrun: bool


class Summary(ProcessSummary):
    """What job_process_info always returns."""

    hostname: str
    boot_id: str
    uptime: float
    time: float  # the same moment, in seconds since 1970
    addresses: List[str]
    allocations: List[AllocationNote]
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
        members.sort(key=lambda each: -each.start)
        newest_first = [each.family for each in members if each.family]
        over_ssh = next((snapshot.uptime - each.start / TICKS for each in members if each.ssh_peer), None)
        for job in filter(None, {*tagged, *cgroup_jobs, daemon_job}):
            new: JobRow = {
                "job": job,
                "uid": uid,
                "processes": 0,
                "oldest": oldest,
                "newest_over_ssh": None,
                "alias": "",
                "witnessed": False,
                "families": [],
            }
            row = rows.setdefault((job, uid), new)
            row["processes"] += len(members)
            row["oldest"] = round(max(row["oldest"], oldest), 2)
            if over_ssh is not None:
                row["newest_over_ssh"] = round(min(over_ssh, row["newest_over_ssh"] or over_ssh), 2)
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


def origins(snapshot: Snapshot, policy: Policy) -> List[OriginRow]:
    """The peers' names are left for the caller to look up."""
    running = {pid: each for pid, each in snapshot.processes.items() if each.state != "Z"}
    untagged = [
        each
        for each in running.values()
        if not (each.tags or each.cgroup_jobs or each.unit or policy.is_system(each.uid))
    ]
    if not untagged:
        return []
    tree = Tree(running)
    traced, own = Origins(snapshot, tree, Site(policy, known.traces_of(policy))), running.get(snapshot.own_pid)
    this_run = {each.pid for each in (own, *tree.ancestors(own), *tree.children(own))} if own else set()
    rows: Dict[object, OriginRow] = {}
    for process in (each for each in untagged if each.pid not in this_run):
        parent = tree.parent(process)
        if parent and parent.uid == process.uid and parent.name not in SSHD and parent.pid not in this_run:
            continue
        origin, age = traced.of(process), round(snapshot.uptime - process.start / TICKS, 2)
        if (process.service or process.elsewhere) and not origin.is_from_the_daemon:
            continue
        new: OriginRow = {
            "uid": process.uid,
            "peers": {peer: [] for peer in origin.peers},
            "is_from_the_daemon": origin.is_from_the_daemon,
            "is_connected": origin.is_connected,
            "has_a_terminal": bool(origin.terminals),
            "oldest": age,
            "newest": age,
        }
        row = rows.setdefault((process.uid, *origin[1:4], bool(origin.terminals)), new)
        row["oldest"], row["newest"] = max(row["oldest"], age), min(row["newest"], age)
    return list(rows.values())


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
    rows = origins(snapshot, policy)
    for row in (each for each in rows if not each["has_a_terminal"]):
        oldest[row["uid"]] = max(oldest.get(row["uid"], 0), row["oldest"])
    return {
        "jobs": jobs_seen(snapshot),
        "job_files": list(snapshot.job_files),
        "idle_job_files": dict(snapshot.idle_job_files),
        "unclaimed": [{"uid": uid, "oldest": age} for uid, age in sorted(oldest.items())],
        "origins": rows,
        "oddities": oddities(snapshot, policy),
        "outrun": snapshot.is_outrun,
    }


def name_peers(rows: List[OriginRow], timeout: float) -> None:
    """Nothing is ever proved against a terminal login, so a person costs no lookup."""
    found = names.of_hosts((peer for row in rows if not row["has_a_terminal"] for peer in row["peers"]), timeout)
    for row in rows:
        row["peers"] = {peer: found.get(peer, []) for peer in row["peers"]}
