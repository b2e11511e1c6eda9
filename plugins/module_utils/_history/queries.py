"""Looks events up in the history. The time that it takes depends on the answer, and not on the history's size."""

import heapq
import re
import sqlite3
from typing import Any, Callable, Dict, Iterator, List, NamedTuple, Sequence, Tuple

from .._errors import ReaperError
from .._judge.facts import number_of
from .._moments import timestamp
from .._policy import BAD_PATTERN
from .._typing import TypedDict
from .database import selection
from .events import Event
from .tallies import Row, Tallies, Totals

FIELDS = ("time", "node", *(name for name in Event._fields if name not in ("id", "time")))


class Query(NamedTuple):
    """An event must fit every member that is given."""

    since: float
    until: float
    users: Sequence[str] = ()  # names or uids
    jobs: Sequence[str] = ()
    nodes: Sequence[str] = ()
    pids: Sequence[int] = ()
    match: str = ""
    limit: int = 1000  # of the events that are returned; the totals count all


class Found(TypedDict):
    events: List[Dict[str, Any]]  # the newest, newest first
    more_events: int
    summary: Totals


def find(database: sqlite3.Connection, query: Query) -> Found:
    tallies = Tallies()
    newest: List[Tuple[float, int]] = []
    for row in map(Row._make, _rows(database, query)):
        tallies.add(row)
        (heapq.heappush if len(newest) < query.limit else heapq.heappushpop)(newest, (row.time, row.number))
    columns = selection(database, FIELDS)
    events = [_event(database, columns, number) for _, number in sorted(newest, reverse=True)]
    _share_aliases(events)
    summary = tallies.totals(query.since, query.until)
    return {"events": events, "more_events": summary["all"]["events"] - len(events), "summary": summary}


def _event(database: sqlite3.Connection, columns: str, number: int) -> Dict[str, Any]:
    row = database.execute(f"SELECT {columns} FROM events WHERE number = ?", (number,)).fetchone()
    event = dict(zip(FIELDS, row))
    return {**event, "time": timestamp(event["time"]), "gpus": event["gpus"].split()}


def _share_aliases(events: Sequence[Dict[str, Any]]) -> None:
    """What a task started over ssh does not know the task's name. Another event of the same job may."""
    known = {(each["job"], each["uid"]): each["alias"] for each in events if "_" in each["alias"]}
    for event in events:
        event["alias"] = event["alias"] or known.get((event["job"], event["uid"]), "")


def _rows(database: sqlite3.Connection, query: Query) -> Iterator[Tuple[Any, ...]]:
    jobs = [number_of(job).replace("[]", "") for job in query.jobs]
    aliases = _with_tasks(database, "alias", jobs, "_+")
    # The most telling first. An event fits one of these if any of its columns has a wanted value.
    filters: List[Dict[str, Sequence[object]]] = [
        {"pid": query.pids},
        {
            "job_number": [*_with_tasks(database, "job_number", jobs, "["), *_ids_of(database, aliases)],
            "alias": aliases,
        },
        {"user": query.users, "uid": [int(each) for each in query.users if re.fullmatch("[0-9]{1,10}", each)]},
        {"node": query.nodes},
    ]
    given = [[_wanted(database, *each) for each in columns.items() if each[1]] for columns in filters]
    first, *others = [each for each in given if each] or [[("time", "1")]]
    conditions = ["time >= ? AND time <= ?", *(" OR ".join(test for _, test in each) for each in others)]
    if query.match:
        database.create_function("matches", 1, _matcher(query.match))
        conditions.append("matches(command)")
    for column, test in first:
        # Left to itself, SQLite may choose the index by time, and read a week of everybody's events.
        yield from database.execute(
            f"SELECT {selection(database, Row._fields)} FROM events INDEXED BY by_{column} "
            f"WHERE {test} AND ({') AND ('.join(conditions)})",
            (query.since, query.until),
        )
        conditions.append(f"NOT ifnull({test}, 0)")


def _wanted(database: sqlite3.Connection, column: str, values: Sequence[object]) -> Tuple[str, str]:
    """Return the column, and a test of it. The values go in a table, because a statement takes only 999."""
    kind = "INTEGER" if isinstance(values[0], int) else "TEXT"
    database.execute(f"CREATE TEMP TABLE wanted_{column} (value {kind} PRIMARY KEY)")
    database.executemany(f"INSERT OR IGNORE INTO wanted_{column} VALUES (?)", ((each,) for each in values))
    return column, f"{column} IN wanted_{column}"


def _with_tasks(database: sqlite3.Connection, column: str, jobs: Sequence[str], marks: str) -> List[str]:
    """Add the tasks of those that are arrays: 18 stands for 18_1 and 18+1 on Slurm, and for 18[1] on PBS."""
    between = f"SELECT DISTINCT {column} FROM events INDEXED BY by_{column} WHERE {column} > ? AND {column} < ?"
    ranges = ((job + mark, job + chr(ord(mark) + 1)) for job in jobs for mark in marks)
    return [*jobs, *(task for bounds in ranges for (task,) in database.execute(between, bounds))]


def _ids_of(database: sqlite3.Connection, aliases: Sequence[str]) -> Iterator[str]:
    """Yield the ids of these tasks and parts, for the events that were recorded without the name."""
    for alias in aliases:
        part = re.fullmatch(r"([0-9]{1,10})\+([0-9]{1,10})", alias)
        if part:  # Slurm numbers the parts in a row
            yield str(sum(map(int, part.groups())))
        else:
            rows = database.execute(
                "SELECT DISTINCT job_number FROM events INDEXED BY by_alias WHERE alias = ?", (alias,)
            )
            yield from (job for (job,) in rows)


def _matcher(pattern: str) -> Callable[[str], bool]:
    try:
        search = re.compile(pattern).search
    except BAD_PATTERN as error:
        raise ReaperError(f"match: {pattern!r} is not a regular expression: {error}") from error
    return lambda command: search(command) is not None
