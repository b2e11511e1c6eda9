"""Counts a report's nodes, findings and residue."""

from __future__ import annotations

from collections import Counter

from ...module_utils._entry.outcome import NODE_OUTCOMES, PROCESS_OUTCOMES
from ...module_utils._holdings import freed_by_killing
from . import remaining, residue
from .layout import VERDICTS, Finding, NodeEntry, ResidueEntry, Totals


def totals(nodes: list[NodeEntry], findings: list[Finding], left: list[ResidueEntry]) -> Totals:
    by_verdict: Counter[str] = Counter()
    by_outcome: Counter[str] = Counter()
    won: list[dict[str, object]] = []
    held: list[dict[str, object]] = []
    for finding in findings:
        for process in finding["processes"]:
            by_verdict[finding["verdict"]] += 1
            by_outcome[process["outcome"]] += 1
            if process["outcome"] != "reported":
                (won if process["outcome"] in ("killed", "gone") else held).append({**process, "host": finding["host"]})
    by_unit = Counter((each["unit"]["kind"], each["outcome"]) for each in findings if each["unit"])
    by_node = Counter(node["outcome"] for node in nodes)
    by_service = Counter(node["service"]["outcome"] for node in nodes if node["service"])
    return {
        "nodes": {outcome: by_node[outcome] for outcome in NODE_OUTCOMES},
        "verdicts": {verdict: by_verdict[verdict] for verdict in VERDICTS},
        "processes": {outcome: by_outcome[outcome] for outcome in PROCESS_OUTCOMES},
        "containers": {outcome: by_unit["container", outcome] for outcome in PROCESS_OUTCOMES},
        "units": {outcome: by_unit["unit", outcome] for outcome in PROCESS_OUTCOMES},
        "drained": by_service["drained"],
        "returned": by_service["returned"],
        "won_back": freed_by_killing(won, residue.memory(left, removed=True)),
        "still_held": freed_by_killing(held, residue.memory(left, removed=False)),
        "remaining": remaining.totals(nodes, findings),
        "residue": residue.totals(left),
    }
