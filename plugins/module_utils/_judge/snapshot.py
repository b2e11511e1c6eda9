"""A node's processes at one moment, as plain data."""

import zlib
from typing import Dict, List, NamedTuple, Optional, Sequence, Tuple

TICKS = 100  # /proc counts time in hundredths of a second, whatever the kernel's own rate

Tags = Tuple[Tuple[str, str], ...]  # (variable, job)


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
    service: str = ""
    daemon_job: Optional[str] = None  # set on the scheduler's daemons; "" where the title names no job
    unreadable: str = ""  # why the environment was not read: "blocked" or "denied"
    alias: str = ""
    # A brief read leaves out the rest.
    command: str = ""
    cluster: str = ""  # the next three are what its job variables say
    job_owner: int = -1
    run: int = 0  # a digest of the variable that tells one run of the job from another
    multiplexed: bool = False
    audit_session: int = -1

    @property
    def id(self) -> str:
        return f"{self.pid}:{self.start}"


class Snapshot(NamedTuple):
    processes: Dict[int, Process]
    uptime: float  # when the scan began
    job_files: Sequence[str] = ()
    own_pid: int = 0
    own_uid: int = 0  # an ordinary user can neither read nor signal other users' processes, and judges none
    stopped: Sequence[int] = ()  # the pids for which ``on_sight`` returned True

    def is_in_reach(self, process: Process) -> bool:
        return self.own_uid in (0, process.uid)

    def blocked(self) -> List[str]:
        return [process.id for process in self.processes.values() if process.unreadable == "blocked"]


def digest_of_run(restarts: int) -> int:
    """Return the ``run`` of a process whose run variable holds this number."""
    return zlib.crc32(str(restarts).encode())
