"""Words that the history's screen and its page share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils._history.tallies import Sum
from ...module_utils._text import counted, size

OFFENDER_COLUMNS = ("Jobs", "Kills", "Removals", "Survivors", "Drains", "Core-hours", "GPU-hours", "Memory")


def when(timestamp: str) -> str:
    return timestamp.replace("T", " ").removesuffix("Z")


def kinds(total: Sum) -> list[str]:
    return [
        f"{number} {kind.replace('_', ' ')}" if kind.startswith("would") else counted(number, kind)
        for kind, number in total["kinds"].items()
        if number
    ]


def held(total: Sum) -> list[str]:
    amounts = [f"{total['core_hours']:.1f} core-hours", f"{total['gpu_hours']:.1f} GPU-hours"]
    return [*amounts, f"{size(total['memory'])} of memory", *[f"{size(total['disk'])} of disk"] * bool(total["disk"])]


def offender(total: Sum) -> list[str]:
    """A user's or a node's name, and its OFFENDER_COLUMNS."""
    counts = (total["jobs"], *(total["kinds"][kind] for kind in ("kill", "removal", "survivor", "drain")))
    hours = (f"{total['core_hours']:.1f}", f"{total['gpu_hours']:.1f}")
    return [total["name"], *map(str, counts), *hours, size(total["memory"])]


def action(event: Mapping[str, Any]) -> str:
    """``kill``, ``would kill``, ``removal (shm)``."""
    thing = f" ({event['what']})" if event["what"] not in ("", "process") else ""
    return f"{event['kind'].replace('_', ' ')}{thing}"


def why(event: Mapping[str, Any]) -> str:
    return "; ".join(filter(None, (event["evidence"], event["signal"], event["command"] and event["detail"])))
