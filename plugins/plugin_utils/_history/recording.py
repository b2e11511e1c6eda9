"""A cleanup's two dealings with the history: before its scan, and at its end. A fault in either stops nothing."""

from __future__ import annotations

from ...module_utils._entry.history import Request
from ...module_utils._hostlist import fold
from ...module_utils._text import counted, printable, shorten
from .._notices import delivery, endpoints, troubles
from .._report.layout import Report
from .._report.metrics import HistoryResult
from .._run.calls import Fault
from .._run.state import Log, Run
from .client import OVERDUE, HistoryClient
from .run_events import events_of


def prepare(run: Run, client: HistoryClient) -> None:
    """Refuse URLs that could never be used, and note for each host from where its log is to be collected."""
    endpoints.check(run.settings)
    if not (_is_recorded(run) and run.settings.become) or run.status.history_fault:
        return
    reply = client.update({})
    if isinstance(reply, Fault):
        run.update_status(history_fault=reply)
    else:
        run.logs.put({name: Log(reply["positions"].get(name, "")) for name in run.batch.hosts})


def conclude(run: Run, report: Report, client: HistoryClient, limit: str, is_over: bool) -> HistoryResult:
    """Record this batch, and send the notices that are due. ``limit`` is Ansible's --limit."""
    if not _is_recorded(run):
        return HistoryResult()
    settings, earlier = run.settings, run.status.history_fault
    logs = {name: log.news for name, log in run.logs.some(run.batch.hosts).items() if log.news}
    request: Request = {
        "days": settings.history_days,
        "events": {name: [event._asdict() for event in own] for name, own in events_of(run).items()},
        "positions": {name: log["position"] for name, log in logs.items() if not log["problem"]},
        "news": troubles.news_of(run, report, limit, is_over),
    }
    reply = earlier if earlier and earlier.kind == OVERDUE else client.update(request)
    if isinstance(reply, Fault):
        lost = "NOT RECORDED, AND NOBODY NOTIFIED" if settings.notify or settings.notify_owners else "NOT RECORDED"
        return HistoryResult(False, warnings=[_line(f"{lost}: {reply.message}")])
    unread = {name: log["problem"] for name, log in logs.items() if log["problem"]}
    warnings = [f"NOT COLLECTED: the log of {shorten(fold(unread), 60)}: {min(unread.values())}"] if unread else []
    for counts, fate in (
        ({name: log.get("dropped", 0) for name, log in logs.items()}, "had already left the node's log"),
        ({name: log.get("waiting", 0) for name, log in logs.items()}, "must wait for the next sweep"),
    ):
        if hosts := fold(name for name, count in counts.items() if count):
            warnings.append(f"NOT COLLECTED: {counted(sum(counts.values()), 'event')} of {shorten(hosts, 60)} {fate}")
    unsent = 0
    if reply["notices"]["troubles"] or reply["notices"]["digests"]:
        result = delivery.deliver(reply["notices"], settings)
        unsent, warnings = result.failures, warnings + result.warnings
        noted = client.update({"sent": result.sent, "unsent": result.unsent})
        if isinstance(noted, Fault):
            warnings.append(f"NOT RECORDED: the notices may be sent again: {noted.message}")
    return HistoryResult(True, reply["counts"], unsent, list(map(_line, warnings)))


def _is_recorded(run: Run) -> bool:
    return run.settings.keeps_history and run.status.is_cleanup and not run.plan.check_mode


def _line(text: str) -> str:
    return shorten(printable(" ".join(text.split())), 400)
