"""Decides which nodes leave service and which return to it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...module_utils._entry.check import CheckOptions, CheckReply
from ...module_utils._entry.outcome import Outcome
from ...module_utils._entry.scheduler import ChangeRecord, NodeRecord, StateOptions
from ...module_utils._schedulers import reasons
from ...module_utils._schedulers.drains import DRAINED, FAILED, HELD, RETURNED
from ...module_utils._schedulers.known import NONE
from ...module_utils._schedulers.reasons import KILL_TASK_FAILED
from ...module_utils._text import printable, shorten
from .._settings.table import Settings
from .calls import CHECK, NODE_STATE, Ask, Fanout, Fault
from .outcomes import outcomes
from .state import Host, Run


def candidates(run: Run) -> list[str]:
    """Return the hosts of this batch whose state the drain stage might change."""
    found = outcomes(run)
    hosts = run.hosts.some(run.batch.hosts)
    return [name for name, host in hosts.items() if host.node and (found[name].cause or host.node["drained"])]


def checks_due(run: Run, names: Sequence[str]) -> dict[str, CheckOptions]:
    """Return the return checks of the hosts that nothing else keeps out of service."""
    hosts = {name: host for name, host in changeable(run, names).items() if host.settings.return_check}
    drained = [name for name, host in hosts.items() if host.node and host.node["drained"]]
    if not drained:
        return {}
    return {
        name: {"command": hosts[name].settings.return_check, "timeout": hosts[name].settings.return_check_timeout}
        for name in _ready_to_return(run, drained, outcomes(run))
    }


def check(run: Run, names: Sequence[str], fanout: Fanout) -> Mapping[str, CheckReply | Fault]:
    options = checks_due(run, names)
    wait = max((each["timeout"] for each in options.values()), default=0)
    replies = fanout(CHECK, options, wait + run.settings.node_timeout)
    run.service.put(
        {name: each._replace(check=_result(replies[name])) for name, each in run.service_of(replies).items()}
    )
    return replies


def _result(reply: CheckReply | Fault) -> CheckReply:
    if isinstance(reply, Fault):
        return {"passed": False, "detail": shorten(printable(reply.message), 300), "output": ""}
    return {"passed": reply["passed"], "detail": reply["detail"], "output": reply["output"]}


def changeable(run: Run, names: Sequence[str]) -> dict[str, Host]:
    if run.status.scheduler == NONE or not run.settings.become or run.status.stopped:
        return {}
    return {name: host for name, host in run.hosts.some(names).items() if host.settings.may_change_nodes}


def _ready_to_return(run: Run, names: Sequence[str], found: Mapping[str, Outcome]) -> list[str]:
    """Return the hosts whose drain is a sweep's to lift, and whose cause this run has seen to be gone."""
    ready, summaries = [], run.summaries.some(names)
    for name, host in run.hosts.some(names).items():
        node, summary = host.node, summaries.get(name)
        if not (node and node["drained"] and summary) or isinstance(summary, Fault):
            continue
        cause = reasons.cause_of(node["reason"])
        may_return = cause or (run.settings.return_kill_task_failed and has_kill_task_failed(node))
        old_boot = reasons.boot_to_end(node["reason"])
        awaits_reboot = old_boot and summary["boot_id"].startswith(old_boot)
        is_mended = found[name].lets_it_return(cause, summary["survivors"]) and not awaits_reboot
        if may_return and is_mended and is_proved_clean(host.settings, found[name]):
            ready.append(name)
    return ready


def drain_and_return(run: Run, names: Sequence[str], ask: Ask) -> bool:
    """Return whether anything changed."""
    plan, hosts = run.plan, changeable(run, names)
    if not hosts:
        return False
    found, service = outcomes(run), run.service_of(names)
    passed = {name for name, each in service.items() if each.check and each.check["passed"]}
    nodes = {name: host.node for name, host in hosts.items() if host.node}
    also = [KILL_TASK_FAILED] if plan.settings.return_kill_task_failed else []
    to_return = {
        nodes[name]["name"]: nodes[name]["reason"]
        for name in _ready_to_return(run, list(nodes), found)
        if not hosts[name].settings.return_check or name in passed
    }
    # Under the cap, survivors come before nodes that merely did not answer.
    by_need = sorted(nodes, key=lambda n: (found[n].outcome != "survivors", found[n].outcome != "kill_failed", n))
    to_drain = {
        nodes[name]["name"]: found[name].drain_reason()
        for name in by_need
        if found[name].cause in hosts[name].settings.drain_on
    }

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
    by_host = {name: changes[node["name"]] for name, node in nodes.items() if node["name"] in changes}
    run.service.put({name: service[name]._replace(change=change) for name, change in by_host.items()})
    return any(change["outcome"] in (DRAINED, RETURNED) for change in changes.values())


def is_proved_clean(settings: Settings, outcome: Outcome) -> bool:
    """A run that looked at some processes proves nothing about the rest."""
    return outcome.is_verified_clean() and settings.become and not settings.is_narrowed


def is_held(node: NodeRecord, change: ChangeRecord | None) -> bool:
    """Whether a person has taken the node out of service, before the run or during it."""
    if has_lost_its_reason(node):
        return False
    if change and change["outcome"] == HELD:
        is_down = node["down"] and node["responding"] and not reasons.is_automatic(change["reason"])
        return reasons.is_a_persons(change["reason"]) or is_down
    if change and change["outcome"] == DRAINED:
        return False
    return (node["drained"] or (node["down"] and node["responding"])) and reasons.is_a_persons(node["reason"])


def has_lost_its_reason(node: NodeRecord) -> bool:
    """Slurm makes a person give a reason for a drain, and may erase it when the node is powered up."""
    return "drain" in node["states"] and not node["reason"]


def has_kill_task_failed(node: NodeRecord) -> bool:
    return node["drained"] and node["reason"].startswith(KILL_TASK_FAILED)


def _change(ask: Ask, options: StateOptions) -> dict[str, ChangeRecord]:
    if not options["name"]:
        return {}
    answer = ask(NODE_STATE, options)
    if isinstance(answer, Fault):
        return {name: {"outcome": FAILED, "reason": "", "detail": answer.message} for name in options["name"]}
    # A return has a detail only if something else keeps the node out of service.
    return {
        name: {**change, "outcome": FAILED} if change["outcome"] == RETURNED and change["detail"] else change
        for name, change in answer["nodes"].items()
    }
