"""What a process holds. None of this is evidence."""

import fnmatch
import glob
import os
from typing import TYPE_CHECKING, Dict, Iterable, List, NamedTuple, Sequence, Tuple

from .._judge.snapshot import TICKS, Process
from .._policy import Policy
from .._text import decode
from . import guard, proc
from .gpu_drivers import KFD, Account

if TYPE_CHECKING:
    from .._judge.record import Details

_PAGE = os.sysconf("SC_PAGE_SIZE")
_MAX_DETAILED = 200  # psutil is slow
_FIRST_RENDER_NODE = "/dev/dri/renderD128"
# They hold every GPU on every node, by design. The kernel cuts names at 15 characters.
_GPU_DAEMONS = (
    "nvidia-*",
    "nv-hostengine",
    "nv-fabricmanage*",
    "dcgm*",
    "rdcd",
    "gpuagent",
    "Xorg",
    "slurmd",
    "slurmstepd",
    "pbs_mom",
)


def gpus(processes: Iterable[Process], policy: Policy) -> Dict[int, List[str]]:
    """Return the GPU device files that each pid has open."""
    if not any(glob.glob(pattern) for pattern in policy.gpu_devices):
        return {}
    has_amds = any(fnmatch.fnmatch(_FIRST_RENDER_NODE, pattern) for pattern in policy.gpu_devices)
    patterns = [*policy.gpu_devices, *[KFD] * has_amds]

    def devices(pid: int) -> List[str]:
        paths = {path for _, path in proc.Descriptors(*proc.descriptors(pid) or ()).files}
        held = {path for pattern in patterns for path in fnmatch.filter(paths, pattern)}
        return sorted(decode(os.fsencode(path)) for path in held)

    pids = [process.pid for process in processes if not _is_a_gpu_daemon(process, policy)]
    held, _ = guard.read_all(pids, devices, policy.read_timeout)
    return {pid: paths for pid, paths in held.items() if paths}


class Gpus(NamedTuple):
    """As in a process record."""

    held: List[str]
    used: List[str]
    files: List[str]


def gpu_use(processes: Sequence[Process], policy: Policy, account: Account) -> Dict[int, Gpus]:
    """Return, for each pid, its open device files together with the drivers' account of it."""
    opened, found = gpus(processes, policy), {}
    for process in processes:
        files = opened.get(process.pid, [])
        used, doubtful = ([], []) if _is_a_gpu_daemon(process, policy) else account.split(process.pid, files)
        used = [gpu for gpu in used if any(fnmatch.fnmatch(gpu, each) for each in policy.gpu_devices)]
        found[process.pid] = Gpus(sorted({*files, *used}), used, doubtful)
    return found


def _is_a_gpu_daemon(process: Process, policy: Policy) -> bool:
    return policy.is_system(process.uid) and any(fnmatch.fnmatchcase(process.name, each) for each in _GPU_DAEMONS)


def usage(process: Process) -> Tuple[float, int]:
    """Return its CPU seconds and its resident bytes."""
    stat = proc.stat_of(process.pid, process.start)
    return ((int(stat[11]) + int(stat[12])) / TICKS, int(stat[21]) * _PAGE) if stat else (0.0, 0)


def details(processes: Sequence[Process], timeout: float) -> "Dict[int, Details]":
    """Return more about each pid where the node has psutil."""
    readable = [process.pid for process in processes if process.unreadable != "blocked"]
    if not readable:
        return {}
    try:
        import psutil
    except ImportError:
        return {}

    def describe(pid: int) -> "Details":
        try:
            process = psutil.Process(pid)
            io = process.io_counters()
            sockets = (getattr(process, "net_connections", None) or process.connections)()
            return {
                "threads": process.num_threads(),
                "read_bytes": io.read_bytes,
                "write_bytes": io.write_bytes,
                "ports": sorted({each.laddr[1] for each in sockets if each.status == "LISTEN"}),
                "open_files": [decode(os.fsencode(each.path)) for each in process.open_files()],
            }
        except Exception:  # a description is never worth a failed scan
            return {}

    unread: Details = {"unread": f"only {_MAX_DETAILED} processes of a node get details"}
    found, _ = guard.read_all(readable[:_MAX_DETAILED], describe, timeout)
    return {**dict.fromkeys(readable[_MAX_DETAILED:], unread), **found}
