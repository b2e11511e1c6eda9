"""What a process holds. None of this is evidence."""

import fnmatch
import glob
import os
from typing import TYPE_CHECKING, Dict, Iterable, List, Sequence, Tuple

from .._judge.snapshot import TICKS, Process
from .._policy import Policy
from .._text import decode
from . import guard, proc

if TYPE_CHECKING:
    from .._judge.record import Details

_PAGE = os.sysconf("SC_PAGE_SIZE")
_MAX_DETAILED = 200  # psutil is slow
_MAX_LISTED = 20
# They hold every GPU on every node, by design. The kernel cuts names at 15 characters.
_GPU_DAEMONS = (
    "nvidia-*",
    "nv-hostengine",
    "nv-fabricmanage*",
    "dcgm*",
    "rdcd",
    "Xorg",
    "slurmd",
    "slurmstepd",
    "pbs_mom",
)


def gpus(processes: Iterable[Process], policy: Policy) -> Dict[int, List[str]]:
    """Return the GPU device files that each pid has open. nvidia-smi is not asked: it often names dead pids."""
    if not any(glob.glob(pattern) for pattern in policy.gpu_devices):
        return {}

    def devices(pid: int) -> List[str]:
        paths = {path for _, path in proc.Descriptors(*proc.descriptors(pid) or ()).files}
        held = {path for pattern in policy.gpu_devices for path in fnmatch.filter(paths, pattern)}
        return sorted(decode(os.fsencode(path)) for path in held)

    pids = [
        process.pid
        for process in processes
        if not (policy.is_system(process.uid) and any(fnmatch.fnmatchcase(process.name, each) for each in _GPU_DAEMONS))
    ]
    held, _ = guard.read_all(pids, devices, policy.read_timeout)
    return {pid: paths for pid, paths in held.items() if paths}


def usage(process: Process) -> Tuple[float, int]:
    """Return its CPU seconds and its resident bytes."""
    stat = proc.stat_of(process.pid, process.start)
    return ((int(stat[11]) + int(stat[12])) / TICKS, int(stat[21]) * _PAGE) if stat else (0.0, 0)


def details(processes: Sequence[Process], timeout: float) -> "Dict[int, Details]":
    """Return more about each pid where the node has psutil."""
    readable = [process.pid for process in processes if process.unreadable != "blocked"][:_MAX_DETAILED]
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
                "ports": sorted({each.laddr[1] for each in sockets if each.status == "LISTEN"})[:_MAX_LISTED],
                "open_files": [decode(os.fsencode(each.path)) for each in process.open_files()[:_MAX_LISTED]],
            }
        except Exception:  # a description is never worth a failed scan
            return {}

    return guard.read_all(readable, describe, timeout)[0]
