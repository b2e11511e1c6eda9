"""The jobs that an admin has narrowed a run to."""

import re
from typing import Collection, List, Optional

from .._errors import ReaperError
from .._judge.facts import FOREIGN, LIVE, Facts, same_job
from .._scan import summaries
from .._scan.summaries import Summary
from .job_index import JobIndex

_ALIAS = r"[0-9]+[_+][0-9]+"


def refuse_live(job_ids: Collection[str], index: JobIndex, option: str) -> None:
    for job_id in job_ids:
        job = index.fact(job_id)
        if job.status == LIVE:
            raise ReaperError(f"{option}: job {job_id} is {job.state}; cancel it, or wait until it has ended")
        if job.status == FOREIGN and not re.fullmatch(_ALIAS, job_id):
            raise ReaperError(f"{option}: {job_id} is not the id of a job of this scheduler")


def on_a_node(job_ids: Collection[str], summary: Summary, facts: Facts, index: Optional[JobIndex]) -> List[str]:
    """Return the named jobs as this node's verdicts will write them."""
    named = {index.fact(job_id).id if index else job_id for job_id in job_ids}
    aliases = summaries.aliases(summary["jobs"])
    for seen, job in facts.jobs.items():
        if (
            seen in job_ids
            or aliases.get(seen) in job_ids
            or (index is None and any(same_job(seen, each) for each in job_ids))
        ):
            named.add(job.id)
    named.update(each.job for each in facts.allocations if not set(job_ids).isdisjoint(each.aliases))
    return sorted(named)
