"""Picks the scheduler."""

from typing import Any, Dict, Mapping, Type

from .._errors import ReaperError
from .base import Scheduler
from .commands import Commands
from .openpbs import OpenPBS
from .slurm import Slurm
from .torque import Torque

SCHEDULERS: Dict[str, Type[Scheduler]] = {each.name: each for each in (Slurm, Torque, OpenPBS)}


def connect(options: Mapping[str, Any]) -> Scheduler:
    commands = Commands(options["timeout"], options.get("path") or ())
    return SCHEDULERS[options.get("scheduler") or _detect(commands)](commands)


def detect_pbs(commands: Commands) -> str:
    return "openpbs" if "pbs_version" in commands.run("qstat", "--version") else "torque"


def _detect(commands: Commands) -> str:
    if commands.has("squeue"):  # first, because Slurm ships a qstat for users who come from Torque
        return "slurm"
    if commands.has("qstat"):
        return detect_pbs(commands)
    raise ReaperError("found neither squeue nor qstat; set reaper_scheduler_host, or reaper_scheduler_path")
