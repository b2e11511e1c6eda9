"""Takes a snapshot of a node's processes."""

import os
from typing import Any, Callable, Collection, Dict, List, Mapping, Optional, Sequence, Tuple

from .._errors import ReaperError
from .._judge.job_ids import number_of
from .._judge.snapshot import Process, Snapshot
from .._policy import Policy
from .._schedulers import known
from . import guard, logins, membership, proc
from .evidence import Evidence

_NEWBORN = 0  # no process has this pid, so it can stand for the chase among the keys of a guarded read
HUNG_MANAGER = "manager:"  # how an entry of ``blocked`` begins that is no process's id
CHASE_ROUNDS = 200
CHASE_DEPTH = 256
_DEFAULTS = tuple(Process(0, 0, 0, 0, ""))

OnSight = Callable[[Process, int], bool]


class Scanner:
    """Scans as often as asked, and waits for each blocked process only once."""

    def __init__(self, policy: Policy, blocked: Collection[str] = ()) -> None:
        self._schedulers = known.in_use(policy)
        self.evidence = Evidence(policy, known.traces_of(policy), os.path.isdir("/run/systemd/system"))
        self._policy = policy
        self._blocked = {each for each in blocked if not each.startswith(HUNG_MANAGER)}

    def scan(self, brief: bool = False, on_sight: Optional[OnSight] = None) -> Snapshot:
        """``on_sight`` gets each of the newest processes and its open /proc/PID at once, in the forked reader."""
        return self.scan_and((), brief, on_sight)[0]

    def scan_and(
        self, errands: Sequence[Callable[[], Any]], brief: bool, on_sight: Optional[OnSight] = None
    ) -> Tuple[Snapshot, Dict[int, Any]]:
        """The reader goes on to do the errands, which saves a fork. Return the answers that came, by their index."""
        reader = proc.ProcessReader(self.evidence, brief)
        uptime = proc.uptime()
        newest = proc.newest_pid()
        pids = proc.pids()
        skipped = {pid for pid, start in map(parse_id, self._blocked) if proc.is_running(pid, start)}

        def read(key: int) -> Any:
            if key > 0:
                return reader.read(key, key in skipped)
            return _chase(reader, newest, on_sight) if key == _NEWBORN else errands[~key]()

        keys = [~index for index in range(len(errands))]  # below zero, so that they are no pids
        results, unread = guard.read_all([*pids, _NEWBORN, *keys], read, self._policy.read_timeout)
        answers = {~key: results.pop(key) for key in keys if key in results}
        blocked = [key for key in unread if key > 0]
        rows, stopped, is_outrun = results.pop(_NEWBORN, ([], [], False))
        rows += filter(None, results.values())
        rows += filter(None, (reader.read(pid, blocked=True) for pid in blocked))
        # A third of the time that Process(*row) takes.
        processes = {row[0]: tuple.__new__(Process, row + _DEFAULTS[len(row) :]) for row in rows}
        if os.getpid() not in processes:
            raise ReaperError("/proc does not show this very process, so it cannot be trusted to show the others")
        membership.settle(processes)
        files = {job: stamp for scheduler in self._schedulers for job, stamp in scheduler.job_files().items()}
        snapshot = Snapshot(processes, uptime, sorted(files), os.getpid(), os.geteuid(), stopped, _hidden(processes))
        snapshot = snapshot._replace(is_outrun=is_outrun, idle_job_files=idle_files(files, processes, self._policy))
        if any(not (each.tags or each.cgroup_jobs or self._policy.is_system(each.uid)) for each in processes.values()):
            processes.update(logins.with_peers_from_sockets(processes))
            snapshot = snapshot._replace(logins=logins.sessions(), has_pam_loginuid=logins.has_pam_loginuid())
        if blocked:
            self._blocked.update(snapshot.blocked())
        return snapshot, answers

    def read(self, pid: int) -> Optional[Process]:
        """Read one process with no guard against blocking: for use inside ``on_sight``."""
        row = proc.ProcessReader(self.evidence, brief=False).read(pid)
        return Process(*row) if row else None


def parse_id(process_id: str) -> Tuple[int, int]:
    pid, _, start = process_id.partition(":")
    if not (pid.isdigit() and start.isdigit()):
        raise ReaperError(f"{process_id[:40]!r} is not a process's id: use the PID:START that job_process_info returns")
    return int(pid), int(start)


def idle_files(files: Mapping[str, str], processes: Mapping[int, Process], policy: Policy) -> Dict[str, str]:
    """Leave out the jobs that pbs_mom has a task of. A user's task that names no job may be any job's."""
    if not files:
        return {}
    daemons = {pid for pid, each in processes.items() if each.daemon_job is not None}
    tasks = [each for each in processes.values() if each.ppid in daemons and each.state != "Z"]
    if any(not (each.tags or policy.is_system(each.uid)) for each in tasks):
        return {}
    running = {number_of(job) for each in tasks for _, job in each.tags}
    return {job: stamp for job, stamp in files.items() if stamp and number_of(job) not in running}


def _hidden(processes: Mapping[int, Process]) -> List[int]:
    if os.geteuid() == 0:
        return []
    # PID 1 is hidden too, but every orphan has it for a parent.
    wanted = {pid for each in processes.values() for pid in (each.ppid, each.session)} - processes.keys() - {0, 1}
    return list(filter(proc.is_hidden, wanted))


def _chase(reader: proc.ProcessReader, previous: int, on_sight: Optional[OnSight]) -> Tuple[List[Any], List[int], bool]:
    """Read the processes born since pid ``previous``, straight from the kernel's counter, until it stands still.

    A process that forks and exits every millisecond is never in a listing of /proc for long enough to be read.
    Return the rows, the pids that were stopped, and whether a limit left some pids unread.
    """
    rows, stopped, is_outrun = [], [], False

    def catch(row: proc.Row, handle: int) -> None:
        process = Process(*row)
        if not process.exiting:
            rows.append(row)
            if on_sight and on_sight(process, handle):
                stopped.append(process.pid)

    for _ in range(CHASE_ROUNDS):
        newest = proc.newest_pid()
        if newest == previous:
            return rows, stopped, is_outrun
        is_outrun = is_outrun or newest - (previous if previous < newest else 0) > CHASE_DEPTH
        for pid in range(newest, max(newest - CHASE_DEPTH, previous if previous < newest else 0), -1):
            if pid != os.getpid():
                reader.read(pid, then=catch)
        previous = newest
    return rows, stopped, True
