"""The tests that find people who are logged in, and servers that a user's later jobs reuse."""

from typing import Dict, Iterable, Set, Tuple

from .. import among
from ..case import BY_SESSION, Processes
from ..decide import STRAY, Result, once
from ..snapshot import SSHD, Process


def in_terminal_logins(case: Processes) -> Iterable[int]:
    """What a person detaches stays in the login's audit session."""
    terminals = [each for each in case.subjects.values() if each.terminal and not _is_opened_by_a_job(case, each)]
    sessions = {(each.uid, each.audit_session) for each in terminals if each.audit_session >= 0}
    if not sessions:
        return [each.pid for each in terminals]
    detached = [each for each in case.subjects.values() if (each.uid, each.audit_session) in sessions]
    return [each.pid for each in terminals + detached]


def is_in_a_terminal_login(case: Processes, process: Process) -> Result:
    return None if case.is_accused_by_a_cgroup(process) else "login with a terminal"


def is_connected_from_outside(case: Processes, process: Process) -> Result:
    sshd, basis = case.view.ssh_above.get(process.pid), case.basis(process)
    if sshd and basis and (basis.verdict == STRAY or basis.rank == BY_SESSION) and case.view.is_from_outside(sshd):
        return "login that is still connected"
    return None


def is_a_wanted_server(case: Processes, process: Process) -> Result:
    """A job that began after the scheduler was asked may have nothing on this node but a process below the server."""
    view = case.view
    is_used = process.uid in (view.facts.busy or ()) and (view.age(process) < 0 or process.pid in _above_newborns(case))
    return f"shared server {process.name}" if view.owner_has_job(process) or is_used else None


def near_wanted_servers(case: Processes) -> Iterable[int]:
    return case.subjects if _wanted_servers(case) else ()


def has_left_a_wanted_server(case: Processes, process: Process) -> Result:
    """What a live job starts in an old job's tmux keeps that job's evidence, even after it has left its pane."""
    servers = _wanted_servers(case)
    if process.tags and not process.multiplexed:
        return None
    server = next(
        filter(None, (servers.get((process.uid, each)) for each in process.tags or process.cgroup_jobs)), None
    )
    return f"shared server {server.name}" if server and case.view.live_job_could_have_started(process) else None


def is_an_ssh_connection_that_may_be_shared(case: Processes, process: Process) -> Result:
    """Its other end may be a control master."""
    return "ssh connection that may be shared" if process.name in SSHD and case.view.owner_has_job(process) else None


def _is_opened_by_a_job(case: Processes, process: Process) -> bool:
    view = case.view
    leader = view.running.get(process.session, process)
    parent = view.tree.parent(leader)
    if not (leader.pid in case.claims or case.is_tied_to_a_job(leader)):
        return False
    # A person's shell can replace itself with one that has a job's variables.
    return not (parent and (parent.name == "login" or (parent.name in SSHD and view.is_from_outside(parent))))


@once
def _above_newborns(case: Processes) -> Set[int]:
    return set(case.view.tree.above([case.subjects[pid] for pid in case.view.newborns]))


@once
def _wanted_servers(case: Processes) -> Dict[Tuple[int, object], Process]:
    """Return them by their uid and each piece of their evidence."""
    wanted = [case.subjects[pid] for pid in among.servers(case) if is_a_wanted_server(case, case.subjects[pid])]
    return {(each.uid, trace): each for each in wanted for trace in (*each.tags, *each.cgroup_jobs)}
