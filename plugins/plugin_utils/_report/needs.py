"""Decides which nodes need a person. The exit status, the notices, the metrics and the page all follow from this."""

from __future__ import annotations

from ...module_utils._entry.outcome import NODE_OUTCOMES
from ...module_utils._hostlist import fold
from ...module_utils._schedulers.reasons import GPU_HELD
from ...module_utils._schedulers.reboots import REQUESTED, WAITING
from .layout import NodeEntry, Report, hosts_with

# Each kind of need, with the words that come before its nodes.
_PROBLEMS = {
    "survivors": "processes survived SIGKILL on",
    "kill_failed": "the kill failed on",
    "unconfirmed": "unconfirmed:",
    "gpu_held": "something that no live job claims holds a GPU on",
    "check_failed": "reaper_return_check failed on",
    "no_reboot": "a reboot cannot mend",
    "over_cap": "reaper_max_drains is reached, which points to a common cause; not drained:",
    "stranded": "no sweep can return",
    "not_changed": "the scheduler did not change the state of",
}


def needs_of(node: NodeEntry) -> dict[str, str]:
    """Return the cause of each kind of need that the node has."""
    service, check, reboot = node["service"], node["return_check"], node["reboot"]
    needs = {}
    # A person has the held nodes in hand already, and a reboot will see to some others.
    if not node["held"] and not (reboot and reboot["outcome"] in (REQUESTED, WAITING)):
        if node["outcome"] in ("survivors", "kill_failed", "unconfirmed"):
            needs[node["outcome"]] = node["detail"]
        if node["cause"] == GPU_HELD:
            needs["gpu_held"] = node["detail"]
        if reboot:
            needs["no_reboot"] = f"a reboot cannot mend it: {reboot['detail']}"
    if node["outage"] and node["outage"]["needs_a_person"]:
        needs["stranded"] = node["outage"]["detail"]
    if check and not check["passed"]:
        needs["check_failed"] = f"reaper_return_check failed: {check['detail']}"
    if service and service["outcome"] in ("over_cap", "failed"):
        kind = "over_cap" if service["outcome"] == "over_cap" else "not_changed"
        needs[kind] = f"its state was not changed: {service['detail']}"
    return needs


def problems_of(nodes: list[NodeEntry]) -> list[str]:
    """Return a line for each kind of need."""
    kinds = {text: [node["host"] for node in nodes if kind in node["needs_person"]] for kind, text in _PROBLEMS.items()}
    if all(node["outcome"] == "skipped" for node in nodes):
        kinds["no node was contacted, because all are powered down or not responding:"] = hosts_with(nodes, "skipped")
    return [f"{text} {fold(hosts)}" for text, hosts in kinds.items() if hosts]


def blamed(report: Report) -> dict[str, str]:
    """Return the hosts that need a person, worst first, each with its cause."""
    nodes = sorted(report["nodes"], key=lambda each: NODE_OUTCOMES.index(each["outcome"]))
    return {
        each["host"]: "; ".join(dict.fromkeys(each["needs_person"].values())) for each in nodes if each["needs_person"]
    }
