"""Adds events to the history, each once, and forgets the old ones."""

import sqlite3
from collections import Counter
from typing import Dict, Iterable, List, Mapping, NamedTuple, Tuple

from .._judge.facts import number_of
from .._typing import TypedDict
from .events import Event

_FORGOTTEN_AT_ONCE = 20_000  # so that a shorter reaper_history_days holds no sweep up
_INSERT = (
    f"INSERT OR IGNORE INTO events (node, job_number, {', '.join(Event._fields)}) "
    f"VALUES (?, ?{', ?' * len(Event._fields)})"
)


class Count(TypedDict):
    kind: str
    source: str
    events: int


class Added(NamedTuple):
    number: int
    event: Event


def add(database: sqlite3.Connection, events: Iterable[Tuple[str, Event]]) -> List[Added]:
    """Each event comes with its node. Return those that are new."""
    added = []
    for node, event in events:
        row = event._replace(gpus=" ".join(event.gpus))
        cursor = database.execute(_INSERT, (node, number_of(event.job), *row))
        if cursor.rowcount:
            added.append(Added(cursor.lastrowid or 0, event))
        elif event.signal == "SIGKILL":  # its SIGTERM may have been collected in between
            database.execute("UPDATE events SET signal = ? WHERE id = ? AND node = ?", (event.signal, event.id, node))
    for key, number in Counter((each.event.kind, each.event.source) for each in added).items():
        database.execute("INSERT OR IGNORE INTO counts VALUES (?, ?, 0)", key)
        database.execute("UPDATE counts SET events = events + ? WHERE kind = ? AND source = ?", (number, *key))
    return added


def forget(database: sqlite3.Connection, before: float) -> None:
    database.execute(
        "DELETE FROM events WHERE number IN (SELECT number FROM events WHERE time < ? LIMIT ?)",
        (before, _FORGOTTEN_AT_ONCE),
    )


def counts(database: sqlite3.Connection) -> List[Count]:
    rows = database.execute("SELECT kind, source, events FROM counts ORDER BY kind, source")
    return [{"kind": kind, "source": source, "events": events} for kind, source, events in rows]


def positions(database: sqlite3.Connection) -> Dict[str, str]:
    return dict(database.execute("SELECT node, position FROM positions"))


def advance(database: sqlite3.Connection, by_node: Mapping[str, str]) -> None:
    database.executemany("INSERT OR REPLACE INTO positions VALUES (?, ?)", by_node.items())
