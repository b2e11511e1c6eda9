"""The controller's part in residue: what a run is about, and how a node comes out."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils._policy import Policy
from ...module_utils._scan.residue.listing import time_for
from .._settings.table import Settings
from .state import Suspect
from .triage import uids_of


def scope(suspect: Suspect, settings: Settings, unread: Mapping[str, str] | None = None) -> dict[str, object]:
    """Return the fields of a Scope. Residue has no command line, so ``reaper_match`` selects none of its own."""
    jobs = suspect.jobs
    return {
        "uids": sorted(uids_of(settings.users, suspect.summary)[0]) if settings.users else None,
        "jobs": [] if settings.match else None if jobs is None else list(jobs),
        "unread": dict(unread or suspect.summary["residue_summary"]["unread"]),
        "with_live": bool(settings.users),
        "timeout": look_time(suspect, settings),
    }


def look_time(suspect: Suspect, settings: Settings) -> float:
    seen = suspect.summary["residue_summary"]
    return time_for(settings.residue_timeout, len(seen["jobs"])) if seen["owners"] or seen["jobs"] else 0


def removal_time(order: Mapping[str, Any]) -> float:
    """A kill looks into the trees before and after it, waits for its turn, and removes them."""
    if not order.get("remove_residue"):
        return 0
    return 4 * float(order["residue_scope"]["timeout"] or order.get("residue_timeout", Policy().residue_timeout))
