"""What remains, in a report: by node, summed up over the nodes, and on the screen."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from ...module_utils._assess.remaining import Remainder, how_long, remainders, weight
from ...module_utils._entry.outcome import Outcome
from ...module_utils._holdings import gpu_words, held_by
from ...module_utils._hostlist import fold
from ...module_utils._text import counted, shorten, size
from .layout import Finding, NodeEntry, RemainingRow, RemainingTotals, Report

HEADER = ("REMAINS ON", "JOB", "USER", "PROCESSES", "CORES", "MEMORY", "GPUS", "FOR", "WHY")
WIDTHS = (20, 16, 12, 28, 7, 10, 28, 14, 32)


class Spread(NamedTuple):
    """One job, user and veto, on all nodes."""

    row: RemainingRow
    largest: Remainder


def of_node(outcome: Outcome) -> list[Remainder]:
    found = remainders((each for each in outcome.records if each["outcome"] == "reported"), outcome.ends)
    for each in found:
        if each["job"] in outcome.overrule.jobs and set(each["overrule"]).issubset(outcome.overrule.vetoes):
            each["overrule"] = []  # this run has tried that
    return found


def add_commands(nodes: Sequence[NodeEntry], playbook: str, overruled: Sequence[str]) -> None:
    """A job has one command, for all its nodes. It repeats what this run has ``overruled``."""
    overrulable = [each for node in nodes for each in node["remaining"] if each["overrule"]]
    vetoes: dict[str, set[str]] = {}
    for each in overrulable:
        vetoes.setdefault(each["job"], set(overruled)).update(each["overrule"])
    for each in overrulable:
        names = ",".join(sorted(vetoes[each["job"]])).replace(" ", "_")
        job = shlex.quote(f"reaper_job_ids={each['job']}")
        each["command"] = f"{playbook} hpcops.reaper.cleanup -e {job} -e reaper_overrule={names}"


def without_an_end(nodes: Sequence[NodeEntry]) -> list[str]:
    """Advice for a run with ``reaper_overrule_after``."""
    left = (each for node in nodes for each in node["remaining"])
    jobs = sorted({each["job"] for each in left if each["overrule"] and each["since_end"] is None})
    words = (
        "reaper_overrule_after has passed over these jobs, because neither the scheduler nor accounting knows their end"
    )
    return [f"{words}: {shorten(', '.join(jobs), 200)}"] if jobs else []


def totals(nodes: Sequence[NodeEntry], findings: Sequence[Finding]) -> RemainingTotals:
    parts = [each for node in nodes for each in node["remaining"]]
    # Two jobs may have left something on one GPU.
    held = held_by([{**p, "host": each["host"]} for each in findings if each["remains"] for p in each["processes"]])
    whole = _sum(parts, sum(bool(node["remaining"]) for node in nodes))
    return {**whole, "gpus": held["gpus"], "gpu_files": held["gpu_files"]}


def spreads(nodes: Sequence[NodeEntry]) -> list[Spread]:
    """Largest first."""
    groups: dict[tuple[str, ...], dict[str, Remainder]] = {}
    for node in nodes:
        for each in node["remaining"]:
            groups.setdefault((each["job"], each["user"], each["verdict"], each["veto"]), {})[node["host"]] = each
    return sorted(map(_spread, groups.values()), key=lambda each: weight(each.row), reverse=True)


def cells(spread: Spread) -> tuple[str, ...]:
    row, largest = spread
    return (
        row["hosts"],
        row["job"] or "-",
        row["user"],
        f"{row['processes']}: {largest['name']}[{largest['pid']}]",
        f"{row['cores']:.1f}",
        size(row["memory"]),
        gpu_words(row["gpus"], row["gpu_files"]) if row["gpus"] else "-",
        how_long(row["since_end"], row["age"]),
        ": ".join(filter(None, (row["verdict"], row["veto"]))),
    )


def last_line(report: Report) -> str:
    """For a run that needs no person."""
    totals = report["totals"]
    left, remaining = totals["processes"], totals["remaining"]
    to_kill, unkilled = left["found"] + left["would_kill"], left["survived"] + left["failed"] + left["dying"]
    where = counted(remaining["nodes"], "node")
    parts = {
        f"{counted(remaining['processes'], 'process')} remaining on {where}": remaining["processes"],
        f"{counted(to_kill, 'process')} that a cleanup would kill": to_kill,
        f"{counted(unkilled, 'process')} that could not be killed": unkilled,
    }
    said = " and ".join(text for text, number in parts.items() if number)
    return f"OK, with {said}" if said else "OK"


def _spread(by_host: dict[str, Remainder]) -> Spread:
    parts = list(by_host.values())
    largest = max(parts, key=weight)
    row: RemainingRow = {
        **_sum(parts, len(parts)),
        "hosts": shorten(fold(by_host), 1000),
        "job": largest["job"],
        "user": largest["user"],
        "verdict": largest["verdict"],
        "veto": largest["veto"],
        "since_end": largest["since_end"],
        "age": max(each["age"] for each in parts),
        "release": largest["release"],
    }
    return Spread(row, largest)


def _sum(parts: Sequence[Remainder], nodes: int) -> RemainingTotals:
    return {
        "processes": sum(each["processes"] for each in parts),
        "nodes": nodes,
        "cores": round(sum(each["cores"] for each in parts), 2),
        "memory": sum(each["memory"] for each in parts),
        "gpus": sum(each["gpus"] for each in parts),
        "gpu_files": sum(each["gpu_files"] for each in parts),
    }
