"""Witnesses that outlive their jobs: which of them no longer count, and what the admin is told about them."""

from typing import Callable, Collection, Dict, List, Mapping

from .._errors import ReaperError
from .._hostlist import fold
from .._judge.facts import UNLISTED, Facts, number_of
from .._scan.summaries import Summary
from .._schedulers import known
from .._schedulers.base import JobList
from .._text import shorten
from .job_index import JobIndex

FINISHED = "finished"
_MAX_JOBS = 10
_TROUBLES = {
    FINISHED: "still has the files of jobs that have finished ({jobs}). They protect nothing",
    UNLISTED: "still has jobs that the scheduler does not list ({jobs}). What they may have started is spared",
}


def job_index(
    listing: JobList,
    all_nodes: Collection[Summary],
    witnessed: Mapping[str, Collection[int]],
    finished: Callable[[List[str]], JobList],
) -> JobIndex:
    """A list that lacks a job does not say that it has finished, so the server's history is asked about those."""
    index = JobIndex(listing, witnessed)
    idle = {job for each in all_nodes for job in each["idle_job_files"]}
    # A server that has lost its jobs gives their numbers out again, so what still runs on any node stays in doubt.
    running = {number_of(job) for each in all_nodes for job in each["job_files"] if job not in each["idle_job_files"]}
    lacking = {job.id for job in map(index.fact, idle) if job.status == UNLISTED and number_of(job.id) not in running}
    try:
        found = finished(sorted(lacking)).jobs if lacking else []
    except ReaperError:
        return index  # they go on protecting, and ``outliving`` names them
    return JobIndex(listing._replace(jobs=[*listing.jobs, *found]), witnessed) if found else index


def outliving(later: Summary, facts: Facts) -> Dict[str, str]:
    """Return FINISHED or UNLISTED by job. ``later`` is a scan after the answer: a job that ended meanwhile is gone."""
    seen = [*later["job_files"], *(row["job"] for row in later["jobs"] if row["witnessed"])]
    found = {}
    for name in filter(facts.jobs.__contains__, seen):
        job = facts.jobs[name]
        if facts.is_stale(name, later["idle_job_files"]):
            found[job.id] = FINISHED
        elif job.status == UNLISTED and not facts.own_jobs_only:
            found[job.id] = UNLISTED
    return found


def warnings(by_host: Mapping[str, Mapping[str, str]], scheduler: str) -> List[str]:
    """Put the results of ``outliving`` into words."""
    lines = []
    for kind, trouble in _TROUBLES.items():
        hosts = [host for host, found in by_host.items() if kind in found.values()]
        jobs = sorted({job for host in hosts for job, its_kind in by_host[host].items() if its_kind == kind})
        if jobs:
            traces = known.PRESENCES[scheduler].traces
            named = ", ".join(jobs[:_MAX_JOBS]) + f" and {len(jobs) - _MAX_JOBS} more" * (len(jobs) > _MAX_JOBS)
            where = f"on {shorten(fold(hosts), 200)}, {traces.daemon}"
            lines.append(f"{where} {trouble.format(jobs=named)}. If such a job is over, {traces.how_to_drop}")
    return lines
