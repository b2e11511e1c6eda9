"""The tests that find what belongs to the system, to the site or to this run."""

from typing import Collection, Set

from ..case import Processes
from ..decide import Result, once
from ..snapshot import SSHD, Process
from ..units import CONMON, unit_of

ROOT_CONTAINER = "system account; see reaper_stop_root_containers"
_SSH_CLIENTS = ("ssh", "ssh-agent", "sshpass")


@once
def of_this_run(case: Processes) -> Collection[int]:
    """The controller may be a compute node. Its ssh control masters are then orphans here."""
    view = case.view
    controller = view.running.get(int(view.facts.controller.partition(":")[0] or 0))
    controller = controller if controller and controller.id == view.facts.controller else None
    tops = [each for each in (*view.this_run[:1], controller) if each]
    pids = {*view.tree.downwards({each.pid: each for each in tops}), *view.tree.above(tops)}
    if controller:
        clients = [each for each in view.tree.top_down if each.uid == controller.uid and each.name in _SSH_CLIENTS]
        pids.update(each.pid for each in clients if each.start >= controller.start or not case.is_tied_to_a_job(each))
    return pids


def is_part_of_this_run(_case: Processes, _process: Process) -> Result:
    return "this run"


def has_a_system_account(case: Processes, process: Process) -> Result:
    if not (case.view.is_system(process) or process.pid == 1 or process.uid == 0):
        return None
    is_in_accused_container = process.unit and process.pid in case.proofs and unit_of(process.unit).is_container
    may_go = not case.view.is_system(process) or (is_in_accused_container and _may_be_stopped(case, process))
    if may_go and process.pid != 1 and (process.uid != 0 or case.is_tied_to_a_job(process)):
        return None
    return ROOT_CONTAINER if is_in_accused_container else "system account"


def is_a_system_service(case: Processes, process: Process) -> Result:
    """A job's process inherits the unit of the daemon that starts it, whatever a site has named that unit."""
    if process.service and not (process.service in _launchers_units(case) and case.is_tied_to_a_job(process)):
        return f"system service {process.service}"
    is_schedulers = process.name in case.view.site.services and not case.is_tied_to_a_job(process)
    return f"system service {process.name}" if is_schedulers else None


def helps_the_scheduler(case: Processes, process: Process) -> Result:
    """pbs_mom copies a job's output as the job's owner."""
    return "scheduler's helper" if process.name in case.view.site.daemons and process.uid != 0 else None


def is_a_service(case: Processes, process: Process) -> bool:
    """Whether more than its account makes it one. What a job leaves under sudo, or in a root container, is none."""
    return not has_a_system_account(case, process) or bool(is_a_system_service(case, process))


def is_accused_but_has_a_site_rule(case: Processes, process: Process) -> Result:
    """A rule that matches sshd or init must not protect every process of the node."""
    return has_a_site_rule(case, process) if process.pid in case.proofs else None


def has_a_site_rule(case: Processes, process: Process) -> Result:
    """A ``reaper_spare`` expression matches it, or cannot be decided."""
    return (case.view.snapshot.site_rules or {}).get(process.pid)


def _may_be_stopped(case: Processes, process: Process) -> bool:
    """Rootful podman's conmon runs as root whatever the container does, and so does its command to tidy up."""
    parent = case.view.tree.parent(process)
    is_podmans = process.name == CONMON or (parent and parent.name == CONMON and parent.session == process.session)
    return case.view.policy.stop_root_containers or bool(is_podmans)


@once
def _launchers_units(case: Processes) -> Set[str]:
    launchers = {*SSHD, *case.view.site.daemons, *case.view.site.services}
    return {each.service for each in case.subjects.values() if each.uid == 0 and each.name in launchers}
