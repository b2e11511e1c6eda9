"""Adds up what processes hold, for the report and for the node's command."""

from typing import Any, Mapping, Sequence

from ._typing import TypedDict


class Resources(TypedDict):
    cores: float  # CPU time over age: the average since each process began
    memory: int
    gpus: int


def held_by(processes: Sequence[Mapping[str, Any]]) -> Resources:
    """Add up process records. Those of several nodes each have a ``host``, because GPUs' names repeat."""
    return {
        "cores": round(sum(each["cpu_seconds"] / max(each["age"], 1) for each in processes), 2),
        "memory": sum(each["memory"] for each in processes),
        "gpus": len({(each.get("host"), gpu) for each in processes for gpu in each["gpus"]}),
    }


def freed_by_killing(processes: Sequence[Mapping[str, Any]], in_residue: int = 0) -> Resources:
    """Resident memory includes the pages of files and segments, which a kill does not free."""
    return {**held_by(processes), "memory": sum(each["frees"] for each in processes) + in_residue}
