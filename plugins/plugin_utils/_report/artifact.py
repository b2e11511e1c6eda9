"""Cuts a report down to ``reaper_summary``."""

from __future__ import annotations

from ...module_utils._hostlist import fold
from ...module_utils._text import shorten
from .._run.outcomes import NODE_OUTCOMES
from .layout import Artifact, Report, hosts_with

MAX_SUMMARY_JOBS = 1000
_MAX_PROBLEMS = 10


def artifact(report: Report) -> Artifact:
    """Return what AWX keeps of a run. Its size is bounded, and it holds no command line."""
    jobs = sorted({each["job"] for each in report["findings"] if each["verdict"] == "leftover"})
    jobs += sorted({each["job"] for each in report["residue"] if each["outcome"] == "found"}.difference(jobs, [""]))
    nodes = report["nodes"]
    groups = {outcome: hosts_with(nodes, outcome=outcome) for outcome in NODE_OUTCOMES if outcome != "clean"}
    groups.update((change, hosts_with(nodes, service=change)) for change in ("drained", "returned"))
    problems = list(report["problems"])
    if len(problems) > _MAX_PROBLEMS:
        problems[_MAX_PROBLEMS - 1 :] = [f"and {len(problems) - _MAX_PROBLEMS + 1} more; report.json has them all"]
    return {
        "version": report["version"],
        "mode": report["mode"],
        "ok": report["ok"],
        "totals": report["totals"],
        # The next job of a workflow gets this as a variable, where braces would be a template.
        "problems": [shorten(each, 500).replace("{", "(").replace("}", ")") for each in problems],
        "nodes": {name: shorten(fold(hosts), 1000) for name, hosts in groups.items() if hosts},
        "jobs": jobs[:MAX_SUMMARY_JOBS],
        "more_jobs": max(len(jobs) - MAX_SUMMARY_JOBS, 0),
    }
