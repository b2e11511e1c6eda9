"""What ``cleanup`` says: what it did, and what it left."""

from typing import Any, Dict, List, NamedTuple, Optional, Sequence

from .._assess.remaining import Remainder, remains
from .._entry.outcome import PROCESS_OUTCOMES, Outcome
from .._judge.record import KillRecord
from .._schedulers.drains import DRAINED, FAILED, RETURNED, UNCHANGED, Change
from .._text import counted, shorten, size
from .layout import table
from .status import EXIT_STATUS, what_remains

_MAX_ROWS = 40
_HEADER = ("OUTCOME", "JOB", "USER", "PID", "SIGNAL", "COMMAND")
_CONDITIONS = {"survivors": "survivors", "kill_failed": "survivors", "leftovers": "leftovers", "unconfirmed": "unknown"}
_WORDS = {
    "survived": "survived SIGKILL",
    "failed": "could not be killed",
    "dying": "not yet gone",
    "would_kill": "would be killed",
    "killed": "killed",
    "gone": "gone without a signal from this run",
}
_RESIDUE_WORDS = {"removed": "removed", "would_remove": "would be removed", "failed": "not removed", "reported": "left"}
_MODES = {"check": "; --check changes nothing", "pilot": "; this node is in a pilot, so nothing was changed"}


class Result(NamedTuple):
    host: str
    mode: str  # "cleanup", "check" or "pilot"
    outcome: Outcome = Outcome("clean")
    remaining: Sequence[Remainder] = ()
    change: Optional[Change] = None  # of the node's state in the scheduler
    notes: Sequence[str] = ()


def exit_status(result: Result) -> int:
    has_failed = result.change and result.change.outcome == FAILED
    return EXIT_STATUS.get(_CONDITIONS.get(result.outcome.outcome, "unknown" if has_failed else ""), 0)


def document(result: Result) -> Dict[str, Any]:
    return {
        "host": result.host,
        "mode": result.mode,
        "outcome": result.outcome.outcome,
        "detail": result.outcome.detail,
        "notes": result.notes,
        "processes": _told(result),
        "residue": result.outcome.residue,
        "remaining": result.remaining,
        "change": result.change and dict(result.change._asdict()),
    }


def summary(result: Result) -> List[str]:
    """The lines that need no table."""
    notes = [f"note: {each}" for each in filter(None, (result.outcome.detail, *result.notes))]
    return [_headline(result), *notes, *what_remains(result.remaining, every_process=False)]


def lines(result: Result) -> List[str]:
    acted = sorted(
        (each for each in result.outcome.records if each["outcome"] != "reported"),
        key=lambda each: PROCESS_OUTCOMES.index(each["outcome"]),
    )
    rows = [
        (each["outcome"].replace("_", " "), each["job"], each["owner"], each["pid"], each["signal"], _command(each))
        for each in acted[:_MAX_ROWS]
    ]
    more = [f"and {len(acted) - len(rows)} more; --json lists them"] if len(acted) > len(rows) else []
    return summary(result) + (["", *table(_HEADER, rows), *more] if rows else [])


def _told(result: Result) -> List[KillRecord]:
    return [each for each in result.outcome.records if each["outcome"] != "reported" or remains(each)]


def _command(record: KillRecord) -> str:
    return shorten(record["command"] or record["name"], 60) + (f" ({record['detail']})" if record["detail"] else "")


def _headline(result: Result) -> str:
    outcomes = [each["outcome"] for each in result.outcome.records]
    parts = [f"{counted(outcomes.count(key), 'process')} {text}" for key, text in _WORDS.items() if key in outcomes]
    staying = sum(each["processes"] for each in result.remaining)
    parts += [f"{counted(staying, 'process')} remaining"] * bool(staying)
    for outcome, text in _RESIDUE_WORDS.items():
        items = [each for each in result.outcome.residue if each["outcome"] == outcome]
        number, total = sum(each["count"] for each in items), sum(each["bytes"] for each in items)
        parts += [f"{counted(number, 'item')} of residue ({size(total)}) {text}"] * bool(items)
    doubt = "not known to be clean" if result.outcome.outcome == "unconfirmed" else ""
    text = ", ".join(filter(None, (doubt, *parts))) or "no leftover processes"
    return f"{result.host}: {text}{_state(result)}{_MODES.get(result.mode, '')}"


def _state(result: Result) -> str:
    change, would = result.change, "" if result.mode == "cleanup" else "would be "
    if change is None:
        return ""
    if change.outcome == RETURNED:
        return f"; {would}returned to service" + (f", but {change.detail}" if change.detail else "")
    if change.outcome in (DRAINED, UNCHANGED):
        return f"; {would}drained: {change.reason}" if change.reason else ""
    return f"; its state in the scheduler was not changed: {change.detail}"
