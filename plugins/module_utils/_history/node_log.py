"""The node's bounded log of what the hooks and the sweeps did here. It outlives a reboot.

    /var/log/hpcops-reaper/head        "VERSION LOG-ID LAST-NUMBER"; writers lock it
    /var/log/hpcops-reaper/UID.log     that user's events, one on a line: "VERSION NUMBER JSON"
    /var/log/hpcops-reaper/UID.old     the file before it
    /var/log/hpcops-reaper/node.log    events that belong to no user
    /var/log/hpcops-reaper/drained     "VERSION REASON" of a drain that the node has set itself, until it is lifted

Root owns every file, so nobody can forge an event. An ACL lets each user read their own, and no other. A user who
leaves a great deal behind pushes only their own events out. The numbers tell a sweep what it has not yet collected.

Every clean node's scan imports this file. The writing is in log_writer.py.
"""

import os
from typing import Any, Dict, Iterator, List, NamedTuple, Optional, Tuple

from .. import _paths
from .._errors import ReaperError
from .._scan import guard, names
from .._typing import TypedDict
from .events import Event, event_from

DIRECTORY = _paths.LOG
VERSION = 1
HEAD, CURRENT, OLDER = "head", ".log", ".old"
MAX_COLLECTED = 5000  # events in one reply; the next sweep gets the rest
ONLY_THE_END = "end"  # in place of a position: collect nothing


class Position(NamedTuple):
    log: str = ""  # a random name, which shows when a log has been started again, as a diskless node's is
    number: int = 0

    def __str__(self) -> str:
        return f"{self.log}:{self.number}" if self.log else ""


class _Limits(TypedDict, total=False):
    dropped: int  # events that the log's size pushed out before they were collected
    waiting: int  # events that the next sweep gets


class Collected(_Limits):
    position: str  # how far the events reach; empty on a node that has no log
    events: List[Dict[str, Any]]
    problem: str


def read(uid: Optional[int] = None, directory: str = DIRECTORY) -> List[Event]:
    """Return one user's events, or all that the caller may read, oldest first and each once."""
    if uid is None and os.geteuid() != 0:
        uid = os.geteuid()
    try:
        files = log_files(directory) if uid is None else [f"{uid}{OLDER}", f"{uid}{CURRENT}"]
        return list({event.id: event for _, event in _entries(directory, files, 0)}.values())
    except OSError as error:
        hint = "; only root can where the file system has no ACLs" if isinstance(error, PermissionError) else ""
        raise ReaperError(f"the node's log in {directory} cannot be read: {error.strerror}{hint}") from error


def collect(after: str, timeout: float, directory: str = DIRECTORY) -> Collected:
    """Return the events after a position that an earlier call gave. No fault here may fail a scan, or hold it up."""

    def attempt(_key: int) -> Collected:
        try:
            return _collect(after, directory)
        except (OSError, ReaperError) as error:
            return {"position": after, "events": [], "problem": str(error)}

    late: Collected = {"position": after, "events": [], "problem": f"{directory} does not answer"}
    collected: Collected = guard.read_all([0], attempt, timeout)[0].get(0, late)
    # A hook waits only briefly for the directory service.
    nameless = [event for event in collected["events"] if event["user"] == str(event["uid"])]
    users = names.of_users((event["uid"] for event in nameless), timeout)
    for event in nameless:
        event["user"] = users.get(event["uid"], event["user"])
    return collected


def _collect(after: str, directory: str) -> Collected:
    try:
        with open(os.path.join(directory, HEAD), "rb") as file:
            end = parse_head(file.read(100))
    except FileNotFoundError:
        end = Position()
    if after in (str(end), ONLY_THE_END) or not end.log:
        return {"position": str(end), "events": [], "problem": ""}
    log, _, number = after.partition(":")
    known = int(number) if log == end.log and number.isdigit() and int(number) <= end.number else 0
    entries = _entries(directory, log_files(directory), known)
    if len(entries) > MAX_COLLECTED:
        end = end._replace(number=min(entries[MAX_COLLECTED - 1][0], end.number))
    events = {event.id: dict(event._asdict()) for number, event in entries if number <= end.number}
    numbers = {number for number, _ in entries if number <= end.number}
    return {
        "position": str(end),
        "events": list(events.values()),
        "problem": "",
        "dropped": end.number - known - len(numbers),
        "waiting": max(len(entries) - MAX_COLLECTED, 0),
    }


def parse_head(content: bytes) -> Position:
    """A damaged head is as good as none: the next writer starts a new numbering."""
    words = content.decode("ascii", "replace").split()
    if words and words[0].isdigit() and int(words[0]) > VERSION:
        raise ReaperError("the node's log was written by a newer release; upgrade the collection")
    return Position(words[1], int(words[2])) if len(words) == 3 and words[2].isdigit() else Position()


def log_files(directory: str) -> List[str]:
    """Return both names for each user, the older file's first, whether or not both files are there."""
    try:
        stems = {name[: -len(CURRENT)] for name in os.listdir(directory) if name.endswith((CURRENT, OLDER))}
    except FileNotFoundError:
        return []
    return [stem + ending for stem in sorted(stems) for ending in (OLDER, CURRENT)]


def _entries(directory: str, files: List[str], known: int) -> List[Tuple[int, Event]]:
    # The current files are read first: one that becomes the older file meanwhile is then read twice, and not never.
    entries = {entry for name in reversed(files) for entry in _lines(os.path.join(directory, name), known)}
    return sorted(entries, key=lambda entry: (entry[0], entry[1].id))


def _lines(path: str, known: int) -> Iterator[Tuple[int, Event]]:
    import json  # a clean node has nothing to read

    try:
        with open(path, "rb") as file:
            lines = file.readlines()
    except FileNotFoundError:
        return
    for line in lines:
        try:
            version, number, content = line.split(b" ", 2)
            if int(version) <= VERSION and int(number) > known:
                yield int(number), event_from(json.loads(content.decode()))
        except (ValueError, RecursionError):  # a crash or a full disk cut the line short
            continue
