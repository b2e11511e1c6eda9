"""The node's own questions to the scheduler. Only it knows of a requeue, or of a job that waits."""

import time
from typing import Collection, FrozenSet, Optional, Sequence, Tuple, Type

from .._errors import ReaperError
from .._schedulers import registry
from .._schedulers.base import JobList, Scheduler
from .._schedulers.commands import Commands

_FRESH = 1.0  # seconds for which an answer is used again, to spare the scheduler


class Answers:
    def __init__(self, scheduler: Type[Scheduler], path: Sequence[str] = ()) -> None:
        self._scheduler, self._path = scheduler, path
        self._last: Optional[Tuple[float, FrozenSet[int], JobList]] = None

    def about(self, uids: Collection[int], until: float) -> JobList:
        """List these users' jobs, or raise ReaperError."""
        now = time.monotonic()
        if self._last and now < self._last[0] + _FRESH and self._last[1].issuperset(uids):
            return self._last[2]
        listing = self._scheduler(Commands(max(until - now, 1), self._path)).live_jobs_of(uids)
        if not listing.sees_all:
            raise ReaperError(f"it may be hiding jobs from this node: {listing.hidden_because}")
        self._last = (now, frozenset(uids), listing)
        return listing


def for_a_sweep(name: str) -> Optional[Answers]:
    """Return None where the node has no client, or where each node's question would fetch all of the jobs."""
    scheduler = registry.SCHEDULERS.get(name)
    return (
        Answers(scheduler) if scheduler and scheduler.filters_by_user and scheduler.is_installed(Commands()) else None
    )
