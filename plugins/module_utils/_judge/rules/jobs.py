"""The tests that find a live job's own work, and what may be that."""

from typing import Collection, Set

from ..case import BY_CGROUP, LIVE_JOB, Processes, above_live_jobs
from ..claims import IN_DOUBT, LATER
from ..decide import LIVE, Reason, Result, once, spread
from ..facts import ENDED
from ..relations import FORKS, HELPERS
from ..snapshot import SSHD, Process
from .services import helps_the_scheduler


def has_a_live_jobs_evidence(case: Processes, process: Process) -> Result:
    """Its cgroup, its variables or a step daemon above it name a job that has not ended."""
    return _claim(case, process, LIVE)


def may_serve_its_own_users_job(case: Processes, process: Process) -> Result:
    """The ended job is another user's. A daemon such as MPS's passes its evidence on to the servers that it starts."""
    view, job = case.view, case.claims_by_status[ENDED][process.pid].job
    if not view.owner_has_job(process) or view.is_system(process):
        return None
    above = (
        each for each in view.tree.ancestors(process) if each.daemon_job is None and each.tags == process.tags != ()
    )
    is_anothers = process.job_owner not in (-1, process.uid) or process.uid in view.job(job).strangers
    if (is_anothers or any(each.uid != process.uid for each in above)) and view.live_job_could_have_started(process):
        return f"job {job} was another user's, and a live job of its own user could have started it"
    return None


def was_launched_by_the_daemon(case: Processes, process: Process) -> Result:
    """pbs_mom does not say for which job it has started a process."""
    view = case.view
    daemon = view.daemon_above.get(process.pid) or view.daemon_above.get(process.session)
    if not daemon or daemon.daemon_job != "" or view.is_system(process) or process.pid in _helpers(case):
        return None
    if process.pid not in case.claims and process.pid not in view.saved:
        may_be_live = not case.is_tied_to_a_job(view.tree.parent(process))
    else:  # by the time of its epilog, pbs_mom has killed what it started for that run
        is_next_run = view.facts.in_epilog and process.state != "D" and process.pid not in view.saved
        may_be_live = is_next_run or view.owner_has_job(process) or view.facts.own_jobs_only
    return "descends from the scheduler's daemon" if may_be_live else None


def is_above_a_live_jobs_process(case: Processes, process: Process) -> Result:
    below = above_live_jobs(case)[process.pid]
    theirs = case.objection(below.pid, LIVE_JOB)
    if not theirs or case.objection(process.pid, LIVE_JOB) or not case.is_a_users(process):
        return None
    return Reason(f"above process {below.pid}, which is live: {theirs.why}", theirs.job)


def may_hold_a_live_job(case: Processes, process: Process) -> Result:
    """It is a client of the scheduler, such as salloc. The variables that it carries say nothing of that job."""
    view = case.view
    if view.is_system(process):
        return None
    is_busy = view.owner_may_be_busy(process) or view.age(process) < 0
    return f"{process.name} may hold one of its owner's live jobs" if is_busy else None


def names_a_job_in_doubt(case: Processes, process: Process) -> Result:
    """The job is another cluster's, or the scheduler's list lacks it while a node's daemon has it."""
    return _claim(case, process, IN_DOUBT)


def may_be_a_hidden_steps(case: Processes, process: Process) -> Result:
    if process.pid in _this_run(case) or not case.is_a_users(process):
        return None
    matters = process.pid in case.proofs or not process.terminal
    return "its parent is hidden, and may be a live job's step daemon" if matters else None


def may_have_a_live_jobs_variables(case: Processes, process: Process) -> Result:
    """It may name a live job, unless other evidence settles the matter."""
    if process.service or process.pid in _this_run(case) or not case.is_a_users(process):
        return None
    view, proof = case.view, case.proof(process)
    if (proof and proof.rank == BY_CGROUP) or process.pid in view.saved:
        return None
    if case.is_tied_to_a_job(process) and not view.live_job_could_have_started(process):
        return None
    if process.unreadable == "blocked":
        return f"reading its environment blocked (state {process.state})"
    return None if process.name in SSHD else "only root may read its environment"


def is_of_a_later_run(case: Processes, process: Process) -> Result:
    """Its job has started again since the scheduler answered."""
    return _claim(case, process, LATER)


def is_no_fork_of_an_older_leftover(case: Processes, process: Process) -> Result:
    """A job that began after the scheduler answered may have started it, unless it was forked by an older leftover."""
    return None if process.pid in _older_leftovers_and_their_forks(case) else "newer than the answer"


def _claim(case: Processes, process: Process, status: str) -> Result:
    claim = case.claims_by_status[status][process.pid]
    return Reason(claim.why, claim.job)


@once
def _this_run(case: Processes) -> Set[int]:
    """An unreadable login above this run would cast doubt on everything."""
    return {each.pid for each in case.view.this_run}


@once
def _helpers(case: Processes) -> Collection[int]:
    tops = [pid for pid, each in case.subjects.items() if helps_the_scheduler(case, each)]
    return spread(case, dict.fromkeys(tops, Reason("", verdict=LIVE)), [HELPERS])


@once
def _older_leftovers_and_their_forks(case: Processes) -> Collection[int]:
    """An orphan keeps the session and the family that it was born in."""
    view = case.view
    accused = [case.subjects[pid] for pid in case.proofs]
    older = [each for each in accused if view.age(each) >= 0 or each.pid in view.saved]
    sessions = {each.session for each in older} - {0}
    families = {*view.facts.families, *(each.family for each in older)} - {0}
    for process in accused:
        parent = view.tree.parent(process)
        is_orphan = not parent or not (
            parent.name in SSHD or parent.pid in case.proofs or parent.daemon_job is not None
        )
        if is_orphan and (process.session in sessions or process.family in families):
            older.append(process)
    return spread(case, {each.pid: case.proofs[each.pid][0] for each in older}, [FORKS])
