"""The jobs that the prolog has seen begin here, and whose epilog has not yet run.

A job may have no step daemon and no process on one of its nodes, so this is the only way for another job's epilog to
know of it. Each job has a file, named by its id, that holds the format's version and the owner's uid.
"""

import os
from typing import Dict, Optional

DIRECTORY = "/run/hpcops-reaper/jobs"
VERSION = "1"


def add(job: str, uid: int) -> None:
    os.makedirs(os.path.dirname(DIRECTORY), mode=0o700, exist_ok=True)
    os.makedirs(DIRECTORY, mode=0o700, exist_ok=True)
    with open(_path(job), "w", encoding="ascii") as file:
        file.write(f"{VERSION} {uid}\n")


def written_at(job: str) -> Optional[float]:
    """Return the time at which the job's prolog ran, if it has."""
    try:
        return os.stat(_path(job)).st_mtime
    except FileNotFoundError:
        return None


def remove(job: str) -> None:
    try:
        os.unlink(_path(job))
    except FileNotFoundError:
        return


def owners(since: float = 0) -> Dict[str, int]:
    """Return the owner's uid by job, for the notes that were written after a time. Only root can read them."""
    if not os.path.isdir(DIRECTORY):
        return {}
    uids: Dict[str, int] = {}
    for job in os.listdir(DIRECTORY):
        try:
            with open(_path(job), encoding="ascii") as file:
                if os.fstat(file.fileno()).st_mtime >= since:
                    uids.update((job, int(uid)) for uid in file.read().split()[1:2])
        except FileNotFoundError:  # its epilog has just begun
            continue
    return uids


def _path(job: str) -> str:
    return os.path.join(DIRECTORY, os.path.basename(job))
