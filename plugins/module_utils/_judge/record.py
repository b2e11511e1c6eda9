"""A process as users see it: in module results, in reports and in ``reaper_spare`` expressions."""

from typing import List, Mapping

from .._typing import TypedDict
from .snapshot import TICKS, Process
from .verdicts import Verdict


class Details(TypedDict, total=False):
    threads: int
    read_bytes: int
    write_bytes: int
    ports: List[int]
    open_files: List[str]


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
    dying: bool
    cpu_seconds: float
    memory: int
    frees: int
    gpus: List[str]
    details: Details


class KillRecord(Record):
    outcome: str
    signal: str
    detail: str


def bare_record(process: Process, verdict: Verdict, users: Mapping[int, str], now: float) -> Record:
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
        "dying": verdict.dying,
        "cpu_seconds": 0.0,
        "memory": 0,
        "frees": 0,
        "gpus": [],
        "details": {},
    }


SAMPLE = bare_record(Process(2, 0, 1, 1000, "sample"), Verdict("leftover", "1", "a sample"), {}, 1)
