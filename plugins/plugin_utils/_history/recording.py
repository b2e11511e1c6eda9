"""A run's two dealings with the history: before its scan, and at its end. A fault in either stops nothing."""

from __future__ import annotations

from collections.abc import Callable

from ...module_utils._entry.history import Request
from ...module_utils._history.notice_queue import Notices
from ...module_utils._hostlist import fold
from ...module_utils._text import counted, printable, shorten
from .._notices import delivery, endpoints, troubles
from .._report.layout import Report
from .._report.metrics import HistoryResult
from .._run.calls import Fault
from .._run.state import Log, Run
from .._settings.table import Settings
from . import protections
from .client import OVERDUE, HistoryClient
from .run_events import events_of


def prepare(run: Run, client: HistoryClient, say: Callable[[str], None]) -> None:
    """Refuse URLs that could never be used, note from where each log is to be collected, and tell what is lost."""
    settings = run.settings
    endpoints.check(settings)
    if not settings.keeps_history or run.status.history_fault:
        return
    reply = client.update({})
    if isinstance(reply, Fault):
        run.update_status(history_fault=reply)
        return
    if _is_recorded(run) and settings.become:
        run.logs.put({name: Log(reply["positions"].get(name, "")) for name in run.batch.hosts})
    protections.compare(run, reply["protections"])
    lost = protections.lost(run, run.batch.hosts)
    for each in lost:
        say(protections.line(each))
    if lost and settings.notify and _is_recorded(run):
        news = troubles.news_of_lost(lost, settings)
        reply = client.update({"days": settings.history_days, "events": {}, "positions": {}, "news": news})
        if isinstance(reply, Fault):
            run.update_status(history_fault=reply)
        else:
            _send(reply["notices"], settings, client)  # the end of the run tries again what did not go, and warns


def conclude(
    run: Run, report: Report, client: HistoryClient, limit: str, is_over: bool, is_usual: bool = False
) -> HistoryResult:
    """Record this batch, and send the notices that are due. ``limit`` is Ansible's --limit."""
    settings, earlier = run.settings, run.status.history_fault
    warnings = [_line(f"NOT COMPARED with the last cleanup's protections: {earlier.message}")] if earlier else []
    if not _is_recorded(run):
        return HistoryResult(warnings=warnings)
    logs = {name: log.news for name, log in run.logs.some(run.batch.hosts).items() if log.news}
    request: Request = {
        "days": settings.history_days,
        "events": {name: [event._asdict() for event in own] for name, own in events_of(run).items()},
        "positions": {name: log["position"] for name, log in logs.items() if not log["problem"]},
        "news": troubles.news_of(run, report, limit, is_over, is_usual),
    }
    if is_over and not (run.status.stopped or earlier):  # or the next cleanup names what is lost again
        request["protections"] = protections.present(run)
    reply = earlier if earlier and earlier.kind == OVERDUE else client.update(request)
    if isinstance(reply, Fault):
        lost = "NOT RECORDED, AND NOBODY NOTIFIED" if settings.notify or settings.notify_owners else "NOT RECORDED"
        return HistoryResult(False, warnings=[_line(f"{lost}: {reply.message}")])
    unread = {name: log["problem"] for name, log in logs.items() if log["problem"]}
    warnings += [f"NOT COLLECTED: the log of {shorten(fold(unread), 60)}: {min(unread.values())}"] if unread else []
    for counts, fate in (
        ({name: log.get("dropped", 0) for name, log in logs.items()}, "had already left the node's log"),
        ({name: log.get("waiting", 0) for name, log in logs.items()}, "must wait for the next sweep"),
    ):
        if hosts := fold(name for name, count in counts.items() if count):
            warnings.append(f"NOT COLLECTED: {counted(sum(counts.values()), 'event')} of {shorten(hosts, 60)} {fate}")
    unsent, faults = _send(reply["notices"], settings, client)
    return HistoryResult(True, reply["counts"], unsent, list(map(_line, warnings + faults)))


def _send(notices: Notices, settings: Settings, client: HistoryClient) -> tuple[int, list[str]]:
    """Return how many did not go, and the warnings."""
    if not (notices["troubles"] or notices["digests"]):
        return 0, []
    result = delivery.deliver(notices, settings)
    noted = client.update({"sent": result.sent, "unsent": result.unsent})
    faults = [f"NOT RECORDED: the notices may be sent again: {noted.message}"] if isinstance(noted, Fault) else []
    return result.failures, result.warnings + faults


def _is_recorded(run: Run) -> bool:
    return run.settings.keeps_history and run.status.is_cleanup and not run.plan.check_mode


def _line(text: str) -> str:
    return shorten(printable(" ".join(text.split())), 400)
