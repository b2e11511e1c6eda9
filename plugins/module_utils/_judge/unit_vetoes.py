"""What the vetoes need to know about containers and users' units."""

import re
from typing import Dict, Iterable, Iterator, List, Optional, Sequence, Tuple

from .case import SPARED, UNKNOWN, Case, Objection, Objections
from .claims import CGROUP, with_status
from .facts import FOREVER, LIVE
from .snapshot import Description, Process
from .units import CONMON, DOCKER, KUBERNETES, PODMAN, SYSTEMD, Unit, founders, main_process, unit_of
from .view import NodeView

_CLIENTS = {
    "docker": (DOCKER, PODMAN),  # podman can stand in for it
    "podman": (PODMAN,),
    "podman-remote": (PODMAN,),
    "docker-compose": (DOCKER, PODMAN),
    "podman-compose": (PODMAN,),
    "systemd-run": (SYSTEMD,),
    "systemctl": (SYSTEMD,),
}
# A client's first word from these two lists is its command.
_USING = ("run", "exec", "attach", "start", "restart", "logs", "wait", "cp", "compose")
_NOT_USING = ("stop", "kill", "rm", "inspect", "cleanup", "show", "show-environment", "ps", "events", "pull", "build")
# They serve all of a user's rootless containers, from outside them.
_ROOTLESS_HELPERS = ("pasta", "passt", "slirp4netns", "rootlessport", "aardvark-dns", "fuse-overlayfs", "catatonit")
_UNASKED = Description()


def foreign_unit(case: Case) -> Objections:
    """Its container or unit is not known to be the ended job's own, or is an orchestrator's."""
    objections: Dict[int, Objection] = {}
    for key, members in case.view.units.items():
        accused = [each.pid for each in members if each.pid in case.proofs]
        for objection in _doubts(case, unit_of(key), members) if accused else ():
            objections.update(dict.fromkeys(accused, objection))
            break
    return objections


def silent_manager(case: Case) -> Objections:
    """The manager of its container or unit does not answer, so the unit can be neither checked nor stopped."""
    faults = {key: each.fault for key, each in case.view.snapshot.units.items() if each.fault}
    members = (each for key in faults for each in case.view.units.get(key, ()) if each.pid in case.proofs)
    return {each.pid: Objection(UNKNOWN, faults[each.unit], case.proofs[each.pid].job) for each in members}


def _doubts(case: Case, unit: Unit, members: Sequence[Process]) -> Iterator[Objection]:
    view = case.view
    described = view.snapshot.units.get(unit.key, _UNASKED)
    proof = next((case.proofs[each.pid] for each in founders(members) if each.pid in case.proofs), None)
    if unit.manager == KUBERNETES or described.orchestrator:
        yield Objection(SPARED, f"run by {described.orchestrator or 'Kubernetes'}")
    if proof is None:
        yield Objection(SPARED, f"in a {unit.noun} that the job did not start")
        return
    if not all(map(view.snapshot.is_in_reach, members)):
        yield Objection(UNKNOWN, f"only root can see all of its {unit.noun}", proof.job)
    if _caller_is_known(case, unit, members[0]):
        return
    # What is left is an id that is stored with the unit, and that anybody's start brings back.
    carried = {job for each in founders(members) for _, job in each.tags}
    is_borrowed = unit.key in view.snapshot.units and bool(carried) and carried.isdisjoint(described.jobs)
    if is_borrowed and unit.is_service and described.is_managed and described.is_running:
        yield Objection(SPARED, "its unit does not set the job's id, which may come from import-environment")
    if is_borrowed and unit.is_container and not described.fault:
        yield Objection(SPARED, "the job's id may come from its image")
    if described.started_by_hand:
        yield Objection(SPARED, f"somebody has started its {unit.noun} again")
    if unit.is_container and _may_be_a_live_jobs(case, unit, main_process(members)):
        yield Objection(SPARED, "a live job may have started its container, with an id that it had stored")


def _caller_is_known(case: Case, unit: Unit, first: Process) -> bool:
    """Whether a container has evidence that only the one who started it this time can have given it."""
    proof = case.proofs.get(first.pid)
    if not (proof and unit.is_container):
        return False
    is_monitor = unit.manager == PODMAN and first.name == CONMON and proof.name != "unit"
    return is_monitor or proof.basis == CGROUP or first.pid in case.view.saved


def _may_be_a_live_jobs(case: Case, unit: Unit, main: Process) -> bool:
    view = case.view
    if not _job_could_have_reached(view, unit, main):
        return False
    oldest, sign = view.oldest_job_of(None), _oldest_sign_of_live_jobs(case)
    if unit.uid or oldest is None or sign is None or view.age(main) <= max(sign, 0):
        return True
    # The node's own clock needs no margin. It counts if the oldest job's first process is still here.
    return sign + view.policy.clock_margin < oldest < FOREVER


def _oldest_sign_of_live_jobs(case: Case) -> Optional[float]:
    """Return the age of the oldest process of a live job, or None if an owner of one has no process here."""
    view = case.view
    signs = [view.running[pid] for pid, claims in case.claims.items() if with_status(claims, LIVE)]
    if not {each.uid for each in signs}.issuperset(view.facts.oldest_job):
        return None
    return max(map(view.age, signs), default=None)


def entrants(case: Case) -> Objections:
    """Return the processes that a live job may have started with ``exec``. They inherit the container's variables."""
    view, found = case.view, {}
    for key, members in view.units.items():
        unit, main = unit_of(key), main_process(members)
        own_sessions = {each.session for each in founders(members)}
        for process in members if unit.is_container and main.pid in case.proofs else ():
            parent = view.tree.parent(process)
            # What an exec leaves behind is adopted by the container's first process.
            is_top = not parent or parent.unit != key or parent.pid == main.pid or parent.name == CONMON
            # An exec's conmon has its caller's variables, so they tell.
            is_explained = any(each and each.name == CONMON and each.tags for each in (process, parent))
            may_have_entered = is_top and not is_explained and process.session not in own_sessions
            if may_have_entered and _job_could_have_reached(view, unit, process):
                found[process.pid] = Objection(SPARED, f"a live job may have started process {process.pid} in it")
    return found


def _job_could_have_reached(view: NodeView, unit: Unit, process: Process) -> bool:
    """A rootful manager serves every user, and does not say who asked."""
    if view.age(process) < 0:
        return True
    if unit.uid == 0 and view.any_job_could_have_started(process, view.policy.clock_margin):
        return True
    return view.live_job_could_have_started(process._replace(uid=unit.uid or process.uid))


def driven_by(case: Case, users: Iterable[Process]) -> Dict[int, Process]:
    """Return, by pid, the members of each unit that one of these uses through its manager, with that user."""
    accused = [key for key, members in case.view.units.items() if main_process(members).pid in case.proofs]
    return driven_among(case.view, accused, users)


def driven_among(view: NodeView, keys: Iterable[str], users: Iterable[Process]) -> Dict[int, Process]:
    units, driven = [(unit_of(key), view.units[key]) for key in keys], {}
    daemons = {pid: each.uid for pid, each in view.running.items() if each.name == "dockerd"} if units else {}
    for user in users if units else ():
        if user.name in _CLIENTS:
            used = [members for unit, members in units if _is_client_of(view, user, unit, members)]
        else:  # a program that talks to Docker itself does not show which container it means
            uids = _served_by(view, user, daemons) if daemons and not (view.is_system(user) or user.service) else []
            used = [members for unit, members in units if unit.manager == DOCKER and unit.uid in uids]
        driven.update({each.pid: user for members in used for each in members if each.unit != user.unit})
    return driven


def _served_by(view: NodeView, user: Process, daemons: Dict[int, int]) -> List[int]:
    """Return the uids of the daemons that a process is connected to."""
    connections = view.snapshot.connections
    servers = (pid for end in connections.uses.get(user.pid, ()) for pid in connections.holders.get(end, ()))
    return [daemons[pid] for pid in servers if pid in daemons]


def _is_client_of(view: NodeView, client: Process, unit: Unit, members: Sequence[Process]) -> bool:
    if (
        unit.manager not in _CLIENTS[client.name]
        or unit.uid not in (0, client.uid)
        or unit.key not in view.snapshot.units
    ):
        return False
    described = view.snapshot.units[unit.key]
    words = re.split(r"[\s=:,]+", client.command)
    command = next((word for word in words if word in _USING or word in _NOT_USING), "")
    if command in _NOT_USING:
        return False
    if unit.manager == SYSTEMD:
        is_unnamed = client.name == "systemd-run" and unit.id.startswith("run-") and client.start <= members[0].start
        return is_unnamed or unit.id in words or unit.id.rpartition(".")[0] in words
    if "compose" in (command, client.name.partition("-")[2]) or client.unreadable or (command and not described.name):
        return True
    if command == "run" and described.is_attached and client.start <= members[0].start:
        return True
    arguments = [word for word in words[words.index(command) + 1 :] if word[:1] not in "-"] if command else []
    # Any prefix of the id will do for the client, but further on a short word is more likely something else.
    prefixes = [word for at, word in enumerate(arguments) if len(word) > 3 or (at == 0 and command != "run")]
    return described.name in arguments or unit.id.startswith(tuple(prefixes))


def bound_to(case: Case, spared: Objections) -> Dict[int, Objection]:
    """Return the processes that must stay because of a unit: with its member, its dependent or its client."""
    view, bound = case.view, {}
    if not view.units:
        return {}
    accused = {key for key, members in view.units.items() if any(each.pid in case.proofs for each in members)}
    for key, members in view.units.items():
        unit = unit_of(key)
        reasons: List[Tuple[Process, Objection]] = [(each, spared[each.pid]) for each in members if each.pid in spared]
        if reasons:
            member, theirs = min(reasons, key=lambda each: each[1].verdict == SPARED)
            why = f"in one {unit.noun} with process {member.pid}, which is {theirs.verdict}: {theirs.why}"
            bound.update({each.pid: theirs._replace(why=why) for each in members})
        for name in view.snapshot.units.get(key, _UNASKED).dependents:
            other = unit._replace(id=name).key
            if other not in accused or any(each.pid in spared for each in view.units[other]):
                bound.update({each.pid: Objection(SPARED, f"needed by the unit {name}") for each in members})
        if unit.is_container and (reasons or key not in accused):
            needed = [each.pid for other in accused if _shares(view, key, other) for each in view.units[other]]
            if unit.manager == PODMAN and unit.uid:
                needed += [pid for pid in case.proofs if _helps(view.running[pid], unit)]
            why = f"needed by the container of process {members[0].pid}"
            bound.update({pid: Objection(SPARED, why) for pid in needed if pid not in bound})
    staying = (each for pid, each in view.running.items() if pid in spared or pid not in case.proofs)
    for pid, user in driven_by(case, staying).items():
        bound.setdefault(pid, Objection(SPARED, f"in use by process {user.pid} ({user.name})"))
    return {pid: each for pid, each in bound.items() if pid in case.proofs and pid not in spared}


def _shares(view: NodeView, key: str, other: str) -> bool:
    """Whether a container has the other's namespaces or volumes, or is in its pod."""
    own, theirs = (view.snapshot.units.get(each, _UNASKED) for each in (key, other))
    if key == other or unit_of(key)[:2] != unit_of(other)[:2]:
        return False
    is_named = theirs.name in own.needs or unit_of(other).id.startswith(tuple(own.needs))
    return is_named or (bool(own.pod) and own.pod == theirs.pod)


def _helps(process: Process, unit: Unit) -> bool:
    is_helper = process.name.startswith(_ROOTLESS_HELPERS) or process.name == "podman pause"
    return is_helper and process.uid == unit.uid and not process.unit
