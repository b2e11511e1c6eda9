"""Cuts a report down to ``reaper_summary``."""

from __future__ import annotations

from collections.abc import Collection

from ...module_utils._entry.outcome import NODE_OUTCOMES
from ...module_utils._hostlist import fold
from ...module_utils._text import shorten
from . import remaining
from .layout import Artifact, AuditOnly, Finding, LeftoverRow, Report, hosts_with

MAX_SUMMARY_JOBS = 1000
_MAX_PROBLEMS = 10
_MAX_ROWS = 10


def artifact(report: Report, audit_only: Collection[str] = ()) -> Artifact:
    """Return what AWX keeps of a run. Its size is bounded, and it holds no command line."""
    jobs = sorted({each["job"] for each in report["findings"] if each["verdict"] == "leftover"})
    jobs += sorted({each["job"] for each in report["residue"] if each["outcome"] == "found"}.difference(jobs, [""]))
    nodes = report["nodes"]
    groups = {outcome: hosts_with(nodes, outcome=outcome) for outcome in NODE_OUTCOMES if outcome != "clean"}
    groups.update((change, hosts_with(nodes, service=change)) for change in ("drained", "returned"))
    problems = list(report["problems"])
    if len(problems) > _MAX_PROBLEMS:
        problems[_MAX_PROBLEMS - 1 :] = [f"and {len(problems) - _MAX_PROBLEMS + 1} more; report.json has them all"]
    rows, lost = [each.row for each in remaining.spreads(nodes)], report["lost_protections"]
    return {
        "version": report["version"],
        "mode": report["mode"],
        "ok": report["ok"],
        "totals": report["totals"],
        "problems": [_plain(each) for each in problems],
        "nodes": {name: shorten(fold(hosts), 1000) for name, hosts in groups.items() if hosts},
        "jobs": jobs[:MAX_SUMMARY_JOBS],
        "more_jobs": max(len(jobs) - MAX_SUMMARY_JOBS, 0),
        "remaining": [{**row, "job": _plain(row["job"]), "user": _plain(row["user"])} for row in rows[:_MAX_ROWS]],
        "more_remaining": max(len(rows) - _MAX_ROWS, 0),
        "leftovers": _leftovers(report),
        "audit_only": _audit_only(report, audit_only),
        "lost_protections": [
            {**each, "hosts": shorten(each["hosts"], 1000), "value": _plain(each["value"])} for each in lost[:_MAX_ROWS]
        ],
        "more_lost_protections": max(len(lost) - _MAX_ROWS, 0),
    }


def _leftovers(report: Report) -> list[LeftoverRow]:
    """The jobs with the most processes."""
    by_job: dict[tuple[str, str], list[Finding]] = {}
    for finding in report["findings"]:
        if finding["verdict"] == "leftover":
            by_job.setdefault((finding["job"], finding["user"]), []).append(finding)
    sizes = {key: sum(len(each["processes"]) for each in findings) for key, findings in by_job.items()}
    return [
        {
            "job": _plain(job),
            "user": _plain(user),
            "hosts": shorten(fold(each["host"] for each in by_job[job, user]), 200),
            "processes": sizes[job, user],
        }
        for job, user in sorted(sizes, key=lambda key: -sizes[key])[:_MAX_ROWS]
    ]


def _audit_only(report: Report, audit_only: Collection[str]) -> AuditOnly:
    dirty = {each["host"] for each in report["findings"] if each["verdict"] == "leftover"}
    dirty.update(each["host"] for each in report["residue"] if each["outcome"] == "found" and each["job"])
    untouched = dirty.intersection(audit_only)
    return {"hosts": shorten(fold(untouched), 1000), "has_all": bool(dirty) and untouched == dirty}


def _plain(text: str) -> str:
    """The next job of a workflow gets the artifact as a variable, where braces would be a template."""
    return shorten(text, 500).replace("{", "(").replace("}", ")")
