"""Decides which nodes leave service and which return to it."""

from __future__ import annotations

from ...module_utils._entry.scheduler import ChangeRecord, NodeRecord, StateOptions
from ...module_utils._schedulers import reasons
from ...module_utils._schedulers.drains import DRAINED, FAILED, RETURNED
from ...module_utils._schedulers.reasons import KILL_TASK_FAILED
from ...module_utils._schedulers.registry import NONE
from .._settings.table import Settings
from .calls import NODE_STATE, Ask, Fault
from .outcomes import Outcome, outcomes
from .state import Run


def candidates(run: Run) -> list[str]:
    """Return the hosts of this batch whose state the drain stage might change."""
    found = outcomes(run)
    hosts = run.hosts.some(run.batch.get())
    return [name for name, host in hosts.items() if host.node and (found[name].cause or host.node["drained"])]


def drain_and_return(run: Run, names: list[str], ask: Ask) -> bool:
    """Return whether anything changed."""
    plan = run.plan
    if not names or run.scheduler.get() == NONE or not plan.settings.become or run.stopped.get():
        return False
    hosts, found = run.hosts.some(names), outcomes(run)
    nodes = {name: host.node for name, host in hosts.items() if host.node and host.settings.may_change_nodes}
    also = [KILL_TASK_FAILED] if plan.settings.return_kill_task_failed else []
    to_return, to_drain = {}, {}
    # Under the cap, survivors come before nodes that merely did not answer.
    for name in sorted(nodes, key=lambda n: (found[n].outcome != "survivors", found[n].outcome != "kill_failed", n)):
        node, outcome, settings = nodes[name], found[name], hosts[name].settings
        may_return = (node["drained"] and reasons.cause_of(node["reason"])) or (also and has_kill_task_failed(node))
        if outcome.cause in settings.drain_on:
            to_drain[node["name"]] = _reason(outcome)
        elif may_return and is_proved_clean(settings, outcome):
            to_return[node["name"]] = node["reason"]

    options: StateOptions = {
        **run.scheduler_options(),
        "name": list(to_return),
        "state": "undrained",
        "reason": None,
        "reasons": to_return,
        "max_drains": plan.settings.max_drains,
        "freed": 0,
        "also_undrain": also,
    }
    changes = _change(ask, options)  # returns come first: they make room under the cap
    freed = sum(each["outcome"] == RETURNED and reasons.is_ours(to_return[name]) for name, each in changes.items())
    options.update({"name": list(to_drain), "state": "drained", "reasons": to_drain, "freed": freed * plan.check_mode})
    changes.update(_change(ask, options))
    run.service.put({name: changes[node["name"]] for name, node in nodes.items() if node["name"] in changes})
    return any(change["outcome"] in (DRAINED, RETURNED) for change in changes.values())


def is_proved_clean(settings: Settings, outcome: Outcome) -> bool:
    """A run that looked at some processes proves nothing about the rest."""
    return outcome.is_verified_clean() and settings.become and not settings.is_narrowed


def has_kill_task_failed(node: NodeRecord) -> bool:
    return node["drained"] and node["reason"].startswith(KILL_TASK_FAILED)


def _change(ask: Ask, options: StateOptions) -> dict[str, ChangeRecord]:
    if not options["name"]:
        return {}
    answer = ask(NODE_STATE, options)
    if isinstance(answer, Fault):
        return {name: {"outcome": FAILED, "reason": "", "detail": answer.message} for name in options["name"]}
    return answer["nodes"]


def _reason(outcome: Outcome) -> str:
    wanted = "survived" if outcome.cause == reasons.SURVIVORS else "failed"
    records = [record for record in outcome.records if record["outcome"] == wanted]
    return reasons.about(outcome.cause, (record["job"] for record in records), len(records))
