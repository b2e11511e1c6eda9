"""A node's processes at one moment, as plain data."""

from typing import Collection, Dict, List, Mapping, NamedTuple, Optional, Sequence, Tuple

TICKS = 100  # /proc counts time in hundredths of a second, whatever the kernel's own rate
# The far end of an ssh connection. A control master may carry the sessions of several jobs through one of them.
SSHD = ("sshd", "sshd-session")
TCP, SOCKET = "tcp:", "socket"  # how the name of a TCP connection begins, and that of any other

Tags = Tuple[Tuple[str, str], ...]  # (variable, job)
End = Tuple[str, str]  # a pipe, a connection or a container, and one of its sides


class Process(NamedTuple):
    pid: int
    start: int  # clock ticks after boot; with the pid, the process's identity
    ppid: int
    uid: int  # the real one
    name: str
    state: str = "S"  # "Z" only once every thread has exited
    session: int = 0
    terminal: bool = False
    exiting: bool = False
    tags: Tags = ()
    cgroup_jobs: Tuple[str, ...] = ()
    service: str = ""  # the system service that it belongs to, or its owner's service manager
    elsewhere: bool = False  # systemd keeps it outside the cgroups of logins, sshd and the scheduler
    daemon_job: Optional[str] = None  # set on the scheduler's daemons; "" where the title names no job
    unreadable: str = ""  # why the environment was not read: "blocked" or "denied"
    alias: str = ""
    family: int = 0  # a digest of how it was launched, which its descendants share; 0 if it was not worked out
    unit: str = ""  # the key of its container or user's unit; see units.py
    home: str = ""  # its cgroup in systemd's hierarchy, or the unified one
    # A brief read leaves out the rest, but for the origin of a process that has no job's evidence.
    command: str = ""
    audit_session: int = -1
    ssh_peer: str = ""  # the address from which its ssh session came
    cluster: str = ""  # this and the next three are what its job variables say
    job_owner: int = -1
    run: int = 0  # a digest of the variable that tells one run of the job from another
    restarts: int = 0  # that variable, if it is a count
    multiplexed: bool = False  # it descends from a pane of tmux or screen, here or on the host that it came from

    @property
    def is_stuck_in_exit(self) -> bool:
        return self.exiting and self.state == "D"

    @property
    def id(self) -> str:
        return f"{self.pid}:{self.start}"


class Login(NamedTuple):
    """A remote session, as logind remembers it."""

    peer: str
    start: int  # clock ticks after boot


POLLS = 3  # so many short connections within a minute count as a client that is still there


class RemoteLink(NamedTuple):
    """A TCP connection with another host."""

    digest: int  # of its two ends, so that both hosts work out the same one
    peer: str  # the address
    is_incoming: bool
    is_to_a_daemon: bool = False  # it leads to a port that only root can listen on, such as sshd's


def mark_of(link: RemoteLink) -> str:
    """Return 8 characters, which are enough to tell a node's new connections from those that it had."""
    return f"{link.digest >> 32:08x}"


class Connections(NamedTuple):
    """Who depends on whom. A client uses its server, but not the reverse. The ends of a pipe use each other."""

    uses: Mapping[int, Sequence[End]] = {}  # by pid
    holders: Mapping[End, Sequence[int]] = {}
    unread: Collection[int] = ()  # pids that may have a client which could not be seen
    remote: Mapping[int, Sequence[RemoteLink]] = {}  # by pid
    closed: Mapping[int, Sequence[float]] = {}  # by a server's pid: the uptimes at which local connections to it ended
    ports: Mapping[int, Sequence[int]] = {}  # by pid: the TCP ports on which other hosts can reach it


class Description(NamedTuple):
    """What a manager says about one of its units."""

    name: str = ""
    image: str = ""
    fault: str = ""  # why there is no answer
    is_managed: bool = False  # the manager knows it, and can stop it
    is_running: bool = False  # or is about to be started again
    is_attached: bool = False  # the client that started it waits for it
    started_by_hand: bool = False  # it had stopped, and not the manager but a client started it again
    started_at: str = ""  # a container's; it changes with each start
    was_killed: bool = False  # a container that SIGKILL has ended
    orchestrator: str = ""
    jobs: Sequence[str] = ()  # those that its own settings name, and that its image does not
    triggers: Sequence[str] = ()  # the timers, sockets and paths that start it
    dependents: Sequence[str] = ()  # the units that systemd would stop with it
    needs: Sequence[str] = ()  # the containers whose namespaces or volumes it has, by name or id
    pod: str = ""


class Snapshot(NamedTuple):
    processes: Dict[int, Process]
    uptime: float  # when the scan began
    job_files: Sequence[str] = ()
    own_pid: int = 0
    own_uid: int = 0  # an ordinary user can neither read nor signal other users' processes, and judges none
    stopped: Sequence[int] = ()  # the pids for which ``on_sight`` returned True
    hidden: Collection[int] = ()  # parents and session leaders that run, but that /proc does not show
    logins: Mapping[str, Login] = {}  # by session id; fewer of them, or False in the next, only hide a proof
    has_pam_loginuid: bool = False  # sshd is set up to give each login an audit session
    is_outrun: bool = False  # processes were born faster than the scan follows them
    idle_job_files: Mapping[str, str] = {}  # by job, a stamp of its file, if the daemon runs nothing for that job
    # The rest costs more, so it is read only when a verdict depends on it. None means that it has not been read.
    peer_names: Optional[Mapping[str, Sequence[str]]] = None  # by ssh peer
    may_have_remote_links: bool = True  # False once a quick look has found none
    connections: Optional[Connections] = None
    servers: Optional[Collection[int]] = None  # pids on the list of shared servers, or that could not be tried on it
    site_rules: Optional[Mapping[int, str]] = None  # by pid, the rule that protects it
    units: Optional[Mapping[str, Description]] = None  # by key, for those whose manager was asked

    def is_in_reach(self, process: Process) -> bool:
        return self.own_uid in (0, process.uid)

    def blocked(self) -> List[str]:
        return [process.id for process in self.processes.values() if process.unreadable == "blocked"]
