"""The steps that show a run's result, and fail it if a person is needed."""

from __future__ import annotations

import contextlib
import os
import re
import shlex

from ansible.utils.display import Display

from ...module_utils._errors import ReaperError
from ...module_utils._history.database import path_of
from .. import _awx
from .._ansible import process
from .._history import protections, recording
from .._notices import troubles
from .._report import files, needs, terminal
from .._report.artifact import artifact
from .._report.report import build
from .._run import stages
from .._run.state import Run
from .step import Result, Step

# Set by the playbooks' callback, which prints the summary below Ansible's recap.
_SUMMARY_IS_PRINTED_LAST = "HPCOPS_REAPER_SUMMARY_CALLBACK"
# Set by the playbooks, whose last play fails on the hosts that are meant. Each of those costs a task and a line.
_BLAME_FOLLOWS, _MAX_BLAMED = "_reaper_blame_follows", 10


def report(step: Step) -> Result:
    run, failure = step.run, step.action.rescued_failure()
    if failure and not run.has_begun:
        raise ReaperError(failure)
    try:
        stages.begin_stage(run, step.action, "report", [step.action.host])
    except ReaperError as error:
        failure = failure or str(error)
        if not run.has_begun:
            raise
    if failure and not run.status.stopped:
        run.update_status(stopped=failure)
    limit = str(step.action.task_vars.get("ansible_limit", ""))
    built = build(run, _playbook_command(step, limit))
    is_usual = built["narrowed"] and troubles.is_usual_sweep(run, step.action.extra_variables)
    recorded = recording.conclude(run, built, step.history(), limit, _is_over(step), is_usual)
    built["advice"][:0] = [*recorded.warnings, *_not_kept(run), *map(protections.line, built["lost_protections"])]
    try:
        files.write(built, run.plan.report_dir, recorded)
    except ReaperError as error:
        built["ok"], built["problems"] = False, [*built["problems"], str(error)]
    run.update_status(problems=built["problems"], blamed={} if run.status.stopped else needs.blamed(built))
    listed = any(host.settings.users for host in run.hosts.all().values())
    lines = terminal.render(built, every_process=listed, arguments=not _awx.is_job())
    return {"summary": artifact(built, protections.audit_only_hosts(run)), **show(step, lines)}


def _not_kept(run: Run) -> list[str]:
    settings, warnings = run.settings, _awx.not_kept("reaper_report_dir", run.plan.report_dir)
    if _awx.is_job() and settings.keeps_history and settings.history_host == "localhost":
        with contextlib.suppress(ReaperError):  # the history has given that error itself
            warnings += _awx.not_kept("reaper_history", path_of(settings.history), "set reaper_history_host")
    return warnings


def _playbook_command(step: Step, limit: str) -> str:
    """Other arguments are not repeated: they may hold secrets."""
    words = ["ansible-playbook"]
    for source in step.action.task_vars.get("ansible_inventory_sources") or ():
        words += ["-i", str(source)]
    words += ["--limit", limit] if limit else []
    words += ["-e", f"reaper_limit={step.run.settings.limit}"] if step.run.settings.limit else []
    words += [] if step.run.settings.become else ["-e", "reaper_become=false"]
    return shlex.join(words)


def conclude(step: Step) -> Result:
    if not (step.run.status.problems and _is_over(step)):
        return {"blamed": []}
    # They become a play's `hosts:`, in which other names would be patterns.
    hosts = [name for name in step.run.status.blamed if re.fullmatch(r"\w[\w.-]*", name)]
    if hosts and step.action.task_vars.get(_BLAME_FOLLOWS):
        return {"blamed": hosts[:_MAX_BLAMED]}
    raise ReaperError("; ".join(step.run.status.problems))


def blame(step: Step) -> Result:
    blamed = step.run.status.blamed
    more = f" ({len(blamed)} hosts need a person, and only {_MAX_BLAMED} fail this task)" * (len(blamed) > _MAX_BLAMED)
    raise ReaperError(f"{step.action.host}: {blamed.get(step.action.host)}{more}")


def history(step: Step) -> Result:
    from .._history import lookup  # imported late: no sweep needs it

    return show(step, lookup.look_up(step.action, step.call), is_over=True)


def _is_over(step: Step) -> bool:
    """A failure ends the play, so with ``serial`` it waits for the last batch, unless the run has stopped."""
    return bool(step.run.status.stopped) or not stages.has_batches_left(step.run, step.action)


def show(step: Step, lines: list[str], is_over: bool = False) -> Result:
    if not (is_over or _is_over(step)):
        return {}
    if _SUMMARY_IS_PRINTED_LAST not in os.environ:
        Display().display("\n".join(lines), stderr=process.stdout_is_data())
    return {"reaper_screen": lines}
