"""A report as metrics for node_exporter's textfile collector. They hold nodes' names, and no text from users."""

from __future__ import annotations

import calendar
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from ...module_utils._assess.remaining import Remainder
from ...module_utils._history import events
from ...module_utils._history.updates import Count
from ...module_utils._schedulers import reasons
from .layout import TIME_FORMAT, NodeEntry, Report

_RESIDUE: dict[Literal["items", "bytes", "removed", "removed_bytes"], str] = {
    "items": "Items of residue that the run found.",
    "bytes": "Their size.",
    "removed": "Items of residue that the run removed.",
    "removed_bytes": "Their size.",
}
_REMAINING: dict[Literal["processes", "cores", "memory", "gpus", "gpu_files"], tuple[str, str]] = {
    "processes": ("processes", "Spared processes of ended jobs, strays and unknown ones, by node and rule."),
    "cores": ("cores", "CPU cores that they use."),
    "memory": ("memory_bytes", "Their resident memory."),
    "gpus": ("gpus", "GPUs that they hold."),
    "gpu_files": ("gpu_device_files", "Those of the GPUs that are only open device files."),
}
_HOOK_STATES = ("present", "report", "missing", "stale")


class HistoryResult(NamedTuple):
    """How a run's history and notices went."""

    is_recorded: bool | None = None  # None for a run that is not meant to be
    counts: Sequence[Count] = ()
    unsent: int = 0
    warnings: Sequence[str] = ()


class _Metric(NamedTuple):
    name: str
    meaning: str
    samples: Mapping[str, float]  # by their labels
    kind: str = "gauge"


def metrics(report: Report, history: HistoryResult) -> str:
    lines = []
    for name, meaning, samples, kind in (
        *_of_the_run(report),
        *_of_nodes(report),
        *_of_remaining(report),
        *_of_history(history),
    ):
        lines += [f"# HELP reaper_{name} {meaning}", f"# TYPE reaper_{name} {kind}"]
        lines += [f'reaper_{name}{{mode="{report["mode"]}"{labels}}} {value}' for labels, value in samples.items()]
    return "\n".join(lines) + "\n"


def _of_the_run(report: Report) -> Iterator[_Metric]:
    totals = report["totals"]
    finished = calendar.timegm(time.strptime(report["finished"], TIME_FORMAT))
    yield _one("report_version", "The version of this file's format.", report["version"])
    yield _one("last_run_timestamp_seconds", "When the run ended.", finished)
    yield _one("last_run_duration_seconds", "How long the run took.", report["seconds"])
    yield _one("last_run_ok", "0 if the run needs a person.", int(report["ok"]))
    yield _Metric("nodes", "Nodes by outcome.", _by("outcome", totals["nodes"]))
    yield _Metric("processes_found", "Reported processes by verdict.", _by("verdict", totals["verdicts"]))
    yield _Metric("processes", "Reported processes by outcome.", _by("outcome", totals["processes"]))
    yield _Metric("containers", "Reported containers by outcome.", _by("outcome", totals["containers"]))
    yield _Metric("user_units", "Reported systemd user units by outcome.", _by("outcome", totals["units"]))
    yield _one("nodes_drained", "Nodes that the run drained.", totals["drained"])
    yield _one("nodes_returned", "Nodes that the run returned.", totals["returned"])
    yield _one("stuck_jobs", "Jobs that have been completing for long.", len(report["stuck_jobs"]))
    for prefix, held, whose in (
        ("won_back", totals["won_back"], "the killed processes held"),
        ("still_held", totals["still_held"], "killable processes still hold"),
    ):
        yield _one(f"{prefix}_cores", f"CPU cores that {whose}.", held["cores"])
        yield _one(f"{prefix}_memory_bytes", f"Memory that {whose}, with residue in memory.", held["memory"])
        yield _one(f"{prefix}_gpus", f"GPUs that {whose}.", held["gpus"])
        yield _one(f"{prefix}_gpu_device_files", "Those of them that are only open device files.", held["gpu_files"])
    for member, meaning in _RESIDUE.items():
        yield _Metric(f"residue_{member}", meaning, _by("kind", {k: v[member] for k, v in totals["residue"].items()}))


def _of_nodes(report: Report) -> Iterator[_Metric]:
    nodes = report["nodes"]
    causes = {node["host"]: _drain_cause(node, report["mode"] == "check") for node in nodes}
    yield _Metric(
        "node_drained",
        "1 for each node that a sweep or a hook has drained, and that is still drained.",
        {_labels(node=host, cause=cause): 1 for host, cause in causes.items() if cause},
    )
    yield _Metric(
        "node_needs_person",
        "1 for each node that needs a person.",
        {_labels(node=node["host"], outcome=node["outcome"]): 1 for node in nodes if node["needs_person"]},
    )
    hooks = {**dict.fromkeys(_HOOK_STATES, 0), **Counter(node["hooks"] for node in nodes if node["hooks"])}
    yield _Metric("nodes_hooks", "Nodes by the state of their hooks.", _by("state", hooks))


def _of_remaining(report: Report) -> Iterator[_Metric]:
    by_label: dict[str, list[Remainder]] = {}
    for node in report["nodes"]:
        for each in node["remaining"]:
            by_label.setdefault(_labels(node=node["host"], rule=each["veto"] or each["verdict"]), []).append(each)
    yield _one("remaining_processes", "Processes that remain.", report["totals"]["remaining"]["processes"])
    for member, (name, meaning) in _REMAINING.items():
        sums = {labels: round(sum(each[member] for each in own), 2) for labels, own in by_label.items()}
        yield _Metric(f"node_remaining_{name}", meaning, sums)


def _drain_cause(node: NodeEntry, is_preview: bool) -> str:
    change = None if is_preview else node["service"]
    if change and change["outcome"] == "returned":
        return ""
    return reasons.cause_of(change["reason"] if change and change["outcome"] != "failed" else node["reason"])


def _of_history(history: HistoryResult) -> Iterator[_Metric]:
    if history.is_recorded is None:
        return
    yield _one("history_ok", "0 if the history could not be written.", int(history.is_recorded))
    yield _one("notices_unsent", "Notices that could not be sent, and will be tried again.", history.unsent)
    if history.is_recorded:
        # A counter that starts at 0 lets Prometheus see its first increase.
        samples = {_labels(kind=kind, source=source): 0 for kind in events.KINDS for source in events.SOURCES}
        samples.update((_labels(kind=each["kind"], source=each["source"]), each["events"]) for each in history.counts)
        yield _Metric("events_total", "Events that the history has recorded.", samples, "counter")


def _one(name: str, meaning: str, value: float) -> _Metric:
    return _Metric(name, meaning, {"": value})


def _by(label: str, values: Mapping[str, float]) -> dict[str, float]:
    return {_labels(**{label: key}): value for key, value in values.items()}


def _labels(**values: str) -> str:
    escapes = {ord("\\"): "\\\\", ord('"'): '\\"', ord("\n"): "\\n"}
    return "".join(f',{name}="{value.translate(escapes)}"' for name, value in values.items())
