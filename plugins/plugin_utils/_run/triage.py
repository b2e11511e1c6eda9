"""Joins a node's summary to the scheduler's answer: whether the node needs a closer look, and with which facts."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from functools import cached_property

from ...module_utils._entry.scheduler import NodeRecord
from ...module_utils._errors import ReaperError
from ...module_utils._hostlist import fold
from ...module_utils._judge.facts import FOREIGN, LIVE, Facts, Running, number_of, same_job, taken_as_ended
from ...module_utils._scan import summaries
from ...module_utils._scan.summaries import Summary
from ...module_utils._schedulers.base import short_name
from .._settings.table import Settings
from .job_index import JobIndex

_ALIAS = r"[0-9]+[_+][0-9]+"


class Places:
    """The compute nodes' short names and addresses, by which a node can tell where an ssh session came from."""

    def __init__(self, nodes: Iterable[NodeRecord]) -> None:
        self._names = {short_name(node["name"]): _names_of(node) for node in nodes}
        self._running: dict[tuple[int, str], Running | None] = {}

    @cached_property
    def _all(self) -> str:
        return self._hostlist(self._names)

    def add_to(self, facts: Facts, summary: Summary, index: JobIndex) -> Facts:
        """Only a suspect node needs these, and they are costly to work out."""
        users = _users(summary).items()
        for user in users - self._running.keys():
            found = index.running(*user)
            self._running[user] = found and Running(found[0], None if found[1] is None else self._hostlist(found[1]))
        running = {user[0]: each for user in users if (each := self._running[user])}
        return facts._replace(running=running, nodes=self._all if facts.compute_node else "")

    def _hostlist(self, nodes: Iterable[str]) -> str:
        return fold(
            name for node in nodes for name in self._names.get(node, (node,)) if re.fullmatch(r"[\w.:-]+", name)
        )


def witnessed_jobs(all_nodes: Iterable[Summary], settings: Settings) -> dict[str, set[int]]:
    """Return the jobs that any node has a step daemon or a job file for, with the users whose processes carry them."""
    witnessed: set[str] = set()
    owners: dict[str, set[int]] = {}
    for summary in all_nodes:
        witnessed.update(summary["job_files"], (row["job"] for row in summary["jobs"] if row["witnessed"]))
        for row in summary["jobs"]:
            if row["uid"] >= settings.min_uid:
                owners.setdefault(number_of(row["job"]), set()).add(row["uid"])
    return {job: owners.get(number_of(job), set()) for job in witnessed}


def facts_for(summary: Summary, index: JobIndex | None, names: Collection[str] | None, settings: Settings) -> Facts:
    """``names`` are the node's short names, or None for a host that the scheduler does not list."""
    seen = {row["job"] for row in summary["jobs"]} | set(summary["job_files"])
    aliases, families = summaries.aliases(summary["jobs"]), summaries.families(summary["jobs"])
    if index is None:
        ended = taken_as_ended(settings.job_ids, seen, aliases)
        return Facts(ended, summary["uptime"], summary["boot_id"], families=families)
    users = _users(summary)
    carriers: dict[str, dict[int, str]] = {}
    for row in summary["jobs"]:
        carriers.setdefault(row["job"], {})[row["uid"]] = users[row["uid"]]
    jobs = {job: index.fact(job, names, carriers.get(job)) for job in seen}
    for job, alias in aliases.items():
        # A purged job's cgroup may have a name that says nothing of its number. Its processes' variables do.
        if alias in jobs and not jobs[job].state and jobs[job].status == jobs[alias].status:
            jobs[job] = jobs[job]._replace(id=jobs[alias].id)
    return Facts(
        jobs=jobs,
        as_of=summary["uptime"],
        boot_id=summary["boot_id"],
        oldest_job=index.oldest_jobs(names, users),
        busy=index.busy(users),
        cluster=index.listing.cluster,
        compute_node=names is not None,
        own_jobs_only=not index.listing.sees_all,
        families=families,
    )


def needs_a_look(summary: Summary, facts: Facts, settings: Settings) -> bool:
    """False only if judging every process would find nothing to report."""
    if summary["oddities"] or _may_have_a_listed_user(summary, settings):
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
        (row["oldest"] >= settings.stray_min_age or summary["uid"] != 0)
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
        if (
            seen in job_ids
            or aliases.get(seen) in job_ids
            or (index is None and any(same_job(seen, each) for each in job_ids))
        ):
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


def uids_of(users: Collection[str], summary: Summary) -> tuple[set[int], list[str]]:
    """Return the uids of these users on a node, and the names that the node could not resolve."""
    known = {**{name: int(uid) for uid, name in summary["users"].items()}, **summary["uids"]}
    uids = {known[user] if user in known else int(user) for user in users if user in known or user.isdigit()}
    uids.update(int(uid) for uid, name in summary["users"].items() if name in users)
    return uids, [user for user in users if user not in known and not user.isdigit()]


def _may_have_a_listed_user(summary: Summary, settings: Settings) -> bool:
    if not settings.users:
        return False
    (uids, unresolved), present = uids_of(settings.users, summary), _users(summary)
    nameless = [uid for uid, name in present.items() if not name and uid >= settings.min_uid]
    return bool(uids.intersection(present) or (unresolved and nameless))


def _users(summary: Summary) -> dict[int, str]:
    """Return the uids on a node, with their names or ""."""
    uids = [row["uid"] for row in summary["jobs"]] + [row["uid"] for row in summary["unclaimed"]]
    return {**dict.fromkeys(uids, ""), **{int(uid): name for uid, name in summary["users"].items()}}


def _names_of(node: NodeRecord) -> set[str]:
    is_address = re.fullmatch(r"[0-9.]+|.*:.*", node["address"])
    return {
        *map(short_name, (node["name"], node["hostname"])),
        node["address"] if is_address else short_name(node["address"]),
    }
