"""The epilog's look at the clients on other nodes. It asks the scheduler only if its job's leftovers have some."""

import time

from .._assess import alone
from .._assess.places import names_of
from .._errors import ReaperError
from .._judge.facts import Facts, RemoteUse, same_job
from .._scan import callers, memory, names
from .steps import Hook, log_error

_ENDING = ("COMPLETING", "E")


def with_remote_use(hook: Hook, facts: Facts, job_id: str) -> Facts:
    """Where the answer is missing, every leftover that another host may be using is left to a sweep."""
    assessor = hook.assessor()
    assessor.judge(hook.scanner.scan(), facts._replace(remote_use=None), memory.recall())
    links = assessor.links(callers.recent())
    if links and links["callers"]:
        links = assessor.links(callers.watch(max(min(callers.WATCH, (hook.deadline - time.monotonic()) / 4), 0)))
    if not links:
        return facts
    try:
        scheduler = hook.connect_for_a_small_job(len(links["peers"].split()))
        listing = scheduler.jobs()
        nodes = list(map(names_of, scheduler.nodes()))
    except ReaperError as error:
        log_error(f"the leftovers of job {job_id} that other hosts may be using are left to a sweep: {error}")
        why = "another host may be using it, and the scheduler was not asked"
        return facts._replace(remote_use=RemoteUse({key: why for row in links["services"] for key in row["keeps"]}))
    # The job is still listed while its epilog runs. So is a job that has only given this node up.
    others = [job for job in listing.jobs if not (same_job(job.id, job_id) and job.state in _ENDING)]
    users = names.of_users((row["uid"] for row in links["services"]), hook.policy.read_timeout)
    return facts._replace(remote_use=alone.by_job_list(links, facts, listing._replace(jobs=others), nodes, users))
