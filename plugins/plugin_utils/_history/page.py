"""An answer of the history as one page with trends. It has no script, and all text goes through ``escape``."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from html import escape
from pathlib import Path
from string import Template

from ...module_utils._entry.history import InfoReply
from ...module_utils._history.tallies import Sum
from ...module_utils._text import counted, printable, size
from . import words

_MAX_EVENTS = 1000
_MAX_OFFENDERS = 25
_PERIODS = {3600: "hour", 86400: "day", 7 * 86400: "week"}
_CHARTS: dict[str, tuple[Callable[[Sum], float], Callable[[float], str]]] = {
    "Kills": (lambda each: each["kinds"]["kill"], "{:,.0f}".format),
    "Removals": (lambda each: each["kinds"]["removal"], "{:,.0f}".format),
    "Drains": (lambda each: each["kinds"]["drain"], "{:,.0f}".format),
    "Kills that a pilot would make": (lambda each: each["kinds"]["would_kill"], "{:,.0f}".format),
    "Core-hours": (lambda each: each["core_hours"], "{:,.2f}".format),
    "GPU-hours": (lambda each: each["gpu_hours"], "{:,.2f}".format),
    "Memory that a pilot would win back": (lambda each: each["would_win_back"]["memory"], size),
    "Memory": (lambda each: each["memory"], size),
}


def render(found: InfoReply, narrowing: str) -> str:
    summary = found["summary"]
    total, step = summary["all"], summary["trend_step"]
    period = _PERIODS.get(step, f"{step // 86400} days")
    sections = [
        _section(f"Trends, per {period}", f'<div class="charts">{"".join(_charts(summary["trend"]))}</div>'),
        _section("Repeat offenders", _offenders("User", summary["users"])),
        _section("Nodes", _offenders("Node", summary["nodes"])),
        _section("Events, newest first", _events(found)),
    ]
    return Template(Path(__file__).with_suffix(".html").read_text(encoding="utf-8")).substitute(
        title=_text(f"reaper history{' of ' + narrowing if narrowing else ''}"),
        period=_text(
            f"{counted(total['events'], 'event')}, {words.when(found['since'])} to {words.when(found['until'])}"
        ),
        totals="".join(
            f"<li>{_text(each)}</li>" for each in (*words.kinds(total), *map(": ".join, words.amounts(total)))
        ),
        sections="\n".join(sections) if total["events"] else "",
    )


def _text(text: object) -> str:
    return escape(printable(str(text)))


def _section(title: str, content: str) -> str:
    return f"<section><h2>{_text(title)}</h2>\n{content}</section>"


def _charts(trend: Sequence[Sum]) -> Iterable[str]:
    is_bound = {
        "Core-hours": any(each["core_hours_at_most"] for each in trend),
        "GPU-hours": any(each["gpu_hours_at_most"] for each in trend),
    }
    for name, (value_of, show) in _CHARTS.items():
        title = f"{name} (an upper bound)" if is_bound.get(name) else name
        peak = max(map(value_of, trend), default=0)
        if not peak:
            continue
        bars = "".join(
            f'<i style="height:{100 * value_of(each) / peak:.1f}%" title="{_period(each)}: {show(value_of(each))}"></i>'
            for each in trend
        )
        figures = "; ".join(f"{_period(each)}: {show(value_of(each))}" for each in trend if value_of(each))
        yield (
            f'<figure><figcaption><b>{title}</b> <span class="faint">at most {show(peak)}</span></figcaption>'
            f'<div class="bars" role="img" aria-label="{figures}">{bars}</div>'
            f'<div class="axis faint"><span>{_period(trend[0])}</span><span>{_period(trend[-1])}</span></div></figure>'
        )


def _period(total: Sum) -> str:
    return _text(words.when(total["name"])[:16].removesuffix(" 00:00"))


def _offenders(what: str, sums: Sequence[Sum]) -> str:
    table = _table("sums", (what, *words.OFFENDER_COLUMNS), map(words.offender, sums[:_MAX_OFFENDERS]))
    return table + _more(len(sums) - _MAX_OFFENDERS, "history.json")


def _events(found: InfoReply) -> str:
    rows = (
        (
            words.when(event["time"]),
            event["node"],
            event["job"],
            event["user"],
            event["pid"] or "",
            words.action(event),
            event["source"],
            event["command"] or event["detail"],
            words.why(event),
        )
        for event in found["events"][:_MAX_EVENTS]
    )
    header = ("Time", "Node", "Job", "User", "Pid", "Event", "By", "Command, path or reason", "Evidence")
    return _table("events", header, rows) + _more(found["summary"]["all"]["events"] - _MAX_EVENTS, "history.csv")


def _table(kind: str, header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    head = "".join(f'<th scope="col">{each}</th>' for each in header)
    body = "\n".join(f"<tr>{''.join(f'<td>{_text(cell)}</td>' for cell in row)}</tr>" for row in rows)
    return (
        f'<div class="wide" tabindex="0"><table class="{kind}">'
        f"<thead><tr>{head}</tr></thead><tbody>\n{body}</tbody></table></div>"
    )


def _more(number: int, file: str) -> str:
    return f'<p class="faint">And {number:,} more. See {file}.</p>' if number > 0 else ""
