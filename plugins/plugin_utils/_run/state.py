"""The state of one run: its plan, its hosts, and what each stage found."""

from __future__ import annotations

import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypedDict

from ...module_utils._entry.check import CheckReply
from ...module_utils._entry.hooks import SetupOptions, SetupReply
from ...module_utils._entry.node import KillReply, Options
from ...module_utils._entry.scheduler import ChangeRecord, NodeRecord, RebootRecord, SchedulerOptions
from ...module_utils._errors import ReaperError
from ...module_utils._history.node_log import Collected
from ...module_utils._judge.facts import Facts
from ...module_utils._judge.selection import Choice
from ...module_utils._residue.records import ResidueRecord
from ...module_utils._scan.summaries import Summary
from .._clustershell.logins import Login
from .._clustershell.topology import Chain
from .._settings.table import STAGES, Settings
from .calls import Fault
from .store import Cell, Table

RIGHT_ORDER = f"the roles go in the order {', '.join(STAGES)}, or use hpcops.reaper.sweep for all five"


class Plan(NamedTuple):
    """What holds for the whole run, in all its batches."""

    settings: Settings  # those that have one value for the run
    at_scan: Settings  # the same, before a later stage changed any
    started: float
    check_mode: bool = False
    play: str = ""
    report_dir: str = ""  # templated, and known to be writable
    approved: Collection[str] = ()  # with reaper_only_approved


class Host(NamedTuple):
    settings: Settings
    address: str
    node_name: str = ""  # where the inventory gives it
    background: Mapping[str, object] = {}  # this and the stage are those of HostSettings
    stage: str = "scan"
    node: NodeRecord | None = None  # None if the scheduler does not list it
    login: Login | None = None  # this and the gateways serve ClusterShell
    gateways: tuple[Chain, ...] = ()  # its own chain first

    @property
    def is_skipped(self) -> bool:
        return self.node is not None and not self.node["responding"]


class Suspect(NamedTuple):
    """A host whose summary raised a question."""

    facts: Facts
    jobs: Collection[str] | None  # those that the run is narrowed to
    summary: Summary


class Judged(NamedTuple):
    choice: Choice
    uptime: float
    blocked: list[str]
    unread: list[int]  # pids that leave the node unconfirmed
    doubt: str = ""  # why the choice may lack a process that was meant
    residue: Sequence[ResidueRecord] = ()
    residue_unread: Mapping[str, str] = {}


class StuckJob(TypedDict):
    job: str
    user: str
    nodes: str
    seconds: int


class Run:
    """Each task makes its own Run on the same directory. The tables are by host."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._plan: Cell[Plan | None] = Cell(directory / "plan", None)
        self.scheduler: Cell[str | None] = Cell(directory / "scheduler", None)  # None until it is detected
        self.nodes: Cell[list[NodeRecord]] = Cell(directory / "nodes", [])  # all that the scheduler has
        self.is_cleanup = Cell(directory / "is_cleanup", False)
        self.has_drain_stage = Cell(directory / "has_drain_stage", False)  # as far as the scan can see
        self.batch: Cell[list[str]] = Cell(directory / "batch", [])
        self.stages: Cell[tuple[str, ...]] = Cell(directory / "stages", ())  # those that this batch has begun
        self.at_stake: Cell[list[str]] = Cell(directory / "at_stake", [])  # where the latest stage may have work
        self.stopped = Cell(directory / "stopped", "")  # why nothing more is signalled, drained or returned
        self.stuck_jobs: Cell[list[StuckJob]] = Cell(directory / "stuck_jobs", [])
        self.problems: Cell[list[str]] = Cell(directory / "problems", [])  # they fail the run at its end
        self.blamed: Cell[dict[str, str]] = Cell(directory / "blamed", {})  # the hosts that they are about, and why
        self.lost_gateways: Cell[Collection[Chain]] = Cell(directory / "lost_gateways", ())
        self.kill_turns = Cell(directory / "kill_turns", 1)  # how many times the dirty nodes fill the forks or window
        self.hosts: Table[Host] = Table(directory / "hosts")
        self.summaries: Table[Summary | Fault] = Table(directory / "summaries")
        self.triage: Table[Suspect | None] = Table(directory / "triage")  # None for a clean host
        self.judged: Table[Judged | Fault] = Table(directory / "judged")
        self.pending: Table[Options | None] = Table(directory / "pending")  # kills that go on by themselves
        self.killed: Table[KillReply | Fault] = Table(directory / "killed")
        self.service: Table[ChangeRecord] = Table(directory / "service")
        self.checks: Table[CheckReply] = Table(directory / "checks")
        self.reboots: Table[RebootRecord] = Table(directory / "reboots")
        self.history_fault: Cell[Fault | None] = Cell(directory / "history_fault", None)  # from before the scan
        self.log_positions: Table[str] = Table(directory / "log_positions")  # of the hosts whose logs are collected
        self.logs: Table[Collected] = Table(directory / "logs")
        self.packed: Table[SetupOptions] = Table(directory / "packed")  # by the settings that they are made from
        self.hooked: Table[SetupReply | Fault] = Table(directory / "hooked")

    def forget(self) -> None:
        shutil.rmtree(self._directory, ignore_errors=True)

    def begin(self, plan: Plan) -> None:
        self.forget()
        self.plan = plan
        self.scheduler.set(plan.settings.scheduler)

    def begin_batch(self, hosts: Mapping[str, Host]) -> None:
        self.hosts.put(hosts)
        self.batch.set(list(hosts))
        self.stages.set(("scan",))

    @property
    def has_begun(self) -> bool:
        return self._plan.get() is not None

    @property
    def plan(self) -> Plan:
        plan = self._plan.get()
        if plan is None:
            raise ReaperError(f"the role scan has not run; {RIGHT_ORDER}")
        return plan

    @plan.setter
    def plan(self, plan: Plan) -> None:
        self._plan.set(plan)

    @property
    def settings(self) -> Settings:
        return self.plan.settings

    def suspects(self, names: Collection[str]) -> dict[str, Suspect]:
        return {name: suspect for name, suspect in self.triage.some(names).items() if suspect}

    def scheduler_options(self) -> SchedulerOptions:
        settings = self.settings
        return {
            "scheduler": self.scheduler.get(),
            "path": list(settings.scheduler_path),
            "timeout": settings.scheduler_timeout,
        }
