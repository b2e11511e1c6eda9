"""The tests that find the servers which a user's later jobs reuse, such as tmux, and the work of those jobs in them."""

from typing import Dict, Iterable, Set, Tuple

from .. import among
from ..case import Processes
from ..decide import Result, once
from ..snapshot import SSHD, Process


def is_wanted(case: Processes, server: Process) -> Result:
    return f"shared server {server.name}" if case.view.owner_has_job(server) else None


def may_be_a_live_jobs_work(case: Processes, process: Process) -> Result:
    """A live job could have started it, or something below it. An older pane is judged by itself."""
    return f"shared server {among.in_servers(case)[process.pid].name}" if process.pid in _new_work(case) else None


def near_wanted_servers(case: Processes) -> Iterable[int]:
    return case.subjects if _wanted_servers(case) else ()


def has_left_a_pane(case: Processes, process: Process) -> Result:
    """What a live job starts in an old job's tmux keeps that job's evidence, even after it has left its pane."""
    if process.tags and not process.multiplexed:
        return None
    servers = (_wanted_servers(case).get((process.uid, each)) for each in process.tags or process.cgroup_jobs)
    server = next(filter(None, servers), None)
    return f"shared server {server.name}" if server and _may_be_new(case, process) else None


def may_have_come_from_a_server(case: Processes, process: Process) -> Result:
    """What a live job starts in an old job's tmux, or its other servers, takes that job's id along to other nodes."""
    view, parent = case.view, case.view.tree.parent(process)
    # Any ssh command may still be connected as its job ends, so that counts only beside a job that is known.
    is_connected = parent and parent.name in SSHD and (view.facts.busy is not None or view.owner_has_job(process))
    has_a_sign = is_connected or (view.origin(process).peers and (process.multiplexed or view.came_late(process)))
    if not (has_a_sign and process.tags) or case.is_accused_by_a_cgroup(process) or _has_a_dead_peer(case, process):
        return None
    return "its job id came over ssh, and may be a shared server's there" if _may_be_new(case, process) else None


def is_an_ssh_connection_that_may_be_shared(case: Processes, process: Process) -> Result:
    """Its other end may be a control master, unless that node has crashed."""
    view = case.view
    if process.name not in SSHD or _has_a_dead_peer(case, process):
        return None
    may_be_reused = view.owner_has_job(process) or view.oldest_job_that_reaches(process) is not None
    return "ssh connection that may be shared" if may_be_reused else None


def _has_a_dead_peer(case: Processes, process: Process) -> bool:
    return not set(case.view.facts.dead_peers).isdisjoint(case.view.origin(process).peers)


def _may_be_new(case: Processes, process: Process) -> bool:
    """A job that began after the scheduler was asked may have nothing on this node but this process."""
    view = case.view
    is_newborn = view.age(process) < 0 and process.uid in (view.facts.busy or ())
    return is_newborn or view.live_job_could_have_started(process)


@once
def _new_work(case: Processes) -> Set[int]:
    new = [case.subjects[pid] for pid in among.in_servers(case) if _may_be_new(case, case.subjects[pid])]
    return {*(each.pid for each in new), *case.view.tree.above(new)}


@once
def _wanted_servers(case: Processes) -> Dict[Tuple[int, object], Process]:
    """Return them by their uid and each piece of their evidence."""
    servers = [case.subjects[pid] for pid in among.servers(case)]
    wanted = [each for each in servers if is_wanted(case, each) or each.pid in _new_work(case)]
    return {(each.uid, trace): each for each in wanted for trace in (*each.tags, *each.cgroup_jobs)}
