"""The memory that ending a process gives back. A file's or a segment's pages stay, though they count as resident."""

import re
from typing import Collection, Dict, Sequence

from .._judge.snapshot import Process
from . import guard
from .residue import sysv

_SHARED_AND_DELETED = re.compile(rb"(?m)^\S+ ...s \S+ \S+ (\d+) +(.*) \(deleted\)\n(?:.*\n)*?Pss: +(\d+)")


def read(processes: Sequence[Process], timeout: float) -> Dict[int, int]:
    """Return bytes by pid. Pages that several processes share are divided among them."""
    pids = [each.pid for each in processes if each.unreadable != "blocked"]
    destroyed = set(sysv.destroyed_segments()) if pids else set()
    exact, _ = guard.read_all(pids, lambda pid: _exact(pid, destroyed), timeout)
    return {each.pid: exact.get(each.pid) or _field(_content(each.pid, "status"), b"RssAnon") for each in processes}


def _exact(pid: int, destroyed: Collection[int]) -> int:
    """Before Linux 5.3 the rollup lacks these fields, and pages shared since a fork count for each process."""
    status = _content(pid, "status")
    own = _field(_content(pid, "smaps_rollup"), b"Pss_Anon") or _field(status, b"RssAnon")
    if not _field(status, b"RssShmem"):
        return own
    # Shared memory that has no name goes with its last user. A segment always looks as if it had none.
    mappings = _SHARED_AND_DELETED.findall(_content(pid, "smaps"))
    nameless = (int(kb) for inode, path, kb in mappings if not path.startswith(b"/SYSV") or int(inode) in destroyed)
    return own + 1024 * sum(nameless)


def _content(pid: int, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb") as file:
            return file.read()
    except OSError:
        return b""


def _field(content: bytes, name: bytes) -> int:
    return (
        1024 * int(content.partition(b"\n" + name + b":")[2].split(None, 1)[0]) if b"\n" + name + b":" in content else 0
    )
