"""The allocations that an epilog has written down, because a live job kept it from settling what its own job left.

The scheduler forgets an ended job within minutes. With these, a site that has no accounting still loses nothing.
"""

import contextlib
import os
from typing import List

from .._errors import ReaperError
from .._typing import TypedDict

_DIRECTORY = "/run/hpcops-reaper/allocations"
_VERSION = "1"


class AllocationNote(TypedDict):
    job: str
    uid: int
    start: float  # by the scheduler's clock, in seconds since 1970
    end: float
    nodes: str  # a hostlist


def add(note: AllocationNote) -> None:
    os.makedirs(os.path.dirname(_DIRECTORY), mode=0o700, exist_ok=True)
    os.makedirs(_DIRECTORY, mode=0o700, exist_ok=True)
    with open(_path(note) + ".new", "w", encoding="ascii") as file:
        file.write(f"{_VERSION} {note['job']} {note['uid']} {note['start']} {note['end']} {note['nodes']}\n")
    os.replace(_path(note) + ".new", _path(note))


def remove(note: AllocationNote) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(_path(note))


def read() -> List[AllocationNote]:
    """Only root can read them."""
    notes: List[AllocationNote] = []
    names = os.listdir(_DIRECTORY) if os.access(_DIRECTORY, os.R_OK) else []
    for path in (os.path.join(_DIRECTORY, name) for name in sorted(names) if not name.endswith(".new")):
        try:
            with open(path, encoding="ascii") as file:
                version, job, uid, start, end, nodes = file.read().split()
            if version == _VERSION:
                notes.append({"job": job, "uid": int(uid), "start": float(start), "end": float(end), "nodes": nodes})
        except FileNotFoundError:
            continue
        except ValueError as error:
            raise ReaperError(f"{path} is damaged; remove it") from error
    return notes


def _path(note: AllocationNote) -> str:
    return os.path.join(_DIRECTORY, f"{os.path.basename(note['job'])}@{note['start']:.0f}")
