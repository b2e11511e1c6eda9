"""A node's services as they travel to the controller. A large job has millions of connections, so those are packed."""

import base64
import struct
from typing import Dict, Iterable, Iterator, List, Mapping, Sequence, Set, Tuple

from .._judge.services import Service
from .._judge.snapshot import Process, mark_of
from .._typing import TypedDict

PARTS = 16  # both ends of a connection are in the same part, so the controller matches one part at a time
INCOMING, TO_A_DAEMON = 1, 2
MAX_LOOKUPS = 64  # of a node's peers' names. The scanned nodes report their addresses, so most need none.
_LINK = struct.Struct("<QI")  # the digest, and where it leads: see ``pack``


class ServiceRow(TypedDict):
    job: str
    uid: int
    age: float
    objection: str
    is_in_use: bool
    is_overruled: bool
    was_in_use: bool
    keeps: List[str]  # process ids
    keeps_services: List[int]  # indexes
    ports: List[int]


class Links(TypedDict):
    services: List[ServiceRow]
    peers: str  # addresses, with spaces between them
    names: Dict[str, List[str]]  # the short names of the first few peers and callers
    used_peers: str  # those of them of which this node's live work is a client
    callers: List[str]  # "PEER OWN": addresses between which a connection has lately been closed
    lapsed: List[str]  # those of them that were watched for, and did not call again
    parts: List[str]
    incoming: str  # the marks of the connections that other hosts have opened, end to end


def pack(
    services: Sequence[Service],
    processes: Mapping[int, Process],
    names: Mapping[str, Sequence[str]],
    used: Set[str],
    callers: Sequence[str] = (),
) -> Links:
    """The second number of a link is ``(service * len(peers) + peer) * 4``, by their indexes, plus its flags."""
    peers = {peer: at for at, peer in enumerate(sorted({link.peer for each in services for link in each.links}))}
    service_of = {pid: at for at, each in enumerate(services) for pid in each.members}
    parts: Dict[int, List[bytes]] = {part: [] for part in range(PARTS)}
    for at, service in enumerate(services):
        for link in service.links:
            where = (
                (at * len(peers) + peers[link.peer]) * 4
                + link.is_incoming * INCOMING
                + link.is_to_a_daemon * TO_A_DAEMON
            )
            parts[link.digest % PARTS].append(_LINK.pack(link.digest, where))
    return {
        "services": [
            {
                "job": each.job,
                "uid": each.uid,
                "age": round(each.age, 1),
                "objection": each.objection,
                "is_in_use": each.is_in_use,
                "is_overruled": each.is_overruled,
                "was_in_use": each.was_in_use,
                "keeps": [processes[pid].id for pid in each.keeps],
                "keeps_services": sorted({service_of[pid] for pid in each.keeps if pid in service_of}),
                "ports": list(each.ports),
            }
            for each in services
        ],
        "peers": " ".join(peers),
        "names": {peer: list(each) for peer, each in names.items()},
        "used_peers": " ".join(sorted(used.intersection(peers))),
        "callers": list(callers),
        "lapsed": [],
        "parts": [base64.b64encode(b"".join(part)).decode() for part in parts.values()],
        "incoming": "".join(mark_of(link) for each in services for link in each.links if link.is_incoming),
    }


def unpack(links: Links, part: int) -> Iterator[Tuple[int, int]]:
    return _LINK.iter_unpack(base64.b64decode(links["parts"][part]))


def as_text(digests: Iterable[int]) -> str:
    return " ".join(f"{each:x}" for each in digests)
