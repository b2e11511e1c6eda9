"""Decides which drained nodes are due for a reboot. The scheduler's host has the last word."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from ...module_utils._entry.outcome import Outcome
from ...module_utils._entry.scheduler import RebootOptions, RebootRecord
from ...module_utils._judge.facts import LIVE
from ...module_utils._scan.summaries import Summary
from ...module_utils._schedulers import reasons
from ...module_utils._schedulers.drains import DRAINED, OVER_CAP, UNCHANGED
from ...module_utils._schedulers.reboots import (
    FAILED,
    HAS_JOBS,
    PAST_THE_CAP,
    POWERED_DOWN,
    REFUSED,
    REQUESTED,
    WAITING,
)
from ...module_utils._schedulers.registry import SCHEDULERS
from ...module_utils._text import duration
from .calls import REBOOT, Ask, Fault
from .outcomes import outcomes
from .service import changeable
from .state import Run


def check_settings(run: Run, names: Sequence[str]) -> None:
    scheduler = SCHEDULERS.get(run.status.scheduler or "")
    if scheduler and any(host.settings.reboot for host in changeable(run, names).values()):
        scheduler.check_reboot_command(shlex.split(run.settings.reboot_command))


def request(run: Run, names: Sequence[str], ask: Ask) -> bool:
    """Call this after the drains and returns. Return whether any reboot was requested."""
    hosts = {
        name: host
        for name, host in changeable(run, names).items()
        if host.settings.reboot and not host.settings.is_narrowed
    }
    if not hosts:
        return False
    found, summaries, service = outcomes(run), run.summaries.some(hosts), run.service_of(hosts)
    past_the_cap = any(each.change and each.change["outcome"] == OVER_CAP for each in run.service.all().values())
    records: dict[str, RebootRecord] = {}
    due: dict[str, str] = {}  # boot ids, by host
    for name, host in hosts.items():
        summary, change = summaries.get(name), service[name].change
        summary = None if isinstance(summary, Fault) else summary
        if host.node is None:
            continue
        old_boot = reasons.boot_to_end(host.node["reason"]) if host.node["drained"] else ""
        if POWERED_DOWN in host.node["states"] and host.node["drained"] and reasons.cause_of(host.node["reason"]):
            due[name] = ""  # to be powered up
        elif "powering_up" in host.node["states"]:
            continue  # the scheduler gives that a deadline
        elif old_boot and (summary is None or summary["boot_id"].startswith(old_boot)):
            due[name] = old_boot  # to learn if it is overdue
        elif (
            summary and found[name].cause == reasons.SURVIVORS and change and change["outcome"] in (DRAINED, UNCHANGED)
        ):
            delay = _delay(run, name, summary, found[name], host.settings.reboot_after)
            if past_the_cap:
                records[name] = {"outcome": REFUSED, "detail": PAST_THE_CAP}
            elif delay:
                records[name] = {"outcome": WAITING, "detail": delay}
            elif run.plan.check_mode and change["outcome"] == DRAINED:  # the scheduler's host would see no drain
                records[name] = {"outcome": REQUESTED, "detail": ""}
            else:
                due[name] = summary["boot_id"]
    records.update(_ask(run, due, ask) if due else {})
    run.service.put({name: service[name]._replace(reboot=record) for name, record in records.items()})
    return any(record["outcome"] == REQUESTED for record in records.values())


def _ask(run: Run, boot_ids: dict[str, str], ask: Ask) -> dict[str, RebootRecord]:
    nodes = {name: host.node["name"] for name, host in run.hosts.some(boot_ids).items() if host.node}
    options: RebootOptions = {
        **run.scheduler_options(),
        "boot_ids": {node: boot_ids[name] for name, node in nodes.items()},
        "command": shlex.split(run.settings.reboot_command),
        "max_drains": run.settings.max_drains,
    }
    answer = ask(REBOOT, options)
    if isinstance(answer, Fault):
        return {name: {"outcome": FAILED, "detail": answer.message} for name in nodes}
    return {name: answer["nodes"][node] for name, node in nodes.items()}


def _delay(run: Run, name: str, summary: Summary, outcome: Outcome, after: float) -> str:
    """Return what the reboot must wait for. The node is a second witness to the scheduler's list of jobs."""
    survivors = [record["id"] for record in outcome.records if record["outcome"] == "survived"]
    if max(summary["survivors"].get(each, 0) for each in survivors) < after:
        return f"its survivors are not yet {duration(after)} old"
    suspect = run.triage.get(name)
    if (
        any(not (suspect and job in suspect.facts.stale_files) for job in summary["job_files"])
        or (suspect and any(job.status == LIVE for job in suspect.facts.jobs.values()))
        or any(record["verdict"] in ("live", "unknown") for record in outcome.records)
    ):
        return HAS_JOBS
    return ""
