"""The tests on containers and users' units. Most are tried on one accused process of each."""

from typing import Optional

from ..among import accused_units
from ..case import BY_UNIT, Processes
from ..decide import LIVE, Reason, Result, once
from ..facts import FOREVER
from ..snapshot import Description, Process
from ..units import CONMON, KUBERNETES, PODMAN, Unit, founders, main_process, unit_of
from ..view import NodeView


def has_a_silent_manager(case: Processes, process: Process) -> Result:
    """The unit can be neither checked nor stopped."""
    fault = _described(case, process).fault
    return fault and Reason(fault, case.proofs[process.pid][0].job)


def is_an_orchestrators(case: Processes, process: Process) -> Result:
    name = _described(case, process).orchestrator or (
        "Kubernetes" if unit_of(process.unit).manager == KUBERNETES else ""
    )
    return name and f"run by {name}"


def was_not_started_by_the_job(case: Processes, process: Process) -> Result:
    if any(map(case.proof, founders(case.view.units[process.unit]))):
        return None
    return f"in a {unit_of(process.unit).noun} that the job did not start"


def is_partly_out_of_reach(case: Processes, process: Process) -> Result:
    if all(map(case.view.snapshot.is_in_reach, case.view.units[process.unit])):
        return None
    return Reason(f"only root can see all of its {unit_of(process.unit).noun}", case.proofs[process.pid][0].job)


def may_have_a_borrowed_id(case: Processes, process: Process) -> Result:
    """The unit's own settings do not name the job."""
    unit, described = unit_of(process.unit), (case.view.snapshot.units or {}).get(process.unit)
    carried = {job for each in founders(case.view.units[process.unit]) for _, job in each.tags}
    if not described or not carried or not carried.isdisjoint(described.jobs) or _caller_is_known(case, unit):
        return None
    if unit.is_service and described.is_managed and described.is_running:
        return "its unit does not set the job's id, which may come from import-environment"
    return "the job's id may come from its image" if unit.is_container and not described.fault else None


def was_started_again(case: Processes, process: Process) -> Result:
    """The id is stored with the unit, and anybody's start brings it back."""
    unit = unit_of(process.unit)
    is_by_hand = _described(case, process).started_by_hand and not _caller_is_known(case, unit)
    return f"somebody has started its {unit.noun} again" if is_by_hand else None


def may_be_a_live_jobs_container(case: Processes, process: Process) -> Result:
    view, unit, main = case.view, unit_of(process.unit), main_process(case.view.units[process.unit])
    if not unit.is_container or _caller_is_known(case, unit) or not _job_could_have_reached(view, unit, main):
        return None
    oldest, sign = view.oldest_job_of(None), _oldest_sign_of_live_jobs(case)
    # The node's own clock needs no margin. It counts if the oldest job's first process is still here.
    is_older = not unit.uid and oldest is not None and sign is not None and view.age(main) > max(sign, 0)
    if is_older and not (sign or 0) + view.policy.clock_margin < (oldest or 0) < FOREVER:
        return None
    return "a live job may have started its container, with an id that it had stored"


def may_have_been_started_by_exec(case: Processes, process: Process) -> Result:
    """What a live job starts in a container inherits the container's variables."""
    view, unit, members = case.view, unit_of(process.unit), case.view.units[process.unit]
    main, parent = main_process(members), view.tree.parent(process)
    if (
        not unit.is_container
        or main.pid not in case.proofs
        or process.session in {each.session for each in founders(members)}
    ):
        return None
    # What an exec leaves behind is adopted by the container's first process.
    is_top = not parent or parent.unit != process.unit or parent.pid == main.pid or parent.name == CONMON
    # An exec's conmon has its caller's variables, so they tell.
    is_explained = any(each and each.name == CONMON and each.tags for each in (process, parent))
    if is_top and not is_explained and process.pid in case.proofs and _job_could_have_reached(view, unit, process):
        return f"a live job may have started process {process.pid} in it"
    return None


def has_an_innocent_dependent(case: Processes, process: Process) -> Result:
    """systemd would stop that unit too."""
    unit, accused = unit_of(process.unit), {case.subjects[pid].unit for pid in accused_units(case)}
    names = [name for name in _described(case, process).dependents if unit._replace(id=name).key not in accused]
    return f"needed by the unit {names[0]}" if names else None


def _described(case: Processes, process: Process) -> Description:
    return (case.view.snapshot.units or {}).get(process.unit) or Description()


def _caller_is_known(case: Processes, unit: Unit) -> bool:
    """Whether a container has evidence that only the one who started it this time can have given it."""
    first = case.view.units[unit.key][0]
    proof = case.proof(first)
    if not (proof and unit.is_container):
        return False
    is_monitor = unit.manager == PODMAN and first.name == CONMON and proof.rank != BY_UNIT
    return is_monitor or case.is_accused_by_a_cgroup(first) or first.pid in case.view.saved


@once
def _oldest_sign_of_live_jobs(case: Processes) -> Optional[float]:
    """Return the age of the oldest process of a live job, or None if an owner of one has no process here."""
    signs = [case.subjects[pid] for pid in case.claims_by_status[LIVE]]
    if not {each.uid for each in signs}.issuperset(case.view.facts.oldest_job):
        return None
    return max(map(case.view.age, signs), default=None)


def _job_could_have_reached(view: NodeView, unit: Unit, process: Process) -> bool:
    """A rootful manager serves every user, and does not say who asked."""
    if view.age(process) < 0:
        return True
    if unit.uid == 0 and view.any_job_could_have_started(process, view.policy.clock_margin):
        return True
    return view.live_job_could_have_started(process._replace(uid=unit.uid or process.uid))
