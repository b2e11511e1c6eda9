"""``reaper_overrule``: the one way in which an objection is taken away."""

from typing import Dict, List, Set, Tuple

from .case import IN_USE, LOGIN, NEWER, SHARED_SERVER, Processes
from .decide import LEFTOVER, SPARED, Reason, once
from .facts import ENDED
from .rules.units import may_have_been_started_by_exec
from .snapshot import Process

VETOES = (IN_USE, SHARED_SERVER, LOGIN)


def drop_objections(case: Processes) -> None:
    """Call this after each stage, so that later stages do not build on what does not count."""
    if not case.view.facts.overrule.jobs:
        return
    kept: Dict[int, List[Reason]] = {}
    for pid, objections in case.objections.items():
        for each in objections:
            if _is_dropped(case, case.subjects[pid], each):
                case.overruled.setdefault(pid, set()).add(each.rule)
            else:
                kept.setdefault(pid, []).append(each)
    case.objections = kept


def overruled_for(case: Processes, process: Process) -> Tuple[str, ...]:
    """Return the vetoes that would have held, here or from another node."""
    elsewhere = [IN_USE] if process.id in _overruled_elsewhere(case) else []
    return tuple(sorted({*case.overruled.get(process.pid, ()), *elsewhere}))


def is_overruled(case: Processes, process: Process, veto: str) -> bool:
    overrule, proof = case.view.facts.overrule, case.proof(process)
    is_chosen = veto in overrule.vetoes and veto in VETOES and proof is not None and proof.job in overrule.jobs
    return is_chosen and is_overrulable(case, process)


def is_overrulable(case: Processes, process: Process) -> bool:
    """Whether it is an ended job's, and can be neither live work nor what a live job has started."""
    view, proof = case.view, case.proof(process)
    if not proof or proof.verdict != LEFTOVER:
        return False
    if proof.job in _unended(case):  # it is of a requeued job's earlier run
        return False
    if any(each.verdict != SPARED or each.rule == NEWER for each in case.objections.get(process.pid, ())):
        return False
    is_newborn = view.age(process) < 0 and view.owner_may_be_busy(process)
    is_execs = process.unit and may_have_been_started_by_exec(case, process)
    return not (is_newborn or is_execs or view.live_job_could_have_started(process))


@once
def _overruled_elsewhere(case: Processes) -> Set[str]:
    use = case.view.facts.remote_use
    return set(use.overruled if use else ())


@once
def _unended(case: Processes) -> Set[str]:
    return {each.id for each in case.view.facts.jobs.values() if each.status != ENDED}


def _is_dropped(case: Processes, process: Process, objection: Reason) -> bool:
    """What is kept from other nodes in spite of the overruling is needed there by something that stays."""
    use = case.view.facts.remote_use
    is_kept = objection.rule == IN_USE and use is not None and case.subjects[objection.source].id in use.kept
    return not is_kept and is_overruled(case, process, objection.rule)
