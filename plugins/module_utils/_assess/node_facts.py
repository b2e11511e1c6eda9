"""Makes a node's Facts: from the scheduler's answer, from a list of ended jobs, or from what a hook knows."""

from typing import Collection, Dict, Iterable, Optional, Sequence, Set

from .._errors import ReaperError
from .._history.aliases import only_aliases
from .._judge.facts import ENDED, FOREVER, Facts, number_of, same_job, taken_as_ended
from .._judge.snapshot import Snapshot
from .._scan import summaries
from .._scan.summaries import Summary
from .job_index import JobIndex


def witnessed_jobs(all_nodes: Iterable[Summary], min_uid: int) -> Dict[str, Set[int]]:
    """Return the jobs that any node has a step daemon or a job file for, with the users whose processes carry them."""
    witnessed: Set[str] = set()
    owners: Dict[str, Set[int]] = {}
    for summary in all_nodes:
        witnessed.update(summary["job_files"], (row["job"] for row in summary["jobs"] if row["witnessed"]))
        for row in summary["jobs"]:
            if row["uid"] >= min_uid:
                owners.setdefault(number_of(row["job"]), set()).add(row["uid"])
    return {job: owners.get(number_of(job), set()) for job in witnessed}


def from_answer(summary: Summary, index: JobIndex, names: Optional[Collection[str]]) -> Facts:
    """``names`` are the node's short names, or None for a host that the scheduler does not list."""
    users = users_of(summary)
    carriers: Dict[str, Dict[int, str]] = {}
    for row in summary["jobs"]:
        carriers.setdefault(row["job"], {})[row["uid"]] = users[row["uid"]]
    jobs = {job: index.fact(job, names, carriers.get(job)) for job in _jobs_of(summary)}
    from_variables = summaries.aliases(summary["jobs"])
    for job, alias in from_variables.items():
        # A purged job's cgroup may have a name that says nothing of its number. Its processes' variables do.
        if alias in jobs and not jobs[job].state and jobs[job].status == jobs[alias].status:
            jobs[job] = jobs[job]._replace(id=jobs[alias].id)
    # The list goes first: a job that an array task has submitted may inherit that task's variables.
    listed = ((job.id, index.alias(seen, names)) for seen, job in jobs.items())
    aliases = {**from_variables, **{job: alias for job, alias in listed if alias is not None}}
    idle_files = summary["idle_job_files"]
    return Facts(
        jobs=jobs,
        as_of=summary["uptime"],
        boot_id=summary["boot_id"],
        oldest_job=index.oldest_jobs(names, users),
        oldest_of_all=index.oldest_of_all(names),
        busy=index.busy(users),
        cluster=index.listing.cluster,
        compute_node=names is not None,
        own_jobs_only=not index.listing.sees_all,
        families=summaries.families(summary["jobs"]),
        names=sorted(names or ()),
        awaited=index.awaited(names, users),
        aliases=only_aliases(aliases),
        stale_files={job: stamp for job, stamp in idle_files.items() if jobs[job].status == ENDED and jobs[job].state},
    )


def without_answer(summary: Summary, ended: Sequence[str] = ()) -> Facts:
    """With no scheduler to ask, every job is live but those that somebody has named as ended."""
    aliases, families = summaries.aliases(summary["jobs"]), summaries.families(summary["jobs"])
    jobs = taken_as_ended(ended, _jobs_of(summary), aliases)
    return Facts(jobs, summary["uptime"], summary["boot_id"], families=families, aliases=only_aliases(aliases))


def from_job_ids(snapshot: Snapshot, ended: Sequence[str], now: float) -> Facts:
    """The same, for a module that is used on its own, or a hook."""
    rows = summaries.jobs_seen(snapshot)
    seen = {row["job"] for row in rows}.union(snapshot.job_files)
    aliases, families = summaries.aliases(rows), summaries.families(rows)
    return Facts(taken_as_ended(ended, seen, aliases), now, families=families, aliases=only_aliases(aliases))


def in_epilog(snapshot: Snapshot, job_ids: Sequence[str], cluster: str, other_owners: Iterable[int]) -> Facts:
    """``job_ids`` are the ended job's names. ``other_owners`` have a job here, as the prolog has seen."""
    facts = from_job_ids(snapshot, job_ids, snapshot.uptime)
    jobs = {
        seen: job._replace(id=job_ids[0])
        for seen, job in facts.jobs.items()
        if any(same_job(seen, each) for each in job_ids)
    }
    others = dict.fromkeys(other_owners, FOREVER)
    return facts._replace(jobs=jobs, oldest_job=others, cluster=cluster, in_epilog=True, ends={job_ids[0]: 0})


def check_caller(summary: Summary, index: JobIndex) -> None:
    """A list that holds one user's jobs says nothing about anybody else's processes."""
    listing = index.listing
    login = summary["users"].get(str(summary["uid"]), str(summary["uid"]))
    if not listing.sees_all and (summary["uid"] == 0 or login != listing.caller):
        raise ReaperError(
            f"the scheduler shows only the jobs of {listing.caller}, but the nodes were scanned as {login}: "
            f"{listing.hidden_because}"
        )


def users_of(summary: Summary) -> Dict[int, str]:
    """Return the uids on a node, with their names or ""."""
    uids = [row["uid"] for row in summary["jobs"]] + [row["uid"] for row in summary["origins"]]
    uids += [*map(int, summary["residue_summary"]["owners"]), *summary["residue_summary"]["job_owners"]]
    return {**dict.fromkeys(uids, ""), **{int(uid): name for uid, name in summary["users"].items()}}


def _jobs_of(summary: Summary) -> Set[str]:
    return {row["job"] for row in summary["jobs"]}.union(summary["job_files"], summary["residue_summary"]["jobs"])
