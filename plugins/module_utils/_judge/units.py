"""Containers and users' systemd units. Both are called units here: a manager runs them, and they are judged whole."""

from typing import Dict, Iterable, List, NamedTuple, Sequence

from .snapshot import Process

DOCKER, PODMAN, SYSTEMD, KUBERNETES, OTHER = "docker", "podman", "systemd", "kubernetes", "other"
CONMON = "conmon"  # podman has no daemon: one of these watches each container, and each exec in it
# Every user's service manager runs some of these, whatever the user does.
_ROUTINE = ("dbus", "gpg-agent", "ssh-agent", "dirmngr", "keyboxd", "pipewire", "wireplumber", "pulseaudio", "gvfs")


class Unit(NamedTuple):
    manager: str
    uid: int  # the manager's: 0 for a rootful container
    id: str  # a container's full id, or a systemd unit's name

    @property
    def key(self) -> str:
        """What a Process has in ``unit``."""
        return f"{self.manager}/{self.uid}/{self.id}"

    @property
    def is_container(self) -> bool:
        return self.manager != SYSTEMD

    @property
    def is_service(self) -> bool:
        return self.manager == SYSTEMD and self.id.endswith(".service")

    @property
    def is_routine(self) -> bool:
        """Whether it is too ordinary to report, unless it has a job's evidence or holds a GPU."""
        return self.manager == KUBERNETES or (self.manager == SYSTEMD and self.id.startswith(_ROUTINE))

    @property
    def noun(self) -> str:
        return "container" if self.is_container else "unit"


def unit_of(key: str) -> Unit:
    manager, uid, name = key.split("/", 2)
    return Unit(manager, int(uid), name)


def members_by_unit(processes: Iterable[Process]) -> Dict[str, List[Process]]:
    """Return each unit's running processes, oldest first."""
    members: Dict[str, List[Process]] = {}
    for process in sorted((each for each in processes if each.unit), key=lambda each: (each.start, each.pid)):
        if process.state != "Z":
            members.setdefault(process.unit, []).append(process)
    return members


def main_process(members: Sequence[Process]) -> Process:
    return next((each for each in members if each.name != CONMON), members[0])


def founders(members: Sequence[Process]) -> List[Process]:
    """Return the processes that say who started a unit. Its conmon has the caller's variables."""
    return [members[0], main_process(members)]


def owner_of(process: Process) -> int:
    """A rootless container's processes may run under subuids, which are nobody's name."""
    return (unit_of(process.unit).uid if process.unit else 0) or process.uid
