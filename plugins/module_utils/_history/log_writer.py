"""Appends to the node's log, which node_log.py describes, and keeps it within its bounds."""

import contextlib
import fcntl
import json
import os
import struct
from typing import Dict, List, Optional, Sequence

from .events import Event
from .node_log import CURRENT, HEAD, OLDER, VERSION, Position, log_files, parse_head

MAX_FILE = 2**20  # bytes
MAX_TOTAL = 16 * 2**20

_OPEN = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW
_NOBODY = 0xFFFFFFFF


def append(events: Sequence[Event], directory: str) -> None:
    """This waits for the lock and for the disk, so the caller needs a deadline."""
    _make(directory)
    with open(os.open(os.path.join(directory, HEAD), _OPEN, 0o600), "r+b", buffering=0) as head:
        fcntl.flock(head, fcntl.LOCK_EX)
        before = parse_head(head.read(100))
        number = before.number if before.log else _highest_number(directory)
        by_user: Dict[Optional[int], List[Event]] = {}
        for event in events:
            by_user.setdefault(event.uid, []).append(event)
        for uid, own in by_user.items():
            number = _append(os.path.join(directory, "node" if uid is None else str(uid)), uid, own, number)
        # Last, so that a reader who has seen this number can find every event up to it.
        after = Position(before.log or os.urandom(6).hex(), number)
        head.seek(0)
        head.truncate(head.write(f"{VERSION} {after.log} {after.number}\n".encode()))
        _prune(directory)


def _make(directory: str) -> None:
    with contextlib.suppress(FileExistsError):
        os.mkdir(directory, 0o700)
    status = os.stat(directory)
    if status.st_uid != os.geteuid() or status.st_mode & 0o022:
        raise PermissionError(f"{directory} is not root's alone")
    if not status.st_mode & 0o001:
        os.chmod(directory, 0o711)  # users may open their own files, and not see who else has any


def _append(stem: str, uid: Optional[int], events: Sequence[Event], number: int) -> int:
    """Return the last number that was used. What every sweep finds again, such as a survivor, is written once."""
    present = _content(stem + CURRENT)
    known = {line.partition(b" {")[2].partition(b', "time"')[0] for line in present.splitlines() if line[-1:] == b"}"}
    pending = bytearray(b"\n" if present[-1:] not in (b"", b"\n") else b"")
    size = len(present)
    for event in events:
        content = json.dumps({"id": event.id, "signal": event.signal, **event._asdict()}).encode()
        if content[1:].partition(b', "time"')[0] in known:
            continue
        number += 1
        line = b"%d %d %s\n" % (VERSION, number, content)
        if size + len(pending) + len(line) > MAX_FILE:
            _write(stem + CURRENT, uid, pending)
            os.replace(stem + CURRENT, stem + OLDER)
            size, pending = 0, bytearray()
        pending += line
    _write(stem + CURRENT, uid, pending)
    return number


def _content(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except FileNotFoundError:
        return b""


def _write(path: str, uid: Optional[int], content: bytearray) -> None:
    with open(os.open(path, _OPEN | os.O_APPEND, 0o600), "ab") as file:
        if uid:
            with contextlib.suppress(OSError):  # without ACLs, only root can read it
                os.setxattr(file.fileno(), "system.posix_acl_access", _acl(uid))
        file.write(content)


def _acl(uid: int) -> bytes:
    """user::rw-, user:UID:r--, group::---, mask::r--, other::---, in the kernel's format."""
    entries = ((0x01, 6, _NOBODY), (0x02, 4, uid), (0x04, 0, _NOBODY), (0x10, 4, _NOBODY), (0x20, 0, _NOBODY))
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)


def _highest_number(directory: str) -> int:
    """If the head was lost, the events that remain keep their place before the new ones."""
    lines = (line for name in log_files(directory) for line in _content(os.path.join(directory, name)).splitlines())
    numbers = (word for line in lines for word in line.split(b" ", 2)[1:2])
    return max((int(number) for number in numbers if number.isdigit()), default=0)


def _prune(directory: str) -> None:
    paths = [os.path.join(directory, name) for name in log_files(directory)]
    files = sorted((os.stat(path).st_mtime, path) for path in paths if os.path.exists(path))
    total = 0
    for _, path in reversed(files):
        total += max(os.path.getsize(path), 4096)
        if total > MAX_TOTAL:
            os.unlink(path)
