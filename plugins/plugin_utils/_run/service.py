"""Decides which nodes leave service and which return to it."""

from __future__ import annotations

from typing import Any

from ...module_utils._schedulers import reasons as _reasons
from ...module_utils._schedulers.drains import DRAINED, FAILED, RETURNED
from .._settings.table import is_narrowed
from .outcomes import Outcome, outcomes
from .state import Ask, Run

KILL_TASK_FAILED = "Kill task failed"


def drain_and_return(run: Run, ask: Ask) -> bool:
    """Return whether anything changed."""
    run.note(cleanup=True)
    settings = run.settings
    if run.notes["scheduler"] == "none" or not settings["become"] or run.notes.get("stopped"):
        return False
    hosts = {name: host for name, host in run.store.all("hosts").items() if host["node"]}
    found = outcomes(run)
    also = [KILL_TASK_FAILED] if settings["return_kill_task_failed"] else []
    to_return, to_drain = {}, {}
    # Under the cap, survivors come before nodes that merely did not answer.
    for name in sorted(
        hosts, key=lambda name: (found[name].outcome != "survivors", found[name].outcome != "kill_failed", name)
    ):
        node, outcome = hosts[name]["node"], found[name]
        if outcome.cause in run.settings_of(hosts[name])["drain_on"]:
            to_drain[node["name"]] = _reason(outcome)
        elif is_proved_clean(run, outcome) and (node["drained_by_reaper"] or (also and has_kill_task_failed(node))):
            to_return[node["name"]] = node["reason"]

    # Returns come first: they make room under the cap.
    changes = _change(run, ask, to_return, {"state": "undrained", "also_undrain": also})
    freed = sum(each["outcome"] == RETURNED and _reasons.is_ours(to_return[name]) for name, each in changes.items())
    options = {
        "state": "drained",
        "max_drains": settings["max_drains"],
        "freed": freed if run.notes["check_mode"] else 0,
    }
    changes.update(_change(run, ask, to_drain, options))
    run.store.put(
        "service",
        {name: changes[host["node"]["name"]] for name, host in hosts.items() if host["node"]["name"] in changes},
    )
    return any(change["outcome"] in (DRAINED, RETURNED) for change in changes.values())


def is_proved_clean(run: Run, outcome: Outcome) -> bool:
    """A run that looked at some processes proves nothing about the rest."""
    return outcome.is_verified_clean() and run.settings["become"] and not is_narrowed(run.settings)


def has_kill_task_failed(node: dict[str, Any]) -> bool:
    return bool(node["drained"] and node["reason"].startswith(KILL_TASK_FAILED))


def _change(run: Run, ask: Ask, reasons: dict[str, str], options: dict[str, Any]) -> dict[str, dict[str, str]]:
    if not reasons:
        return {}
    answer = ask("node_state", {**run.scheduler_options(), **options, "name": list(reasons), "reasons": reasons})
    if "fault" in answer:
        return {name: {"outcome": FAILED, "reason": "", "detail": answer["msg"]} for name in reasons}
    return dict(answer["nodes"])


def _reason(outcome: Outcome) -> str:
    if outcome.cause in ("unreachable", "scan_failed"):
        return outcome.cause.replace("_", " ")
    wanted, what = ("survived", "survived SIGKILL") if outcome.cause == "survivors" else ("failed", "left, kill failed")
    records = [record for record in outcome.records if record["outcome"] == wanted]
    return _reasons.about((record["job"] for record in records), len(records), what)
