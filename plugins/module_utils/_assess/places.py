"""Tells which compute node an address belongs to, and on which nodes a user has a live job or is logged in."""

import re
from typing import Collection, Dict, Iterable, List, Mapping, Optional, Sequence, Set, Tuple

from .._hostlist import fold
from .._judge.facts import Running
from .._scan.summaries import OriginRow, Summary
from .._schedulers.base import Node, labels_of, short_name
from .._typing import TypedDict
from .clients import Surroundings
from .job_index import JobIndex

_ADDRESS = r"[0-9.]+|.*:.*"

User = Tuple[int, str]  # a uid, and its name or ""


class NodeNames(TypedDict):
    name: str
    hostname: str
    address: str
    responding: bool


def names_of(node: Node) -> NodeNames:
    return {"name": node.name, "hostname": node.hostname, "address": node.address, "responding": node.responding}


class Places:
    """A node is known here by its short name. ``summaries`` are those of the nodes that were scanned, by that name."""

    def __init__(self, nodes: Iterable[NodeNames], summaries: Mapping[str, Summary], index: JobIndex) -> None:
        self._summaries, self._index = summaries, index
        self._labels: Dict[str, Set[str]] = {}  # by node
        self._full_names: Dict[str, List[str]] = {}
        self._responding: Set[str] = set()
        self._nodes: Dict[
            str, Optional[str]
        ] = {}  # by label or address; None if several nodes have it, as Docker's bridge
        for node in nodes:
            name = short_name(node["name"])
            self._labels[name] = {name, short_name(node["hostname"]), _label(node["address"])}
            self._full_names.setdefault(name, []).append(node["name"])
            for label in self._labels[name].union(summaries[name]["addresses"] if name in summaries else ()):
                self._nodes[label] = name if self._nodes.get(label, name) == name else None
            if node["responding"]:
                self._responding.add(name)
        self._running: Dict[User, Optional[Tuple[float, Optional[Set[str]]]]] = {}
        self._hostlists: Dict[object, str] = {}
        self._with_work: Optional[Dict[int, Set[str]]] = None
        self._logins: Dict[int, List[Tuple[str, Sequence[Optional[str]]]]] = {}

    def node_at(self, address: str, seen_from: Summary, names: Sequence[str] = ()) -> Optional[str]:
        """``names`` are those that the node which saw the address has found for it."""
        if address.startswith("127.") or address in ("::1", "localhost", *seen_from["addresses"]):
            own = (self._nodes.get(each) for each in (short_name(seen_from["hostname"]), *seen_from["addresses"]))
            return next(filter(None, own), None)
        return next(filter(None, map(self._nodes.get, labels_of(_label(address), *names))), None)

    def sources(self, row: OriginRow, summary: Summary) -> List[Optional[str]]:
        """Return the node of each of a row's peers, or None for a host that is no node."""
        return [self.node_at(peer, summary, names) for peer, names in row["peers"].items()]

    def names_in_the_scheduler(self, nodes: Iterable[str]) -> List[str]:
        return [name for node in nodes for name in self._full_names.get(node, ())]

    def surroundings(self) -> Surroundings:
        """A node is busy if a live job has it, has a process on it, or is connected to it over ssh."""
        busy = self._index.jobs_by_node(self._labels)
        users: Dict[int, str] = {}
        for summary in self._summaries.values():
            users.update(
                {
                    row["uid"]: summary["users"].get(str(row["uid"]), "")
                    for row in summary["origins"]
                    if row["is_connected"]
                }
            )
        for uid, nodes in self._nodes_with_work().items():
            busy.update((node, f"?/{uid}") for node in nodes - busy.keys())
        for user in users.items():
            reach = self.reach(user)
            busy.update((node, f"?/{user[0]}") for node in (reach and reach[1]) or () if node not in busy)
        return Surroundings({label: node for label, node in self._nodes.items() if node}, busy, self._responding)

    def is_up(self, node: str) -> bool:
        return node in self._responding

    def all_nodes(self) -> str:
        return self._hostlist("all", self._labels)

    def running(self, user: User) -> Optional[Running]:
        found = self.reach(user)
        return found and Running(found[0], None if found[1] is None else self._hostlist(user, found[1]))

    def reach(self, user: User) -> Optional[Tuple[float, Optional[Set[str]]]]:
        """Return the age of a user's oldest running job, and the nodes from which those jobs can ssh, if all are known.

        Beside their own, those are the nodes where they have a process, or an ssh connection that is up.
        """
        if user not in self._running:
            found = self._running[user] = self._index.running(*user)
            nodes = found and found[1]
            if nodes:
                nodes.update(self._nodes_with_work().get(user[0], ()))
                known = 0
                while known != len(nodes):
                    known, logins = len(nodes), self._logins.get(user[0], ())
                    nodes.update([node for node, sources in logins if not nodes.isdisjoint(sources)])
        return self._running[user]

    def may_have_a_person(self, node: str, uid: int) -> bool:
        """Whether this user may be logged in on a node, and so be the one who has gone on from there."""
        self._nodes_with_work()
        return (node in self._responding and node not in self._summaries) or any(
            at == node and not all(sources or [None]) for at, sources in self._logins.get(uid, ())
        )

    def _nodes_with_work(self) -> Dict[int, Set[str]]:
        if self._with_work is None:
            self._with_work = {}
            for node, summary in self._summaries.items():
                for job in summary["jobs"]:
                    if self._index.is_running(job["job"]):
                        self._with_work.setdefault(job["uid"], set()).add(node)
                for row in summary["origins"]:
                    if row["is_connected"] or row["has_a_terminal"]:
                        self._logins.setdefault(row["uid"], []).append((node, self.sources(row, summary)))
        return self._with_work

    def _hostlist(self, key: object, nodes: Collection[str]) -> str:
        if key not in self._hostlists:
            labels = (label for node in nodes for label in self._labels.get(node, (node,)))
            self._hostlists[key] = fold(label for label in labels if re.fullmatch(r"[\w.:-]+", label))
        return self._hostlists[key]


def _label(host: str) -> str:
    return host.lower() if re.fullmatch(_ADDRESS, host) else short_name(host)
