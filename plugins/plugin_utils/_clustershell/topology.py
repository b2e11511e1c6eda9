"""Finds, in a ClusterShell topology.conf, the gateways through which each node is reached."""

from __future__ import annotations

import configparser
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from ...module_utils._errors import ReaperError


def read(path: str) -> dict[str, list[str]]:
    """Return each node's gateways, the one next to the controller first. A pool's nodes are dealt out among it."""
    from ClusterShell.NodeSet import NodeSetException
    from ClusterShell.NodeUtils import GroupResolverError, GroupSourceError

    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#",))
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    upstream: dict[str, Iterator[str]] = {}
    try:
        text = Path(os.path.expanduser(path)).read_text(encoding="utf-8-sig")
        parser.read_string("\n".join(map(str.strip, text.splitlines())), path)
        sections = [name for name in parser.sections() if name.strip().lower() in ("routes", "main")]
        for sources, destinations in (route for name in sections for route in parser.items(name)):
            pool = itertools.cycle(_names(sources))
            upstream.update(dict.fromkeys(_names(destinations), pool))
    except (OSError, ValueError, configparser.Error, NodeSetException, GroupResolverError, GroupSourceError) as error:
        raise ReaperError(f"reaper_topology: {' '.join(str(error).split())}") from error
    if not upstream:
        raise ReaperError(f"reaper_topology: {path} has no [routes]")

    parents = {node: next(pool) for node, pool in upstream.items()}
    chains = {}
    for node in parents:
        chain = [node]
        while chain[0] in parents:
            if parents[chain[0]] in chain:
                raise ReaperError(f"reaper_topology: the routes to {node} run in a circle")
            chain.insert(0, parents[chain[0]])
        chains[node] = chain[1:-1]  # without the root, which is the controller whatever it is called
    return chains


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
