"""Judges a node's residue, and removes it on request. Every removal follows a fresh look at the node's jobs."""

import os
import time
from typing import Collection, Dict, List, Mapping, NamedTuple, Optional, Sequence, Tuple

from .. import _syslog
from .._history.recorder import Recorder, Removal
from .._judge.decide import LEFTOVER, SPARED
from .._judge.facts import FOREVER, LIVE, Facts
from .._judge.item import FILE, Item
from .._judge.residue import Outlook, ResidueJudge, Ruling
from .._judge.site_rules import SiteRules
from .._judge.snapshot import Snapshot
from .._judge.view import NodeView, Site
from .._policy import Policy
from .._scan import job_notes, proc
from .._scan.residue.listing import Listing, list_all
from .._scan.residue.survey import Survey, survey
from .._scan.scanner import Scanner
from .._schedulers import registry
from .._text import decode, shorten
from .._typing import TypedDict
from . import records, removal
from .records import FOUND, REPORTED, Judged, ResidueRecord

_BATCH = 5000


class Scope(NamedTuple):
    """What a run is about. None stands for all. What only its own leftovers held is always a part of it."""

    uids: Optional[Collection[int]] = None
    jobs: Optional[Collection[str]] = None
    idle_uids: Collection[int] = ()  # as in Outlook; what they own is a part of it, unless it names a job
    unread: Mapping[str, str] = {}  # as the scan's summary gave it
    with_live: bool = False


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
        self._policy, self._facts, self._scope, self._doomed = policy, facts, scope, set(doomed)
        self._site_rules = SiteRules(policy.keep_residue, records.SUBJECT)
        self._answered = time.time() - (proc.uptime() - facts.as_of)
        self._unread = dict(scope.unread)
        self._snapshot = snapshot
        self._survey = self._look(listing)

    def report(self) -> ResidueReply:
        """Touch nothing. What a cleanup would remove has the outcome FOUND."""
        return self._reply(self._judge(self._survey.items))

    def preview(self) -> ResidueReply:
        return self._reply(self._remove(None, time.monotonic() + self._policy.residue_timeout))

    def clean(
        self, scanner: Scanner, recorder: Recorder, killed: Collection[int] = (), time_limit: float = FOREVER
    ) -> ResidueReply:
        """``killed`` holds the pids that the kill has seen go."""
        limit = time.monotonic() + time_limit
        if self._survey.items and killed:
            self._snapshot = scanner.scan()
            self._note_release(set(killed))
        judged = self._remove(scanner, min(limit, time.monotonic() + self._policy.residue_timeout))
        reply = self._reply(judged)
        log(reply["residue"], recorder)
        return reply

    def _look(self, listing: Optional[Listing] = None) -> Survey:
        listing = listing or list_all(self._policy, self._unread)
        self._unread.update(listing.unread)
        if self._scope.uids is not None:
            listing = listing._replace(items=[each for each in listing.items if each.uid in self._scope.uids])
        # Looking into the scratch tree of a live job would cost much, and tell nothing.
        if not self._scope.with_live:
            ended = {seen for seen, job in self._facts.jobs.items() if job.status != LIVE}
            listing = listing._replace(items=[each for each in listing.items if not each.job or each.job in ended])
        return survey(listing, self._policy, self._snapshot, self._doomed)

    def _note_release(self, killed: Collection[int]) -> None:
        """What the killed did to an item while they ended does not make it young."""
        before = {(each.path, each.inode): each for each in self._survey.items}
        self._survey = self._look()
        for index, item in enumerate(self._survey.items):
            old = before.get((item.path, item.inode))
            if old and old.holders and all(pid in killed for pid in old.holders):
                self._survey.items[index] = item._replace(released=True, changed=old.changed, touched=item.changed)

    def _judge(self, items: Sequence[Item]) -> List[Judged]:
        if not items:
            return []
        policy, scope, facts = self._policy, self._scope, self._facts
        noted = job_notes.owners(0 if facts.busy is None else self._answered - 1)  # the scheduler knows the older ones
        facts = facts._replace(oldest_job={**facts.oldest_job, **dict.fromkeys(noted.values(), FOREVER)})
        view = NodeView(self._snapshot, facts, Site(policy, registry.traces_of(policy)), {})
        judge = ResidueJudge(view, Outlook(self._answered, self._doomed, scope.idle_uids, noted))
        alike: Dict[Tuple[int, int, float], Ruling] = {}
        all_judged = []
        for item in items:
            if item.form == FILE and not (
                item.job or item.holders or item.released or item.doubt or judge.is_named(item)
            ):
                key = (item.uid, item.mode, item.changed)
                verdict, why = alike.get(key) or alike.setdefault(key, judge.judge(item))
            else:
                verdict, why = judge.judge(item)
            if verdict == LEFTOVER and policy.keep_residue:
                rule = self._rule_for(Judged(item, verdict, why))
                verdict, why = (SPARED, rule) if rule else (verdict, why)
            if (verdict != LIVE or scope.with_live) and (scope.jobs is None or self._is_selected(item, view)):
                goes = verdict == LEFTOVER and item.kind in policy.remove_residue
                all_judged.append(Judged(item, verdict, why, FOUND if goes else REPORTED))
        return all_judged

    def _rule_for(self, judged: Judged) -> str:
        """A rule may know a scratch path by the template's name for it, or by its real one."""
        record = records.record_of(judged, *self._context())
        names = filter(None, (record["path"], decode(os.fsencode(judged.item.alias))))
        return next(filter(None, (self._site_rules.protecting({**record, "path": each}, ()) for each in names)), "")

    def _is_selected(self, item: Item, view: NodeView) -> bool:
        if item.job:
            return view.job(item.job).id in (self._scope.jobs or ())
        is_released = item.released or (bool(item.holders) and self._doomed.issuperset(item.holders))
        return is_released or item.uid in self._scope.idle_uids

    def _remove(self, scanner: Optional[Scanner], until: float) -> List[Judged]:
        """Without a ``scanner`` it is a preview."""
        done: List[Judged] = []

        def due(items: Sequence[Item]) -> List[Judged]:
            judged = self._judge(items)
            done.extend(each for each in judged if each.outcome != FOUND)
            return [each for each in judged if each.outcome == FOUND]

        waiting = due(self._survey.items)
        while waiting and time.monotonic() < until:
            if scanner:
                self._snapshot = scanner.scan()
            batch = due([each.item for each in waiting[:_BATCH]])
            results = removal.remove_some([each.item for each in batch], until, not scanner, self._survey.held_inodes)
            for each, (outcome, detail) in zip(batch, results):
                if outcome == removal.KEPT:
                    done.append(Judged(each.item, SPARED, detail))
                else:
                    done.append(each._replace(outcome=outcome, why=detail or each.why))
            waiting[:_BATCH] = batch[len(results) :]
        return done + [each._replace(outcome=removal.FAILED, why=removal.OUT_OF_TIME) for each in waiting]

    def _context(self) -> Tuple[Dict[int, str], float]:
        return self._survey.users, time.time()

    def _reply(self, judged: Sequence[Judged]) -> ResidueReply:
        return {"residue": records.bounded(judged, *self._context()), "residue_unread": self._unread}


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
