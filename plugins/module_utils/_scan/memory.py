"""The node's memory of the processes that were condemned, until they are gone or the node reboots.

A process loses its evidence when its parent dies or it stalls in exit, so a kill writes here before it signals. Each
kill has a file of its own, which needs no lock and which a concurrent or later run reads.
"""

import os
import re
from typing import Dict, List, Mapping, Set

from .._errors import ReaperError
from .._judge.saved import SavedVerdict
from . import proc
from .scanner import parse_id

VERSION = 1


def directory() -> str:
    uid = os.geteuid()
    return "/run/hpcops-reaper" if uid == 0 else f"/tmp/hpcops-reaper-{uid}"


def recall() -> Dict[str, SavedVerdict]:
    """Return the saved verdicts on processes that still run, by process id."""
    saved_verdicts: Dict[str, SavedVerdict] = {}
    for path in _files():
        for process_id, saved in _read(path).items():
            if process_id not in saved_verdicts or saved_verdicts[process_id].killed_at is None:
                saved_verdicts[process_id] = saved
    return saved_verdicts


def in_other_hands() -> Set[str]:
    """Return the ids of the processes that another kill, which still runs, has condemned."""
    return {key for path in _files() if _writer(path) != _own_name() and _may_change(path) for key in _read(path)}


def remember(saved_verdicts: Mapping[str, SavedVerdict]) -> None:
    """Replace what this run wrote before."""
    import json

    os.makedirs(directory(), mode=0o700, exist_ok=True)
    if not is_ours():
        raise PermissionError(f"{directory()} is not a private directory of this user")
    path = os.path.join(directory(), f"{_own_name()}.json")
    # What an ended run wrote stays while its process does. Writing it again would add a file with every sweep.
    written = {each for other in _files() if not _may_change(other) for each in _read(other).items()}
    processes = {key: dict(saved._asdict()) for key, saved in saved_verdicts.items() if (key, saved) not in written}
    try:
        with open(path + ".new", "w", encoding="utf-8") as file:
            file.write(json.dumps({"version": VERSION, "boot_id": proc.boot_id(), "processes": processes}))
        os.replace(path + ".new", path)
    finally:
        if os.path.exists(path + ".new"):  # /run is full
            os.unlink(path + ".new")


def prune() -> None:
    """Remove the files that name no running process, unless their writer may yet add to them."""
    for path in _files():
        if (_writer(path) == _own_name() or not _may_change(path)) and not _read(path):
            try:
                os.unlink(path)
            except FileNotFoundError:
                continue


def _writer(path: str) -> str:
    return os.path.basename(path)[: -len(".json")]


def _may_change(path: str) -> bool:
    return proc.is_running(*parse_id(_writer(path)))


def _own_name() -> str:
    return f"{os.getpid()}:{proc.own_start()}"


def is_ours() -> bool:
    try:
        status = os.lstat(directory())
    except FileNotFoundError:
        return False
    return status.st_uid == os.geteuid() and status.st_mode & 0o170022 == 0o040000


def _files() -> List[str]:
    names = sorted(os.listdir(directory())) if is_ours() else []
    return [os.path.join(directory(), name) for name in names if re.fullmatch(r"[0-9]+:[0-9]+\.json", name)]


def _read(path: str) -> Dict[str, SavedVerdict]:
    import json  # a clean node has no file, and its epilog should not pay for the import

    try:
        with open(path, encoding="utf-8") as file:
            content = json.load(file)
        if content["version"] > VERSION:
            raise ReaperError(f"{path} was written by a newer release; upgrade the collection and run setup again")
        if content["boot_id"] != proc.boot_id():
            return {}
        return {
            process_id: SavedVerdict(**saved)
            for process_id, saved in content["processes"].items()
            if proc.is_running(*parse_id(process_id))
        }
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ReaperError(f"{path} is damaged ({error!r}); remove it") from error
