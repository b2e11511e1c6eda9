"""Words for the history's screen and its page."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils._history.events import overruling
from ...module_utils._history.tallies import Gain, Sum
from ...module_utils._holdings import gpu_words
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


def amounts(total: Sum) -> list[tuple[str, str]]:
    """Return each label with its figures. Only a pilot's history has the third."""
    cores, gpus = _hours(total)
    found = [("wasted", f"{cores} core-hours, {gpus} GPU-hours"), ("won back", _gain(total["won_back"]))]
    if total["kinds"]["would_kill"] or total["kinds"]["would_remove"]:
        found.append(("would win", _gain(total["would_win_back"])))
    return found


def _hours(total: Sum) -> tuple[str, str]:
    return (
        f"{'at most ' * total['core_hours_at_most']}{total['core_hours']:.1f}",
        f"{'at most ' * total['gpu_hours_at_most']}{total['gpu_hours']:.1f}",
    )


def _gain(gain: Gain) -> str:
    disk = f", {size(gain['disk'])} of disk" if gain["disk"] else ""
    gpus = gpu_words(gain["gpus"], gain["gpu_files"])
    return f"{gain['cores']:.1f} CPU cores, {size(gain['memory'])} of memory, {gpus}{disk}"


def offender(total: Sum) -> list[str]:
    """A user's or a node's name, and its OFFENDER_COLUMNS."""
    counts = (total["jobs"], *(total["kinds"][kind] for kind in ("kill", "removal", "survivor", "drain")))
    return [total["name"], *map(str, counts), *_hours(total), size(total["memory"])]


def action(event: Mapping[str, Any]) -> str:
    """``kill``, ``would kill``, ``removal (shm)``."""
    thing = f" ({event['what']})" if event["what"] not in ("", "process") else ""
    return f"{event['kind'].replace('_', ' ')}{thing}"


def why(event: Mapping[str, Any]) -> str:
    overruled = overruling(event["overruled"], event["overruled_by"])
    return "; ".join(
        filter(None, (overruled, event["evidence"], event["signal"], event["command"] and event["detail"]))
    )
