"""Gathers the evidence on a node's residue, and is the only caller of its rules."""

import time
from collections import ChainMap
from typing import Callable, Collection, Dict, List, Mapping, NamedTuple, Optional, Sequence, Set, Tuple, cast

from .._judge.decide import SPARED, Reason, decide
from .._judge.facts import FOREVER, LIVE, Facts, JobFact, Waiting
from .._judge.item import FILE, Item
from .._judge.residue_case import SITE_RULES, Evidence, ResidueCase
from .._judge.rules.residue import TABLE
from .._judge.snapshot import Snapshot
from .._judge.view import NodeView, Site
from .._policy import Policy
from .._scan import job_notes, proc
from .._scan.residue.survey import Survey, holding
from .._schedulers import known
from .._schedulers.base import JobList
from .job_index import JobIndex

_NO_PROOF = Reason("nothing shows that it is left over", verdict=SPARED)


class Decision(NamedTuple):
    verdict: str
    why: str
    proofs: Sequence[Reason]
    objections: Sequence[Reason]  # the strongest is first


def decision_on(case: ResidueCase, key: int) -> Decision:
    proofs, objections = case.proofs.get(key, ()), case.objections.get(key, ())
    strongest = (objections or proofs or [_NO_PROOF])[0]
    return Decision(strongest.verdict, strongest.why, proofs, objections)


class ResidueAssessor:
    def __init__(
        self,
        policy: Policy,
        facts: Facts,
        protecting: Callable[[Item, Reason], str],
        doomed: Collection[int] = (),
        known_uids: Collection[int] = (),
    ) -> None:
        """``protecting`` gives the site's rule for an item with this proof. See Evidence for the last two."""
        self._policy, self._facts, self._protecting = policy, facts, protecting
        self._doomed, self._known_uids = set(doomed), known_uids
        self._site = Site(policy, known.traces_of(policy))
        self._answered = time.time() - (proc.uptime() - facts.as_of)
        self._later: Optional[JobIndex] = None
        self._has_failed = False
        self._job_directories: Set[str] = set()
        self.is_stale = False  # as in Evidence

    def learn(self, answer: Optional[JobList], survey: Survey) -> None:
        """Take a later answer about the survey's owners, or None if it failed. It can only spare more."""
        worked_in = holding(survey, answer.directories, self._policy.read_timeout) if answer else None
        self._later, self._has_failed = answer and JobIndex(answer), worked_in is None
        self._job_directories = worked_in or set()

    def judge(self, survey: Survey, snapshot: Snapshot) -> List[Decision]:
        """Return a decision for each of the survey's items."""
        if not survey.items:
            return []
        evidence = self._evidence(survey, snapshot)
        items, places = (survey.items, range(len(survey.items))) if self._policy.keep_residue else _unlike(survey)
        case = ResidueCase(items, evidence)
        decide(case, TABLE)
        if case.at_stake and case.unread == {SITE_RULES}:  # they are slow, so they are tried last
            rules = {items[key].path: self._protecting(items[key], case.proofs[key][0]) for key in case.at_stake}
            case = ResidueCase(items, evidence._replace(site_rules=rules))
            decide(case, TABLE)
        decisions = [decision_on(case, key) for key in case.subjects]
        return list(map(decisions.__getitem__, places))

    def _evidence(self, survey: Survey, snapshot: Snapshot) -> Evidence:
        facts, later, names = self._facts, self._later, self._facts.names
        noted = job_notes.owners(0 if facts.busy is None else self._answered - 1)  # the scheduler knows the older ones
        oldest = {**facts.oldest_job, **dict.fromkeys(noted.values(), FOREVER)}
        # With no scheduler to ask, whoever names the ended jobs and the idle users answers for the waiting ones.
        awaited = Waiting() if facts.busy is None else facts.awaited
        if later:
            oldest = {**dict.fromkeys(later.oldest_jobs(names, survey.users), FOREVER), **oldest}
            awaited = awaited and awaited.and_also(later.awaited(names, survey.users))
            facts = facts._replace(
                jobs=ChainMap(_revived(survey.items, facts, later), cast(Dict[str, JobFact], facts.jobs))
            )
        return Evidence(
            view=NodeView(snapshot, facts._replace(oldest_job=oldest), self._site, {}),
            answered=self._answered,
            is_stale=self.is_stale,
            doomed=self._doomed,
            known_uids=self._known_uids,
            noted_jobs=noted,
            named=survey.uses.named,
            mounted=survey.uses.mounted,
            awaited=None if self._has_failed else awaited,
            site_rules=None if self._policy.keep_residue else {},
            job_directories=self._job_directories,
        )


def _revived(items: Sequence[Item], facts: Facts, later: JobIndex) -> Dict[str, JobFact]:
    """Return the items' jobs that had ended, and that have been requeued since, wholly or in part."""
    earlier = {item.job: facts.jobs[item.job] for item in items if item.job in facts.jobs}
    now = {seen: later.fact(job.id, facts.names) for seen, job in earlier.items()}
    return {
        seen: job if job.status == LIVE else earlier[seen]._replace(has_live_part=True)
        for seen, job in now.items()
        if job.status == LIVE or job.has_live_part
    }


def _unlike(survey: Survey) -> Tuple[List[Item], Sequence[int]]:
    """Of a great many plain files, few differ in what a rule reads. Return one of each sort, and each item's place."""
    in_use: Mapping[str, object] = {**(survey.uses.named or {}), **(survey.uses.mounted or {})}
    items: List[Item] = []
    first: Dict[object, int] = {}
    places: List[int] = []
    for item in survey.items:
        is_special = item.job or item.holders or item.released or item.doubt or item.path in in_use
        key = len(places) if is_special or item.form != FILE else (item.uid, item.mode, item.changed)
        if key not in first:
            first[key] = len(items)
            items.append(item)
        places.append(first[key])
    return items, places
