"""Follows connections from some processes to all that they depend on."""

from typing import Callable, Dict, Iterable, List, Optional, Set, Tuple

from .snapshot import SSHD, TCP, End, Process
from .view import NodeView


def used_by(
    view: NodeView,
    users: Iterable[Process],
    passes: Callable[[Process], bool],
    parts_of: Callable[[Process], Iterable[Process]],
) -> Dict[int, Process]:
    """Return, by pid, each process that is used, with the one of ``users`` that it serves.

    The walk goes on from a process for which ``passes`` holds, to what it uses in turn and to its ``parts_of``. It
    never leaves a process by the pipe that led to it: a reader's other writers are no more needed than a server's
    other clients.
    """
    connections = view.snapshot.connections
    used: Dict[int, Process] = {}
    followed: Set[End] = set()
    ends_left: Dict[int, List[End]] = {}
    steps: List[Tuple[Process, Optional[str], Process]] = [(user, None, user) for user in users]
    for process, came_by, user in steps:  # grows while it is walked
        if not passes(process):
            continue
        ends = ends_left.get(process.pid, connections.uses.get(process.pid, ()))
        ends_left[process.pid] = [end for end in ends if end[0] == came_by]
        reached: List[Tuple[Process, Optional[str]]] = []
        for end in ends:
            # sshd's pipes lead to the sessions of any job. Only a port that it forwards is in use.
            is_open = process.name not in SSHD or end[0].startswith(TCP)
            if is_open and end[0] != came_by and end not in followed:
                followed.add(end)
                holders = connections.holders.get(end, ())
                reached += [(view.running[pid], end[0]) for pid in holders if pid in view.running]
        while reached:
            other, channel = reached.pop()
            steps.append((other, channel, user))
            if other.pid not in used:
                used[other.pid] = user
                # A server's children hold its pipes too, so they count as reached by the same one.
                reached += [(part, channel) for part in parts_of(other) if passes(other)]
    return used
