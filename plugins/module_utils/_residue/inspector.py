"""Looks at a node's residue and judges it. It changes nothing."""

import os
import time
from typing import Collection, Dict, List, Mapping, NamedTuple, Optional, Sequence, Tuple

from .._assess.residue import ResidueAssessor
from .._exemptions import in_force
from .._judge.decide import LEFTOVER, Reason
from .._judge.facts import LIVE, Facts
from .._judge.item import Item
from .._judge.site_rules import SiteRules
from .._judge.snapshot import Snapshot
from .._policy import Policy
from .._scan.residue.listing import Listing, list_all, time_for
from .._scan.residue.survey import Survey, survey
from .._text import decode
from .._typing import TypedDict
from . import records
from .records import FOUND, REPORTED, Judged, ResidueRecord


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


class Inspector:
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

    def _context(self) -> Tuple[Dict[int, str], float]:
        return self._survey.users, time.time()

    def _reply(self, judged: Sequence[Judged]) -> ResidueReply:
        return {"residue": records.bounded(judged, *self._context()), "residue_unread": self._unread}
