"""The tests that find the processes whose needs must be kept. The relations find what those needs are."""

from typing import Set, Tuple

from ..case import COLLATERAL, IN_USE, Processes, live_work, may_have_users
from ..decide import SPARED, Reason, Result, once, strongest
from ..facts import RemoteUse
from ..snapshot import POLLS, TCP, Connections, Process, mark_of


def may_have_an_unseen_client(case: Processes, _process: Process) -> Result:
    return "it may have a client that this run cannot see" if may_have_users(case) else None


def is_a_user(case: Processes, process: Process) -> Result:
    job = next(filter(None, (each.job for each in case.objections.get(process.pid, ()))), "")
    return f"in use by process {process.pid} ({process.name})" + (f" of job {job}" if job else "")


def is_used_from_another_node(case: Processes, process: Process) -> Result:
    why = (case.view.facts.remote_use or RemoteUse()).kept.get(process.id)
    return why and Reason(why, channel=TCP)


def has_an_unknown_remote_client(case: Processes, process: Process) -> Result:
    """Nobody has looked into it, as when it has connected during the grace. A waiting job may have begun since."""
    cleared, idle_peers = _known_clients(case)
    links = (case.view.snapshot.connections or Connections()).remote.get(process.pid, ())
    new = [each for each in links if each.is_incoming and mark_of(each) not in cleared]
    peers = [each.peer for each in new if each.peer not in idle_peers or case.view.owner_may_be_busy(process)]
    return Reason(f"may be in use by a live job, from {peers[0]}", channel=TCP) if peers else None


def may_be_polled(case: Processes, server: Process) -> Result:
    """A closed connection does not tell whose it was."""
    view, oldest = case.view, case.view.oldest_job_of(None)
    closed = (view.snapshot.connections or Connections()).closed[server.pid]
    polls = sum(oldest is not None and view.facts.as_of - each <= oldest for each in closed)
    why = "may be in use by a live job on its own node, which connects now and then"
    return Reason(why, channel=TCP) if polls >= POLLS else None


def is_live_work(case: Processes, process: Process) -> Result:
    return _needs(process, live_work(case)[process.pid])


def stays(case: Processes, process: Process) -> Result:
    reason = strongest(case.objections.get(process.pid)) or Reason("no job claims it", verdict=SPARED)
    use = case.objection(process.pid, IN_USE)
    return _needs(process, reason)._replace(channel=use.channel if use else "")


@once
def _known_clients(case: Processes) -> Tuple[Set[str], Set[str]]:
    use = case.view.facts.remote_use or RemoteUse()
    return {use.cleared[at : at + 8] for at in range(0, len(use.cleared), 8)}, set(use.idle_peers.split())


def _needs(process: Process, reason: Reason) -> Reason:
    why = f"needed by process {process.pid}, which is {reason.verdict}: {reason.why}"
    return Reason(reason.why if reason.rule == COLLATERAL else why, reason.job, reason.verdict)
