"""A process as users see it: in module results, in reports and in ``reaper_spare`` expressions."""

from typing import Any, Dict, List, Mapping, Sequence

from .._judge.verdicts import KILLABLE, Verdict
from .._policy import Policy
from . import resources
from .proc import TICKS, Process, uptime

Record = Dict[str, Any]


def records(processes: Sequence[Process], verdicts: Mapping[int, Verdict], policy: Policy) -> List[Record]:
    """Describe processes that still run, with what they hold."""
    users = resources.user_names((process.uid for process in processes), policy.read_timeout)
    gpus = resources.gpus(processes, policy)
    killable = [each for each in processes if each.pid in verdicts and verdicts[each.pid].verdict in KILLABLE]
    details = resources.details(killable, policy.read_timeout)
    now = uptime()
    return [
        {
            **bare_record(process, verdicts[process.pid], users, now),
            **resources.usage(process),
            "gpus": gpus.get(process.pid, []),
            "details": details.get(process.pid, {}),
        }
        for process in processes
    ]


def bare_record(process: Process, verdict: Verdict, users: Mapping[int, str], now: float) -> Record:
    return {
        "id": process.id,
        "pid": process.pid,
        "ppid": process.ppid,
        "uid": process.uid,
        "user": users.get(process.uid) or str(process.uid),
        "name": process.name,
        "command": process.command or f"[{process.name}]",
        "state": process.state,
        "terminal": process.terminal,
        "age": round(max(now - process.start / TICKS, 0), 1),
        "unreadable": process.unreadable,
        "job": verdict.job,
        "verdict": verdict.verdict,
        "evidence": verdict.why,
        "rule": verdict.rule,
        "dying": verdict.dying,
        "cpu_seconds": 0.0,
        "memory": 0,
        "gpus": [],
        "details": {},
    }


SAMPLE = bare_record(Process(2, 0, 1, 1000, "sample"), Verdict("leftover", "1", "a sample"), {}, 1)
