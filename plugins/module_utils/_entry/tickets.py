"""A kill that goes on by itself on the node, so that a controller need not wait out each node's grace in turn.

The controller names the kill with a ticket. A call with a ticket that the node knows starts no second kill: it waits
for the first, and gets its result. Only if the first has died without a result does it start again, with new verdicts.
"""

import contextlib
import fcntl
import importlib
import json
import os
import pkgutil
import re
import select
import time
from typing import Any, Callable, Collection, Dict, Mapping, Optional

from .._errors import ReaperError
from .._scan import memory

VERSION = 1
PENDING = {"changed": True, "pending": True}
_KEPT_FOR = 86400
_LONGEST_WAIT = 30 * 86400

Kill = Callable[[], Mapping[str, object]]


def serve(options: Any, check_mode: bool, is_repeated: bool = False) -> Mapping[str, object]:
    """Kill as the options of job_process_kill say, with a ticket or without."""

    def kill_now() -> Mapping[str, object]:
        from .kill import kill  # imported late: a call that only fetches a result needs none of it

        return kill(options, check_mode)

    if check_mode or not options.get("ticket"):
        return kill_now()
    return redeem(options["ticket"], options["wait"], kill_now, is_repeated)


def redeem(ticket: str, wait: float, kill: Kill, is_repeated: bool = False) -> Dict[str, Any]:
    """Return the result of the kill with this ticket, or PENDING if it takes longer than ``wait`` seconds.

    ``is_repeated`` says that the controller does not know whether an earlier call arrived.
    """
    if not re.fullmatch(r"[0-9A-Za-z_-]{1,64}", ticket):
        raise ReaperError("ticket must be 1 to 64 letters, digits, hyphens or underscores")
    if not 0 <= wait <= _LONGEST_WAIT:
        raise ReaperError(f"wait is {wait}; it must be from 0 to {_LONGEST_WAIT} seconds")
    try:
        path = os.path.join(_directory(), ticket)
        lock = os.open(path + ".lock", os.O_CREAT | os.O_WRONLY, 0o600)
    except OSError as error:
        if is_repeated:
            raise ReaperError(f"the node cannot tell whether it has had this kill already: {error}") from error
        return dict(kill())  # a full /run is no reason to spare a leftover
    saved = _saved(path + ".json")
    if saved is not None:
        os.close(lock)
        return _result(saved)
    _import_all()
    reading_end, writing_end = os.pipe()
    if os.fork() == 0:
        try:
            _detach(keep=(lock, writing_end))
            # A lock of this kind is not passed on to the readers of /proc, which may hang for ever.
            fcntl.lockf(lock, fcntl.LOCK_EX)
            with open(writing_end, "w", encoding="utf-8") as pipe:
                pipe.write(_once(path + ".json", kill) + "\n")
        finally:
            os._exit(0)
    os.close(lock)
    os.close(writing_end)
    with open(reading_end, encoding="utf-8") as pipe:
        return _result(pipe.readline()) if select.select([pipe], [], [], wait)[0] else dict(PENDING)


def _saved(path: str) -> Optional[str]:
    """The file appears whole, so this needs no lock."""
    try:
        with open(path, encoding="utf-8") as file:
            return file.read()
    except FileNotFoundError:
        return None


def _once(path: str, kill: Kill) -> str:
    saved = _saved(path)
    if saved is not None:
        return saved
    try:
        result = kill()
    except ReaperError as error:
        result = error.as_result()
    except Exception as error:  # nobody would see a traceback
        result = ReaperError(f"{type(error).__name__}: {error}").as_result()
    text = json.dumps({"version": VERSION, "result": result})
    with contextlib.suppress(OSError):  # a caller that still waits gets it all the same
        with open(path + ".new", "w", encoding="utf-8") as file:
            file.write(text)
        os.replace(path + ".new", path)
    return text


def _result(text: str) -> Dict[str, Any]:
    try:
        content = json.loads(text)
    except ValueError:
        raise ReaperError("the process that did the kill died before it had a result") from None
    if content["version"] > VERSION:
        raise ReaperError("a newer release began this kill; upgrade the collection")
    return dict(content["result"])


def _directory() -> str:
    """Make the directory if need be, and empty it of old kills."""
    os.makedirs(memory.directory(), mode=0o700, exist_ok=True)
    status = os.lstat(memory.directory())
    if status.st_uid != os.geteuid() or status.st_mode & 0o170022 != 0o040000:
        raise PermissionError(f"{memory.directory()} is not a private directory of this user")
    directory = os.path.join(memory.directory(), "tickets")
    os.makedirs(directory, mode=0o700, exist_ok=True)
    for entry in os.scandir(directory):
        with contextlib.suppress(FileNotFoundError):
            if time.time() - entry.stat().st_mtime > _KEPT_FOR:
                os.unlink(entry.path)
    return directory


def _import_all() -> None:
    """Ansible removes a module's code when its call ends, and a kill imports much of that late."""
    core = importlib.import_module("..", __package__)
    if ".zip" in str(core.__path__):
        for each in pkgutil.walk_packages(core.__path__, f"{core.__name__}."):
            importlib.import_module(each.name)


def _detach(keep: Collection[int]) -> None:
    """Let go of the login's session and streams, so that ssh can end."""
    os.setsid()
    os.chdir("/")
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        if descriptor not in (*keep, nothing):
            os.dup2(nothing, descriptor)
