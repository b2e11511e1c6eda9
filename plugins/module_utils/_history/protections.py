"""What protected each node in its last cleanup. An earlier release neither makes this table nor minds it."""

import json
import sqlite3
from typing import Dict, List, Sequence

from .._typing import TypedDict


class Protected(TypedDict):
    """Hosts that have the same protections."""

    hosts: List[str]
    protections: List[List[str]]  # each is a variable, and its value or one of its items


def read(database: sqlite3.Connection) -> List[Protected]:
    hosts: Dict[str, List[str]] = {}
    if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'protections'").fetchone():
        for node, protections in database.execute("SELECT node, protections FROM protections"):
            hosts.setdefault(protections, []).append(node)
    return [{"hosts": names, "protections": json.loads(protections)} for protections, names in hosts.items()]


def replace(database: sqlite3.Connection, groups: Sequence[Protected]) -> None:
    """Other hosts keep theirs, since a run may be for a part of the cluster."""
    database.execute("CREATE TABLE IF NOT EXISTS protections (node TEXT PRIMARY KEY, protections TEXT NOT NULL)")
    known = dict(database.execute("SELECT node, protections FROM protections"))
    for group in groups:
        text = json.dumps(group["protections"])
        changed = [(node, text) for node in group["hosts"] if known.get(node, "[]") != text]
        database.executemany("INSERT OR REPLACE INTO protections VALUES (?, ?)", changed)
