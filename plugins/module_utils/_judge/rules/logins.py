"""The tests that find what a person is connected to now."""

from typing import Dict, Iterable, Set

from .. import among
from ..case import BY_CGROUP, BY_SESSION, LOGIN, Processes
from ..decide import STRAY, Result, once
from ..facts import FOREVER
from ..snapshot import Connections, End, Process


def is_in_a_terminal_login(case: Processes, process: Process) -> Result:
    """What a person detaches is theirs until they log out. pam_slurm_adopt's cgroup gives it to the job instead."""
    is_persons = any(not _is_opened_by_a_job(case, each) for each in case.view.origin(process).terminals)
    return "login with a terminal" if is_persons and not case.is_accused_by_a_cgroup(process) else None


def is_in_a_connected_login(case: Processes, process: Process) -> Result:
    """A person may be at the other end of its ssh connection. They can have got a job's id in its tmux, or a file."""
    view, basis = case.view, case.basis(process)
    if not basis or basis.rank == BY_CGROUP or not view.may_be_a_persons_connection(process):
        return None
    is_untagged = basis.verdict == STRAY or basis.rank >= BY_SESSION
    may_be_typed = is_untagged or process.multiplexed or view.came_from_another_known_host(process)
    return "login that is still connected" if may_be_typed else None


def has_a_person_attached(case: Processes, server: Process) -> Result:
    """A client of tmux or screen hands its terminal to the server."""
    return (
        f"a person is attached to {server.name}"
        if _terminals_of(case, [server.pid]) & _persons_terminals(case)
        else None
    )


def accused_near_persons(case: Processes) -> Iterable[int]:
    return case.proofs if _logged_in_since(case) else ()


def may_be_a_persons_pane(case: Processes, process: Process) -> Result:
    """What a person starts in a job's tmux has that job's evidence and origin, even after it has left its pane."""
    server = among.in_servers(case).get(process.pid)
    if process.start <= _logged_in_since(case).get(process.uid, FOREVER) or server is process:
        return None
    has_left_one = process.multiplexed and process.ppid == 1 and process.uid in _owners_of_servers(case)
    return "its owner is logged in, and may have started it in a pane" if server or has_left_one else None


@once
def _owners_of_servers(case: Processes) -> Set[int]:
    return {case.subjects[pid].uid for pid in among.servers(case)}


@once
def _logged_in_since(case: Processes) -> Dict[int, int]:
    """Return, by uid, when the oldest login that is connected to a person began."""
    logins = [case.subjects[pid] for pid in case.objections if case.objection(pid, LOGIN)]
    return {each.uid: each.start for each in sorted(logins, key=lambda each: -each.start)}


def _is_opened_by_a_job(case: Processes, leader: Process) -> bool:
    """A person's shell can replace itself with one that has a job's variables, so those alone do not tell."""
    view = case.view
    is_over_ssh = view.origin(leader).is_connected
    return leader.pid in case.claims and is_over_ssh and not view.may_be_a_persons_connection(leader)


@once
def _persons_terminals(case: Processes) -> Set[End]:
    leaders = (case.subjects[pid] for pid in case.objections if case.objection(pid, LOGIN))
    terminals = {each.session for process in leaders for each in case.view.origin(process).terminals}
    return _terminals_of(case, (pid for pid, each in case.subjects.items() if each.session in terminals))


def _terminals_of(case: Processes, pids: Iterable[int]) -> Set[End]:
    connections = case.view.snapshot.connections or Connections()
    return {end for pid in pids for end in connections.uses.get(pid, ()) if end[1] == "master"}
