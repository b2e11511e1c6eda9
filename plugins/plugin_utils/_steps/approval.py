"""The step between an audit and its approval in an AWX workflow."""

from __future__ import annotations

from typing import cast

from ...module_utils._errors import ReaperError
from ...module_utils._text import counted
from .._history import protections
from .._notices import delivery, endpoints, messages
from .._report.layout import Artifact
from .._settings import table
from .ending import show
from .step import Result, Step

_NOTICES = ("reaper_notify", "reaper_notify_timeout")


def approval(step: Step) -> Result:
    """Say what is to be approved, and fail: that leads to the approval."""
    variables = step.action.variables_of(step.action.host)
    summary = cast("Artifact | None", variables.get("reaper_summary"))
    if summary is None or not table.approved_jobs(summary):
        return show(step, ["No audit has named a job to clean up after, so there is nothing to approve."], is_over=True)
    if "audit_only" in summary and summary["audit_only"]["has_all"]:
        return show(step, [_untouched(summary), "So there is nothing to approve."], is_over=True)
    lines = _request(summary)
    if "awx_workflow_job_id" in variables:
        lines += ["", f"Approve or deny it in AWX, in workflow job {variables['awx_workflow_job_id']}."]
    try:
        settings = table.Settings(**table.parse_each({name: variables.get(name) for name in _NOTICES}))
        endpoints.check(settings)
        unsent = delivery.announce(messages.about_approval(lines), settings)
        faults = (
            [f"{name} did not take the notice" for name in unsent] if settings.notify else ["reaper_notify is unset"]
        )
    except ReaperError as error:
        faults = [str(error)]
    lines += [f"NOT NOTIFIED: {fault}" for fault in faults]
    reason = "APPROVAL NEEDED. This job fails only to lead the workflow to its approval."
    return {**show(step, lines, is_over=True), "failed": True, "msg": reason}


def _untouched(summary: Artifact) -> str:
    return f"A cleanup leaves {summary['audit_only']['hosts']} alone, because of reaper_mode: audit."


def _request(summary: Artifact) -> list[str]:
    jobs, rows = summary["jobs"], summary.get("leftovers", [])
    lines = [f"Approving kills or removes what {counted(len(jobs), 'ended job')} left, if it is still there:"]
    lines += [
        f"  job {row['job']} of {row['user']}: {counted(row['processes'], 'process')} on {row['hosts']}" for row in rows
    ]
    others = sorted(set(jobs).difference(row["job"] for row in rows))
    lines += [f"  and of these jobs: {' '.join(others)}"] if others else []
    lines += (
        [f"{counted(summary['more_jobs'], 'more job')} must wait for the next run."] if summary["more_jobs"] else []
    )
    if "audit_only" in summary and summary["audit_only"]["hosts"]:
        lines.append(_untouched(summary))
    lines += map(protections.line, summary.get("lost_protections", []))
    more = summary.get("more_lost_protections")
    lines += [f"NO LONGER PROTECTED: {more} more; the audit's report has them all"] if more else []
    return lines + [f"The audit failed: {problem}" for problem in summary["problems"]]
