"""Removes residue that has been judged, in a forked process that acts as each item's owner."""

import contextlib
import errno
import fcntl
import os
import signal
import stat
import time
from typing import Callable, Collection, Dict, Iterator, List, Optional, Sequence, Set, Tuple

from .._errors import ReaperError
from .._judge.item import CGROUP, Item
from .._policy import SYSV
from .._scan import guard
from .._scan.residue import cgroups, directories, sysv, trees
from .._scan.residue.trees import KeptError

REMOVED, WOULD_REMOVE, KEPT, FAILED, GONE = "removed", "would_remove", "kept", "failed", "gone"
OUT_OF_TIME = "reaper_residue_timeout has passed; a later run goes on"
SMALL = 1000  # entries, which take a few milliseconds to go through
_NOBODY = 65534
_SLICE = 2.0  # seconds of removing, after which the caller looks at the node again

Result = Tuple[str, str]  # an outcome, and a detail


def probe_some(items: Sequence[Item], until: float, held_inodes: Optional[Collection[int]] = None) -> List[Result]:
    """Return the results of the first few items: WOULD_REMOVE for one that nothing holds and that has not changed.

    A preview gives the ``held_inodes``, which need no probe. Its leftovers still run, so changes do not count in it.
    """
    remover = _Remover(until)
    return remover.each(items, lambda item: remover.probe(item, held_inodes), until)


def remove_some(items: Sequence[Item], until: float) -> List[Result]:
    """Return the results of the first few items, which must have been probed."""
    remover = _Remover(until)
    return remover.each(items, remover.remove, time.monotonic() + _SLICE)


class _Remover:
    def __init__(self, until: float) -> None:
        self._until = until
        self._unlinked: Set[int] = set()  # removing one name of a file counts as a change to its others
        self._has_begun = False
        self._sysv: Dict[str, Item] = {}
        self._parents = directories.Parents()

    def each(self, items: Sequence[Item], act: Callable[[Item], str], pause: float) -> List[Result]:
        """Return nothing if a file system hangs."""

        def work(_key: int) -> List[Result]:
            signal.signal(signal.SIGIO, signal.SIG_IGN)  # the holder of a lease gets it when another opens the file
            results = []
            for item in items:
                result = self._attempt(item, act)
                if result == (KEPT, trees.TOO_LARGE):  # it was measured in time, so others have used the time up
                    break
                results.append(result)
                if time.monotonic() > pause:
                    break
            return results

        return (
            list(guard.read_all([0], work, max(self._until - time.monotonic(), 0) + 1)[0].get(0, ())) if items else []
        )

    def probe(self, item: Item, held_inodes: Optional[Collection[int]]) -> str:
        def visit(directory: int, name: str, status: os.stat_result) -> None:
            if held_inodes is None:
                self._check(item, status)
            if stat.S_ISREG(status.st_mode) and status.st_ino not in (held_inodes or ()):
                _probe(directory, name)

        if item.mount:
            trees.walk(self._parents.of(item.path), item, visit, self._until)
        return WOULD_REMOVE

    def remove(self, item: Item) -> str:
        if item.kind == SYSV:
            return self._remove_sysv(item)
        if item.form != CGROUP:
            return self._remove_path(item)
        cgroups.remove(item)
        return REMOVED

    def _attempt(self, item: Item, act: Callable[[Item], str]) -> Result:
        self._has_begun = False
        try:
            return act(item), ""
        except (KeptError, ReaperError) as error:
            return (FAILED, f"only a part was removed: {error}") if self._has_begun else (KEPT, str(error))
        except OSError as error:
            if item.kind != SYSV and not os.path.lexists(item.path):
                return GONE, ""
            return FAILED, error.strerror or type(error).__name__

    def _check(self, item: Item, status: os.stat_result) -> None:
        if status.st_uid != item.uid:
            raise KeptError("it holds another user's file")
        if status.st_ctime > item.changed and status.st_ino not in self._unlinked:
            raise KeptError("it was changed after it was judged")
        if stat.S_ISREG(status.st_mode) and status.st_atime > item.changed:
            raise KeptError("it was read after it was judged")

    def _remove_sysv(self, item: Item) -> str:
        self._sysv = self._sysv or {each.path: each for each in sysv.find()}
        now = self._sysv.get(item.path)
        if not now:
            return GONE
        if now.is_busy or now.uid != item.uid or (now.attached or now.changed) > item.changed:
            raise KeptError("it was used after it was judged")
        with _as_owner(item.uid):
            sysv.remove(item)
        return REMOVED

    def _remove_path(self, item: Item) -> str:
        def check(_directory: int, _name: str, status: os.stat_result) -> None:
            self._check(item, status)

        def unlink(directory: int, name: str, status: os.stat_result) -> None:
            self._check(item, status)
            if not stat.S_ISDIR(status.st_mode):
                delete(directory, name, status)

        def delete(directory: int, name: str, status: os.stat_result) -> None:
            _delete(directory, name, status, may_be_root=status.st_ino == item.inode)
            self._has_begun = True
            if status.st_nlink > 1 and not stat.S_ISDIR(status.st_mode):
                self._unlinked.add(status.st_ino)

        parent = self._parents.of(item.path)
        if 2 < item.files <= SMALL:  # so that a change since the probe leaves the tree whole
            trees.walk(parent, item, check, self._until)
        with _as_owner(item.uid):
            trees.walk(parent, item, unlink, self._until, leave=delete)
        return REMOVED if self._has_begun else GONE


def _probe(directory: int, name: str) -> None:
    """A write lease is refused while anything has the file open or mapped, even in a message on a socket."""
    try:
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, dir_fd=directory)
        try:
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        finally:
            os.close(descriptor)
    except BlockingIOError:
        raise KeptError("held by something that /proc does not show") from None
    except OSError as error:
        raise KeptError(f"the kernel does not say whether it is held: {error.strerror}") from None


def _delete(directory: int, name: str, status: os.stat_result, may_be_root: bool) -> None:
    delete = os.rmdir if stat.S_ISDIR(status.st_mode) else os.unlink
    try:
        delete(name, dir_fd=directory)
    except PermissionError as error:
        # A job's own directory is usually in one of root's, where its owner can neither remove nor replace it.
        if error.errno != errno.EACCES or not may_be_root or os.getuid() != 0:
            raise
        owner = os.geteuid()
        os.seteuid(0)
        try:
            delete(name, dir_fd=directory)
        finally:
            os.seteuid(owner)


@contextlib.contextmanager
def _as_owner(uid: int) -> Iterator[None]:
    """Whatever a user swaps in meanwhile, only what that user could remove is removed."""
    if os.geteuid() != 0:
        yield
        return
    os.setgroups([])
    os.setegid(_NOBODY)
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)
