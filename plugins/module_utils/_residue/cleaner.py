"""Reports a node's residue, and removes it on request: probe a batch, look at the node again, judge again, remove."""

import os
import time
from collections import deque
from typing import Collection, Deque, Dict, List, Mapping, NamedTuple, Optional, Sequence, Set, Tuple

from .. import _syslog
from .._assess.residue import ResidueAssessor
from .._errors import ReaperError
from .._exemptions import in_force
from .._history.recorder import Recorder, Removal
from .._judge.decide import LEFTOVER, SPARED, Reason
from .._judge.facts import FOREVER, LIVE, Facts
from .._judge.item import Item
from .._judge.site_rules import SiteRules
from .._judge.snapshot import Snapshot
from .._policy import Policy
from .._scan import turns
from .._scan.residue.listing import Listing, list_all, time_for
from .._scan.residue.survey import Survey, survey, with_uses
from .._scan.scanner import Scanner
from .._text import decode, shorten
from .._typing import TypedDict
from . import answers, records, removal
from .answers import Answers
from .records import FOUND, REPORTED, Judged, ResidueRecord

_BATCH = 20_000  # entries that are probed before the next look at the node; a larger tree is a batch by itself
_SCHEDULER = "the scheduler's answer to the node"


class Scope(NamedTuple):
    """What a run is about. None stands for all. What only its own leftovers held is always a part of it."""

    uids: Optional[Collection[int]] = None
    jobs: Optional[Collection[str]] = None
    idle_uids: Collection[int] = ()  # their every job here is known; what they own is a part, unless it names a job
    unread: Mapping[str, str] = {}  # as the scan's summary gave it
    with_live: bool = False
    timeout: Optional[float] = None  # in place of the policy's, from a sweep that waits accordingly


class ResidueReply(TypedDict):
    residue: List[ResidueRecord]
    residue_unread: Dict[str, str]


class Cleaner:
    """Make one before the kill, which is the only time at which it shows what the leftovers hold."""

    def __init__(
        self,
        policy: Policy,
        facts: Facts,
        scope: Scope,
        snapshot: Snapshot,
        doomed: Collection[int] = (),
        listing: Optional[Listing] = None,
    ) -> None:
        """With ``doomed``, all is judged as if those pids had been killed."""
        self._facts, self._doomed = facts, set(doomed)
        self._scope = scope._replace(jobs=None if scope.jobs is None else set(scope.jobs))
        self._site_rules = SiteRules(in_force(policy.keep_residue), records.SUBJECT)
        self._assessor = ResidueAssessor(policy, facts, self._rule_for, doomed, scope.idle_uids)
        self._unread = dict(scope.unread)
        self._snapshot = snapshot
        listing = listing or list_all(policy, self._unread)
        timeout = scope.timeout or time_for(policy.residue_timeout, len({each.job for each in listing.items}))
        self._policy = policy._replace(residue_timeout=timeout)
        self._survey = self._look(listing)

    def report(self) -> ResidueReply:
        """Touch nothing. What a cleanup would remove has the outcome FOUND."""
        return self._reply(self._judge(self._survey))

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

    def _look(self, listing: Listing) -> Survey:
        self._unread.update(listing.unread)
        uids = self._scope.uids
        items = listing.items if uids is None else [each for each in listing.items if each.uid in uids]
        items = [each for each in items if not each.job or self._is_wanted(each.job)]
        return survey(listing._replace(items=items), self._policy, self._snapshot, self._doomed)

    def _is_wanted(self, seen: str) -> bool:
        """Looking into the scratch tree of a live job would cost much, and tell nothing."""
        scope, job = self._scope, self._facts.jobs.get(seen)
        is_selected = scope.jobs is None or (job.id if job else seen) in scope.jobs
        return is_selected and (scope.with_live or (job is not None and job.status != LIVE))

    def _judge(self, seen: Survey) -> List[Judged]:
        scope, kinds, all_judged = self._scope, self._policy.remove_residue, []
        for item, (verdict, why, _, _) in zip(seen.items, self._assessor.judge(seen, self._snapshot)):
            if (verdict != LIVE or scope.with_live) and (scope.jobs is None or self._is_selected(item)):
                goes = verdict == LEFTOVER and item.kind in kinds
                row = (item, verdict, why, FOUND if goes else REPORTED)
                all_judged.append(tuple.__new__(Judged, row))  # Judged() is three times slower
        return all_judged

    def _rule_for(self, item: Item, proof: Reason) -> str:
        """A rule may know a scratch path by the template's name for it, or by its real one."""
        record = records.record_of(Judged(item, proof.verdict, proof.why), *self._context())
        names = filter(None, (record["path"], decode(os.fsencode(item.alias))))
        return next(filter(None, (self._site_rules.protecting({**record, "path": each}, ()) for each in names)), "")

    def _is_selected(self, item: Item) -> bool:
        is_released = item.released or (bool(item.holders) and self._doomed.issuperset(item.holders))
        return bool(item.job) or is_released or item.uid in self._scope.idle_uids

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

    def _context(self) -> Tuple[Dict[int, str], float]:
        return self._survey.users, time.time()

    def _reply(self, judged: Sequence[Judged]) -> ResidueReply:
        return {"residue": records.bounded(judged, *self._context()), "residue_unread": self._unread}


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
