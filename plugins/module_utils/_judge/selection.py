"""Chooses, among judged processes, those that a run is about and those that it kills. It can only narrow."""

from typing import Collection, List, NamedTuple, Optional, Sequence, Set

from .case import IN_USE
from .record import Record
from .units import SYSTEMD
from .verdicts import KILLABLE, LEFTOVER, STRAY


class Selection(NamedTuple):
    """None stands for all."""

    jobs: Optional[Collection[str]] = None
    uids: Optional[Collection[int]] = None
    commands: Optional[Collection[str]] = None  # those in which reaper_match was found
    kill_strays: bool = False
    stray_min_age: float = 0


class Choice(NamedTuple):
    records: List[Record]  # those that the run is about
    processes: List[str]  # ids to kill
    whole_jobs: List[str]  # jobs of which nothing is held back, so that processes born since may be killed too


def choose(records: Sequence[Record], selection: Selection) -> Choice:
    matching = {
        _whole(record)
        for record in records
        if (selection.jobs is None or record["job"] in selection.jobs)
        and (selection.uids is None or record["uid"] in selection.uids or record["owner_uid"] in selection.uids)
        and (selection.commands is None or record["command"] in selection.commands)
    }
    chosen = [record for record in records if _whole(record) in matching]
    strays = _old_strays(records, selection.stray_min_age) if selection.kill_strays else set()
    condemned = [
        record
        for record in chosen
        if record["verdict"] == LEFTOVER
        or (record["verdict"] in KILLABLE and (record["pid"] in strays or record["dying"]))
    ]
    ids = {record["id"] for record in condemned}
    held_back = {record["job"] for record in records if record["verdict"] == LEFTOVER and record["id"] not in ids}
    held_back.update(record["job"] for record in records if IN_USE in record["vetoes"])  # its client may pause
    whole = {record["job"] for record in condemned if record["verdict"] == LEFTOVER} - held_back
    return Choice(chosen, [record["id"] for record in condemned], sorted(whole))


def _old_strays(records: Sequence[Record], min_age: float) -> Set[int]:
    """A young stray is only reported, unless it is below an old one or an earlier kill has condemned it."""
    pids: Set[int] = set()
    for record in records:  # parents come first
        is_due = record["age"] >= min_age or record["ppid"] in pids or record["proof"] == "remembered"
        if record["verdict"] == STRAY and is_due:
            pids.add(record["pid"])
    return pids


def unit_key(record: Record) -> str:
    """Return what the records of one container or user's unit share, or "". Two users' units may have one name."""
    return record["unit_id"] and f"{record['unit_id']}/{record['owner_uid'] if record['manager'] == SYSTEMD else ''}"


def _whole(record: Record) -> str:
    """A unit is chosen whole if any of its processes is."""
    return unit_key(record) or record["id"]
