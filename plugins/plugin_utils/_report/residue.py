"""Residue in a report: its totals, and its lines on the screen."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._hostlist import fold
from ...module_utils._policy import KINDS
from ...module_utils._text import counted, shorten, size
from .layout import ResidueEntry, ResidueTotals

OUTCOMES = ("failed", "would_remove", "found", "removed", "reported")  # worst first
HEADER, WIDTHS = ("NODE", "JOB", "USER", "RESIDUE", "SIZE", "OUTCOME"), (20, 16, 12, 38, 9, 70)
_MAX_ROWS, _MAX_PREVIEWED = 8, 50
_SMALL = 2**20  # bytes


def totals(entries: Sequence[ResidueEntry]) -> dict[str, ResidueTotals]:
    sums: dict[str, ResidueTotals] = {
        kind: {"items": 0, "bytes": 0, "removed": 0, "removed_bytes": 0} for kind in KINDS
    }
    for entry in entries:
        if entry["verdict"] != "live":
            total = sums[entry["kind"]]
            total["items"] += entry["count"]
            total["bytes"] += entry["bytes"]
            if entry["outcome"] == "removed":
                total["removed"] += entry["count"]
                total["removed_bytes"] += entry["bytes"]
    return sums


def memory(entries: Sequence[ResidueEntry], removed: bool) -> int:
    """Return the bytes of memory that were won back, or that are still held."""
    return sum(
        each["bytes"]
        for each in entries
        if each["in_memory"] and each["verdict"] != "live" and (each["outcome"] == "removed") == removed
    )


def headline(by_kind: dict[str, ResidueTotals]) -> list[str]:
    found = ", ".join(
        f"{each['items']} {kind} ({size(each['bytes'])})" for kind, each in by_kind.items() if each["items"]
    )
    removed = sum(each["removed"] for each in by_kind.values())
    return [f"residue:    {found}" + f"; {removed} removed" * bool(removed)] if found else []


def rows(entries: Sequence[ResidueEntry], is_preview: bool) -> list[tuple[str, ...]]:
    """A row for each user, kind and outcome, and one for all that do not fit. A preview names more items."""
    limit = _MAX_PREVIEWED if is_preview else _MAX_ROWS
    entries = [each for each in entries if not _is_small(each)]
    if len(entries) <= limit:
        return [_row([each]) for each in entries]
    groups: dict[tuple[str, ...], list[ResidueEntry]] = {}
    for each in entries:
        groups.setdefault((each["user"], each["kind"], _outcome(each)), []).append(each)
    ordered = list(groups.values())
    if len(ordered) > limit:
        ordered[limit - 1 :] = [[each for group in ordered[limit - 1 :] for each in group]]
    return list(map(_row, ordered))


def small_line(entries: Sequence[ResidueEntry]) -> list[str]:
    """One line for all that ``rows`` leaves out."""
    small = [each for each in entries if _is_small(each)]
    if not small:
        return []
    items, held = counted(sum(each["count"] for each in small), "item"), size(sum(each["bytes"] for each in small))
    hosts = shorten(fold({each["host"] for each in small}), 30)
    return [f"small residue: {items} on {hosts}, {held} in all; reaper_report_dir gets them all"]


def _is_small(entry: ResidueEntry) -> bool:
    """A failure keeps its row, and so does what a preview would remove."""
    return entry["bytes"] < _SMALL and entry["outcome"] not in ("failed", "would_remove")


def _row(entries: Sequence[ResidueEntry]) -> tuple[str, ...]:
    def one_or_count(values: set[str], noun: str) -> str:
        return counted(len(values), noun) if len(values) > 1 else values.pop() or "-"

    more = sum(each["count"] for each in entries) - 1
    tail = f" and {more} more" if more else ""
    outcomes = set(map(_outcome, entries))
    return (
        fold(each["host"] for each in entries),
        one_or_count({each["job"] for each in entries}, "job"),
        one_or_count({each["user"] for each in entries}, "user"),
        shorten(entries[0]["path"], WIDTHS[3] - len(tail)) + tail,
        size(sum(each["bytes"] for each in entries)),
        outcomes.pop() if len(outcomes) == 1 else "various; reaper_report_dir gets them all",
    )


def _outcome(entry: ResidueEntry) -> str:
    if entry["outcome"] == "failed":
        return f"FAILED: {entry['evidence']}"
    if entry["outcome"] == "found":
        return "leftover"
    if entry["outcome"] != "reported":
        return entry["outcome"].replace("_", " ")
    if entry["verdict"] == "leftover":
        return "leftover; see reaper_remove_residue"
    return "live" if entry["verdict"] == "live" else f"{entry['verdict']}: {entry['evidence']}"
