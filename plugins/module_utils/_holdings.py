"""Adds up what processes hold, for the report and for the node's command."""

from typing import Any, List, Mapping, Sequence

from ._text import counted
from ._typing import TypedDict


class Resources(TypedDict):
    cores: float  # CPU time over age: the average since each process began
    memory: int
    gpus: int
    gpu_files: int  # so many of the GPUs are only device files that are open: no driver has said that they are in use


def held_by(processes: Sequence[Mapping[str, Any]]) -> Resources:
    """Add up process records. Those of several nodes each have a ``host``, because GPUs' names repeat."""
    used = {(each.get("host"), gpu) for each in processes for gpu in each["gpus_used"]}
    files = {(each.get("host"), gpu) for each in processes for gpu in each["gpu_files"]} - used
    return {
        "cores": round(sum(each["cpu_seconds"] / max(each["age"], 1) for each in processes), 2),
        "memory": sum(each["memory"] for each in processes),
        "gpus": len(used) + len(files),
        "gpu_files": len(files),
    }


def freed_by_killing(processes: Sequence[Mapping[str, Any]], in_residue: int = 0) -> Resources:
    """Resident memory includes the pages of files and segments, which a kill does not free."""
    return {**held_by(processes), "memory": sum(each["frees"] for each in processes) + in_residue}


def gpus_of(processes: Sequence[Mapping[str, Any]]) -> List[str]:
    """Name the GPUs that ``held_by`` counts."""
    return sorted({gpu for each in processes for gpu in (*each["gpus_used"], *each["gpu_files"])})


def gpu_words(gpus: int, files: int) -> str:
    """``2 GPUs``, ``8 device files open``, or both."""
    used = [counted(gpus - files, "GPU")] if gpus > files or not files else []
    return ", ".join(used + [f"{counted(files, 'device file')} open"] * bool(files))
