"""Groups the accused that are connected to other hosts into services, and finds what would stay with each.

One node cannot tell who is at the other end. It describes its services, and _assess/clients.py joins the nodes'.
"""

from typing import Dict, List, NamedTuple, Sequence, Set

from .case import IN_USE, Processes, live_work
from .decide import SPARED, Reason, spread
from .overrule import is_overruled
from .relations import BOUND, SAME_SERVICE, USED
from .snapshot import TCP, Connections, RemoteLink


class Service(NamedTuple):
    """Leftovers of one job that are connected to one another on this node."""

    job: str  # "" if they may be any ended job's of their owner
    uid: int
    links: Sequence[RemoteLink]
    members: Sequence[int]  # pids
    keeps: Sequence[int]  # the accused that stay if it does
    age: float  # of its oldest member
    objection: str  # why it stays whatever other nodes say, or ""
    is_in_use: bool  # or a member may be live work itself
    is_overruled: bool  # its clients do not keep it
    was_in_use: bool  # on this node, which was overruled
    ports: Sequence[int] = ()  # on which other hosts can reach it


def services_of(case: Processes, may_be_polled: bool) -> List[Service]:
    """With ``may_be_polled``, a condemned server counts even if no other host is connected to it now."""
    connections = case.view.snapshot.connections or Connections()
    remote, ports = connections.remote, connections.ports if may_be_polled else {}
    linked = remote.keys() & (case.proofs.keys() | case.claims.keys())
    services: List[Service] = []
    seen: Dict[int, object] = {}
    for pid in sorted(linked.union(filter(case.is_condemned, ports))):
        job = case.job_of_service(case.subjects[pid])
        if pid in seen or job is None:
            continue
        start = {pid: Reason("", verdict=SPARED, channel=TCP)}
        members = [each for each in spread(case, start, [SAME_SERVICE]) if each not in seen]
        seen.update(dict.fromkeys(members))
        keeps = spread(case, spread(case, start, USED), [*USED, *BOUND])
        objections = [each for member in members for each in case.objections.get(member, ())]
        uses = [each for each in objections if each.rule == IN_USE]
        services.append(
            Service(
                job=job,
                uid=case.subjects[pid].uid,
                links=list({link for member in members for link in remote.get(member, ())}),
                members=members,
                keeps=[each for each in keeps if each in case.proofs and each not in live_work(case)],
                age=max(case.view.age(case.subjects[each]) for each in members),
                objection=uses[0].why
                if uses
                else f"needed by process {pid} ({case.subjects[pid].name})" * bool(objections),
                is_in_use=bool(uses) or any(each in live_work(case) for each in members),
                is_overruled=all(is_overruled(case, case.subjects[each], IN_USE) for each in members),
                was_in_use=any(IN_USE in case.overruled.get(each, ()) for each in members),
                ports=sorted({port for member in members for port in ports.get(member, ())}),
            )
        )
    return services


def peers_of_live_work(case: Processes) -> Set[str]:
    """Return the addresses of the servers on other hosts that this node's live work is a client of."""
    remote = case.view.snapshot.connections.remote if case.view.snapshot.connections else {}
    links = (link for pid in remote.keys() & live_work(case).keys() for link in remote[pid])
    return {link.peer for link in links if not (link.is_incoming or link.is_to_a_daemon)}
