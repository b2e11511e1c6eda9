"""Decides from a node's summary and its facts whether it needs a closer look, and for which jobs and users."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ...module_utils._assess import node_facts
from ...module_utils._assess.job_index import JobIndex
from ...module_utils._assess.tracer import Scanned, unexplained_here
from ...module_utils._judge.facts import LIVE, UNLISTED, Facts
from ...module_utils._scan.summaries import Summary
from .._settings.table import Settings


def witnessed_jobs(all_nodes: Iterable[Summary], settings: Settings) -> dict[str, set[int]]:
    return node_facts.witnessed_jobs(all_nodes, settings.min_uid)


def scanned(summary: Summary, index: JobIndex | None, names: Collection[str] | None, settings: Settings) -> Scanned:
    if index is None:
        facts = node_facts.without_answer(summary, settings.job_ids)
    else:
        node_facts.check_caller(summary, index)
        facts = node_facts.from_answer(summary, index, names)
    return Scanned(
        summary, names, facts, settings.clock_margin, settings.kill_by_allocation, bool(settings.overrule_after)
    )


def needs_a_look(node: Scanned, settings: Settings) -> bool:
    """False only if judging would find nothing to report, but for what has come from a compute node a moment ago."""
    summary, facts = node.summary, node.facts
    if summary["oddities"] or _may_have_a_listed_user(summary, settings) or _has_residue(summary, facts, settings):
        return True
    if facts.stale_files or any(
        facts.jobs[job].status == UNLISTED for job in summary["job_files"] if job in facts.jobs
    ):
        return True
    for row in summary["jobs"]:
        job = facts.jobs.get(row["job"])
        if job is None:
            continue
        if job.status != LIVE or (job.restarts and row["oldest"] > job.age):
            return True
        if row["uid"] in job.strangers and row["uid"] >= settings.min_uid:
            return True
    rows = (row for row in unexplained_here(node) if not row["is_connected"])
    return any(row["oldest"] >= settings.stray_min_age or summary["uid"] != 0 for row in rows)


def uids_of(users: Collection[str], summary: Summary) -> tuple[set[int], list[str]]:
    """Return the uids of these users on a node, and the names that the node could not resolve."""
    known = {**{name: int(uid) for uid, name in summary["users"].items()}, **summary["uids"]}
    uids = {known[user] if user in known else int(user) for user in users if user in known or user.isdigit()}
    uids.update(int(uid) for uid, name in summary["users"].items() if name in users)
    return uids, [user for user in users if user not in known and not user.isdigit()]


def _may_have_a_listed_user(summary: Summary, settings: Settings) -> bool:
    if not settings.users:
        return False
    (uids, unresolved), present = uids_of(settings.users, summary), node_facts.users_of(summary)
    nameless = [uid for uid, name in present.items() if not name and uid >= settings.min_uid]
    return bool(uids.intersection(present) or (unresolved and nameless))


def _has_residue(summary: Summary, facts: Facts, settings: Settings) -> bool:
    """What a live job could have made is the usual state of a busy node."""
    seen = summary["residue_summary"]
    if seen["unread"] or any(job in facts.jobs and facts.jobs[job].status != LIVE for job in seen["jobs"]):
        return True
    return facts.compute_node and any(
        int(uid) not in facts.oldest_job or age > facts.oldest_job[int(uid)] + settings.clock_margin
        for uid, age in seen["owners"].items()
    )
