"""The tests that find what a person is connected to now."""

from typing import Iterable, Set

from ..case import BY_SESSION, LOGIN, Processes
from ..decide import STRAY, Result, once
from ..snapshot import Connections, End, Process


def is_in_a_terminal_login(case: Processes, process: Process) -> Result:
    """What a person detaches is theirs until they log out. pam_slurm_adopt's cgroup gives it to the job instead."""
    is_persons = any(not _is_opened_by_a_job(case, each) for each in case.view.origin(process).terminals)
    return "login with a terminal" if is_persons and not case.is_accused_by_a_cgroup(process) else None


def is_in_a_connected_login(case: Processes, process: Process) -> Result:
    """It has no job's evidence of its own, and a person may be at the other end of its ssh connection."""
    basis = case.basis(process)
    is_untagged = basis and (basis.verdict == STRAY or basis.rank >= BY_SESSION)
    return "login that is still connected" if is_untagged and case.view.may_be_a_persons_connection(process) else None


def has_a_person_attached(case: Processes, server: Process) -> Result:
    """A client of tmux or screen hands its terminal to the server."""
    return (
        f"a person is attached to {server.name}"
        if _terminals_of(case, [server.pid]) & _persons_terminals(case)
        else None
    )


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
