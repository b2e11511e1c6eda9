"""Tells which container or user's unit a process belongs to: by its cgroup, and by the monitor above it."""

import os
import re
from typing import Dict, Mapping, Sequence

from .._judge.snapshot import Process
from .._judge.tree import Tree
from .._judge.units import CONMON, DOCKER, KUBERNETES, OTHER, PODMAN, SYSTEMD, Unit, unit_of

SHIM = "containerd-shim"  # the kernel cuts names at 15 characters
MONITORS = (CONMON, SHIM)

_ID = "[0-9a-f]{64}"
_CONTAINER = rf"(?:([a-z-]+)-)?({_ID})(?:\.scope)?"
_MANAGERS = {"docker": DOCKER, "libpod": PODMAN, "libpod-payload": PODMAN}
# Scopes that a program makes for itself or for a pane. Nothing starts them again, and several jobs may share one.
SCOPES_OF_USERS_WORK = ("tmux-spawn-", "apptainer-", "singularity-")
_NO_UNITS = ("init.scope", "podman-", "libpod-conmon-", "rootless-netns-", *SCOPES_OF_USERS_WORK)


def unit_in(paths: Sequence[str]) -> str:
    """Return the key of the unit that a process's cgroups name, or "". With cgroup v1 only some of them may."""
    keys = [_unit_in(path) for path in paths if "user@" in path or len(path) > 64]
    return max(keys, key=lambda key: (bool(key), not key.startswith((SYSTEMD, OTHER))), default="")


def _unit_in(path: str) -> str:
    """The outermost counts: what runs inside a container can name its own cgroups as it likes."""
    uid, above = 0, ""
    for part in path.split("/"):
        manager, container = re.fullmatch(r"user@([0-9]+)\.service", part), re.fullmatch(_CONTAINER, part)
        if manager and not uid:
            uid = int(manager.group(1))
        elif container and not (container.group(1) or "").endswith(CONMON):
            kind = KUBERNETES if "kubepods" in path and not uid else _MANAGERS.get(container.group(1) or above, OTHER)
            return Unit(kind, uid, container.group(2)).key
        elif uid and part.endswith((".service", ".scope")):
            return "" if part.endswith(".scope") and part.startswith(_NO_UNITS) else Unit(SYSTEMD, uid, part).key
        above = part
    return ""


def settle(processes: Dict[int, Process]) -> None:
    """Correct ``unit`` where the cgroup does not tell, or where the unit is the node itself."""
    if not any(each.unit or each.name in MONITORS for each in processes.values()):
        return
    # On a node that is itself a container, every process is in it.
    inner = [each for pid, each in processes.items() if pid in (1, os.getpid()) or each.daemon_job is not None]
    whole_node = {each.unit for each in inner} - {""}
    keys = {pid: "" if each.unit in whole_node else each.unit for pid, each in processes.items()}
    if any(each.name in MONITORS for each in processes.values()):
        _follow_monitors(processes, keys)
    for pid, key in keys.items():
        if key != processes[pid].unit:
            processes[pid] = processes[pid]._replace(unit=key)


def _follow_monitors(processes: Mapping[int, Process], keys: Dict[int, str]) -> None:
    """Rootless podman may make no cgroup at all, and Docker's may lie anywhere and have the bare id for a name."""
    tree = Tree(processes)
    below: Dict[int, Unit] = {}  # by pid: the container that its children are in
    services: Dict[str, str] = {}  # by container: the user's service that runs it, and would start it again
    for process in tree.top_down:
        parent, own = tree.parent(process), unit_of(keys[process.pid]) if keys[process.pid] else None
        unit = below.get(parent.pid) if parent else None
        if unit is None and process.name in MONITORS and not (own and own.is_container):
            pattern = rf" -c ({_ID}) " if process.name == CONMON else rf" -namespace moby -id ({_ID}) "
            match = re.search(pattern, process.command)
            if match and process.name == SHIM:  # it is Docker's own process, and no member
                below[process.pid] = Unit(DOCKER, process.uid, match.group(1))
            elif match:
                unit = Unit(PODMAN, process.uid, match.group(1))
                if own and own.is_service and f" -u {unit.id} " in process.command:  # an exec has an id of its own
                    services[unit.key] = own.key
        if unit:
            below[process.pid] = unit
            if not (own and own.manager == KUBERNETES):
                keys[process.pid] = unit.key
    keys.update({pid: services[key] for pid, key in keys.items() if key in services})
