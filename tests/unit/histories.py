"""Short ways to write a history and to ask it, through the functions that the modules call."""

import time

from plugins.module_utils._entry import history
from plugins.module_utils._history.events import Event

NO_NEWS = {"admins": [], "owners": [], "min_uid": 1000, "troubles": {}, "settled": {}, "claim_for": 600}
NO_NEWS.update(remaining={}, seen_whole=[])


def kill(pid, ago=60, **fields):
    usual = {"job": "7", "uid": 2001, "user": "alice", "what": "process", "command": "./solver", "signal": "SIGTERM"}
    return Event(f"kill:{pid}", time.time() - ago, "kill", "epilog", pid=pid)._replace(**{**usual, **fields})


def update(path, **request):
    return history.history_update(history.pack({"path": str(path), **request}))


def record(path, by_node=(), days=400, positions=(), **news):
    events = {node: [event._asdict() for event in own] for node, own in dict(by_node).items()}
    return update(path, days=days, events=events, positions=dict(positions), news={**NO_NEWS, **news})


def ask(path, **options):
    unset = {"until": None, "users": [], "job_ids": [], "nodes": [], "pids": [], "match": None, "limit": 1000}
    return history.history_info({**unset, "path": str(path), "since": "7d", **options})
