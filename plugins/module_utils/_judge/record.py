"""A process as users see it: in module results, in reports and in ``reaper_spare`` expressions."""

from typing import List, Mapping, Optional

from .._typing import TypedDict
from .snapshot import TICKS, Description, Process
from .units import owner_of, unit_of
from .verdicts import Verdict


class Details(TypedDict, total=False):
    threads: int
    read_bytes: int
    write_bytes: int
    ports: List[int]
    open_files: List[str]
    unread: str  # why the others are missing


class Record(TypedDict):
    """docs/verdicts.md describes the fields."""

    id: str
    pid: int
    ppid: int
    uid: int
    user: str
    name: str
    command: str
    state: str
    terminal: bool
    age: float
    unreadable: str
    job: str
    verdict: str
    evidence: str
    rule: str
    proof: str
    veto: str
    vetoes: List[str]
    overruled: List[str]
    overrulable: bool
    service: bool
    dying: bool
    cpu_seconds: float
    memory: int
    frees: int
    gpus: List[str]
    gpus_used: List[str]
    gpu_files: List[str]
    gpu_use: str
    details: Details
    manager: str
    unit_id: str
    unit_name: str
    image: str
    owner: str
    owner_uid: int


class KillRecord(Record):
    outcome: str
    signal: str
    detail: str


def bare_record(
    process: Process, verdict: Verdict, users: Mapping[int, str], now: float, described: Optional[Description] = None
) -> Record:
    unit, owner = unit_of(process.unit) if process.unit else None, owner_of(process)
    name = described.name if described else ""
    return {
        "id": process.id,
        "pid": process.pid,
        "ppid": process.ppid,
        "uid": process.uid,
        "user": users.get(process.uid) or str(process.uid),
        "name": process.name,
        "command": process.command or f"[{process.name}]",
        "state": process.state,
        "terminal": process.terminal,
        "age": round(max(now - process.start / TICKS, 0), 1),
        "unreadable": process.unreadable,
        "job": verdict.job,
        "verdict": verdict.verdict,
        "evidence": verdict.why,
        "rule": verdict.rule,
        "proof": verdict.proof,
        "veto": verdict.veto,
        "vetoes": list(verdict.vetoes),
        "overruled": list(verdict.overruled),
        "overrulable": verdict.is_overrulable,
        "service": verdict.is_service,
        "dying": verdict.dying,
        "cpu_seconds": 0.0,
        "memory": 0,
        "frees": 0,
        "gpus": [],
        "gpus_used": [],
        "gpu_files": [],
        "gpu_use": "",
        "details": {},
        "manager": unit.manager if unit else "",
        "unit_id": unit.id if unit else "",
        "unit_name": name or ("" if not unit else unit.id[:12] if unit.is_container else unit.id),
        "image": described.image if described else "",
        "owner": users.get(owner) or str(owner),
        "owner_uid": owner,
    }


SAMPLE = bare_record(Process(2, 0, 1, 1000, "sample"), Verdict("leftover", "1", "a sample"), {}, 1)
