"""Decides what a run can say about who needs a person. To call a trouble ended takes proof; silence is not enough."""

from __future__ import annotations

from collections.abc import Collection

from ...module_utils._history.notice_queue import LOST, REMAINS, RUN, News
from ...module_utils._hostlist import expand
from ...module_utils._schedulers import reasons
from ...module_utils._text import shorten
from .._history import protections
from .._report.layout import LostProtection, NodeEntry, Report
from .._report.needs import blamed
from .._run.state import Run
from .._settings.table import Settings
from . import endpoints

_CLEAN = ("cleaned", "noted", "clean")


def is_usual_sweep(run: Run, extra_variables: Collection[str]) -> bool:
    """A site may keep ``reaper_users`` or ``reaper_match`` in its inventory. It then has no wider sweep than this."""
    if not run.settings.become or "reaper_users" in extra_variables or "reaper_match" in extra_variables:
        return False
    return not any(host.settings.job_ids or host.settings.only_approved for host in run.hosts.all().values())


def news_of(run: Run, report: Report, limit: str, is_over: bool, is_usual: bool = False) -> News:
    settings = run.settings
    troubles, settled = ({}, {}) if run.status.stopped else _of_nodes(run, report)
    if is_over and (is_usual or not report["narrowed"]):
        # Each slice of a cluster has its own trouble, which a run on another slice does not end.
        scope = " ".join(filter(None, (limit, settings.limit)))
        contacted_none = all(node["outcome"] == "skipped" for node in report["nodes"])
        if run.status.stopped or contacted_none:
            troubles[RUN + scope] = "; ".join(report["problems"])
        else:
            settled[RUN + scope] = "a sweep has run to its end"
    return {
        **_no_news(settings),
        "owners": [each.key for each in endpoints.of_owners(settings)],
        "troubles": {subject: shorten(cause, 500) for subject, cause in troubles.items()},
        "settled": settled,
        "remaining": _remaining(report) if settings.notify else {},
        "seen_whole": [
            node["host"]
            for node in report["nodes"]
            if settings.notify and not report["narrowed"] and node["outcome"] not in ("unconfirmed", "skipped")
        ],
    }


def news_of_lost(lost: list[LostProtection], settings: Settings) -> News:
    pairs = ((host, protections.words(each)) for each in lost for host in expand(each["hosts"]))
    return {**_no_news(settings), "troubles": {f"{LOST}{host} {words}": words for host, words in pairs}}


def _no_news(settings: Settings) -> News:
    return {
        "admins": [each.key for each in endpoints.of_admins(settings)],
        "owners": [],
        "min_uid": settings.min_uid,
        "troubles": {},
        "settled": {},
        "remaining": {},
        "seen_whole": [],
        "claim_for": settings.notify_timeout + 2 * settings.node_timeout,
    }


def _remaining(report: Report) -> dict[str, tuple[str, float]]:
    """A job's nodes share their words, and so a line of the notice. A change of veto is no news."""
    found = {}
    for node in report["nodes"]:
        for each in reversed(node["remaining"]):
            whose = f"job {each['job']} of {each['user']}" if each["job"] else each["user"]
            words = f"{whose}, {each['veto'] or each['verdict']}: {each['release']}"
            found[f"{REMAINS}{node['host']} {whose}"] = (shorten(words, 500), min(each["since_end"] or 0, each["age"]))
    return found


def _of_nodes(run: Run, report: Report) -> tuple[dict[str, str], dict[str, str]]:
    """Return the causes of the hosts that need a person, and why others do not."""
    hosts, causes = run.hosts.some(run.batch.hosts), blamed(report)
    survivors = {
        finding["host"]: f"job {finding['job'] or '-'} of {finding['user']}: {shorten(finding['command'], 150)}"
        for finding in report["findings"]
        if finding["outcome"] in ("survived", "failed")
    }
    troubles, settled = {}, {}
    for node in report["nodes"]:
        name, host = node["host"], hosts.get(node["host"])
        if host is None:
            continue
        is_drained = bool(host.node and _is_drained_by_us(node, host.node["drained"]))
        if name in causes:
            parts = (node["outcome"] == "unconfirmed" and "unconfirmed", causes[name], is_drained and "it is drained")
            troubles[name] = "; ".join(each for each in (*parts, survivors.get(name)) if each)
        elif node["held"]:
            settled[name] = "a person holds it out of service"
        elif node["outcome"] in _CLEAN and not (is_drained or host.settings.is_narrowed) and host.settings.become:
            is_back = node["service"] and node["service"]["outcome"] == "returned"
            settled[name] = "it is clean, and back in service" if is_back else "it is clean"
    return troubles, settled


def _is_drained_by_us(node: NodeEntry, was_drained: bool) -> bool:
    change = node["service"]["outcome"] if node["service"] else ""
    if change in ("drained", "returned"):
        return change == "drained"
    return was_drained and bool(reasons.cause_of(node["reason"]))
