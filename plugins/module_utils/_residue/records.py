"""Residue as users see it: in module results, in reports and in ``reaper_keep_residue`` expressions."""

import heapq
import os
from typing import Dict, List, Mapping, NamedTuple, Sequence, Tuple

from .._judge.site_rules import Subject
from .._text import decode, shorten
from .._typing import TypedDict
from .item import FILE, SHM, Item

REPORTED, FOUND = "reported", "found"
MAX_LISTED = 20  # on one node. The rest are summed up.
_MAX_GROUPS = 50
_MAX_HOLDERS = 20


class ResidueRecord(TypedDict):
    """docs/residue.md describes the fields."""

    kind: str
    form: str
    path: str
    uid: int
    user: str
    job: str
    mode: str
    age: float
    bytes: int
    in_memory: bool
    files: int
    holders: List[int]
    verdict: str
    evidence: str
    outcome: str
    count: int


class Judged(NamedTuple):
    item: Item
    verdict: str
    why: str
    outcome: str = REPORTED


def record_of(judged: Judged, users: Mapping[int, str], now: float) -> ResidueRecord:
    item = judged.item
    return {
        "kind": item.kind,
        "form": item.form,
        "path": decode(os.fsencode(item.path)),
        "uid": item.uid,
        "user": users.get(item.uid) or str(item.uid),
        "job": item.job,
        "mode": f"{item.mode & 0o7777:04o}",
        "age": round(max(now - item.changed, 0), 1),
        "bytes": item.size,
        "in_memory": item.in_memory,
        "files": item.files,
        "holders": list(item.holders[:_MAX_HOLDERS]),
        "verdict": judged.verdict,
        "evidence": shorten(judged.why, 300),
        "outcome": judged.outcome,
        "count": 1,
    }


def bounded(all_judged: Sequence[Judged], users: Mapping[int, str], now: float) -> List[ResidueRecord]:
    """Return a record for each of the largest items, and one for each sort of the rest, named after one of them."""
    largest = heapq.nlargest(MAX_LISTED, range(len(all_judged)), key=lambda at: all_judged[at].item.size)
    listed = set(largest)
    groups: Dict[Tuple[object, ...], List[Judged]] = {}
    for at, each in enumerate(all_judged):
        if at not in listed:
            item = each.item
            key = (item.kind, item.in_memory, each.verdict, each.outcome, item.uid)
            if key not in groups and len(groups) >= _MAX_GROUPS:
                key = (*key[:-1], -1)
            groups.setdefault(key, []).append(each)
    records = [record_of(all_judged[at], users, now) for at in largest]
    for members in groups.values():
        record, items = record_of(members[0], users, now), [each.item for each in members]
        record["count"] = len(items)
        record["bytes"], record["files"] = sum(each.size for each in items), sum(each.files for each in items)
        if any(each.job != record["job"] for each in items):
            record["job"] = ""
        if any(each.uid != record["uid"] for each in items):
            record["uid"], record["user"] = -1, "several users"
        records.append(record)
    return records


SAMPLE = record_of(Judged(Item(SHM, FILE, "/dev/shm/sample", 1000, 0o600, 0), "leftover", "a sample"), {}, 1)
SUBJECT = Subject("reaper_keep_residue", "residue", SAMPLE, "path")
