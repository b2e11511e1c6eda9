"""Residue as users see it: in module results, in reports and in ``reaper_keep_residue`` expressions."""

import heapq
import os
from operator import attrgetter
from typing import Dict, List, Mapping, NamedTuple, Sequence, Tuple

from .._judge.item import FILE, Item
from .._judge.site_rules import Subject
from .._policy import SHM
from .._text import decode, shorten
from .._typing import TypedDict

REPORTED, FOUND = "reported", "found"
MAX_LISTED = 20  # on one node. The rest are summed up.
_MAX_GROUPS = 50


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
        "holders": list(item.holders),
        "verdict": judged.verdict,
        "evidence": shorten(judged.why, 300),
        "outcome": judged.outcome,
        "count": 1,
    }


def bounded(all_judged: Sequence[Judged], users: Mapping[int, str], now: float) -> List[ResidueRecord]:
    """Return a record for each of the largest items, and one for each sort of the rest, named after one of them."""
    sizes = [each.item.size for each in all_judged]
    largest = heapq.nlargest(MAX_LISTED, range(len(sizes)), key=sizes.__getitem__)
    rest = list(all_judged)
    for at in sorted(largest, reverse=True):
        del rest[at]
    groups: Dict[Tuple[object, ...], Tuple[Judged, List[Item]]] = {}
    for each in rest:
        item, verdict, _, outcome = each
        key = (item.kind, item.in_memory, verdict, outcome, item.uid)
        if key not in groups:
            key = key if len(groups) < _MAX_GROUPS else (*key[:-1], -1)
            groups.setdefault(key, (each, []))
        groups[key][1].append(item)
    records = [record_of(all_judged[at], users, now) for at in largest]
    for first, items in groups.values():
        record = record_of(first, users, now)
        record["count"] = len(items)
        record["bytes"], record["files"] = sum(map(attrgetter("size"), items)), sum(map(attrgetter("files"), items))
        if len(set(map(attrgetter("job"), items))) > 1:
            record["job"] = ""
        if len(set(map(attrgetter("uid"), items))) > 1:
            record["uid"], record["user"] = -1, "several users"
        records.append(record)
    return records


SAMPLE = record_of(Judged(Item(SHM, FILE, "/dev/shm/sample", 1000, 0o600, 0), "leftover", "a sample"), {}, 1)
SUBJECT = Subject("reaper_keep_residue", "residue", SAMPLE, "path")
