"""``status``: what is on this node, what it holds, and the verdicts."""

from typing import Any, Collection, Dict, List, Sequence, Tuple

from .._assess.remaining import Remainder, how_long, remains
from .._holdings import Resources, freed_by_killing, gpu_words, held_by
from .._judge.case import SILENT
from .._judge.facts import LIVE
from .._judge.gpus import UNCLAIMED
from .._judge.record import Record
from .._judge.selection import unit_key
from .._judge.units import CONMON, SYSTEMD
from .._judge.verdicts import KILLABLE, LEFTOVER, SPARED, STRAY, UNKNOWN, ZOMBIE
from .._residue.records import ResidueRecord
from .._text import counted, duration, shorten, size
from .layout import table
from .survey import Survey

# Worst first, with their exit statuses. The first three are those of a Nagios plugin.
EXIT_STATUS = {"survivors": 2, "leftovers": 1, "unknown": 3, "strays": 4, "residue": 5, "gpu_held": 6}
USUAL_FAILURES = ("survivors", "leftovers", "unknown")

_VERDICTS = ("survivor", LEFTOVER, STRAY, UNKNOWN, SPARED, ZOMBIE, LIVE)
_MAX_ROWS = 40
_MAX_REMAINING = 5
_HEADER = ("VERDICT", "JOB", "USER", "PID", "AGE", "CORES", "MEMORY", "GPUS", "COMMAND")
_RESIDUE_HEADER = ("VERDICT", "JOB", "USER", "KIND", "AGE", "SIZE", "RESIDUE")


def conditions(found: Survey) -> List[str]:
    """Return those of ``EXIT_STATUS`` that hold, worst first."""
    verdicts = {each["verdict"] for each in found.processes}
    holds = {
        "survivors": bool(found.survivors),
        "leftovers": LEFTOVER in verdicts,
        "unknown": bool(found.unanswered or found.unread) or any(map(_leaves_a_doubt, found.processes)),
        "strays": STRAY in verdicts,
        "residue": any(each["verdict"] == LEFTOVER for each in found.residue),
        "gpu_held": any(each["gpu_use"] == UNCLAIMED for each in found.processes),
    }
    return [name for name in EXIT_STATUS if holds[name]]


def _leaves_a_doubt(process: Record) -> bool:
    """As in a sweep: a read that blocked, or a container's manager that did not answer."""
    return (process["verdict"] == UNKNOWN and process["unreadable"] == "blocked") or SILENT in process["vetoes"]


def exit_status(holding: Collection[str], fail_on: Collection[str]) -> int:
    return next((status for name, status in EXIT_STATUS.items() if name in holding and name in fail_on), 0)


def document(found: Survey) -> Dict[str, Any]:
    return {
        "host": found.host,
        "conditions": conditions(found),
        "unanswered": found.unanswered,
        "notes": found.notes,
        "drain_reason": found.drain_reason,
        "held": _to_be_won(found),
        "remaining": found.remaining,
        "survivors": found.survivors,
        "processes": found.processes,
        "residue": found.residue,
    }


def lines(found: Survey, every_process: bool) -> List[str]:
    """The first line stands alone, as a health check shows it."""
    groups: Dict[Tuple[str, ...], List[Record]] = {}
    for each in sorted(found.processes, key=lambda each: _VERDICTS.index(_word(each, found))):
        word = _word(each, found)
        # A container or a unit has one row, and so has the rest of a live job.
        whole = "" if every_process else unit_key(each) or (each["user"] if word == LIVE else "")
        groups.setdefault((word, each["job"], whole or each["id"]), []).append(each)
    rows = [_row(key[0], members) for key, members in groups.items() if key[0] != LIVE]
    live = [_row(LIVE, members) for key, members in groups.items() if key[0] == LIVE]
    left_out = 0 if every_process else max(len(rows) - _MAX_ROWS, 0)
    more = [f"and {left_out} more; --all lists them"] if left_out else []
    body = table(_HEADER, rows[: len(rows) - left_out] + live)
    advice = ["To see the evidence: hpcops-reaper explain PID"] if rows else []
    blocks = (
        [*body, *more],
        what_remains(found.remaining, every_process),
        table(_RESIDUE_HEADER, list(map(_residue_row, found.residue))),
        advice,
    )
    return [_headline(found), *doubts(found), *(line for block in blocks if block for line in ("", *block))]


def what_remains(remaining: Sequence[Remainder], every_process: bool) -> List[str]:
    shown, text = remaining if every_process else remaining[:_MAX_REMAINING], []
    for each in shown:
        whose = f"job {each['job']} of {each['user']}" if each["job"] else each["user"]
        what = f"{counted(each['processes'], 'process')} of {whose}, such as {each['pid']}"
        text.append(f"remaining for {how_long(each['since_end'], each['age'])}: {what}, {_holding(each)}")
        text.append(f"    {each['veto'] or each['verdict']}: {each['why']}; {each['release']}")
        text += [f"    to end it now, as root: {each['command']}"] * bool(each["command"])
    more = len(remaining) - len(shown)
    return text + [f"and {more} smaller; status --all lists them"] * bool(more)


def doubts(found: Survey) -> List[str]:
    unanswered = f"the scheduler was not asked or gave no answer, so every job counts as live: {found.unanswered}"
    return [f"note: {each}" for each in (*([unanswered] if found.unanswered else []), *found.notes)]


def unit_of(process: Record) -> str:
    noun = "unit" if process["manager"] == SYSTEMD else "container"
    return f"{process['manager']} {noun} {process['unit_name']}" if process["manager"] else ""


def _word(process: Record, found: Survey) -> str:
    return "survivor" if process["id"] in found.survivors else process["verdict"]


def _headline(found: Survey) -> str:
    words = [_word(each, found) for each in found.processes]
    parts = [counted(words.count(word), word) for word in ("survivor", LEFTOVER, STRAY) if word in words]
    if parts:
        parts.append(_holding(_to_be_won(found)))
    kept = [each for each in found.processes if remains(each) and each["verdict"] != STRAY]
    if kept:
        doubt = ["not known to be clean"] if not parts and "unknown" in conditions(found) else []
        parts += [*doubt, f"{counted(len(kept), 'spared or unknown process')} remaining", _holding(held_by(kept))]
    text = ", ".join(parts) or ("not known to be clean" if "unknown" in conditions(found) else "no leftover processes")
    if "gpu_held" in conditions(found):
        text += "; no live job claims what holds a GPU"
    if found.residue:
        items, total = sum(each["count"] for each in found.residue), sum(each["bytes"] for each in found.residue)
        text += f"; {counted(items, 'item')} of residue, {size(total)}"
    return f"{found.host}: {text}" + (f"; drained: {found.drain_reason}" if found.drain_reason else "")


def _holding(held: Resources) -> str:
    return f"holding {held['cores']:.1f} cores, {size(held['memory'])} and {gpu_words(held['gpus'], held['gpu_files'])}"


def _to_be_won(found: Survey) -> Resources:
    return freed_by_killing([each for each in found.processes if each["verdict"] in KILLABLE])


def _row(word: str, processes: Sequence[Record]) -> Sequence[object]:
    top, held = next((each for each in processes if each["name"] != CONMON), processes[0]), held_by(processes)
    command = ": ".join(filter(None, (unit_of(top), shorten(top["command"], 50))))
    others = f" (and {len(processes) - 1} more)" if len(processes) > 1 else ""
    gpus = f"{held['gpus']} open" if held["gpu_files"] else held["gpus"]
    figures = (duration(top["age"]), f"{held['cores']:.1f}", size(held["memory"]), gpus)
    return (word, top["job"], top["owner"], top["pid"], *figures, command + others)


def _residue_row(record: ResidueRecord) -> Sequence[object]:
    others = f" and {record['count'] - 1} more" if record["count"] > 1 else ""
    what = f"{shorten(record['path'], 60)}{others} ({record['evidence']})"
    figures = (duration(record["age"]), size(record["bytes"]))
    return (record["verdict"], record["job"], record["user"], record["kind"], *figures, what)
