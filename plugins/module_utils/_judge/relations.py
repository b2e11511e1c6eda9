"""The ways in which a proof or an objection spreads from one process to others. Each is defined here, once."""

import re
from typing import Dict, Iterable, Iterator, List, Set, Tuple

from .among import accused_units
from .case import Processes, above_live_jobs, live_work, may_have_users, sessions
from .decide import STRAY, Link, Relation, Step, once
from .snapshot import SOCKET, SSHD, TCP, Connections, Description, Process
from .unit_clients import driven_by
from .units import PODMAN, unit_of

_NEW_SESSION = r"(\S*/)?tmux( -[2uv]+| -[LSf] \S+)*($| new(-session)?\b(?!.* (-\w*[At]|;)))"  # with no old one to join
# They serve all of a user's rootless containers, from outside them.
_ROOTLESS_HELPERS = ("pasta", "passt", "slirp4netns", "rootlessport", "aardvark-dns", "fuse-overlayfs", "catatonit")


def _children(case: Processes, step: Step) -> Iterable[Link]:
    """Its children."""
    return _to(case.view.tree.children(case.at(step)))


def _heirs(case: Processes, step: Step) -> Iterable[Link]:
    """Its children with the same owner and unit. Of sshd's, only those that no live job could have asked for."""
    view, parent = case.view, case.at(step)
    heirs = [each for each in view.tree.children(parent) if each.uid == parent.uid and parent.unit in ("", each.unit)]
    if parent.name in SSHD:
        heirs = [each for each in heirs if step.reason.verdict != STRAY and not view.live_job_could_have_started(each)]
    return _to(each for each in heirs if each.daemon_job is None)


def _below(case: Processes, step: Step) -> Iterable[Link]:
    """Its children, and the orphans in a session that it began. A tag on root's sshd says nothing of other users."""
    view, process, source = case.view, case.at(step), case.subjects[step.reason.source]
    below = list(view.tree.children(process))
    if not (below or view.began_its_session(process)):
        return ()
    if view.began_its_session(process):
        members = (case.subjects[pid] for pid in sessions(case)[process.session])
        below += [each for each in members if each.start >= process.start]
    # A user's job keeps its work under sudo or in a container.
    is_everybodys = view.is_system(source) and not source.daemon_job
    return _to(each for each in below if not is_everybodys or each.uid == source.uid)


def _above(case: Processes, step: Step) -> Iterable[Link]:
    """Its parent."""
    parent = case.view.tree.parent(case.at(step))
    return [Link([parent.pid], step.channel)] if parent else ()  # it may well hold the pipe that led to its child


def _helpers(case: Processes, step: Step) -> Iterable[Link]:
    """Its children with the same owner and no job variables."""
    parent = case.at(step)
    return _to(each for each in case.view.tree.children(parent) if each.uid == parent.uid and not each.tags)


def _forks(case: Processes, step: Step) -> Iterable[Link]:
    """Its accused children. sshd does not fork of its own accord: it starts what its client asks for."""
    parent = case.at(step)
    return (
        () if parent.name in SSHD else _to(each for each in case.view.tree.children(parent) if each.pid in case.proofs)
    )


def _servers(case: Processes, step: Step) -> Iterator[Link]:
    """Its servers, and whoever is at the other end of its pipes. Never back through the channel that led to it."""
    process, connections = case.at(step), case.view.snapshot.connections
    if connections and may_have_users(case) and _speaks_for_itself(case, process):
        for end in connections.uses.get(process.pid, ()):
            # sshd's pipes lead to the sessions of any job. Only a port that it forwards is in use.
            if end[0] != step.channel and (
                process.name not in SSHD or (end[0].startswith(TCP) and _is_a_jobs_tunnel(case, process))
            ):
                holders = connections.holders.get(end, ())
                if any(pid != step.key for pid in holders):  # a program may talk to itself through a pipe
                    yield Link(filter(case.subjects.__contains__, holders), end[0], end)


def _same_service(case: Processes, step: Step) -> Iterator[Link]:
    """The leftovers of its job at the other end of its sockets: a used server's other clients are its workers."""
    process = case.at(step)
    if step.is_use and process.pid in _sockets(case):
        job = case.job_of_service(process)
        for channel, pids in _sockets(case)[process.pid]:
            others = [each for each in map(case.subjects.__getitem__, pids) if each.uid == process.uid]
            yield Link([each.pid for each in others if not job or case.job_of_service(each) in ("", job)], channel)


def _parts(case: Processes, step: Step) -> Iterable[Link]:
    """The children and orphans of a server, which is not whole without them. Whoever starts live work is a server."""
    process = case.at(step)
    if process.pid not in case.proofs or process.name in SSHD or not _speaks_for_itself(case, process):
        return ()
    # A pane needs its tmux, which holds its terminal, but not the other panes.
    if process.pid in (case.view.snapshot.servers or ()) and process.pid not in _servers_with_a_client(case):
        return ()
    children = [each.pid for each in case.view.tree.children(process)]
    if step.is_use:  # they hold its pipes too, so they count as reached through the same one
        return [Link([*children, *sessions(case).get(process.pid, ())], step.channel)]
    return [Link(children)] if process.pid in above_live_jobs(case) else ()


def _workers(case: Processes, step: Step) -> Iterable[Link]:
    """The children of a user's server, accused or not. Not those of a system daemon: every job talks to PID 1."""
    process = case.at(step)
    children = case.view.tree.children(process) if step.is_use and _speaks_for_itself(case, process) else ()
    return [Link([each.pid for each in children], step.channel)]


def _same_unit(case: Processes, step: Step) -> Iterable[Link]:
    """All processes of its container or unit."""
    key = case.at(step).unit
    return [Link((each.pid for each in case.view.units[key]), group=key)] if key else ()


def _driven_units(case: Processes, step: Step) -> Iterable[Link]:
    """The containers and units that it uses through their manager, as ``docker exec`` does."""
    keys = driven_by(case.view, case.at(step), _accused_keys(case)) if case.view.units else ()
    return [Link((each.pid for each in case.view.units[key]), group=key) for key in keys]


def _needed_units(case: Processes, step: Step) -> Iterator[Link]:
    """The containers whose namespaces, volumes or pod its container shares, and the units that its unit depends on."""
    view, key = case.view, case.at(step).unit
    if key:
        yield Link(
            (each.pid for other in _accused_keys(case) if _needs(case, key, other) for each in view.units[other]),
            group=("needs", key),
        )
        yield Link((pid for pid in case.proofs if _helps(case.subjects[pid], key)), group=("helpers", key))


def _to(processes: Iterable[Process]) -> List[Link]:
    pids = [each.pid for each in processes]
    return [Link(pids)] if pids else []


def _is_a_jobs_tunnel(case: Processes, sshd: Process) -> bool:
    """A person's tunnel to a notebook must not keep a node for ever, but their live job may be using it too."""
    return not case.view.may_be_a_persons_connection(sshd) or case.view.owner_may_be_busy(sshd)


def _may_be_in_a_service(case: Processes, process: Process) -> bool:
    """Neither a live job's server nor a shared one makes a service of its clients."""
    is_shared = process.name in SSHD or process.pid in (case.view.snapshot.servers or ())
    return not is_shared and case.job_of_service(process) is not None


@once
def _sockets(case: Processes) -> Dict[int, List[Tuple[str, List[int]]]]:
    """Return, by pid, each socket between processes that may be in a service, with those at its other end."""
    connections = case.view.snapshot.connections or Connections()
    found: Dict[int, List[Tuple[str, List[int]]]] = {}
    members = {pid for pid in case.subjects if _may_be_in_a_service(case, case.subjects[pid])}
    for pid in members:
        for end in (each for each in connections.uses.get(pid, ()) if each[0].startswith((SOCKET, TCP))):
            others = [each for each in connections.holders.get(end, ()) if each in members]
            found.setdefault(pid, []).append((end[0], others))
            for other in others:
                found.setdefault(other, []).append((end[0], [pid]))
    return found


@once
def _servers_with_a_client(case: Processes) -> Set[int]:
    """Return the shared servers that have a client which may be looking at what an ended job has left in them."""
    connections, servers = case.view.snapshot.connections or Connections(), set(case.view.snapshot.servers or ())
    clients = [each for pid, each in case.subjects.items() if pid in connections.uses]
    ends = [(each, end) for each in clients for end in connections.uses[each.pid] if end[0].startswith((SOCKET, TCP))]
    return {
        pid
        for client, end in ends
        for pid in servers.intersection(connections.holders.get(end, ()))
        if pid != client.pid and not re.match(_NEW_SESSION, client.command)
    }


def _speaks_for_itself(case: Processes, process: Process) -> bool:
    """System daemons serve everybody, so what they are connected to says nothing about one job."""
    return bool(process.unit) or not (case.view.is_system(process) or process.service) or process.pid in live_work(case)


@once
def _accused_keys(case: Processes) -> List[str]:
    return [case.subjects[pid].unit for pid in accused_units(case)]


def _needs(case: Processes, key: str, other: str) -> bool:
    unit, described = unit_of(key), case.view.snapshot.units or {}
    if key == other or unit[:2] != unit_of(other)[:2]:
        return False
    own, theirs = (described.get(each, Description()) for each in (key, other))
    is_named = theirs.name in own.needs or unit_of(other).id.startswith(tuple(own.needs))
    return is_named or (bool(own.pod) and own.pod == theirs.pod) or unit.id in theirs.dependents


def _helps(process: Process, key: str) -> bool:
    unit = unit_of(key)
    is_helper = process.name.startswith(_ROOTLESS_HELPERS) or process.name == "podman pause"
    return is_helper and unit.manager == PODMAN and 0 != unit.uid == process.uid and not process.unit


CHILDREN = Relation(_children)
HEIRS = Relation(_heirs, "below process {}: ")
BELOW = Relation(_below, "below process {}: ")
ABOVE = Relation(_above)
HELPERS = Relation(_helpers)
FORKS = Relation(_forks)
SAME_UNIT = Relation(_same_unit)
SERVERS = Relation(_servers, is_use=True)
SAME_SERVICE = Relation(_same_service, is_use=True)
PARTS = Relation(_parts, is_use=True)
WORKERS = Relation(_workers, is_use=True)
DRIVEN_UNITS = Relation(_driven_units)
NEEDED_UNITS = Relation(_needed_units)

USED = (SERVERS, SAME_SERVICE, PARTS, DRIVEN_UNITS)  # all that a process uses, and what that needs in order to work
BOUND = (ABOVE, SAME_UNIT, NEEDED_UNITS)  # all whose end would end it too
