"""``explain PID``: the verdict on one process and what it rests on, or what the log says of one that is gone."""

import os
from typing import Any, Dict, List, NamedTuple, Optional

from .._errors import ReaperError
from .._history import node_log
from .._history.events import Event
from .._judge.facts import LIVE
from .._judge.record import Record
from .._judge.verdicts import LEFTOVER, SPARED, STRAY, UNKNOWN, ZOMBIE
from .._text import duration, size
from . import log, status
from .layout import labelled
from .survey import Survey

_FATES = {
    LEFTOVER: "the next cleanup kills it",
    STRAY: "a cleanup reports it, and kills it only with reaper_kill_strays",
    LIVE: "it is left alone",
    SPARED: "it is left alone",
    UNKNOWN: "it is left alone, because something is in doubt",
    ZOMBIE: "it holds only a pid, and goes with its parent",
}


class Explanation(NamedTuple):
    pid: int
    process: Optional[Record]
    why_no_verdict: str
    events: List[Event]  # of any process that has had this pid
    notes: List[str]

    @property
    def is_empty(self) -> bool:
        return not (self.process or self.events)


def explain(pid: int, found: Survey) -> Explanation:
    process = next((each for each in found.processes if each["pid"] == pid), None)
    try:
        events, notes = [event for event in node_log.read() if event.pid == pid], []
    except ReaperError as error:
        events, notes = [], [str(error)]
    return Explanation(pid, process, "" if process else _why_no_verdict(pid), events, notes)


def _why_no_verdict(pid: int) -> str:
    if os.geteuid() != 0:
        return f"you have no process {pid} that has a verdict; only root sees those of other users"
    if not os.path.exists(f"/proc/{pid}"):
        return f"there is no process {pid}"
    return f"{pid} is never killed: it is a system account's, the scheduler's or this command's. Or it is a thread's id"


def document(told: Explanation, found: Survey) -> Dict[str, Any]:
    return {
        "host": found.host,
        "pid": told.pid,
        "process": told.process,
        "survivor": found.survivors.get(told.process["id"], "") if told.process else "",
        "events": [event._asdict() for event in told.events],
        "unanswered": found.unanswered,
        "notes": [*filter(None, [told.why_no_verdict]), *found.notes, *told.notes],
    }


def lines(told: Explanation, found: Survey) -> List[str]:
    text = [*_about(told.process, found), *status.doubts(found)] if told.process else [told.why_no_verdict]
    if told.events:
        text += ["", f"The log has this on the pid {told.pid}, which other processes may have had too:"]
        text += log.lines(told.events)
    return text + [f"note: {each}" for each in told.notes]


def _about(process: Record, found: Survey) -> List[str]:
    survivor = found.survivors.get(process["id"])
    fate = f"it has survived SIGKILL; {survivor}" if survivor else _FATES[process["verdict"]]
    holds = [size(process["memory"]), f"{process['cpu_seconds']:.0f} s of CPU so far", *process["gpus_used"]]
    only_open = [each for each in process["gpus"] if each not in process["gpus_used"]]
    details = process["details"]
    return labelled(
        [
            ("process", f"{process['pid']} of {process['user']}, parent {process['ppid']}, state {process['state']}"),
            ("command", process["command"]),
            ("runs in", status.unit_of(process)),
            ("image", process["image"]),
            ("age", duration(process["age"])),
            ("job", process["job"]),
            ("verdict", f"{process['verdict']}: {fate}"),
            ("evidence", process["evidence"]),
            ("proof", process["proof"]),
            ("veto", ", ".join(process["vetoes"])),
            ("spared by", process["rule"]),
            ("holds", ", ".join(holds)),
            ("has open", ", ".join(only_open)),
            ("GPU's use", process["gpu_use"]),
            ("ports", ", ".join(map(str, details.get("ports", ())))),
            ("open files", ", ".join(details.get("open_files", ()))),
        ]
    )
