"""Explains the nodes that are out of service, that no person holds, and that this run could not return."""

from __future__ import annotations

from typing import TypedDict

from ...module_utils._entry.scheduler import NodeRecord
from ...module_utils._schedulers import reasons
from ...module_utils._schedulers.drains import RETURNED
from ...module_utils._schedulers.reboots import POWERED_DOWN
from .calls import Fault
from .service import has_lost_its_reason, is_held
from .state import Run

_PASSING = frozenset(("reboot_issued", "powering_up", "powering_down"))
_HOOK_ERRORS = ("Epilog error", "Prolog error", "Prolog/Epilog failure")


class Outage(TypedDict):
    by: str  # "reaper" or "scheduler"
    detail: str
    needs_a_person: bool


def outages(run: Run) -> dict[str, Outage]:
    if not run.settings.become:
        return {}
    nodes = {name: host.node for name, host in run.hosts.all().items() if host.node}
    out = {name: node for name, node in nodes.items() if node["drained"] or node["down"]}
    summaries, service, found = run.summaries.some(out), run.service_of(out), {}
    for name, node in out.items():
        summary, change = summaries.get(name), service[name].change
        if is_held(node, change) or (change and change["outcome"] == RETURNED) or service[name].reboot:
            continue
        if reasons.is_automatic(node["reason"]) or has_lost_its_reason(node):
            hooks = summary["hooks"] if summary and not isinstance(summary, Fault) else None
            found[name] = _by_the_scheduler(node, hooks["cannot_run"] if hooks else [])
        elif reasons.cause_of(node["reason"]) and not (node["drained"] and node["responding"]):
            found[name] = _out_of_reach(node)
    return found


def _by_the_scheduler(node: NodeRecord, cannot_run: list[str]) -> Outage:
    """The site's monitoring sees to the scheduler's own drains, except for one that our file has caused."""
    if cannot_run and node["reason"].startswith(_HOOK_ERRORS):
        detail = f"{node['reason']}: {cannot_run[0]} is not executable; run setup, and resume the node"
        return {"by": "scheduler", "detail": detail, "needs_a_person": True}
    detail = node["reason"] or "drained; Slurm erased the reason when it was powered up"
    return {"by": "scheduler", "detail": detail, "needs_a_person": False}


def _out_of_reach(node: NodeRecord) -> Outage:
    """It has a sweep's reason, but no sweep can return it as it is."""
    passing = _PASSING.intersection(node["states"])
    if passing:
        detail = f"drained by reaper, and {min(passing).replace('_', ' ')}; it waits for a later sweep"
    elif not node["drained"]:
        detail = "down, with a reason of reaper's; resume it, or give it a reason of your own"
    elif POWERED_DOWN in node["states"]:
        detail = "drained by reaper, and powered down; resume it, or set reaper_reboot"
    else:
        detail = "drained by reaper, and not responding; bring it up, or give it a reason of your own"
    return {"by": "reaper", "detail": detail, "needs_a_person": not passing}
