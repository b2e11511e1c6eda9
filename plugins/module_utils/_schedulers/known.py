"""The schedulers that a scan knows. Importing one here registers it: every list of choices is made from this."""

# ruff: noqa: F401

from typing import Dict, List, Type

from .._judge.traces import Traces
from .._policy import Policy
from .pbs_presence import OpenPBSPresence, TorquePresence
from .presence import Presence
from .slurm_presence import SlurmPresence

PRESENCES: Dict[str, Type[Presence]] = {
    each.name: each
    for each in list(globals().values())
    if isinstance(each, type) and issubclass(each, Presence) and each.name
}
NAMES = sorted(PRESENCES)
NONE = "none"  # no scheduler is asked


def in_use(policy: Policy) -> List[Type[Presence]]:
    """Return those whose traces count. With no scheduler they are those whose variables the site named, or all."""
    if policy.scheduler != NONE:
        return [PRESENCES[policy.scheduler]]
    named = set(policy.tag_variables)
    return [each for each in PRESENCES.values() if not named or named.intersection(each.traces.variables)]


def traces_of(policy: Policy) -> List[Traces]:
    return [each.traces for each in in_use(policy)]
