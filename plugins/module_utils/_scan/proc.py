"""Reads one process from /proc. The races of /proc (gone, denied, zombie) are translated here and nowhere else."""

import errno
import os
import sys
import time
from typing import Any, Callable, Dict, List, NamedTuple, Optional, Sequence, Set, Tuple, TypeVar

from .._judge.snapshot import Tags
from .._text import MAX_COMMAND, decode, shorten
from .evidence import Evidence
from .membership import MONITORS

MAX_FAMILIES = 8  # of one job, in a summary

_PF_EXITING = 0x4
_PF_KTHREAD = 0x200000
_NO_AUDIT_SESSION = b"4294967295"
_HEAD, _CHUNK = 8192, 65536
_GONE = (FileNotFoundError, ProcessLookupError)

Value = TypeVar("Value")
Row = Tuple[Any, ...]  # a Process as a plain tuple, which can cross a pipe
_Kind = Tuple[bytes, bytes, Tags, bytes]  # name, uid, tags and cgroups, which most processes of a job share


class Descriptors(NamedTuple):
    """What a process has open, and the namespaces that give those things their meaning."""

    pid_space: str = ""
    net_space: str = ""
    sockets: Sequence[int] = ()  # inodes
    pipes: Sequence[Tuple[str, int]] = ()  # with the access as in a file's mode
    files: Sequence[Tuple[int, str]] = ()  # descriptor and path


class ProcessReader:
    def __init__(self, evidence: Evidence, brief: bool) -> None:
        self._evidence = evidence
        self._brief = brief
        # Each searches a whole environment, and a process often has the same one as its neighbour.
        self._family, self._origin = _unless_repeated(evidence.family), _unless_repeated(evidence.origin)
        self._ssh_peer = _unless_repeated(evidence.ssh_peer)
        self._aliased: Set[Tuple[Tags, int]] = set()
        self._counts: Dict[Tuple[Tags, Tuple[str, ...]], int] = {}
        self._kinds: Dict[_Kind, Tuple[int, str, Row]] = {}

    def read(self, pid: int, blocked: bool = False, then: Optional[Callable[[Row, int], None]] = None) -> Optional[Row]:
        """Return a Process's fields, or None for a kernel thread, a thread or a process that is gone or hidden.

        With ``blocked``, touch only the files that need no memory lock. ``then`` gets the fields and the open handle.
        """
        try:
            # Every file is opened through one handle, so all describe the same process whatever PID reuse does.
            # O_PATH is cheaper, but no signal can be sent through it.
            opened = [os.open(b"/proc/%d" % pid, os.O_RDONLY if then else os.O_PATH)]
            try:
                row = self._read(pid, opened, blocked, then is not None)
                if then and row:
                    then(row, opened[0])
                return row
            finally:
                _close_all(opened)
        except (*_GONE, PermissionError):
            return None

    def _read(self, pid: int, opened: List[int], blocked: bool, is_newborn: bool) -> Optional[Row]:
        head, _, tail = _file(b"stat", opened).rpartition(b") ")
        stat = tail.split(b" ", 20)
        flags = int(stat[6]) if len(stat) == 21 else _PF_KTHREAD
        if flags & _PF_KTHREAD:
            return None
        status = _file(b"status", opened)
        if b"\nTgid:\t%d\n" % pid not in status:
            return None
        at = status.index(b"\nUid:\t") + 6
        raw_uid = status[at : status.index(b"\t", at)]
        state, thread, exiting = stat[0].decode(), b"", flags & _PF_EXITING != 0
        if state in "ZX":
            thread, state, exiting = _running_thread(pid, opened[0]) if int(stat[17]) > 1 else (b"", "Z", True)

        environ, unreadable = b"", "blocked" if blocked else ""
        if not blocked and not exiting:
            try:
                environ = b"\0" + _file(thread + b"environ", opened, _CHUNK)
                if len(environ) > _CHUNK:
                    environ += _rest(opened[-1])
            except PermissionError:
                unreadable = "denied"
            except _GONE:  # it has just let go of its memory
                exiting = True

        kind = (head.partition(b"(")[2], raw_uid, self._evidence.tags(environ), _file(thread + b"cgroup", opened))
        known = None if unreadable or is_newborn else self._kinds.get(kind)
        uid, name, rest = known or self._describe(kind, environ, unreadable, is_newborn, thread, opened)
        return (pid, int(stat[19]), int(stat[1]), uid, name, state, int(stat[3]), stat[4] != b"0", exiting) + rest  # noqa: RUF005

    def _describe(
        self, kind: _Kind, environ: bytes, unreadable: str, is_newborn: bool, thread: bytes, opened: List[int]
    ) -> Tuple[int, str, Row]:
        """Return the uid, the name, and the fields from ``tags`` on."""
        evidence, (raw_name, raw_uid, tags, cgroup) = self._evidence, kind
        uid, name, alias = int(raw_uid), sys.intern(decode(raw_name)), ""
        if tags and (tags, uid) not in self._aliased:  # by uid, since an epilog has its job's id but not the task's
            self._aliased.add((tags, uid))
            alias = evidence.alias(environ)

        is_daemon = uid == 0 and name in evidence.daemons
        is_telling = is_daemon or name in MONITORS  # its command line names a job or a container
        has_command = unreadable != "blocked" and (is_telling or not self._brief)
        command = _command(_file(thread + b"cmdline", opened)) if has_command else ""
        jobs, service, elsewhere, unit, home = evidence.cgroups(cgroup)
        daemon_job = evidence.daemon_job(command) if is_daemon else None
        has_family = (tags or jobs) and (not self._brief or is_newborn or self._is_among_the_first(tags, jobs))
        is_traced = is_daemon or (not (tags or jobs) and evidence.tells_an_origin(uid, name))
        has_origin = has_family or is_traced or not self._brief
        audit_session = _audit_session(opened) if has_origin else -1
        family = self._family(environ, uid, tags, audit_session, cgroup) if has_family else 0

        rest: Row = (tags, jobs, service, elsewhere, daemon_job, unreadable, alias, family, unit, home, command)
        if has_origin:
            rest += (
                audit_session,
                self._ssh_peer(environ),
                *(self._origin(environ) if tags and not self._brief else ()),
            )
        elif not (unreadable or alias or is_telling):  # nothing here is its own, so it holds for its kind
            self._kinds[kind] = uid, name, rest
        return uid, name, rest

    def _is_among_the_first(self, tags: Tags, jobs: Tuple[str, ...]) -> bool:
        """A family matters for a process that may be gone by the next scan: the newest, which are read first."""
        count = self._counts[tags, jobs] = self._counts.get((tags, jobs), 0) + 1
        return count <= MAX_FAMILIES


def pids() -> List[int]:
    """Highest first: a process that keeps forking and exiting is gone before an ascending scan gets to it."""
    return sorted(map(int, filter(str.isdigit, os.listdir("/proc"))), reverse=True)


def newest_pid() -> int:
    return int(_head("/proc/loadavg").split()[-1])


def uptime() -> float:
    """Seconds on the clock that process start times use."""
    # Not /proc/uptime, which lxcfs rewrites in containers. Python 3.6 has no name for CLOCK_BOOTTIME.
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", 7))


def time_at(moment: float) -> float:
    """Turn an uptime into seconds since 1970."""
    return round(time.time() - (uptime() - moment), 3)


def boot_id() -> str:
    return _head("/proc/sys/kernel/random/boot_id").decode().strip()


def hostname() -> str:
    return decode(os.fsencode(os.uname().nodename))


def own_start() -> int:
    return start_of(os.getpid())


def start_of(pid: int) -> int:
    return int(_head(f"/proc/{pid}/stat").rpartition(b") ")[2].split()[19])


def stat_of(pid: int, start: int, handle: Optional[int] = None) -> Optional[List[bytes]]:
    """Return the fields of ``stat`` from the state on, or None unless the pid still names that process."""
    try:
        stat = _head(f"/proc/{pid}/stat" if handle is None else "stat", handle).rpartition(b") ")[2].split(b" ", 22)
    except (*_GONE, PermissionError):
        return None
    return stat if len(stat) > 22 and int(stat[19]) == start else None


def is_running(pid: int, start: int) -> bool:
    """A zombie is not running, unless only its leading thread has exited."""
    stat = stat_of(pid, start)
    return stat is not None and (stat[0] not in b"ZX" or int(stat[17]) > 1)


def command(pid: int) -> str:
    """This can block."""
    try:
        return _command(_head(f"/proc/{pid}/cmdline"))
    except (*_GONE, PermissionError):
        return ""


def launch(pid: int) -> Optional[Tuple[List[str], List[str], bool]]:
    """Return its arguments, its environment, and whether it has other namespaces than this process. This can block."""
    try:
        argv, environ = (os.fsdecode(_whole(f"/proc/{pid}/{each}")).split("\0") for each in ("cmdline", "environ"))
        return (
            argv,
            environ,
            any(_namespace(pid, each) != _namespace(os.getpid(), each) for each in ("pid", "user", "mnt")),
        )
    except (*_GONE, PermissionError):
        return None


def wait_channel(pid: int) -> str:
    try:
        return decode(_head(f"/proc/{pid}/wchan"))
    except OSError:
        return ""


def is_hidden(pid: int) -> bool:
    """Whether a process exists that /proc does not show, as with ``hidepid``. Nothing is hidden from root."""
    try:
        _head(f"/proc/{pid}/stat")
    except (*_GONE, PermissionError):
        try:
            os.getsid(pid)
        except ProcessLookupError:
            return False
        return True
    return False


def descriptors(pid: int) -> Optional[Row]:
    """Return the fields of Descriptors, or None if they may not be read. Nothing here waits for a file system."""
    sockets, pipes, files = [], [], []
    try:
        directory = os.open(f"/proc/{pid}/fd", os.O_RDONLY)
        try:
            for number in os.listdir(directory):
                try:
                    target = os.readlink(number, dir_fd=directory)
                except _GONE:
                    continue
                except OSError as error:
                    if error.errno != errno.ENAMETOOLONG:
                        raise
                    target = "/(too deep to name)"
                if target.startswith("socket:["):
                    sockets.append(int(target[8:-1]))
                elif target.startswith("pipe:["):
                    pipes.append((target, access(pid, int(number))))
                elif target.startswith("/"):
                    files.append((int(number), target))
        finally:
            os.close(directory)
        net_space = _namespace(pid, "net") if sockets else ""
        return _namespace(pid, "pid"), net_space, sockets, pipes, files
    except _GONE:
        return "", "", sockets, pipes, files
    except PermissionError:
        return None


def network(pid: int) -> str:
    """Return the name of its network namespace, or "" if that cannot be read."""
    try:
        return _namespace(pid, "net")
    except (*_GONE, PermissionError):
        return ""


def access(pid: int, descriptor: int) -> int:
    """Return whether a descriptor is open to read or to write, as in a file's mode."""
    try:
        return os.lstat(f"/proc/{pid}/fd/{descriptor}").st_mode
    except (*_GONE, PermissionError):
        return 0


def terminal_number(pid: int, descriptor: int) -> str:
    """Return the number of the pseudo-terminal whose master this is, or "" if the kernel does not say."""
    try:
        return (
            _head(f"/proc/{pid}/fdinfo/{descriptor}").partition(b"tty-index:")[2].partition(b"\n")[0].strip().decode()
        )
    except (*_GONE, PermissionError):
        return ""


def _unless_repeated(function: Callable[..., Value]) -> Callable[..., Value]:
    """Remember the last answer. lru_cache would hash each argument, which costs more than comparing it."""
    last: List[Tuple[object, Value]] = []

    def call(*arguments: object) -> Value:
        if not last or last[0][0] != arguments:
            last[:] = [(arguments, function(*arguments))]
        return last[0][1]

    return call


def _namespace(pid: int, kind: str) -> str:
    return os.readlink(f"/proc/{pid}/ns/{kind}")


def _head(path: str, handle: Optional[int] = None) -> bytes:
    descriptor = os.open(path, os.O_RDONLY, dir_fd=handle)
    try:
        return os.read(descriptor, _HEAD)
    finally:
        os.close(descriptor)


def _whole(path: str) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return _rest(descriptor)
    finally:
        os.close(descriptor)


def _rest(descriptor: int) -> bytes:
    return b"".join(iter(lambda: os.read(descriptor, _CHUNK), b""))


def _file(name: bytes, opened: List[int], size: int = _HEAD) -> bytes:
    """Read a file of the process whose directory is the first of ``opened``, and leave it open for ``_close_all``."""
    descriptor = os.open(name, os.O_RDONLY, dir_fd=opened[0])
    opened.append(descriptor)
    return os.read(descriptor, size)


def _close_all(descriptors: List[int]) -> None:
    """Where no other descriptor lies between them, one system call does, which saves a tenth of a scan's time."""
    descriptors.sort()
    if descriptors[-1] - descriptors[0] < len(descriptors):
        os.closerange(descriptors[0], descriptors[-1] + 1)
    else:
        for descriptor in descriptors:
            os.close(descriptor)


def _command(cmdline: bytes) -> str:
    return shorten(decode(cmdline.rstrip(b"\0").replace(b"\0", b" ")), MAX_COMMAND)


def _audit_session(opened: List[int]) -> int:
    try:
        session = _file(b"sessionid", opened)
    except FileNotFoundError:  # a kernel without audit
        return -1
    return -1 if session == _NO_AUDIT_SESSION else int(session)


def _running_thread(pid: int, handle: int) -> Tuple[bytes, str, bool]:
    """For a leader that has exited: the path and state of a thread that has not, and whether that one is exiting."""
    for thread in os.listdir(f"/proc/{pid}/task"):
        try:
            stat = _head(f"task/{thread}/stat", handle).rpartition(b") ")[2].split(b" ", 7)
        except _GONE:
            continue
        if stat[0] not in b"ZX":
            return f"task/{thread}/".encode(), stat[0].decode(), int(stat[6]) & _PF_EXITING != 0
    return b"", "Z", True
