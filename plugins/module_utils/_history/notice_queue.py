"""Who has yet to be told what. It is kept in the history, so that it outlives a run, and runs at once agree on it.

A run claims what it is about to send, and then says how that went. A claim runs out, so a run that is cut off loses
nothing. An endpoint is known here only by a digest of its URL.
"""

import re
import sqlite3
from typing import Container, Dict, List, Mapping, Optional, Sequence, Tuple

from .._typing import TypedDict
from .events import KILL, REMOVAL
from .updates import Added

DAY = 86400
RUN = "run "  # how a subject begins that is no node
REMAINS = "remains "  # the same. A host and a space follow. It is told once it has lasted a day, and its end is not.
LOST = "lost "  # the same, for a protection. It is told at once.
_STALE = 7 * DAY  # an owner is not told of older events
MAX_OWNERS = 200  # in one run
_MAX_GROUPS = 20  # in one message


class News(TypedDict):
    """What a run has seen, and whom it can tell."""

    admins: List[str]  # endpoints
    owners: List[str]
    min_uid: int
    troubles: Dict[str, str]  # causes, by subject
    settled: Dict[str, str]  # the subjects that need nobody, and why; RUN alone stands for all such subjects
    remaining: Dict[str, Tuple[str, float]]  # by subject: the words, and the seconds that it is known to have lasted
    seen_whole: List[str]  # the hosts on which nothing else remains
    claim_for: float  # seconds


class Trouble(TypedDict):
    endpoint: str
    subject: str
    cause: str  # or why it has ended
    began: float
    ended: Optional[float]
    claim: float


class Group(TypedDict):
    """One user's events of one job and one sort."""

    job: str
    what: str
    events: int
    nodes: List[str]
    command: str  # one of them
    time: float


class Digest(TypedDict):
    endpoint: str
    user: str
    last_event: int
    groups: List[Group]
    more_groups: int


class Notices(TypedDict):
    troubles: List[Trouble]
    digests: List[Digest]


def claim(
    database: sqlite3.Connection, news: News, added: Sequence[Added], now: float, forget_before: float
) -> Notices:
    """Take the news in, and return what this run should send."""
    _update_troubles(database, news["admins"], news["troubles"], news["settled"], now)
    _update_remaining(database, news, now)
    database.execute("DELETE FROM troubles WHERE seen < ?", (forget_before,))
    database.executemany(
        "INSERT INTO untold VALUES (?, ?, ?, ?)",
        (
            (endpoint, event.user, number, event.time)
            for number, event in added
            if event.kind in (KILL, REMOVAL) and (event.uid or 0) >= news["min_uid"] and _is_a_name(event.user)
            for endpoint in news["owners"]
        ),
    )
    database.execute("DELETE FROM untold WHERE time < ?", (max(now - _STALE, forget_before),))
    until = round(now + news["claim_for"], 3)
    return {
        "troubles": [each for endpoint in news["admins"] for each in _claim_troubles(database, endpoint, now, until)],
        "digests": [each for endpoint in news["owners"] for each in _claim_digests(database, endpoint, now, until)],
    }


def settle(database: sqlite3.Connection, sent: Notices, unsent: Notices, now: float) -> None:
    """What was not sent is free for the next run."""
    for notices, told in ((sent, 1), (unsent, 0)):
        database.executemany(
            "UPDATE troubles SET told = ?, claimed_until = 0 WHERE subject = ? AND endpoint = ? AND claimed_until = ?",
            ((told, each["subject"], each["endpoint"], each["claim"]) for each in notices["troubles"]),
        )
        database.executemany(
            "UPDATE owners SET quiet_until = ? WHERE endpoint = ? AND user = ?",
            ((now + DAY * told, each["endpoint"], each["user"]) for each in notices["digests"]),
        )
    database.execute("DELETE FROM troubles WHERE told AND ended")
    database.executemany(
        "DELETE FROM untold WHERE endpoint = ? AND user = ? AND event <= ?",
        ((each["endpoint"], each["user"], each["last_event"]) for each in sent["digests"]),
    )


def _is_a_name(user: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.@$\\-]*", user)) and not user.isdigit()


def _update_troubles(
    database: sqlite3.Connection,
    endpoints: Sequence[str],
    troubles: Mapping[str, str],
    settled: Mapping[str, str],
    now: float,
) -> None:
    for (subject,) in database.execute("SELECT DISTINCT subject FROM troubles WHERE ended IS NULL").fetchall():
        why = settled.get(subject) or (settled.get(RUN) if subject.startswith(RUN) else None)
        if why:
            database.execute(
                "UPDATE troubles SET ended = ?, seen = ?, cause = ?, told = 0, claimed_until = 0 "
                "WHERE subject = ? AND ended IS NULL",
                (now, now, why, subject),
            )
    for subject, cause in troubles.items():
        database.execute("DELETE FROM troubles WHERE subject = ? AND ended", (subject,))
        database.execute("UPDATE troubles SET seen = ?, cause = ? WHERE subject = ?", (now, cause, subject))
        database.executemany(
            "INSERT OR IGNORE INTO troubles (endpoint, subject, cause, began, seen) VALUES (?, ?, ?, ?, ?)",
            ((endpoint, subject, cause, now, now) for endpoint in endpoints),
        )


def _update_remaining(database: sqlite3.Connection, news: News, now: float) -> None:
    hosts, remaining = set(news["seen_whole"]), news["remaining"]
    known = database.execute("SELECT DISTINCT subject FROM troubles WHERE subject GLOB ?", (REMAINS + "*",)).fetchall()
    gone = [(each,) for (each,) in known if each not in remaining and host_of(each) in hosts]
    database.executemany("DELETE FROM troubles WHERE subject = ?", gone)
    for subject, (words, lasted) in remaining.items():
        database.execute("UPDATE troubles SET seen = ?, cause = ? WHERE subject = ?", (now, words, subject))
        database.executemany(
            "INSERT OR IGNORE INTO troubles (endpoint, subject, cause, began, seen) VALUES (?, ?, ?, ?, ?)",
            ((endpoint, subject, words, now - lasted, now) for endpoint in news["admins"]),
        )


def forget_lost(database: sqlite3.Connection, hosts: Container[str]) -> None:
    """Call this when these hosts' protections are recorded: what they lose after that is news again."""
    told = database.execute("SELECT subject, endpoint FROM troubles WHERE told AND subject GLOB ?", (LOST + "*",))
    gone = [row for row in told if host_of(row[0]) in hosts]
    database.executemany("DELETE FROM troubles WHERE subject = ? AND endpoint = ?", gone)


def host_of(subject: str) -> str:
    """Return that of a subject which begins with REMAINS or LOST."""
    return subject.split(" ")[1]


def _claim_troubles(database: sqlite3.Connection, endpoint: str, now: float, until: float) -> List[Trouble]:
    is_due = f"(subject NOT GLOB '{REMAINS}*' OR seen - began >= {DAY})"
    free = f"endpoint = ? AND NOT told AND claimed_until <= ? AND {is_due}"
    rows = database.execute(f"SELECT subject, cause, began, ended FROM troubles WHERE {free}", (endpoint, now))
    troubles: List[Trouble] = [
        {"endpoint": endpoint, "subject": subject, "cause": cause, "began": began, "ended": ended, "claim": until}
        for subject, cause, began, ended in rows
    ]
    database.execute(f"UPDATE troubles SET claimed_until = ? WHERE {free}", (until, endpoint, now))
    return troubles


def _claim_digests(database: sqlite3.Connection, endpoint: str, now: float, until: float) -> List[Digest]:
    # In random order, so that users whose messages always fail cannot keep the others waiting.
    due = database.execute(
        "SELECT user, max(event) FROM untold LEFT JOIN owners USING (endpoint, user) "
        "WHERE endpoint = ? AND ifnull(quiet_until, 0) <= ? GROUP BY user ORDER BY random() LIMIT ?",
        (endpoint, now, MAX_OWNERS),
    ).fetchall()
    digests: List[Digest] = []
    for user, last in due:
        database.execute("INSERT OR REPLACE INTO owners VALUES (?, ?, ?)", (endpoint, user, until))
        # Beside max(), SQLite takes a plain column from the row that has the maximum.
        rows = database.execute(
            "SELECT job, what, count(*), group_concat(DISTINCT node), command, max(events.time) AS last "
            "FROM untold JOIN events ON number = event WHERE endpoint = ? AND untold.user = ? "
            "GROUP BY job, what ORDER BY last DESC",
            (endpoint, user),
        ).fetchall()
        groups: List[Group] = [
            {"job": job, "what": what, "events": events, "nodes": nodes.split(","), "command": command, "time": time}
            for job, what, events, nodes, command, time in rows[:_MAX_GROUPS]
        ]
        more = len(rows) - len(groups)
        if groups:
            digests.append(
                {"endpoint": endpoint, "user": user, "last_event": last, "groups": groups, "more_groups": more}
            )
    return digests
