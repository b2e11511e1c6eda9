"""The interface that every scheduler stands behind."""

import abc
import os
import pwd
import re
from typing import Callable, Collection, List, Mapping, NamedTuple, Optional, Sequence

from .._errors import ReaperError
from .._site_files import SiteFiles
from .._typing import TypedDict
from .commands import Commands
from .presence import Presence


class Job(NamedTuple):
    id: str  # as the job's processes carry it
    state: str
    ended: bool
    user: str = ""
    uid: Optional[int] = None
    nodes: Optional[str] = None  # a hostlist; None where the scheduler does not say
    waiting: bool = False  # has no current run
    restarts: int = 0
    age: Optional[float] = None  # seconds since the current or last run began
    ended_ago: Optional[float] = None  # also set while a job is completing
    aliases: Sequence[str] = ()  # other names: an array task's, or a SLUID
    group: str = ""  # jobs of one group carry each other's ids
    asks_for: str = ""  # a hostlist of the nodes that a waiting job must have


class JobList(NamedTuple):
    jobs: List[Job]
    caller: str
    sees_all: bool
    hidden_because: str = ""
    sees_own: bool = True
    cluster: str = ""  # as the job variables name it
    server: str = ""  # as the job ids name it
    id_form: str = ""  # a pattern: an id of another form is not known to be this scheduler's
    server_alias: str = ""  # a suffix that job ids have after the server's name, or in its place
    clock: Optional[float] = None  # the scheduler's time, in seconds since 1970, up to which the ages are counted
    directories: Mapping[int, Collection[str]] = {}  # by uid, the jobs' working ones; only ``live_jobs_of`` reads them


class EndedRuns(TypedDict):
    """A question to accounting."""

    users: List[str]  # names or uids
    nodes: str  # a hostlist
    seconds: float  # how far to look back


class Node(NamedTuple):
    name: str
    hostname: str
    address: str
    states: Sequence[str]  # lower case
    reason: str
    drained: bool
    down: bool  # out of service by other means than a drain
    responding: bool  # False when it is powered down or silent
    partitions: Sequence[str] = ()  # or queues
    features: Sequence[str] = ()  # or properties


class HookOptions(NamedTuple):
    present: bool
    program: Callable[[str, float], str]  # gives the content of the "epilog" or the "prolog", with this budget
    epilog_dir: str
    prolog_dir: str
    budget: float  # seconds
    for_all: bool = True  # the run makes this change on every node, so none still needs a file that they may share


class Scheduler(Presence, abc.ABC):
    has_server_hooks = False
    filters_by_user = False  # so ``live_jobs_of`` is cheap enough for every node of a sweep
    has_launchers = False  # nodes may share the directories of its hooks
    refusal_drains = False  # the scheduler itself drains a node whose prolog refuses a job
    notes_outlive_drains = False  # a node in service may hold an admin's note, which a drain would overwrite

    def __init__(self, commands: Commands) -> None:
        self._commands = commands

    @classmethod
    @abc.abstractmethod
    def is_installed(cls, commands: Commands) -> bool:
        """Whether this host has its client commands."""

    @abc.abstractmethod
    def jobs(self) -> JobList:
        """List every job. Raise ReaperError rather than return a list that may be cut short."""

    def jobs_of(self, uid: int) -> JobList:
        """The same, but other users' jobs may be left out, which costs a large cluster less."""
        return self.jobs()

    def ended_runs(self, question: EndedRuns) -> JobList:
        """Ask accounting. A requeued job has a Job for each of its ended runs."""
        raise ReaperError(f"the accounting of {self.name} is not read")

    def finished_jobs(self, job_ids: Sequence[str]) -> JobList:
        """Return those of these jobs that ``jobs`` no longer lists, but that the server knows as finished."""
        return JobList([], caller_name(), True)

    def live_jobs_of(self, uids: Collection[int]) -> JobList:
        """On a node, list at least these users' jobs that have not ended. Ages may be left out."""
        return self.jobs()

    @abc.abstractmethod
    def nodes(self) -> List[Node]:
        """List every node."""

    @abc.abstractmethod
    def drain(self, names: Sequence[str], reason: str) -> None:
        """Stop new jobs from starting. The caller reads the state back."""

    @abc.abstractmethod
    def undrain(self, names: Sequence[str], note: str) -> None:
        """Lift the drain alone, and leave ``note`` in place of the reason."""

    def why_cannot_drain(self) -> str:
        """Return why the scheduler is sure to refuse this caller's drains, or "". It changes nothing."""
        return ""

    @classmethod
    def check_reboot_command(cls, command: Sequence[str]) -> None:
        if not any("{node}" in word for word in command):
            raise ReaperError(
                f"on {cls.name}, reaper_reboot needs a reaper_reboot_command with {{node}} in it, which runs on the "
                "scheduler's host"
            )

    def check_reboot(self, command: Sequence[str]) -> None:
        """Raise ReaperError if no node can be rebooted."""
        self.check_reboot_command(command)

    def reboot(self, name: str, command: Sequence[str]) -> None:
        """Begin the reboot of a drained, idle node. It stays drained."""
        self._commands.run(*(word.replace("{node}", name) for word in command))

    def power_up(self, nodes: Sequence[Node]) -> None:
        """Start drained nodes that power saving has turned off. They keep their drains and reasons."""
        raise ReaperError(f"it is powered down, and on {self.name} a person must power it up")

    def manage_hooks(self, files: SiteFiles, options: HookOptions) -> List[str]:
        """Install or remove a node's hooks, and return what the admin must still do."""
        raise ReaperError(f"there are no hooks for {self.name}")

    def manage_server_hooks(self, files: SiteFiles, options: HookOptions) -> List[str]:
        """The same on the server, for a scheduler that ``has_server_hooks``."""
        raise ReaperError(f"{self.name} has no hooks on its server")

    @classmethod
    def may_refuse(cls, prolog: str) -> bool:
        """Whether the prolog at this path can refuse a job without harm to its node."""
        return True

    @classmethod
    def shows_every_job(cls) -> bool:
        """Inside an epilog, whether each job of this node has a daemon or a job file here."""
        return False

    def is_starting(self, job: str) -> bool:
        """Inside a prolog, whether the job is only now starting, so that refusing it loses none of its work."""
        return True

    def check_right_to_drain(self, for_image: bool) -> List[str]:
        """On a node, return what the admin must do before a hook can take it out of service."""
        return []

    @classmethod
    def local_names(cls) -> List[str]:
        """Inside a hook, return the short names that the scheduler may have for this node, without asking it."""
        return [short_name(os.uname().nodename)]

    def local_node(self) -> str:
        """Inside a hook, return the scheduler's name for this node."""
        short = short_name(os.uname().nodename)
        names = [node.name for node in self.nodes() if short == short_name(node.hostname)]
        if len(names) != 1:
            raise ReaperError(f"the scheduler has {len(names)} nodes on the host {short}")
        return names[0]


def short_name(host: str) -> str:
    return host.partition(".")[0].lower()


def labels_of(*names: str) -> List[str]:
    """Return these short names, and then those of the hosts whose interconnect they name: n1-ib0 is a name of n1."""
    return [*names, *(re.sub(r"[-_](ib|ipoib|opa|hsn|hs|roce|eth|data|mgmt)[0-9]*$", "", each) for each in names)]


def caller_name() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return str(os.geteuid())


def caller_is_root() -> bool:
    """Root in a user namespace, as in a rootless container, is an ordinary user to the scheduler."""
    try:
        with open("/proc/self/uid_map", encoding="ascii") as mapping:
            return os.geteuid() == 0 and mapping.read().split()[:2] == ["0", "0"]
    except FileNotFoundError:
        return os.geteuid() == 0
