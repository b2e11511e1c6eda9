"""The epilog's removal of its own job's residue. What it cannot settle, it leaves to the sweep."""

import os
import time
from typing import TYPE_CHECKING, Collection, Optional, Sequence, Type

from .._judge.facts import Facts, number_of, same_job, taken_as_ended
from .._judge.snapshot import Snapshot
from .._policy import Policy
from .._scan.residue.listing import list_all
from .._scan.scanner import Scanner
from .._schedulers.base import Scheduler

if TYPE_CHECKING:
    from .._history.kill_result import KillResult
    from .._history.recorder import Recorder
    from .._residue.cleaner import Cleaner

_JOB_FILE_WAIT = 10  # seconds


class OwnResidue:
    def __init__(
        self, policy: Policy, scheduler: Type[Scheduler], job_ids: Sequence[str], snapshot: Snapshot, had_a_note: bool
    ) -> None:
        self._policy, self._scheduler, self._job_ids, self._snapshot = policy, scheduler, job_ids, snapshot
        self._listing = list_all(policy)
        self._cleaner: Optional[Cleaner] = None
        owner = self._owner()
        self._idle_uids = [owner] if owner is not None and scheduler.shows_every_job(had_a_note) else []
        self._listing.items[:] = [
            item
            for item in self._listing.items
            if item.kind in policy.remove_residue
            and (self._is_own(item.job) if item.job else item.uid in self._idle_uids)
        ]
        self.is_present = bool(self._listing.items)

    def look(self, facts: Facts, doomed: Collection[int] = ()) -> None:
        """Call this before the kill. No fault here may keep the leftovers alive."""
        if not self.is_present:
            return
        from .. import _syslog
        from .._residue.cleaner import Cleaner, Scope

        named = taken_as_ended(self._job_ids, {item.job for item in self._listing.items} - {""}, {})
        jobs = {seen: job._replace(id=self._job_ids[0]) for seen, job in named.items()}
        scope = Scope(jobs=self._job_ids[:1], idle_uids=self._idle_uids, unread=self._listing.unread)
        try:
            facts = facts._replace(jobs={**jobs, **facts.jobs})
            self._cleaner = Cleaner(self._policy, facts, scope, self._snapshot, doomed, self._listing)
        except Exception as error:
            _syslog.log([f"the job's residue could not be read, and stays: {error}"], _syslog.ERROR)

    def preview(self, facts: Facts, results: "Sequence[KillResult]", recorder: "Recorder") -> None:
        from .._kill.targets import WOULD_KILL
        from .._residue.cleaner import log

        self.look(facts, [each.process.pid for each in results if each.outcome == WOULD_KILL])
        if self._cleaner:
            log(self._cleaner.preview()["residue"], recorder)

    def remove(self, scanner: Scanner, results: "Sequence[KillResult]", recorder: "Recorder", until: float) -> None:
        from .._kill.targets import GONE, KILLED

        if self._cleaner and self._has_left_the_node(until):
            killed = [each.process.pid for each in results if each.outcome in (KILLED, GONE)]
            self._cleaner.clean(scanner, recorder, killed, until - time.monotonic())

    def _is_own(self, seen: str) -> bool:
        return bool(seen) and any(same_job(seen, job_id) for job_id in self._job_ids)

    def _owner(self) -> Optional[int]:
        """PBS does not tell its hooks the owner's uid, but what the job has left shows it."""
        told = os.environ.get(self._scheduler.traces.owner_variable, "")
        if told.isdigit():
            return int(told)
        traces = [(job, each.uid) for each in self._snapshot.processes.values() for _, job in each.tags]
        traces += [(each.job, each.uid) for each in self._listing.items]
        uids = {uid for job, uid in traces if not self._policy.is_system(uid) and self._is_own(job)}
        return uids.pop() if len(uids) == 1 else None

    def _has_left_the_node(self, until: float) -> bool:
        """On PBS a rerun may start at once. It has the same scratch path, and its job file has the same name."""
        until = min(until, time.monotonic() + _JOB_FILE_WAIT)
        while number_of(self._job_ids[0]) in map(number_of, self._scheduler.job_files()):
            if time.monotonic() > until:
                return False
            time.sleep(0.2)
        return True
