"""What the history's host can be asked to do."""

import base64
import json
import os
import time
import zlib
from typing import Any, Dict, List, Mapping, Optional

from .._errors import ReaperError
from .._history import database, notice_queue, protections, queries, updates
from .._history.events import Event, event_from
from .._history.notice_queue import DAY, News, Notices
from .._hostlist import expand
from .._moments import moment, timestamp
from .._typing import TypedDict

MAX_EVENTS = 100_000
REPLY_VERSION = 1


class InfoOptions(TypedDict):
    path: Optional[str]
    since: str
    until: Optional[str]
    users: List[str]
    job_ids: List[str]
    nodes: List[str]
    pids: List[int]
    match: Optional[str]
    limit: int


class InfoReply(queries.Found):
    version: int
    path: str
    since: str
    until: str


class Request(TypedDict, total=False):
    """A run first asks for the positions and the protections, with neither events nor sent notices."""

    path: str
    days: int
    events: Dict[str, List[Dict[str, Any]]]  # by node
    positions: Dict[str, str]
    protections: List[protections.Protected]
    news: News
    sent: Notices
    unsent: Notices


class UpdateOptions(TypedDict):
    request: str


class UpdateReply(TypedDict, total=False):
    changed: bool
    positions: Dict[str, str]
    protections: List[protections.Protected]
    counts: List[updates.Count]
    notices: Notices


def history_info(options: InfoOptions, _check_mode: bool = False) -> InfoReply:
    path, now = database.path_of(options["path"] or ""), time.time()
    since = moment(options["since"], now)
    until = moment(options["until"], now, end_of_day=True) if options["until"] else now
    if since > until:
        raise ReaperError(f"the period would begin at {timestamp(since)}, after its end at {timestamp(until)}")
    if not 0 <= options["limit"] <= MAX_EVENTS:
        raise ReaperError(f"limit is {options['limit']}; it must be from 0 to {MAX_EVENTS}")
    if not all(0 < pid < 2**31 for pid in options["pids"]):
        raise ReaperError("pids holds a number that is no pid")
    users, jobs = ([each.strip() for each in names if each.strip()] for names in (options["users"], options["job_ids"]))
    nodes = expand(",".join(options["nodes"]))
    query = queries.Query(since, until, users, jobs, nodes, options["pids"], options["match"] or "", options["limit"])
    with database.reading(path) as history:
        if not os.path.exists(path):
            raise ReaperError(
                f"{os.uname().nodename} has no history at {path}; the first cleanup makes it, for the user who runs it"
            )
        found = queries.find(history, query)
    return {
        "version": REPLY_VERSION,
        "path": path,
        "since": timestamp(since),
        "until": timestamp(until),
        "summary": found["summary"],
        "events": found["events"],
        "more_events": found["more_events"],
    }


def pack(request: Request) -> UpdateOptions:
    """As one opaque option, which Ansible keeps out of syslog and of its verbose output."""
    return {"request": base64.b64encode(zlib.compress(json.dumps(request).encode(), 1)).decode()}


def history_update(options: UpdateOptions, check_mode: bool = False) -> UpdateReply:
    try:
        request: Request = json.loads(zlib.decompress(base64.b64decode(options["request"])).decode())
        path, now = database.path_of(request["path"]), time.time()
    except (ValueError, LookupError, TypeError, zlib.error) as error:
        raise ReaperError("request is not what the collection's roles make") from error
    if check_mode or not ("events" in request or "sent" in request):
        with database.reading(path) as history:
            return {
                "changed": False,
                "positions": updates.positions(history),
                "protections": protections.read(history),
            }
    with database.writing(path) as history:
        if "sent" in request:
            notice_queue.settle(history, request["sent"], request["unsent"], now)
            return {"changed": True}
        oldest = now - request["days"] * DAY
        events = ((node, _not_after(each, now)) for node, own in request["events"].items() for each in own)
        added = updates.add(history, ((node, event) for node, event in events if event.time >= oldest))
        updates.advance(history, request["positions"])
        updates.forget(history, oldest)
        if "protections" in request:
            protections.replace(history, request["protections"])
            notice_queue.forget_lost(history, {host for each in request["protections"] for host in each["hosts"]})
        notices = notice_queue.claim(history, request["news"], added, now, oldest)
        return {"changed": bool(added), "counts": updates.counts(history), "notices": notices}


def _not_after(values: Mapping[str, Any], now: float) -> Event:
    """An event from a clock that is ahead would be in no query's period."""
    event = event_from(values)
    return event._replace(time=min(event.time, now))
