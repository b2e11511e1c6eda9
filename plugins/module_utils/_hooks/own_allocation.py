"""The epilog's use of the proof ``allocation``. It asks the scheduler, so it runs only if a process needs that."""

import os
import time
from typing import List, Optional, Sequence, cast

from .._assess.job_index import JobIndex
from .._assess.places import NodeNames, Places, names_of
from .._assess.tracer import Scanned, Tracer
from .._errors import ReaperError
from .._judge.facts import FOREVER, Facts, Running
from .._judge.snapshot import SSHD, TICKS, Process, Snapshot
from .._scan import allocation_notes, logins, proc, summaries
from .._scan.summaries import OriginRow, Summary
from .._schedulers.base import Job, JobList, Scheduler, short_name
from .steps import Hook, log_error

_HANG_UP = 3.0  # seconds for which the job's ssh clients, which are being killed on their nodes, get to disconnect


def with_allocation(hook: Hook, snapshot: Snapshot, facts: Facts, job_id: str, noted_at: Optional[float]) -> Facts:
    """Return the facts unchanged if there is nothing to settle, or if it must be left to a sweep."""
    owner, start = int(os.environ[hook.traces.owner_variable]), os.environ.get(hook.traces.start_variable, "")
    nodes = hook.job_nodes()
    lasted = time.time() - int(start) + hook.policy.clock_margin if start.isdigit() else FOREVER
    rows = summaries.origins(snapshot, hook.policy)
    own = [row for row in rows if row["uid"] == owner and not row["has_a_terminal"] and row["newest"] <= lasted]
    if not any(row["peers"] or row["is_from_the_daemon"] for row in own):
        return facts
    try:
        if not nodes:
            raise ReaperError("the epilog was not told the job's nodes")
        scheduler = hook.connect_for_a_small_job()
        listing = scheduler.jobs_of(owner)
        run = _this_run(listing, Job(job_id, "", True, uid=owner, nodes=nodes), float(start or 0), noted_at)
        listing = listing._replace(jobs=[run, *(job for job in listing.jobs if job.id != job_id)])
        node = _this_node(hook, snapshot, facts, rows, scheduler.local_node())
        return _traced(node, listing, run, snapshot, scheduler)
    except (ReaperError, OSError) as error:
        log_error(f"the untagged processes of uid {owner} are left to a sweep: {error}")
        return facts


def _this_run(listing: JobList, job: Job, start: float, noted_at: Optional[float]) -> Job:
    """The list has a completing job with fewer nodes than it had, and a requeued one without its times."""
    listed = next((each for each in listing.jobs if each.id == job.id), job)
    if listing.clock is None or not (listed.ended or listed.state == "COMPLETING") or not listing.sees_all:
        raise ReaperError(f"the scheduler does not show that job {job.id} is ending")
    ages = (start and listing.clock - start, listed.age, noted_at and listing.clock - noted_at)
    age = next(filter(None, ages), None)
    if age is None:
        raise ReaperError(f"the start of job {job.id} is not known")
    return job._replace(age=age, ended_ago=min(listed.ended_ago or 0, age), group=listed.group, aliases=listed.aliases)


def _this_node(hook: Hook, snapshot: Snapshot, facts: Facts, rows: List[OriginRow], name: str) -> Scanned:
    summaries.name_peers(rows, hook.policy.read_timeout)
    summary = {
        "hostname": name,
        "time": proc.time_at(snapshot.uptime),
        "addresses": logins.own_addresses(),
        "allocations": allocation_notes.read(),
        "origins": rows,
        "jobs": [],
        "users": {},
        "residue_summary": {"owners": {}, "job_owners": []},
    }
    return Scanned(cast(Summary, summary), [short_name(name)], facts, hook.policy.clock_margin, True)


def _traced(node: Scanned, listing: JobList, run: Job, snapshot: Snapshot, scheduler: Scheduler) -> Facts:
    index, owner = JobIndex(listing), run.uid or 0
    known = _nodes_of_the_jobs(node.summary, index, run, scheduler)
    tracer = Tracer(index, known, dict.fromkeys(node.names or (), node.summary), proc.uptime() - snapshot.uptime)
    # The answer is about the owner alone. Everybody else may have any job, anywhere.
    others = {each.uid for each in snapshot.processes.values()} - {owner}
    oldest = {uid: age for uid, age in node.facts.oldest_job.items() if uid != owner}
    oldest.update(index.oldest_jobs(node.names, {owner: ""}))
    node = node._replace(facts=node.facts._replace(oldest_job=oldest, busy=[*others, *index.busy({owner: ""})]))
    facts = tracer.complete({"": node}, None)[""]
    untagged = [each for each in snapshot.processes.values() if each.uid == owner and not each.tags]
    _keep_notes(node.summary, facts, run, listing.clock or 0, untagged)
    candidates = [row for row in tracer.candidates(node) if row["uid"] == owner]
    if any(row["is_connected"] for row in candidates):
        _wait_for([each for each in untagged if each.name in SSHD])
    running = {**dict.fromkeys(others, Running(FOREVER, None)), **facts.running}
    return facts._replace(running=running, allocations=facts.allocations if candidates else ())


def _nodes_of_the_jobs(summary: Summary, index: JobIndex, run: Job, scheduler: Scheduler) -> List[NodeNames]:
    """Their host names and addresses cost a query, so it is made only for an ssh peer that their names do not place."""
    names = {name for job in index.listing.jobs if job is run or not job.ended for name in index.nodes_of(job)}
    known: List[NodeNames] = [{"name": each, "hostname": each, "address": each, "responding": True} for each in names]
    places = Places(known, {}, index)
    rows = [row for row in summary["origins"] if row["uid"] == run.uid and not row["has_a_terminal"]]
    if all(all(places.sources(row, summary)) for row in rows):
        return known
    return [names_of(each._replace(responding=True)) for each in scheduler.nodes() if short_name(each.name) in names]


def _keep_notes(summary: Summary, facts: Facts, run: Job, clock: float, untagged: Sequence[Process]) -> None:
    """Keep a note of each of the owner's allocations within which a process began that is still there."""
    ages = [facts.as_of - each.start / TICKS for each in untagged]
    wanted = {each.job for each in facts.allocations if any(each.holds(each.uid, age, ()) for age in ages)}
    for note in summary["allocations"]:
        if note["uid"] == run.uid and note["job"] not in wanted:
            allocation_notes.remove(note)
    if run.id in wanted:
        start, end = clock - (run.age or 0), clock - (run.ended_ago or 0)
        allocation_notes.add({"job": run.id, "uid": run.uid or 0, "start": start, "end": end, "nodes": run.nodes or ""})


def _wait_for(connections: Sequence[Process]) -> None:
    until = time.monotonic() + _HANG_UP
    while any(proc.is_running(each.pid, each.start) for each in connections) and time.monotonic() < until:
        time.sleep(0.05)
