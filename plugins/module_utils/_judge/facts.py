"""What the scheduler said about the jobs and users seen on one node: all that judging knows of the outside world."""

from typing import Any, Dict, Iterable, Mapping, NamedTuple, Optional, Sequence

LIVE, ENDED, FOREIGN = "live", "ended", "foreign"
FOREVER = 1e12  # the age of a run whose start is not known; JSON has no infinity


class JobFact(NamedTuple):
    id: str  # as the scheduler writes it
    status: str
    state: str = ""  # the scheduler's word; "" when it does not list the job
    age: float = FOREVER  # seconds since the current run began; 0 while the job waits
    ended_ago: float = FOREVER
    restarts: int = 0
    waiting: bool = False
    here: bool = True  # whether the current run has, or may have, this node
    strangers: Sequence[int] = ()  # uids on the node that are known not to own the job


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

    def to_plain(self) -> Dict[str, Any]:
        plain = dict(self._asdict())
        plain["jobs"] = {seen: dict(job._asdict()) for seen, job in self.jobs.items()}
        plain["oldest_job"] = {str(uid): age for uid, age in self.oldest_job.items()}
        return plain


def facts_from(plain: Mapping[str, Any]) -> Facts:
    return Facts(**plain)._replace(
        jobs={seen: JobFact(**job) for seen, job in plain["jobs"].items()},
        oldest_job={int(uid): age for uid, age in plain["oldest_job"].items()},
    )


def same_job(one: str, other: str) -> bool:
    """``7``, ``7.head`` and ``7.head.example`` are one job. ``7.a`` is neither ``70.a`` nor ``7.b``."""
    shorter, longer = sorted((one.lower() + ".", other.lower() + "."), key=len)
    if not longer.startswith(shorter):
        return False
    # What follows must be a host's name: in Grid Engine's 7.1 it is a task.
    return not longer[len(shorter) : -1].isdigit()


def taken_as_ended(job_ids: Sequence[str], seen: Iterable[str], aliases: Mapping[str, str]) -> Dict[str, JobFact]:
    """Make facts without a scheduler: the named jobs have ended, in whichever form the node knows them."""
    jobs = {}
    for each in seen:
        named: Optional[str] = next((job for job in job_ids if same_job(job, each) or aliases.get(each) == job), None)
        if named:
            jobs[each] = JobFact(each, ENDED)
    return jobs
