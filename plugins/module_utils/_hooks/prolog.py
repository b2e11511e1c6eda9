"""The prolog: it notes that its job has begun, and refuses the job if a killed process has survived."""

import os
import sys
import time

from .._errors import PROLOG_REFUSES, ReaperError
from .._scan import job_notes
from .steps import Hook, log_error


def run(hook: Hook) -> int:
    owner = os.environ.get(hook.traces.owner_variable, "")
    if owner.isdigit():  # on PBS, every node of a job has its job file
        for job in hook.job_ids()[:1]:
            job_notes.add(job, int(owner))
    return _refuse_beside_survivors(hook)


def _refuse_beside_survivors(hook: Hook) -> int:
    from .._scan import memory, proc

    killed = [key for key, saved in memory.recall().items() if saved.killed_at is not None]
    if not killed:
        memory.prune()
        return 0
    from .._assess import node_facts
    from .._judge.snapshot import Snapshot
    from .._kill.targets import KillOrder

    if not (hook.scheduler.may_refuse(sys.argv[0]) or hook.detach()):
        return 0
    if not hook.may_wait:
        hook.deadline = time.monotonic()
    results = hook.kill(
        node_facts.from_job_ids(Snapshot({}, 0), (), proc.uptime()), KillOrder(killed, judged_at=proc.uptime())
    )
    # No cap: Slurm drains the node when its prolog fails, and a reason of ours lets a sweep return it.
    return PROLOG_REFUSES if hook.drain(results, None) and _job_is_starting(hook) else 0


def _job_is_starting(hook: Hook) -> bool:
    """A job that is already running keeps its drained node. So it does if the scheduler cannot say."""
    try:
        return all(map(hook.connect().is_starting, hook.job_ids()[:1]))
    except ReaperError as error:
        log_error(f"the job was let through, because it may already be running: {error}")
        return False
