"""Joins a node's summary to the scheduler's answer: whether the node needs a closer look, and with which facts."""

from __future__ import annotations

import re
from collections.abc import Collection

from ...module_utils._errors import ReaperError
from ...module_utils._judge.facts import FOREIGN, LIVE, Facts, same_job, taken_as_ended
from ...module_utils._scan import summaries
from ...module_utils._scan.summaries import Summary
from .._settings.table import Settings
from .job_index import JobIndex

_ALIAS = r"[0-9]+[_+][0-9]+"


def facts_for(summary: Summary, index: JobIndex | None, names: Collection[str] | None, settings: Settings) -> Facts:
    """``names`` are the node's short names, or None for a host that the scheduler does not list."""
    seen = {row["job"] for row in summary["jobs"]} | set(summary["job_files"])
    if index is None:
        ended = taken_as_ended(settings.job_ids, seen, summaries.aliases(summary["jobs"]))
        return Facts(ended, summary["uptime"], summary["boot_id"])
    users = dict.fromkeys(_uids(summary), "")
    users.update((int(uid), name) for uid, name in summary["users"].items())
    carriers: dict[str, dict[int, str]] = {}
    for row in summary["jobs"]:
        carriers.setdefault(row["job"], {})[row["uid"]] = users[row["uid"]]
    return Facts(
        jobs={job: index.fact(job, names, carriers.get(job)) for job in seen},
        as_of=summary["uptime"],
        boot_id=summary["boot_id"],
        oldest_job=index.oldest_jobs(names, users),
        busy=index.busy(users),
        cluster=index.listing.cluster,
        compute_node=names is not None,
        own_jobs_only=not index.listing.sees_all,
    )


def needs_a_look(summary: Summary, facts: Facts, settings: Settings) -> bool:
    """False only if judging every process would find nothing to report."""
    if summary["oddities"] or _has_listed_user(summary, settings.users):
        return True
    for row in summary["jobs"]:
        job = facts.jobs.get(row["job"])
        if job is None:
            continue
        if job.status != LIVE or (job.restarts and row["oldest"] > job.age):
            return True
        if row["uid"] in job.strangers and row["uid"] >= settings.min_uid:
            return True
    return facts.compute_node and any(
        row["oldest"] >= settings.stray_min_age
        and (row["uid"] not in facts.oldest_job or row["oldest"] > facts.oldest_job[row["uid"]] + settings.clock_margin)
        for row in summary["unclaimed"]
    )


def refuse_live_jobs(job_ids: Collection[str], index: JobIndex) -> None:
    for job_id in job_ids:
        job = index.fact(job_id)
        if job.status == LIVE:
            raise ReaperError(f"reaper_job_ids: job {job_id} is {job.state}; cancel it, or wait until it has ended")
        if job.status == FOREIGN and not re.fullmatch(_ALIAS, job_id):
            raise ReaperError(f"reaper_job_ids: {job_id} is not the id of a job of this scheduler")


def selected_jobs(job_ids: Collection[str], summary: Summary, facts: Facts, index: JobIndex | None) -> list[str]:
    """Return the named jobs as this node's verdicts will write them."""
    named = {index.fact(job_id).id if index else job_id for job_id in job_ids}
    aliases = summaries.aliases(summary["jobs"])
    for seen, job in facts.jobs.items():
        if aliases.get(seen) in job_ids or (index is None and any(same_job(seen, each) for each in job_ids)):
            named.add(job.id)
    return sorted(named)


def check_caller(summary: Summary, index: JobIndex) -> None:
    """A list that holds one user's jobs says nothing about anybody else's processes."""
    listing = index.listing
    login = summary["users"].get(str(summary["uid"]), str(summary["uid"]))
    if not listing.sees_all and (summary["uid"] == 0 or login != listing.caller):
        raise ReaperError(
            f"the scheduler shows only the jobs of {listing.caller}, but the nodes were scanned as {login}: "
            f"{listing.hidden_because}"
        )


def _has_listed_user(summary: Summary, users: Collection[str]) -> bool:
    uids = map(str, _uids(summary))
    return bool(users) and any(each in users for each in (*uids, *summary["users"], *summary["users"].values()))


def _uids(summary: Summary) -> list[int]:
    return [row["uid"] for row in summary["jobs"]] + [row["uid"] for row in summary["unclaimed"]]
