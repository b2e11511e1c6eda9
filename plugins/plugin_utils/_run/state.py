"""The state of one run: its plan, its hosts, and what each stage found."""

from __future__ import annotations

import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypedDict

from ...module_utils._assess.clients import Surroundings
from ...module_utils._assess.links import Links
from ...module_utils._entry.check import CheckReply
from ...module_utils._entry.hooks import SetupOptions, SetupReply
from ...module_utils._entry.node import KillReply, Options
from ...module_utils._entry.outcome import Judged
from ...module_utils._entry.scheduler import ChangeRecord, NodeRecord, RebootRecord, SchedulerOptions
from ...module_utils._errors import ReaperError
from ...module_utils._history.node_log import Collected
from ...module_utils._judge.facts import Facts
from ...module_utils._scan.peers import PeerReply
from ...module_utils._scan.summaries import Summary
from ...module_utils._schedulers.base import short_name
from .._clustershell.logins import Login
from .._clustershell.topology import Chain
from .._settings.table import STAGES, Settings
from .calls import Fault
from .store import Table, record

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
    operator: str = ""  # who runs it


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


def node_of(name: str, host: Host) -> str:
    """Return the name by which the other nodes' evidence knows a host."""
    return short_name(host.node["name"]) if host.node else name


class Suspect(NamedTuple):
    """A host whose summary raised a question."""

    facts: Facts
    jobs: Collection[str] | None  # those that the run is narrowed to
    summary: Summary
    judged: Judged | Fault | None = None
    killed: KillReply | Fault | None = None
    pending_kill: Options | None = None  # the call of a kill that goes on by itself


class Peer(NamedTuple):
    """A host with a live job, from which somebody is connected to a leftover."""

    question: str
    answer: PeerReply | None = None


class Service(NamedTuple):
    """What the drain stage did about a host."""

    check: CheckReply | None = None
    change: ChangeRecord | None = None
    reboot: RebootRecord | None = None


class Log(NamedTuple):
    """A node's log that this run collects."""

    position: str  # how far the history has it
    news: Collected | None = None


Protection = tuple[str, str]  # a variable, and its value or one of its items


class Protections(NamedTuple):
    present: tuple[Protection, ...]
    lost: Sequence[Protection]  # since the host's last cleanup


class StuckJob(TypedDict):
    job: str
    alias: str
    user: str
    nodes: str
    seconds: int


class Status(NamedTuple):
    """What the run as a whole has found out so far."""

    plan: Plan | None = None  # None until the role scan has begun
    scheduler: str | None = None  # None until it is detected
    is_cleanup: bool = False
    stopped: str = ""  # why nothing more is signalled, drained or returned
    accounting_fault: str = ""
    past_the_lookups: Collection[str] = ()  # hosts whose leftovers have more peers than a node looks up
    lost_gateways: Collection[Chain] = ()
    history_fault: Fault | None = None  # from before the scan
    problems: Sequence[str] = ()  # they fail the run at its end
    blamed: Mapping[str, str] = {}  # the hosts that they are about, and why


class Batch(NamedTuple):
    """The hosts that the play has in hand: all of them, unless it has ``serial``."""

    hosts: Sequence[str] = ()
    has_drain_stage: bool = False  # as far as the scan can see
    stages: Sequence[str] = ()  # those that it has begun
    at_stake: Sequence[str] = ()  # where the latest stage may have work
    lacks_busy_nodes: bool = False  # a node that is up and has a live job cannot be asked about its clients
    kill_turns: int = 1  # how many times the dirty nodes fill the forks or the window


class Cluster(NamedTuple):
    """What the scheduler said of all its nodes. It is large, so only tasks that run once read it."""

    nodes: Sequence[NodeRecord] = ()
    stuck_jobs: Sequence[StuckJob] = ()


class Run:
    """Each task makes its own Run on the same directory. The tables are by host, unless they say otherwise."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._read_status, self.update_status = record(directory / "status", Status)
        self._read_batch, self.update_batch = record(directory / "batch", Batch)
        self._read_cluster, self.update_cluster = record(directory / "cluster", Cluster)
        self.hosts: Table[Host] = Table(directory / "hosts")
        self.logs: Table[Log] = Table(directory / "logs")
        self.protections: Table[Protections] = Table(directory / "protections")
        self.summaries: Table[Summary | Fault] = Table(directory / "summaries")
        self.triage: Table[Suspect | None] = Table(directory / "triage")  # None for a clean host
        # Only leftovers that are connected to other hosts need these.
        self.links: Table[Links] = Table(directory / "links")
        self.peers: Table[Peer] = Table(directory / "peers")
        self.surroundings: Table[Surroundings] = Table(directory / "surroundings")  # one, by ""
        self.service: Table[Service] = Table(directory / "service")
        # Only setup has these.
        self.packed: Table[SetupOptions] = Table(directory / "packed")  # by the settings that they are made from
        self.hooked: Table[SetupReply | Fault] = Table(directory / "hooked")

    def forget(self) -> None:
        shutil.rmtree(self._directory, ignore_errors=True)

    def begin(self, plan: Plan) -> None:
        self.forget()
        self.update_status(plan=plan, scheduler=plan.settings.scheduler)

    def begin_batch(self, hosts: Mapping[str, Host]) -> None:
        self.hosts.put(hosts)
        self.update_batch(hosts=list(hosts), stages=["scan"])

    @property
    def status(self) -> Status:
        return self._read_status()

    @property
    def batch(self) -> Batch:
        return self._read_batch()

    @property
    def cluster(self) -> Cluster:
        return self._read_cluster()

    @property
    def has_begun(self) -> bool:
        return self.status.plan is not None

    @property
    def plan(self) -> Plan:
        plan = self.status.plan
        if plan is None:
            raise ReaperError(f"the role scan has not run; {RIGHT_ORDER}")
        return plan

    @property
    def settings(self) -> Settings:
        return self.plan.settings

    def suspects(self, names: Collection[str]) -> dict[str, Suspect]:
        return {name: suspect for name, suspect in self.triage.some(names).items() if suspect}

    def service_of(self, names: Collection[str]) -> dict[str, Service]:
        return {**dict.fromkeys(names, Service()), **self.service.some(names)}

    def scheduler_options(self) -> SchedulerOptions:
        settings = self.settings
        return {
            "scheduler": self.status.scheduler,
            "path": list(settings.scheduler_path),
            "timeout": settings.scheduler_timeout,
        }
