"""Finds, in a ClusterShell topology.conf, the gateways through which each node is reached."""

from __future__ import annotations

import configparser
import itertools
import os
from collections.abc import Collection, Sequence
from pathlib import Path

from ...module_utils._errors import ReaperError

Chain = tuple[str, ...]  # gateways, the one next to the controller first
MAX_CHAINS = 1000  # to one node


def read(path: str) -> dict[str, tuple[Chain, ...]]:
    """Return all the chains that lead to each node, its own first. A pool's nodes are dealt out among it."""
    from ClusterShell.NodeSet import NodeSetException
    from ClusterShell.NodeUtils import GroupResolverError, GroupSourceError

    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#",))
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    upstream: dict[str, tuple[str, ...]] = {}  # each node's pool, its own gateway first
    try:
        text = Path(os.path.expanduser(path)).read_text(encoding="utf-8-sig")
        parser.read_string("\n".join(map(str.strip, text.splitlines())), path)
        sections = [name for name in parser.sections() if name.strip().lower() in ("routes", "main")]
        for sources, destinations in (route for name in sections for route in parser.items(name)):
            pool = tuple(_names(sources))
            turns = [pool[at:] + pool[:at] for at in range(len(pool))]
            upstream.update(zip(_names(destinations), itertools.cycle(turns)))
    except (OSError, ValueError, configparser.Error, NodeSetException, GroupResolverError, GroupSourceError) as error:
        raise ReaperError(f"reaper_topology: {' '.join(str(error).split())}") from error
    if not upstream:
        raise ReaperError(f"reaper_topology: {path} has no [routes]")

    known: dict[tuple[str, ...], tuple[Chain, ...]] = {}

    def chains_to(node: str, below: Chain) -> tuple[Chain, ...]:
        if node in below:
            raise ReaperError(f"reaper_topology: the routes to {below[0]} run in a circle")
        pool = upstream[node]
        if pool not in known:
            # What no route leads to is the controller, whatever it is called.
            ways = (
                (*way, each) for each in pool if each in upstream for way in chains_to(each, (*below, node)) or [()]
            )
            known[pool] = tuple(itertools.islice(ways, MAX_CHAINS))
        return known[pool]

    return {node: chains_to(node, ()) for node in upstream}


def choose(chains: Sequence[Chain], lost: Collection[Chain], turn: int) -> Chain:
    """Return a node's own chain. If that is lost, take turns among those that share the least with the lost ones."""
    if chains[0] not in lost:
        return chains[0]
    doubted = {gateway for chain in lost for gateway in chain}
    doubts = {chain: len(doubted.intersection(chain)) for chain in chains if chain not in lost} or {chains[0]: 0}
    least = min(doubts.values())
    best = sorted(chain for chain, count in doubts.items() if count == least)
    return best[turn % len(best)]


def _names(pattern: str) -> list[str]:
    from ClusterShell.NodeSet import NodeSet

    if pattern != pattern.strip("\"'"):  # ClusterShell would take the quotes for a part of the names
        raise ReaperError(f"reaper_topology: remove the quotes from {pattern}")
    names = list(NodeSet(pattern.replace(" ", "")))
    if not names:
        raise ReaperError(
            f"reaper_topology: {pattern!r} in a route matches no host; "
            "name the hosts, as in gw[1-2], since wildcards and @groups need ClusterShell's groups.conf"
        )
    return names
