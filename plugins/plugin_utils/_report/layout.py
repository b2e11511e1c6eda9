"""The members of a report. docs/report.schema.json describes them, and later releases only add to them."""

from __future__ import annotations

from typing import TypedDict

from ...module_utils._assess.remaining import Remainder
from ...module_utils._entry.check import CheckReply
from ...module_utils._entry.scheduler import ChangeRecord, RebootRecord
from ...module_utils._holdings import Resources
from ...module_utils._judge.record import Details
from ...module_utils._residue.records import ResidueRecord
from .._run.outages import Outage
from .._run.state import StuckJob

VERSION = 1
TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"
VERDICTS = ("leftover", "stray", "unknown", "spared", "zombie", "live")  # worst first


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
    overruled: list[str]
    cpu_seconds: float
    memory: int
    frees: int
    gpus: list[str]
    gpus_used: list[str]
    gpu_files: list[str]
    gpu_use: str
    details: Details
    outcome: str
    signal: str
    detail: str


class UnitEntry(TypedDict):
    """A container, or a user's systemd unit."""

    kind: str
    manager: str
    id: str
    name: str
    image: str


class Finding(TypedDict):
    host: str
    job: str
    alias: str
    user: str
    uid: int
    verdict: str
    rule: str
    proof: str
    veto: str
    overruled: list[str]
    evidence: str
    command: str
    age: float
    outcome: str
    cores: float
    memory: int
    gpus: list[str]
    gpu_files: int
    remains: bool
    unit: UnitEntry | None
    processes: list[ProcessEntry]


class ResidueEntry(ResidueRecord):
    host: str
    alias: str


class RemainingEntry(Remainder):
    alias: str


class ResidueTotals(TypedDict):
    items: int
    bytes: int
    removed: int
    removed_bytes: int


class Holder(TypedDict):
    """The processes of one job, user, verdict and unit on a node."""

    job: str
    alias: str
    user: str
    verdict: str
    name: str
    pid: int
    processes: int
    age: float
    memory: int
    gpus: list[str]
    gpu_files: int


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
    outage: Outage | None
    hooks: str
    return_check: CheckReply | None
    reboot: RebootRecord | None
    holders: list[Holder]
    remaining: list[RemainingEntry]
    needs_person: dict[str, str]


class RemainingTotals(Resources):
    processes: int
    nodes: int


class Totals(TypedDict):
    nodes: dict[str, int]
    verdicts: dict[str, int]
    processes: dict[str, int]
    containers: dict[str, int]
    units: dict[str, int]
    drained: int
    returned: int
    won_back: Resources
    still_held: Resources
    remaining: RemainingTotals
    residue: dict[str, ResidueTotals]


class LostProtection(TypedDict):
    hosts: str  # a hostlist
    variable: str
    value: str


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
    lost_protections: list[LostProtection]
    totals: Totals
    stuck_jobs: list[StuckJob]
    nodes: list[NodeEntry]
    findings: list[Finding]
    residue: list[ResidueEntry]


class RemainingRow(RemainingTotals):
    """What remains of one job, user and veto, on all nodes."""

    hosts: str  # a hostlist
    job: str
    user: str
    verdict: str
    veto: str
    since_end: float | None
    age: float
    release: str


class LeftoverRow(TypedDict):
    job: str
    user: str
    hosts: str  # a hostlist
    processes: int


class AuditOnly(TypedDict):
    """The hosts with leftovers that a cleanup does not touch."""

    hosts: str  # a hostlist
    has_all: bool  # no other host has any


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
    remaining: list[RemainingRow]
    more_remaining: int
    leftovers: list[LeftoverRow]
    audit_only: AuditOnly
    lost_protections: list[LostProtection]
    more_lost_protections: int


def hosts_with(nodes: list[NodeEntry], outcome: str = "", service: str = "") -> list[str]:
    return [
        node["host"]
        for node in nodes
        if (node["outcome"] == outcome if outcome else node["service"] and node["service"]["outcome"] == service)
    ]
