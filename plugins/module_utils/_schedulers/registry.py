"""The schedulers with their commands. One that known.py imports whole needs no line here."""

from typing import Dict, List, Optional, Sequence, Type

from .._errors import ReaperError
from .base import Scheduler
from .commands import Commands
from .known import NAMES, PRESENCES
from .openpbs import OpenPBS
from .slurm import Slurm
from .torque import Torque

_ALL: List[type] = [OpenPBS, Slurm, Torque, *PRESENCES.values()]
SCHEDULERS: Dict[str, Type[Scheduler]] = {each.name: each for each in _ALL if issubclass(each, Scheduler)}
_MAX_TIMEOUT = 30 * 86400


def connect(name: Optional[str], path: Sequence[str], timeout: float) -> Scheduler:
    """With no ``name``, take the scheduler whose commands this host has."""
    if not 0 < timeout <= _MAX_TIMEOUT:
        raise ReaperError(f"timeout is {timeout}; it must be above 0, and at most {_MAX_TIMEOUT} seconds")
    commands = Commands(timeout, path)
    return SCHEDULERS[name or _detect(commands)](commands)


def _detect(commands: Commands) -> str:
    for name, scheduler in SCHEDULERS.items():
        if scheduler.is_installed(commands):
            return name
    raise ReaperError(
        f"found the commands of no scheduler ({', '.join(NAMES)}); set reaper_scheduler_host, or reaper_scheduler_path"
    )
