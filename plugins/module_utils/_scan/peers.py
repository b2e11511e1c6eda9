"""Tells who holds this node's end of some connections, for a node that has a leftover at the other end."""

from typing import Collection, Dict, List

from .._judge.origins import Origins
from .._judge.snapshot import Connections, Snapshot
from .._judge.traces import Site
from .._judge.tree import Tree
from .._typing import TypedDict
from .holders import jobs_by_pid


class Client(TypedDict):
    pid: int
    name: str
    uid: int
    job: str  # as its own evidence or an ancestor's has it
    is_the_systems: bool
    is_a_persons: bool  # it is in a terminal login


class PeerReply(TypedDict):
    clients: Dict[str, Client]  # by the connection's digest
    uptime: float  # since its init began: a node that is a container shares its host's clock
    has_other_networks: bool
    polled: Dict[str, List[int]]  # ports, by address


def clients(snapshot: Snapshot, found: Connections, digests: Collection[str], site: Site) -> Dict[str, Client]:
    """Where several processes share a socket, a job's goes before a user's, and that before the system's."""
    tree = Tree({pid: each for pid, each in snapshot.processes.items() if each.state != "Z"})
    jobs, origins, wanted = jobs_by_pid(tree), Origins(snapshot, tree, site), set(digests)
    holders: Dict[str, Client] = {}
    for process in (each for each in tree.top_down if each.pid in found.remote):
        client: Client = {
            "pid": process.pid,
            "name": process.name,
            "uid": process.uid,
            "job": jobs.get(process.pid, ""),
            "is_the_systems": not process.unit and (site.policy.is_system(process.uid) or bool(process.service)),
            "is_a_persons": bool(origins.of(process).terminals),
        }
        for digest in wanted.intersection(f"{link.digest:x}" for link in found.remote[process.pid]):
            holders[digest] = min(
                holders.get(digest, client), client, key=lambda each: (not each["job"], each["is_the_systems"])
            )
    return holders
