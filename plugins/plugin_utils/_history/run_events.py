"""The events of one batch of a run: those of the nodes' logs, its kills, and its changes of nodes' states."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ...module_utils._history.events import DRAIN, REBOOT, RETURN, SURVIVOR, SWEEP, Event, event_from
from ...module_utils._schedulers.drains import DRAINED, RETURNED
from ...module_utils._schedulers.reboots import REQUESTED
from .._run.calls import Fault
from .._run.state import Run


def events_of(run: Run) -> dict[str, list[Event]]:
    """By host. The kills are in the nodes' logs too, but a node's disk may be full, and its next sweep far off."""
    names, started, now = run.batch.hosts, run.plan.started, time.time()
    events = {name: list(map(event_from, log.news["events"])) for name, log in run.logs.some(names).items() if log.news}
    survivors = {}
    for name, suspect in run.suspects(names).items():
        if suspect.killed is None or isinstance(suspect.killed, Fault):
            continue
        for event in map(event_from, suspect.killed.get("events", ())):
            # The node's clock may be wrong, but this happened during the run.
            events.setdefault(name, []).append(event._replace(time=min(max(event.time, started), now)))
            if event.kind == SURVIVOR:
                survivors[name] = event
    for name, kind, detail in _changes(run, names):
        event = Event(f"{kind}:{started:.6f}", round(now, 3), kind, SWEEP, detail=detail)
        cause = survivors.get(name)
        events.setdefault(name, []).append(
            event._replace(job=cause.job, alias=cause.alias, uid=cause.uid, user=cause.user) if cause else event
        )
    summaries = run.summaries.some(events)
    return {name: [_named(event, summaries.get(name)) for event in own] for name, own in events.items() if own}


def _changes(run: Run, names: Collection[str]) -> Iterator[tuple[str, str, str]]:
    """Yield the host, the kind and the detail."""
    service = run.service.some(names)
    for name, host in run.hosts.some(service).items():
        change, reboot = service[name].change, service[name].reboot
        if change and change["outcome"] == DRAINED:
            yield name, DRAIN, change["reason"]
        elif change and change["outcome"] == RETURNED:
            yield name, RETURN, f"was: {host.node['reason']}" if host.node else ""
        if reboot and reboot["outcome"] == REQUESTED:
            yield name, REBOOT, "requested, because processes survived SIGKILL"


def _named(event: Event, summary: Mapping[str, Any] | Fault | None) -> Event:
    """A hook waits only a moment for the directory service. The scan may have had better luck."""
    if event.user != str(event.uid) or summary is None or isinstance(summary, Fault):
        return event
    return event._replace(user=summary["users"].get(event.user, event.user))
