"""What the scheduler said about the jobs and users seen on one node: all that judging knows of the outside world."""

from typing import Any, Dict, Iterable, List, Mapping, NamedTuple, Optional, Sequence

from .job_ids import number_of as number_of
from .job_ids import same_job as same_job

LIVE, ENDED, FOREIGN = "live", "ended", "foreign"
UNLISTED = "unlisted"  # the scheduler does not list it, but some node has its step daemon or its job file
FOREVER = 1e12  # the age of a run whose start is not known; JSON has no infinity


class JobFact(NamedTuple):
    id: str  # as the scheduler writes it
    status: str
    state: str = ""  # the scheduler's word; "" when it does not list the job
    age: float = FOREVER  # seconds since the current run began; 0 while the job waits
    restarts: int = 0
    waiting: bool = False
    here: bool = True  # whether the current run has, or may have, this node
    strangers: Sequence[int] = ()  # uids on the node that are known not to own the job
    has_live_part: bool = False  # it has ended, but its id is also that of an array or a group which has not


class Running(NamedTuple):
    """One user's running jobs, on the whole cluster."""

    age: float  # of the oldest
    nodes: Optional[str]  # a hostlist of their short names and addresses; None if any job's nodes are not known


class Allocation(NamedTuple):
    """One ended run of a job that had this node."""

    job: str
    uid: int
    began: float  # ages
    ended: float
    peers: Sequence[str]  # those of the ssh peers seen on this node that are nodes of the job
    aliases: Sequence[str] = ()

    def holds(self, uid: int, age: float, peers: Iterable[str]) -> bool:
        return uid == self.uid and self.ended < age <= self.began and all(peer in self.peers for peer in peers)


class RemoteUse(NamedTuple):
    """What is known about the clients on other hosts. Of any other client, nothing is."""

    kept: Mapping[str, str] = {}  # by process id, who uses it
    cleared: str = ""  # the marks of the connections that have been looked into, end to end
    idle_peers: str = ""  # addresses of hosts that have no live job, with spaces between them
    overruled: Sequence[str] = ()  # the ids of those that would be kept, but for an overruling


class Waiting(NamedTuple):
    """The waiting jobs that may come to this node."""

    asking: Sequence[int] = ()  # the uids with one that asks for it
    requeued: Sequence[int] = ()  # those with one that has run before. The scheduler does not say where.
    anybody_asks: bool = False

    def and_also(self, later: "Waiting") -> "Waiting":
        asks = self.anybody_asks or later.anybody_asks
        return Waiting([*self.asking, *later.asking], [*self.requeued, *later.requeued], asks)


class Overrule(NamedTuple):
    """Vetoes that do not count for some ended jobs."""

    vetoes: Sequence[str] = ()
    jobs: Sequence[str] = ()  # as verdicts name them
    by: str = ""  # who ran it


class Facts(NamedTuple):
    """A job that is missing from ``jobs`` was not asked about, so it is live."""

    jobs: Mapping[str, JobFact]  # by the id as it was seen on the node
    as_of: float  # the node's uptime before the scheduler was asked; ages are counted up to it
    boot_id: str = ""
    oldest_job: Mapping[int, float] = {}  # by uid: the age of the oldest live job on this node
    busy: Optional[Sequence[int]] = None  # uids with a live job anywhere; None where no scheduler was asked
    cluster: str = ""
    compute_node: bool = False
    own_jobs_only: bool = False  # the scheduler hid other users' jobs from the caller
    in_epilog: bool = False  # the ended job's daemons and files are still there, as they should be
    running: Mapping[int, Running] = {}  # by uid
    nodes: str = ""  # a hostlist of all compute nodes' short names and addresses
    families: Sequence[int] = ()  # of jobs' processes that ran before the scheduler was asked
    oldest_of_all: Optional[float] = None  # the age of anybody's oldest live job on this node
    controller: str = ""  # the process id of ansible-playbook, if it may be running on this node
    peers: Mapping[str, str] = {}  # the short name of the node at each ssh peer's address, if it is a node's
    attended: Sequence[str] = ()  # UID@PEER, where that user may be logged in at that peer
    dead_peers: Sequence[str] = ()  # those whose node is down
    allocations: Sequence[Allocation] = ()
    remote_use: Optional[RemoteUse] = RemoteUse()  # None only for verdicts that no signal follows
    ends: Mapping[str, float] = {}  # by job, as verdicts name it: at least so long ago it ended, where that is known
    overrule: Overrule = Overrule()
    accounting_fault: str = ""  # why older allocations are not known
    names: Sequence[str] = ()  # the node's short names
    awaited: Optional[Waiting] = None
    aliases: Mapping[str, str] = {}  # by job, as verdicts name it: 18_1 or 20+1. No rule reads them.
    stale_files: Mapping[str, str] = {}  # the stamps, from before the answer, of finished jobs' idle files

    def is_stale(self, job_file: str, idle_files: Mapping[str, str]) -> bool:
        """A rerun has the same id, but pbs_mom writes its file anew."""
        return job_file in idle_files and self.stale_files.get(job_file) == idle_files[job_file]

    def to_plain(self) -> Dict[str, Any]:
        plain = dict(self._asdict())
        # A node's scratch may name a great many purged jobs, and Ansible goes over each value many times.
        purged = {seen for seen, job in self.jobs.items() if job == JobFact(seen, ENDED) and " " not in seen}
        plain["purged"] = " ".join(sorted(purged))
        plain["jobs"] = {seen: dict(job._asdict()) for seen, job in self.jobs.items() if seen not in purged}
        plain["oldest_job"] = {str(uid): age for uid, age in self.oldest_job.items()}
        plain["running"] = {str(uid): list(each) for uid, each in self.running.items()}
        plain["allocations"] = list(map(list, self.allocations))
        plain["remote_use"] = self.remote_use and list(self.remote_use)
        plain["awaited"] = self.awaited and list(self.awaited)
        plain["overrule"] = list(self.overrule)
        return plain


def facts_from(plain: Mapping[str, Any]) -> Facts:
    purged = {seen: JobFact(seen, ENDED) for seen in plain.get("purged", "").split()}
    return Facts(**{name: value for name, value in plain.items() if name != "purged"})._replace(
        jobs={**purged, **{seen: JobFact(**job) for seen, job in plain["jobs"].items()}},
        oldest_job={int(uid): age for uid, age in plain["oldest_job"].items()},
        running={int(uid): Running(*each) for uid, each in plain.get("running", {}).items()},
        allocations=[Allocation(*each) for each in plain.get("allocations", ())],
        awaited=Waiting(*plain["awaited"]) if plain.get("awaited") else None,
        overrule=Overrule(*plain.get("overrule", ())),
        remote_use=None if plain.get("remote_use", ()) is None else RemoteUse(*plain.get("remote_use", ())),
    )


def taken_as_ended(job_ids: Sequence[str], seen: Iterable[str], aliases: Mapping[str, str]) -> Dict[str, JobFact]:
    """Make facts without a scheduler: the named jobs have ended, in whichever form the node knows them."""
    by_number: Dict[str, List[str]] = {}
    for job in filter(None, job_ids):
        by_number.setdefault(number_of(job).lower(), []).append(job)
    named = set(job_ids) - {""}
    return {
        each: JobFact(each, ENDED)
        for each in seen
        if aliases.get(each) in named or any(same_job(job, each) for job in by_number.get(number_of(each).lower(), ()))
    }
