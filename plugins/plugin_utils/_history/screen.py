"""An answer of the history as text: the sums, the repeat offenders, and the newest events, which come last."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._entry.history import InfoReply
from ...module_utils._text import aligned, counted, printable, shorten
from . import words

WIDTH = 120
MAX_EVENTS = 20
_MAX_OFFENDERS = 5
_MAX_CELL = 28


def render(found: InfoReply, narrowing: str, written: str) -> list[str]:
    total, of = found["summary"]["all"], f" of {shorten(narrowing, 38)}" if narrowing else ""
    period = f"{words.when(found['since'])} to {words.when(found['until'])} UTC"
    head = [f"reaper history{of}: {counted(total['events'], 'event')}, {period}"]
    if total["events"]:
        sources = ", ".join(f"{number} by the {name}" for name, number in sorted(found["summary"]["sources"].items()))
        head += [
            f"events:     {', '.join(words.kinds(total))}; {sources}",
            *(f"{label + ':':<12}{figures}" for label, figures in words.amounts(total)),
        ]
        blocks = [head, _offenders(found, "User"), _offenders(found, "Node"), _events(found, bool(written))]
    else:
        hint = "reaper_since=400d looks further back. What the hooks did is here once a cleanup has collected it."
        blocks = [head, [hint]]
    lines = [shorten(printable(line), WIDTH) for block in blocks if block for line in ("", *block)][1:]
    return [*lines, "", printable(written)] if written else lines


def _offenders(found: InfoReply, what: str) -> list[str]:
    sums = found["summary"]["users"] if what == "User" else found["summary"]["nodes"]
    if len(sums) < 2:
        return []
    more = [f"and {counted(len(sums) - _MAX_OFFENDERS, 'more ' + what.lower())}"] if len(sums) > _MAX_OFFENDERS else []
    header = [each.upper() for each in (what, *words.OFFENDER_COLUMNS)]
    return _table([header, *map(words.offender, sums[:_MAX_OFFENDERS])]) + more


def _events(found: InfoReply, has_files: bool) -> list[str]:
    events = found["events"][:MAX_EVENTS][::-1]
    rows = [
        [
            words.when(event["time"]),
            event["node"],
            event["alias"] or event["job"] or "-",
            event["user"] or "-",
            str(event["pid"] or "-"),
            words.action(event),
            event["source"],
            event["command"] or event["detail"],
        ]
        for event in events
    ]
    header, *table = _table([["TIME", "NODE", "JOB", "USER", "PID", "EVENT", "BY", "COMMAND"], *rows])
    older = found["summary"]["all"]["events"] - len(events)
    where = "they are in the files" if has_files else "narrow the query, or set reaper_report_dir for files"
    lines = [header, *([f"({counted(older, 'older event')}: {where})"] if older else [])]
    for line, event in zip(table, events):
        lines += [line, f"    {words.why(event)}"] if words.why(event) else [line]
    return lines


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [[*(shorten(printable(cell), _MAX_CELL) for cell in row[:-1]), row[-1]] for row in rows]
    return aligned(cells)
