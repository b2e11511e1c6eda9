"""Finds the paths that processes name, however they spell them. No text of an environment leaves this file."""

import contextlib
import os
import re
from typing import Callable, Collection, Dict, Iterator, List, Mapping, Optional, Sequence, Set, Tuple

from ..._judge.snapshot import Process
from .. import guard, proc
from . import mounts, shm
from .mounts import Mounts, Place

_WORD = re.compile(r"[^\s:;,='\"<>|&()`]+")
_MAX_LINKS = 40  # the kernel follows no more


def read(processes: Sequence[Process], matters: Callable[[Place], bool], timeout: float) -> Optional[Dict[Place, int]]:
    """Return a pid for each place that ``matters`` and is named, or None if some process could not be read."""
    by_user: Dict[int, List[int]] = {}
    for process in processes:
        if process.unreadable == "blocked":
            return None
        by_user.setdefault(process.uid, []).append(process.pid)

    def named_by(uid: int) -> Dict[Place, int]:
        views: Dict[Tuple[str, str], View] = {}
        named: Dict[Place, int] = {}
        for pid in by_user[uid]:
            try:
                key = (os.readlink(f"/proc/{pid}/ns/mnt"), os.readlink(f"/proc/{pid}/root"))
                view = views.get(key) or views.setdefault(key, View(mounts.read(pid), uid))
                reached = [place for path in _paths_of(pid, view) for place in view.reach(path, pid)]
            except OSError:  # it has gone, or it is hidden from an ordinary user, as ssh-agent is
                continue
            named.update((place, pid) for place in reached if matters(place))
        return named

    found, unread = guard.read_all(list(by_user), named_by, timeout)
    return None if unread else {place: pid for named in found.values() for place, pid in named.items()}


def on_the_way_to(paths: Mapping[int, Collection[str]], table: Mounts, timeout: float) -> Optional[Set[Place]]:
    """Return the places that each user would pass through to reach these paths, or None if a file system hangs."""

    def reached(uid: int) -> List[Place]:
        view = View(table, uid)
        return [place for path in paths[uid] for place in view.reach(path, own)]

    own = os.getpid()
    found, unread = guard.read_all(list(paths), reached, timeout)
    return None if unread else {place for places in found.values() for place in places}


def under_mounts(tables: Mapping[int, Mounts], timeout: float) -> Optional[Set[Place]]:
    """Return the places that mounts are built on. ``tables`` has a pid for each mount namespace."""

    def reached(pid: int) -> List[Place]:
        paths = {path for mount in tables[pid].values() for path in mount.layers if path.startswith("/")}
        # A container's root is mounted from outside it.
        views = [(View(tables[each], 0), each) for each in {pid, outside}]
        return [place for view, each in views for path in paths for place in view.reach(path, each)]

    outside = os.getpid()
    found, unread = guard.read_all(list(tables), reached, timeout)
    return None if unread else {place for places in found.values() for place in places}


class View:
    """The file systems as one user's processes in one mount namespace see them. Following a link can block."""

    def __init__(self, table: Mounts, uid: int) -> None:
        self.texts: Set[Tuple[str, str]] = set()  # those that were searched, each with its working directory
        self._mounts = {each.point.rstrip("/"): each for each in table.values()}
        self._uid = uid
        self._links: Dict[str, Optional[str]] = {}

    def reach(self, path: str, pid: int) -> Iterator[Place]:
        """Return each place on the way to an absolute path that no earlier path has passed."""
        here, parts, links = "", path.split("/")[::-1], 0
        while parts and links <= _MAX_LINKS:
            name = parts.pop()
            if name in ("", ".", ".."):
                here = here.rpartition("/")[0] if name == ".." else here
                continue
            step = f"{here}/{name}"
            if step not in self._links:
                self._links[step] = "" if step in self._mounts else self._link(f"/proc/{pid}/root", step)
                yield from self._places(here, step)
            target = self._links[step]
            if target is None and ".." not in parts:
                return
            if target:
                here, links = "" if target.startswith("/") else here, links + 1
                parts += target.split("/")[::-1]
            else:
                here = step

    def _places(self, directory: str, path: str) -> Iterator[Place]:
        """A mount may hide another, so each one that is above the path counts."""
        while True:
            if directory in self._mounts:
                yield self._mounts[directory].place_of(path)
            if not directory:
                return
            directory = directory.rpartition("/")[0]

    def _link(self, root: str, path: str) -> Optional[str]:
        """Return a link's target, "" for anything else that may be there, and None for nothing."""
        try:
            return os.readlink(root + path)
        except (FileNotFoundError, NotADirectoryError):
            return None if os.path.exists(root) else ""  # its process has gone
        except PermissionError:  # on NFS, root cannot enter a home
            return self._link_as_user(root, path) if os.geteuid() == 0 != self._uid else ""
        except OSError:
            return ""

    def _link_as_user(self, root: str, path: str) -> str:
        try:
            top = os.open(root, os.O_PATH)
        except OSError:
            return ""
        os.seteuid(self._uid)
        try:
            return os.readlink(path[1:], dir_fd=top)
        except OSError:
            return ""
        finally:
            os.seteuid(0)
            os.close(top)


def _paths_of(pid: int, view: View) -> Iterator[str]:
    directory = os.readlink(f"/proc/{pid}/cwd")
    arguments, environment, _ = proc.launch(pid) or ([], [], False)
    yield directory
    if ("", directory) not in view.texts:
        view.texts.add(("", directory))
        with contextlib.suppress(OSError):  # a workflow's task gets its inputs as links in its working directory
            yield from [f"{directory}/{each.name}" for each in os.scandir(f"/proc/{pid}/cwd") if each.is_symlink()]
    for text in (*filter(None, arguments), *(each for each in environment if "/" in each)):
        if (text, directory) not in view.texts:
            view.texts.add((text, directory))
            yield from spellings(text, directory)


def spellings(text: str, directory: str) -> Iterator[str]:
    """Return each absolute path that an argument or a variable may stand for. A wrong guess only spares more."""
    for word in {text, text.partition("=")[2], *_WORD.findall(text)} - {""}:
        if not word.startswith("/"):
            yield f"{directory}/{word}"
        if "/" in word:
            yield word[word.index("/") :]  # as in -I/scratch/7
        if word.rfind("/") == 0:
            yield shm.DIRECTORY + word  # a name for shm_open
