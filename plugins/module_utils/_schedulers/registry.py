"""The schedulers. Importing one here registers it: every list of choices, in code and in docs, is made from this."""

# ruff: noqa: F401

from typing import Dict, List, Optional, Sequence, Type

from .._errors import ReaperError
from .._judge.traces import Traces
from .._policy import Policy
from .base import Scheduler
from .commands import Commands
from .openpbs import OpenPBS
from .slurm import Slurm
from .torque import Torque

SCHEDULERS: Dict[str, Type[Scheduler]] = {
    each.name: each
    for each in list(globals().values())
    if isinstance(each, type) and issubclass(each, Scheduler) and each.name
}
NAMES = sorted(SCHEDULERS)
NONE = "none"  # no scheduler is asked
_MAX_TIMEOUT = 30 * 86400


def connect(name: Optional[str], path: Sequence[str], timeout: float) -> Scheduler:
    """With no ``name``, take the scheduler whose commands this host has."""
    if not 0 < timeout <= _MAX_TIMEOUT:
        raise ReaperError(f"timeout is {timeout}; it must be above 0, and at most {_MAX_TIMEOUT} seconds")
    commands = Commands(timeout, path)
    return SCHEDULERS[name or _detect(commands)](commands)


def in_use(policy: Policy) -> List[Type[Scheduler]]:
    """Return those whose traces count. With no scheduler they are those whose variables the site named, or all."""
    if policy.scheduler != NONE:
        return [SCHEDULERS[policy.scheduler]]
    named = set(policy.tag_variables)
    return [each for each in SCHEDULERS.values() if not named or named.intersection(each.traces.variables)]


def traces_of(policy: Policy) -> List[Traces]:
    return [each.traces for each in in_use(policy)]


def _detect(commands: Commands) -> str:
    for name, scheduler in SCHEDULERS.items():
        if scheduler.is_installed(commands):
            return name
    raise ReaperError(
        f"found the commands of no scheduler ({', '.join(NAMES)}); set reaper_scheduler_host, or reaper_scheduler_path"
    )
