"""The members of a report. docs/report.schema.json describes them, and later releases only add to them."""

from __future__ import annotations

from typing import TypedDict

from ...module_utils._entry.check import CheckReply
from ...module_utils._entry.scheduler import ChangeRecord, RebootRecord
from ...module_utils._judge.record import Details
from ...module_utils._residue.records import ResidueRecord
from .._run.state import StuckJob

VERSION = 1
TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"


class ProcessEntry(TypedDict):
    """A process record, less what its finding says."""

    id: str
    pid: int
    ppid: int
    name: str
    command: str
    state: str
    terminal: bool
    age: float
    unreadable: str
    evidence: str
    proof: str
    cpu_seconds: float
    memory: int
    frees: int
    gpus: list[str]
    details: Details
    outcome: str
    signal: str
    detail: str


class Finding(TypedDict):
    host: str
    job: str
    user: str
    uid: int
    verdict: str
    rule: str
    proof: str
    veto: str
    evidence: str
    command: str
    age: float
    outcome: str
    cores: float
    memory: int
    gpus: list[str]
    processes: list[ProcessEntry]


class ResidueEntry(ResidueRecord):
    host: str


class ResidueTotals(TypedDict):
    items: int
    bytes: int
    removed: int
    removed_bytes: int


class NodeEntry(TypedDict):
    host: str
    node_name: str | None
    unlisted: bool
    outcome: str
    cause: str
    detail: str
    reason: str
    service: ChangeRecord | None
    kill_task_failed_but_clean: bool
    held: bool
    hooks: str
    return_check: CheckReply | None
    reboot: RebootRecord | None


class Resources(TypedDict):
    cores: float
    memory: int
    gpus: int


class Totals(TypedDict):
    nodes: dict[str, int]
    verdicts: dict[str, int]
    processes: dict[str, int]
    drained: int
    returned: int
    won_back: Resources
    still_held: Resources
    residue: dict[str, ResidueTotals]


class Report(TypedDict):
    version: int
    mode: str
    scheduler: str | None
    started: str
    finished: str
    seconds: float
    narrowed: bool
    ok: bool
    problems: list[str]
    advice: list[str]
    totals: Totals
    stuck_jobs: list[StuckJob]
    nodes: list[NodeEntry]
    findings: list[Finding]
    residue: list[ResidueEntry]


class Artifact(TypedDict):
    """``reaper_summary``."""

    version: int
    mode: str
    ok: bool
    totals: Totals
    problems: list[str]
    nodes: dict[str, str]
    jobs: list[str]
    more_jobs: int
