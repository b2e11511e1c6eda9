"""Settles a node's services where no other node can be asked: in the epilog, and in the node's command."""

from typing import Iterable

from .._judge.facts import Facts, RemoteUse
from .._schedulers.base import JobList
from .clients import LinkedNode, Matching
from .job_index import JobIndex, Users
from .links import Links
from .places import NodeNames, Places


def remote_use(links: Links, facts: Facts, places: Places) -> RemoteUse:
    return Matching([LinkedNode("this node", links, facts)], places.surroundings()).conclude({})["this node"]


def by_job_list(links: Links, facts: Facts, listing: JobList, nodes: Iterable[NodeNames], names: Users) -> RemoteUse:
    """The same, for facts that were made without the scheduler."""
    index, users = JobIndex(listing), {row["uid"]: names.get(row["uid"], "") for row in links["services"]}
    places = Places(nodes, {}, index)
    running = {uid: each for uid, name in users.items() for each in [places.running((uid, name))] if each}
    return remote_use(
        links, facts._replace(busy=index.busy(users) if listing.sees_all else None, running=running), places
    )
