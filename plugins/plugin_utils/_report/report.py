"""Builds the report that every output is made from. docs/report.schema.json describes it."""

from __future__ import annotations

import time
from collections import Counter
from typing import Any

from ...module_utils._hostlist import fold
from ...module_utils._scan.records import Record
from ...module_utils._text import printable, shorten
from .._run.outcomes import NODE_OUTCOMES, PROCESS_OUTCOMES, Outcome, outcomes
from .._run.service import has_kill_task_failed, is_proved_clean
from .._run.state import Run
from .._settings.table import is_narrowed

VERSION = 1
VERDICTS = ("leftover", "stray", "unknown", "spared", "zombie", "live")
MAX_SUMMARY_JOBS = 1000
TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"

Report = dict[str, Any]
_OF_THE_FINDING = ("job", "user", "uid", "verdict", "rule", "dying", "born_during_kill")


def build(run: Run, failure: str = "") -> Report:
    hosts, service = run.store.all("hosts"), run.store.all("service")
    nodes, findings = [], []
    for name, outcome in sorted(outcomes(run).items()):
        node = hosts[name]["node"]
        nodes.append(
            {
                "host": name,
                "node_name": node["name"] if node else None,
                "outcome": outcome.outcome,
                "cause": outcome.cause,
                "detail": outcome.detail,
                "reason": node["reason"] if node else "",
                "service": service.get(name),
                "kill_task_failed_but_clean": bool(
                    node and has_kill_task_failed(node) and is_proved_clean(run, outcome)
                ),
            }
        )
        findings += _findings(name, outcome)
    findings.sort(key=lambda each: (PROCESS_OUTCOMES.index(each["outcome"]), VERDICTS.index(each["verdict"])))
    stopped = printable(" ".join((failure or run.notes.get("stopped", "")).split()))
    problems = [stopped] if stopped else _problems(nodes)
    return {
        "version": VERSION,
        "mode": "audit" if not run.notes.get("cleanup") else "check" if run.notes["check_mode"] else "cleanup",
        "scheduler": run.notes["scheduler"],
        "started": _timestamp(run.notes["started"]),
        "finished": _timestamp(time.time()),
        "seconds": round(time.time() - run.notes["started"], 1),
        "narrowed": is_narrowed(run.settings) or not run.settings["become"],
        "ok": not problems,
        "problems": problems,
        "totals": _totals(nodes, findings),
        "stuck_jobs": run.notes.get("stuck_jobs", []),
        "nodes": nodes,
        "findings": findings,
    }


def summary(report: Report) -> dict[str, Any]:
    """Return what AWX gets as an artifact. Its size is bounded, and it holds no command line."""
    jobs = sorted({each["job"] for each in report["findings"] if each["verdict"] == "leftover"})
    nodes = report["nodes"]
    groups = {outcome: hosts_with(nodes, outcome=outcome) for outcome in NODE_OUTCOMES if outcome != "clean"}
    groups.update((change, hosts_with(nodes, service=change)) for change in ("drained", "returned"))
    return {
        **{key: report[key] for key in ("version", "mode", "ok", "totals")},
        # The next job of a workflow gets this as a variable, where braces would be a template.
        "problems": [shorten(each, 500).replace("{", "(").replace("}", ")") for each in report["problems"][:10]],
        "nodes": {name: shorten(fold(hosts), 1000) for name, hosts in groups.items() if hosts},
        "jobs": jobs[:MAX_SUMMARY_JOBS],
        "more_jobs": max(len(jobs) - MAX_SUMMARY_JOBS, 0),
    }


def hosts_with(nodes: list[dict[str, Any]], outcome: str = "", service: str = "") -> list[str]:
    return [
        node["host"]
        for node in nodes
        if (node["outcome"] == outcome if outcome else node["service"] and node["service"]["outcome"] == service)
    ]


def _findings(host: str, outcome: Outcome) -> list[dict[str, Any]]:
    """A process tree with one verdict is one finding. So are the orphans of one job that were born during the kill."""
    trees: list[list[Record]] = []
    by_pid: dict[tuple[Any, ...], list[Record]] = {}
    by_kind: dict[tuple[Any, ...], list[Record]] = {}
    for record in outcome.records:
        kind = (record["verdict"], record["job"], record["uid"], record["rule"], record["outcome"] == "reported")
        # Zombies have no children, and those of one parent are one matter.
        own = (*kind, record["ppid"] if record["verdict"] == "zombie" else record["pid"])
        tree = by_pid.get((*kind, record["ppid"])) or (by_kind.get(kind) if record.get("born_during_kill") else None)
        if tree is None:
            tree = []
            trees.append(tree)
        tree.append(record)
        by_pid[own] = tree
        if tree[0].get("born_during_kill"):
            by_kind[kind] = tree
    return [_finding(host, tree) for tree in trees]


def _finding(host: str, tree: list[Record]) -> dict[str, Any]:
    top = tree[0]
    return {
        "host": host,
        **{key: top[key] for key in ("job", "user", "uid", "verdict", "rule", "evidence", "command", "age")},
        "outcome": min((record["outcome"] for record in tree), key=PROCESS_OUTCOMES.index),
        **_held(tree),
        "processes": [{key: value for key, value in record.items() if key not in _OF_THE_FINDING} for record in tree],
    }


def _held(records: list[Record]) -> dict[str, Any]:
    """Cores are CPU time over age: the average since each process began."""
    return {
        "cores": round(sum(record["cpu_seconds"] / max(record["age"], 1) for record in records), 2),
        "memory": sum(record["memory"] for record in records),
        "gpus": sorted({gpu for record in records for gpu in record["gpus"]}),
    }


def _totals(nodes: list[dict[str, Any]], findings: list[dict[str, Any]]) -> dict[str, Any]:
    by_verdict: Counter[str] = Counter()
    by_outcome: Counter[str] = Counter()
    won: list[Record] = []
    held: list[Record] = []
    for finding in findings:
        for process in finding["processes"]:
            by_verdict[finding["verdict"]] += 1
            by_outcome[process["outcome"]] += 1
            if process["outcome"] != "reported":
                on_node = (
                    {**process, "gpus": [(finding["host"], gpu) for gpu in process["gpus"]]}
                    if process["gpus"]
                    else process
                )
                (won if process["outcome"] in ("killed", "gone") else held).append(on_node)
    by_node = Counter(node["outcome"] for node in nodes)
    by_service = Counter(node["service"]["outcome"] for node in nodes if node["service"])
    return {
        "nodes": {outcome: by_node[outcome] for outcome in NODE_OUTCOMES},
        "verdicts": {verdict: by_verdict[verdict] for verdict in VERDICTS},
        "processes": {outcome: by_outcome[outcome] for outcome in PROCESS_OUTCOMES},
        "drained": by_service["drained"],
        "returned": by_service["returned"],
        "won_back": _total_held(won),
        "still_held": _total_held(held),
    }


def _total_held(records: list[Record]) -> dict[str, Any]:
    held = _held(records)
    return {**held, "gpus": len(held["gpus"])}


def _problems(nodes: list[dict[str, Any]]) -> list[str]:
    """Return what needs a person."""
    kinds = {
        "processes survived SIGKILL on": hosts_with(nodes, outcome="survivors"),
        "the kill failed on": hosts_with(nodes, outcome="kill_failed"),
        "unconfirmed:": hosts_with(nodes, outcome="unconfirmed"),
        "reaper_max_drains is reached, which points to a common cause; not drained:": hosts_with(
            nodes, service="over_cap"
        ),
        "the scheduler did not change the state of": hosts_with(nodes, service="failed"),
    }
    return [f"{text} {fold(hosts)}" for text, hosts in kinds.items() if hosts]


def _timestamp(seconds: float) -> str:
    return time.strftime(TIME_FORMAT, time.gmtime(seconds))
