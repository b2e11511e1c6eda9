"""The step of the playbook ``history``: reads its variables, asks the history, and shows the answer."""

from __future__ import annotations

from collections.abc import Iterable

from ...module_utils._entry.history import MAX_EVENTS, InfoOptions
from ...module_utils._errors import ReaperError
from ...module_utils._hostlist import expand, fold
from .. import _awx
from .._ansible.action import Action
from .._report.files import prepare
from .._run.calls import Ask, Fault
from .._settings import hosts, table
from .._settings.table import Settings
from . import files, screen
from .client import INFO, HistoryClient


def look_up(action: Action, ask: Ask) -> list[str]:
    """Return the lines for the screen."""
    variables = action.variables_of(action.host)
    settings = Settings(**table.parse_each({name: variables[name] for name in _used(variables)}))
    if not settings.keeps_history:
        raise ReaperError("reaper_history is none, so there is no history to look in")
    if settings.only_approved:
        raise ReaperError("reaper_only_approved narrows only a sweep; name the jobs in reaper_job_ids")
    hosts.check_lost(action, action.batch)
    directory = prepare(hosts.one("report_dir", variables))
    options: InfoOptions = {
        "path": settings.history,
        "since": settings.since,
        "until": settings.until,
        "users": list(settings.users),
        "job_ids": list(settings.job_ids),
        "nodes": _nodes(action, settings),
        "pids": list(map(int, settings.pids)),
        "match": settings.match,
        "limit": MAX_EVENTS if directory else screen.MAX_EVENTS,
    }
    found = HistoryClient(settings, ask, action.delegate).call(INFO, options)
    if isinstance(found, Fault):
        raise ReaperError(found.message)
    narrowing = _narrowing(options)
    written = files.write(found, narrowing, directory) if directory else ""
    if not _awx.is_job():
        return screen.render(found, narrowing, written)
    for event in found["events"]:
        if event["what"] == "process":
            event["command"] = event["command"].partition(" ")[0]
    notes = [_awx.NO_ARGUMENTS, *_awx.not_kept("reaper_report_dir", directory)]
    return [*screen.render(found, narrowing, written), *notes]


def _used(variables: Iterable[str]) -> list[str]:
    """The notices' URLs are left out: a lookup has no use for them, and should not decrypt them."""
    return [name for name in table.among(variables) if not table.ABOUT[table.field_of(name)].is_secret]


def _nodes(action: Action, settings: Settings) -> list[str]:
    """``reaper_limit`` may name nodes that have left the inventory. Ansible's --limit may name groups."""
    named = expand(settings.limit)
    if not action.task_vars.get("ansible_limit"):
        return named
    chosen = [str(name) for name in action.task_vars["ansible_play_hosts_all"]]
    both = sorted(set(named).intersection(chosen)) if named else chosen
    if not both:
        raise ReaperError("--limit and reaper_limit have no node in common")
    return both


def _narrowing(options: InfoOptions) -> str:
    parts = {
        "user": ",".join(options["users"]),
        "job": ",".join(options["job_ids"]),
        "node": fold(options["nodes"]),
        "pid": ",".join(map(str, options["pids"])),
        "command": options["match"],
    }
    return ", ".join(f"{name} {value}" for name, value in parts.items() if value)
