"""The epilog's removal of its own job's residue. What it cannot settle, it leaves to the sweep."""

import os
import time
from typing import TYPE_CHECKING, Collection, List, Optional, Sequence, Type

from .._judge.facts import Facts, number_of, same_job, taken_as_ended
from .._judge.snapshot import Snapshot
from .._policy import SCRATCH, Policy
from .._scan.residue.listing import list_all
from .._scan.scanner import Scanner
from .._schedulers.base import Scheduler

if TYPE_CHECKING:
    from .._history.kill_result import KillResult
    from .._history.recorder import Recorder
    from .._residue.answers import Answers
    from .._residue.cleaner import Cleaner
    from .._residue.inspector import ResidueReply

_FIRST_PAUSE = 0.5  # seconds; each is twice as long as the last, to spare the scheduler
_NODES_A_SECOND = 64


class OwnResidue:
    def __init__(
        self,
        policy: Policy,
        scheduler: Type[Scheduler],
        job_ids: Sequence[str],
        snapshot: Snapshot,
        scheduler_path: Sequence[str],
    ) -> None:
        self._policy, self._scheduler, self._job_ids, self._snapshot = policy, scheduler, job_ids, snapshot
        self._scheduler_path, self._shows_every_job = scheduler_path, scheduler.shows_every_job()
        self._listing = list_all(policy)
        self._cleaner: Optional[Cleaner] = None
        owner = self._owner()
        self._owners = [] if owner is None else [owner]
        self._listing.items[:] = [
            item
            for item in self._listing.items
            if item.kind in policy.remove_residue and (self._is_own(item.job) if item.job else item.uid in self._owners)
        ]
        self.is_present = bool(self._listing.items)

    def look(self, facts: Facts, doomed: Collection[int] = ()) -> None:
        """Call this before the kill. No fault here may keep the leftovers alive."""
        if not self.is_present:
            return
        from .. import _syslog
        from .._residue.cleaner import Cleaner
        from .._residue.inspector import Scope

        named = taken_as_ended(self._job_ids, {item.job for item in self._listing.items} - {""}, {})
        jobs = {seen: job._replace(id=self._job_ids[0]) for seen, job in named.items()}
        scope = Scope(jobs=self._job_ids[:1], idle_uids=self._owners, unread=self._listing.unread, with_live=True)
        try:
            facts = facts._replace(
                jobs={**jobs, **facts.jobs},
                names=self._scheduler.local_names(),
                busy=None,  # an answer about the owner's processes is no list of all jobs
                own_jobs_only=not self._shows_every_job,  # the scheduler is asked about the owner's alone
            )
            self._cleaner = Cleaner(self._policy, facts, scope, self._snapshot, doomed, self._listing)
        except Exception as error:
            _syslog.log([f"the job's residue could not be read, and stays: {error}"], _syslog.ERROR)

    def preview(self, facts: Facts, results: "Sequence[KillResult]", recorder: "Recorder", until: float) -> None:
        from .._kill.targets import WOULD_KILL
        from .._residue.cleaner import log

        self.look(facts, [each.process.pid for each in results if each.outcome == WOULD_KILL])
        answers = self._once_the_job_is_over(until)
        if self._cleaner and answers:
            reply = self._cleaner.preview(answers)
            log(reply["residue"], recorder)
            _log_what_stays(_reasons(reply))

    def remove(self, scanner: Scanner, results: "Sequence[KillResult]", recorder: "Recorder", until: float) -> None:
        from .._kill.targets import GONE, KILLED

        killed = [each.process.pid for each in results if each.outcome in (KILLED, GONE)]
        if self._cleaner and killed:
            self._cleaner.after_kill(scanner, killed)
        answers = self._once_the_job_is_over(until)
        if self._cleaner and answers:
            self._cleaner.after_kill(scanner, ())  # the site's scripts may have changed it
            _log_what_stays(_reasons(self._cleaner.clean(scanner, recorder, (), until - time.monotonic(), answers)))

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

    def _once_the_job_is_over(self, until: float) -> "Optional[Answers]":
        """Go into the background, and return there once every epilog has run. Return None if there is nothing to do.

        A site's script may come after this one, and only the scheduler knows when the last has ended.
        """
        import random

        from .. import _hostlist
        from .._errors import ReaperError
        from .._residue.answers import Answers
        from .._residue.records import FOUND
        from .detach import detach

        if not self._cleaner:
            return None
        reply = self._cleaner.report()
        if not any(each["outcome"] == FOUND for each in reply["residue"]):
            _log_what_stays(_reasons(reply))
            return None
        if self._scheduler.hooks_may_wait and not detach():  # otherwise it is in the background already
            return None
        answers = Answers(self._scheduler, self._scheduler_path)
        try:
            # All nodes of a job come here at the same moment.
            nodes = next(filter(None, map(os.environ.get, self._scheduler.traces.nodes_variables)), "")
            pause = _FIRST_PAUSE + random.uniform(0, len(_hostlist.expand(nodes)) / _NODES_A_SECOND)
            while time.monotonic() + pause < until:
                time.sleep(pause)
                pause *= 2
                # On PBS a rerun may start at once. It has the same scratch path, and its job file has the same name.
                if number_of(self._job_ids[0]) in map(number_of, self._scheduler.job_files()):
                    continue
                own = [job for job in answers.about(self._owners, until).jobs if self._is_own(job.id)]
                if all(job.ended or job.waiting for job in own):
                    return answers
            _log_what_stays(["the job's end did not come within reaper_epilog_timeout"])
        except ReaperError as error:
            _log_what_stays([f"the scheduler's answer was not seen: {error}"])
        return None


def _reasons(reply: "ResidueReply") -> List[str]:
    """Only scratch is named. It is usual for shared memory to be another job's, and for a cgroup to be Slurm's."""
    from .._residue.records import REPORTED

    kept = [each for each in reply["residue"] if each["kind"] == SCRATCH and each["outcome"] == REPORTED]
    return [
        *(f"{each['path']} stays: {each['evidence']}" for each in kept),
        *(f"{name} was not seen: {why}" for name, why in reply["residue_unread"].items()),
    ]


def _log_what_stays(reasons: Sequence[str]) -> None:
    from .. import _syslog

    _syslog.log(f"residue is left to the sweep; {each}" for each in reasons)
