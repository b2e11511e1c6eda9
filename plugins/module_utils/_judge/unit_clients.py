"""Tells which containers and units a process uses through their manager."""

import re
from typing import Iterable, List

from .snapshot import Process
from .units import DOCKER, PODMAN, SYSTEMD, Unit, unit_of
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


def driven_by(view: NodeView, user: Process, keys: Iterable[str]) -> List[str]:
    """Return those of these units that it is a client of."""
    if user.name in _CLIENTS:
        return [key for key in keys if key != user.unit and _is_client_of(view, user, unit_of(key))]
    connections = view.snapshot.connections
    if not connections or view.is_system(user) or user.service:
        return []
    # A program that talks to Docker itself does not show which container it means.
    ends = connections.uses.get(user.pid, ())
    servers = (view.running.get(pid) for end in ends for pid in connections.holders.get(end, ()))
    managers = {(DOCKER, each.uid) for each in servers if each and each.name == "dockerd"}
    return [key for key in keys if key != user.unit and unit_of(key)[:2] in managers] if managers else []


def _is_client_of(view: NodeView, client: Process, unit: Unit) -> bool:
    described, members = (view.snapshot.units or {}).get(unit.key), view.units[unit.key]
    if not described or unit.manager not in _CLIENTS[client.name] or unit.uid not in (0, client.uid):
        return False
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
