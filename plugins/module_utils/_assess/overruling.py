"""Chooses the ended jobs on one node for which some vetoes do not count."""

from typing import Collection, Optional, Sequence, Set

from .._errors import ReaperError
from .._judge.facts import ENDED, Facts, Overrule


def with_overrule(
    facts: Facts, vetoes: Sequence[str], jobs: Optional[Collection[str]], after: Optional[float], by: str
) -> Facts:
    """``jobs`` are named as verdicts name them. A job whose end is not known does not pass ``after``."""
    if jobs is None and not after:
        raise ReaperError("an overruling must be narrowed to some jobs, or to those that ended some time ago")
    chosen = [
        job
        for job in sorted(ended_jobs(facts))
        if (jobs is None or job in jobs) and (not after or facts.ends.get(job, 0) >= after)
    ]
    return facts._replace(overrule=Overrule(list(vetoes), chosen, by))


def ended_jobs(facts: Facts) -> Set[str]:
    ended = {each.id for each in facts.jobs.values() if each.status == ENDED}
    return ended.union(each.job for each in facts.allocations)
