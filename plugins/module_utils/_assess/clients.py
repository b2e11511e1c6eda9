"""Decides, across nodes, which services a live job is using.

A connection whose two ends are both held by the accused cancels out. Any other client is looked up on its node if
that has a live job. One that cannot be looked up counts as live if its node has a live job, or, on a host that is no
node, if the service's owner has one. A poll is looked up too. If it cannot be, every call from a node
with a live job counts, unless a watch has shown that the calls have stopped.
"""

from typing import Collection, Dict, Iterable, Iterator, List, Mapping, NamedTuple, Optional, Sequence, Set, Tuple

from .._judge.facts import Facts, RemoteUse
from .._scan.peers import PeerReply
from .._schedulers.base import labels_of
from .links import INCOMING, MAX_LOOKUPS, PARTS, TO_A_DAEMON, Links, ServiceRow, unpack


class Surroundings(NamedTuple):
    """What the scheduler and the summaries say about the other hosts. Nodes have their short names here."""

    nodes: Mapping[str, str]  # by address, or by a name that an address has
    busy: Mapping[str, str]  # by node, its live jobs as JOB/UID with spaces between them; JOB may be "?"
    unjudged: Collection[str]  # nodes that are up, but that this run has not looked at


class LinkedNode(NamedTuple):
    name: str  # as the report has it
    links: Links
    facts: Facts


class _End(NamedTuple):
    service: int
    digest: int
    address: str


class Matching:
    """Services are numbered across all nodes. Those of one job that are connected become one group."""

    def __init__(self, nodes: Sequence[LinkedNode], around: Surroundings) -> None:
        self._nodes, self._around = nodes, around
        self._services: List[Tuple[LinkedNode, ServiceRow]] = []
        self._first: List[int] = []  # by node: the number of its first service
        for node in nodes:
            self._first.append(len(self._services))
            self._services += [(node, row) for row in node.links["services"]]
        self._groups = list(range(len(self._services)))
        self._uses: Set[Tuple[int, int]] = set()  # a client and its server, where they are not of one group anyway
        self._clients: List[_End] = []  # the connections from other hosts that did not cancel out
        self._unseen_servers: Dict[int, str] = {}  # by service, a host outside the run that it is a client of
        self.past_the_lookups: Set[str] = set()  # the LinkedNodes with a peer that is unknown for want of a lookup
        for part in range(PARTS):
            self._match(part)

    def questions(self) -> Dict[str, List[int]]:
        """Return, by node, the connections whose holders are to be looked up there. One that may poll needs none."""
        wanted: Dict[str, List[int]] = {caller: [] for node in self._nodes for caller, *_ in self._busy_callers(node)}
        for end in self._clients:
            node = self._node_at(end)
            if node in self._around.busy:
                wanted.setdefault(node or "", []).append(end.digest)
        return wanted

    def conclude(self, answers: Mapping[str, PeerReply]) -> Dict[str, RemoteUse]:
        """``answers`` are by node. The result is by the name of each LinkedNode."""
        reasons = {
            at: f"{row['objection']} on {node.name}"
            for at, (node, row) in enumerate(self._services)
            if row["objection"]
        }
        kept = {at: why for at, why in reasons.items() if self._services[at][1]["is_in_use"]}
        kept.update(
            (server, reasons[client])
            for client, server in sorted(self._uses)
            if client in reasons and server not in kept
        )
        used: Dict[int, str] = {}
        for end in self._clients:
            why = "" if end.service in kept or end.service in used else self._why_live(end, answers)
            if why:
                used[end.service] = why
        used = {**dict(self._polled(answers)), **used}
        for at, node in self._unseen_servers.items():
            used.setdefault(at, f"may be part of a service on {node}, which this run has not judged")
        overruled = {at: why for at, why in used.items() if self._services[at][1]["is_overruled"]}
        overruled.update((at, "") for at, (_, row) in enumerate(self._services) if row["was_in_use"])
        kept.update(
            (at, why) for at, why in used.items() if at not in kept and not self._services[at][1]["is_overruled"]
        )
        self._spread(kept)
        self._spread(overruled)
        return {node.name: self._use_of(node, first, kept, overruled) for node, first in zip(self._nodes, self._first)}

    def _match(self, part: int) -> None:
        waiting: Dict[int, Tuple[int, int, int]] = {}  # by digest: the node, the service and the link's second number
        services, groups = self._services, self._groups
        for at, (node, first) in enumerate(zip(self._nodes, self._first)):
            width = 4 * (node.links["peers"].count(" ") + 1)
            for digest, where in unpack(node.links, part):
                own, other = first + where // width, waiting.pop(digest, None)
                if other is None:
                    waiting[digest] = at, own, where
                elif other[0] == at:  # two of the node's services share the socket
                    waiting[digest] = other
                    self._uses.update(((own, other[1]), (other[1], own)))
                elif (
                    groups[own] != groups[other[1]]
                    or services[own][1]["objection"]
                    or services[other[1]][1]["objection"]
                ):
                    self._join(*((other[1], own) if where & INCOMING else (own, other[1])))
        peers: Dict[int, List[str]] = {}
        for digest, (at, own, where) in waiting.items():
            addresses = peers.get(at) or peers.setdefault(at, self._nodes[at].links["peers"].split())
            end = _End(own, digest, addresses[where // 4 % len(addresses)])
            if where & INCOMING:
                self._clients.append(end)
            elif not where & TO_A_DAEMON and self._may_hide_a_service(end):
                self._unseen_servers[own] = self._node_at(end) or end.address

    def _join(self, client: int, server: int) -> None:
        one, other = self._services[client][1], self._services[server][1]
        is_one_service = one["uid"] == other["uid"] and (
            one["job"] == other["job"] or not (one["job"] and other["job"])
        )
        if is_one_service:
            self._groups[self._group_of(client)] = self._group_of(server)
            self._groups[client] = self._group_of(server)
        if one["objection"] or not is_one_service:
            self._uses.add((client, server))

    def _group_of(self, service: int) -> int:
        groups = self._groups
        while groups[service] != service:
            groups[service] = groups[groups[service]]
            service = groups[service]
        return service

    def _spread(self, kept: Dict[int, str]) -> None:
        """Keep each kept service's whole group, its servers, and what stays with it on its own node."""
        members: Dict[int, List[int]] = {}
        servers: Dict[int, List[int]] = {}
        for at in range(len(self._services) if kept else 0):
            members.setdefault(self._group_of(at), []).append(at)
        for client, server in self._uses:
            servers.setdefault(client, []).append(server)
        firsts = dict(zip((node.name for node in self._nodes), self._first))
        todo = list(kept)
        for at in todo:  # grows while it is walked
            node, row = self._services[at]
            local = [firsts[node.name] + each for each in row["keeps_services"]]
            for other in (*members.pop(self._group_of(at), ()), *servers.get(at, ()), *local):
                if other not in kept:
                    kept[other] = kept[at]
                    todo.append(other)

    def _use_of(self, node: LinkedNode, first: int, kept: Mapping[int, str], overruled: Collection[int]) -> RemoteUse:
        rows = list(enumerate(node.links["services"], first))
        idle = [each for each in node.links["peers"].split() if self._place(each, node) not in self._around.busy]
        return RemoteUse(
            kept={key: kept[at] for at, row in rows if at in kept for key in row["keeps"]},
            cleared=node.links["incoming"],
            idle_peers=" ".join(idle),
            overruled=[key for at, row in rows if at in overruled for key in row["keeps"]],
        )

    def _why_live(self, end: _End, answers: Mapping[str, PeerReply]) -> str:
        """Return why a client counts as a live job's, or ""."""
        (own, row), node = self._services[end.service], self._node_at(end)
        owner_is_busy = own.facts.busy is None or row["uid"] in own.facts.busy
        if node is None:
            return f"may be in use from {end.address}, which is no node, while its owner has a live job" * owner_is_busy
        if node not in self._around.busy:
            may_relay = node in self._around.unjudged and (own.facts.busy is None or row["uid"] in own.facts.running)
            return f"may serve its owner's job through {node}, which this run has not judged" * may_relay
        jobs = [each.partition("/") for each in self._around.busy[node].split()]
        answer = answers.get(node)
        holder = answer["clients"].get(f"{end.digest:x}") if answer else None
        if holder is None:  # it has been closed since, or it comes from behind a container's address translation
            is_dead = answer is not None and answer["uptime"] < row["age"] and not answer["has_other_networks"]
            doubt = "from where a client has lately connected" if answer else "which this run could not ask"
            return "" if is_dead else f"may be in use by {_named(job for job, _, _ in jobs)} on {node}, {doubt}"
        if not holder["job"] and (holder["is_the_systems"] or (holder["is_a_persons"] and not owner_is_busy)):
            return ""
        use = f"in use by process {holder['pid']} ({holder['name']})"
        if holder["job"]:
            return f"{use} of job {holder['job']} on {node}"
        its = [job for job, _, uid in jobs if uid == str(holder["uid"])]
        return f"{use} on {node}" + f", where its owner runs {_named(its)}" * bool(its)

    def _busy_callers(self, node: LinkedNode) -> Iterator[Tuple[str, str, bool]]:
        """Yield each with the address of ``node`` that it has called, and whether it may still be calling."""
        lapsed = set(node.links["lapsed"])
        for at, pair in enumerate(node.links["callers"]):
            peer, own = pair.split()
            caller = self._place(peer, node) or ""
            if caller in self._around.busy:
                yield caller, own, pair not in lapsed
            elif not caller and at >= MAX_LOOKUPS:
                self.past_the_lookups.add(node.name)

    def _polled(self, answers: Mapping[str, PeerReply]) -> Iterator[Tuple[int, str]]:
        """A closed connection does not tell whose it was, so it may be that of any job on its node."""
        for node, first in zip(self._nodes, self._first):
            rows = node.links["services"]
            for caller, own, may_go_on in self._busy_callers(node):
                if caller in answers:
                    ports, how = set(answers[caller]["polled"].get(own, ())), "connects now and then"
                elif may_go_on:
                    ports = {port for row in rows for port in row["ports"]}
                    how = "calls this node, and which this run could not ask"
                else:
                    continue
                jobs = _named(each.partition("/")[0] for each in self._around.busy[caller].split())
                why = f"may be in use by {jobs} on {caller}, which {how}"
                yield from ((at, why) for at, row in enumerate(rows, first) if not ports.isdisjoint(row["ports"]))

    def _may_hide_a_service(self, end: _End) -> bool:
        """It may be a worker whose scheduler is on a node that was not judged, with a live client that nobody saw."""
        node, (own, row) = self._node_at(end), self._services[end.service]
        has_a_job = own.facts.busy is None or row["uid"] in own.facts.running
        if not (node in self._around.unjudged if node else self._around.unjudged):  # any of those may have that address
            return False
        return has_a_job or node in self._around.busy or end.address in own.links["used_peers"].split()

    def _node_at(self, end: _End) -> Optional[str]:
        own = self._services[end.service][0]
        node = self._place(end.address, own)
        if node is None and end.address not in own.links["peers"].split(" ", MAX_LOOKUPS)[:MAX_LOOKUPS]:
            self.past_the_lookups.add(own.name)
        return node

    def _place(self, address: str, seen_from: LinkedNode) -> Optional[str]:
        nodes, names = self._around.nodes, seen_from.links["names"].get(address, ())
        return nodes.get(address) or next(filter(None, map(nodes.get, labels_of(*names))), None)


def _named(jobs: Iterable[str]) -> str:
    ids = [each for each in jobs if each != "?"]
    return (
        "a live job"
        if not ids
        else "job " + " or ".join(ids[:3]) + (f" or {len(ids) - 3} more" if len(ids) > 3 else "")
    )
