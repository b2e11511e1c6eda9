"""System V segments, semaphore sets and queues, in the node's own IPC namespace."""

import os
from typing import Dict, Iterator, List

from ..._judge.item import PRIVATE_SEGMENT, QUEUE, SEGMENT, SEMAPHORES, Item
from ..._policy import SYSV

_TABLES = {"shm": SEGMENT, "sem": SEMAPHORES, "msg": QUEUE}
_DESTROYED = 0o1000  # it goes by itself with its last user
_IPC_RMID, _GETPID = 0, 11


def find() -> List[Item]:
    return [_item(form, row) for table, form in _TABLES.items() for row in _rows(table) if not _is_destroyed(row)]


def destroyed_segments() -> List[int]:
    return [row["shmid"] for row in _rows("shm") if _is_destroyed(row)] if os.path.isdir("/proc/sysvipc") else []


def last_user(item: Item) -> int:
    """Return the pid that last used a set's first semaphore, or 0."""
    import ctypes

    return max(int(ctypes.CDLL(None).semctl(item.inode, 0, _GETPID)), 0)


def remove(item: Item) -> None:
    import ctypes

    libc = ctypes.CDLL(None, use_errno=True)
    if item.form == SEMAPHORES:
        result = libc.semctl(item.inode, 0, _IPC_RMID)
    else:
        result = (libc.msgctl if item.form == QUEUE else libc.shmctl)(item.inode, _IPC_RMID, None)
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _rows(table: str) -> Iterator[Dict[str, int]]:
    with open(f"/proc/sysvipc/{table}", encoding="ascii") as lines:
        names = next(lines).split()
        for line in lines:
            yield {name: int(value, 8 if name == "perms" else 10) for name, value in zip(names, line.split())}


def _is_destroyed(row: Dict[str, int]) -> bool:
    return bool(row["perms"] & _DESTROYED)


def _item(form: str, row: Dict[str, int]) -> Item:
    number = row.get("shmid", row.get("semid", row.get("msqid", 0)))
    return Item(
        SYSV,
        PRIVATE_SEGMENT if form == SEGMENT and not row["key"] else form,
        f"{form} {number} with key 0x{row['key'] & 0xFFFFFFFF:08x}",
        row["uid"],
        row["perms"],
        changed=max(value for name, value in row.items() if name.endswith("time")) + 1,  # they are whole seconds
        size=row.get("rss", 0) + row.get("swap", 0) + row.get("cbytes", 0),
        inode=number,
        in_memory=True,
        holders=tuple(filter(None, (row.get("lspid", 0), row.get("lrpid", 0)))),
        attached=max(row["atime"], row["ctime"]) + 1 if form == SEGMENT else 0,
        is_busy=bool(row.get("nattch")),
        doubt="" if row["cuid"] == row["uid"] else "another user made it",
    )
