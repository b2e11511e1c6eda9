"""Removes a node's residue: probe a batch, look at the node again, judge again, remove."""

import time
from collections import deque
from typing import Collection, Deque, List, Optional, Sequence, Set, Tuple

from .. import _syslog
from .._errors import ReaperError
from .._history.recorder import Recorder, Removal
from .._judge.decide import SPARED
from .._judge.facts import FOREVER
from .._judge.item import Item
from .._judge.snapshot import Snapshot
from .._scan import turns
from .._scan.residue.listing import list_all
from .._scan.residue.survey import Survey, with_uses
from .._scan.scanner import Scanner
from .._text import shorten
from . import answers, removal
from .answers import Answers
from .inspector import Inspector, ResidueReply
from .records import FOUND, REPORTED, Judged, ResidueRecord

_BATCH = 20_000  # entries that are probed before the next look at the node; a larger tree is a batch by itself
_SCHEDULER = "the scheduler's answer to the node"


class Cleaner(Inspector):
    """Make one before the kill, which is the only time at which it shows what the leftovers hold."""

    def after_kill(self, scanner: Scanner, killed: Collection[int]) -> None:
        """Look again. ``killed`` holds the pids that the kill has seen go."""
        if not self._survey.items:
            return
        gone = set(killed)
        released = {
            (each.path, each.inode): each
            for each in self._survey.items
            if each.released or (each.holders and gone.issuperset(each.holders))
        }
        self._snapshot = scanner.scan()
        self._survey = self._look(list_all(self._policy, self._unread))
        for index, item in enumerate(self._survey.items):
            before = released.get((item.path, item.inode))
            if before:  # the kill itself detaches a segment; any other change may be live work's
                changed = max(before.changed, item.attached) if item.attached else item.changed
                self._survey.items[index] = item._replace(released=True, changed=changed)

    def preview(self, scheduler: Optional[Answers] = None) -> ResidueReply:
        until = time.monotonic() + self._policy.residue_timeout
        if scheduler:
            self._ask(scheduler, self._survey, until)
        return self._reply(self._remove(None, None, until))

    def clean(
        self,
        scanner: Scanner,
        recorder: Recorder,
        killed: Collection[int] = (),
        time_limit: float = FOREVER,
        scheduler: Optional[Answers] = None,
    ) -> ResidueReply:
        if not self._survey.items:
            return self._reply([])
        limit, timeout = time.monotonic() + time_limit, self._policy.residue_timeout
        if self._facts.busy is not None:
            scheduler = scheduler or answers.for_a_sweep(self._policy.scheduler)
            self._assessor.is_stale = scheduler is None
        # Two removers at once would take each other's removals for a user's changes.
        with turns.taken(min(limit, time.monotonic() + timeout), "residue") as has_waited:
            if killed or has_waited:
                self.after_kill(scanner, killed)
            reply = self._reply(self._remove(scanner, scheduler, min(limit, time.monotonic() + timeout)))
        log(reply["residue"], recorder)
        return reply

    def _remove(self, scanner: Optional[Scanner], scheduler: Optional[Answers], until: float) -> List[Judged]:
        """Without a ``scanner`` it is a preview."""
        done: List[Judged] = []

        def due(seen: Survey) -> List[Judged]:
            judged = self._judge(seen)
            done.extend(each for each in judged if each.outcome != FOUND)
            return [each for each in judged if each.outcome == FOUND]

        def settle(batch: List[Judged], results: Sequence[removal.Result]) -> List[Judged]:
            """Return those that have passed their probe."""
            passed = []
            for each, (outcome, detail) in zip(batch, results):
                if outcome == removal.WOULD_REMOVE and scanner:
                    passed.append(each)
                elif outcome == removal.KEPT:
                    done.append(Judged(each.item, SPARED, detail))
                elif outcome != removal.GONE:  # whoever removed it has said so
                    done.append(each._replace(outcome=outcome, why=detail or each.why))
            waiting.extendleft(reversed(batch[len(results) :]))
            return passed

        waiting = deque(sorted(due(self._survey), key=lambda each: each.item.files))
        while waiting and time.monotonic() < until:
            batch, before = _next_batch(waiting), self._snapshot
            held = None if scanner else self._survey.held_inodes
            batch = settle(batch, removal.probe_some([each.item for each in batch], until, held))
            if not (batch and scanner):
                continue
            seen = self._survey._replace(items=[each.item for each in batch])
            if scheduler:
                self._ask(scheduler, seen, until)
            self._snapshot = scanner.scan()
            batch = due(with_uses(seen, self._policy, self._snapshot))
            # A job that began during a long probe may have written behind it, so that tree is probed again.
            newcomers = {
                uid for uid, _ in _jobs_in(self._snapshot) - _jobs_in(before) if not self._policy.is_system(uid)
            }
            waiting.extend(each for each in batch if _may_have_been_missed(each.item, newcomers))
            batch = [each for each in batch if not _may_have_been_missed(each.item, newcomers)]
            settle(batch, removal.remove_some([each.item for each in batch], until))
        return done + [each._replace(outcome=removal.FAILED, why=removal.OUT_OF_TIME) for each in waiting]

    def _ask(self, scheduler: Answers, seen: Survey, until: float) -> None:
        uids = {item.uid for item in seen.items}.intersection(seen.users)  # squeue refuses a uid without a name
        try:
            if uids and _SCHEDULER not in self._unread:
                self._assessor.learn(scheduler.about(uids, until), seen)
        except ReaperError as error:
            self._assessor.learn(None, seen)
            self._unread[_SCHEDULER] = str(error)


def _next_batch(waiting: Deque[Judged]) -> List[Judged]:
    batch = [waiting.popleft()]
    entries = batch[0].item.files
    while waiting and entries + waiting[0].item.files <= _BATCH:
        entries += waiting[0].item.files
        batch.append(waiting.popleft())
    return batch


def _jobs_in(snapshot: Snapshot) -> Set[Tuple[int, object]]:
    """A requeued job's new run is not its old one."""
    tagged = (each for each in snapshot.processes.values() if each.tags or each.cgroup_jobs)
    return {(each.uid, (each.tags, each.cgroup_jobs, each.run, each.restarts)) for each in tagged}


def _may_have_been_missed(item: Item, newcomers: Collection[int]) -> bool:
    return item.files > removal.SMALL and (item.uid in newcomers or (item.is_open and bool(newcomers)))


def log(results: Sequence[ResidueRecord], recorder: Recorder) -> None:
    """Tell syslog and the node's log what was removed, or what a pilot would have removed."""

    def name(record: ResidueRecord) -> str:
        return shorten(record["path"], 300) + (f" and {record['count'] - 1} more" if record["count"] > 1 else "")

    for outcome in (removal.REMOVED, removal.WOULD_REMOVE):
        removals = (
            Removal(each["kind"], name(each), each["bytes"], max(each["uid"], 0), each["job"], each["evidence"])
            for each in results
            if each["outcome"] == outcome
        )
        recorder.removed(removals, pilot=outcome == removal.WOULD_REMOVE)
    _syslog.log(
        f"{each['outcome'].replace('_', ' ')} {each['kind']} uid={each['uid']} job={each['job'] or '-'} "
        f"bytes={each['bytes']} ({each['evidence']}) path={name(each)}"
        for each in results
        if each["outcome"] != REPORTED
    )
