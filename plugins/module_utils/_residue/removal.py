"""Removes residue that has been judged, in a forked process that acts as each item's owner."""

import contextlib
import errno
import fcntl
import os
import signal
import stat
import time
from typing import Collection, Dict, Iterator, List, Sequence, Set, Tuple

from .._errors import ReaperError
from .._judge.item import CGROUP, Item
from .._policy import SYSV
from .._scan import guard
from .._scan.residue import cgroups, directories, sysv, trees
from .._scan.residue.trees import KeptError

REMOVED, WOULD_REMOVE, KEPT, FAILED = "removed", "would_remove", "kept", "failed"
OUT_OF_TIME = "reaper_residue_timeout has passed; a later run goes on"
_NOBODY = 65534
_SLICE = 1.0  # seconds, after which the caller looks for new jobs

Result = Tuple[str, str]  # an outcome, and a detail


def remove_some(items: Sequence[Item], until: float, preview: bool, held_inodes: Collection[int]) -> List[Result]:
    """Return the results of the first few items, or nothing if a file system hangs.

    ``held_inodes`` are those that a preview need not probe, since it knows their holders.
    """

    def work(_key: int) -> List[Result]:
        signal.signal(signal.SIGIO, signal.SIG_IGN)  # the holder of a lease gets it when another opens the file
        remover, results, pause = _Remover(until, preview, held_inodes), [], time.monotonic() + _SLICE
        with remover.parents:
            for item in items:
                results.append(remover.remove(item))
                if time.monotonic() > pause:
                    break
        return results

    return list(guard.read_all([0], work, max(until - time.monotonic(), 0) + 1)[0].get(0, ()))


class _Remover:
    def __init__(self, until: float, preview: bool, held_inodes: Collection[int]) -> None:
        self._until, self._preview = until, preview
        self._unprobed = held_inodes if preview else ()
        self._unlinked: Set[int] = set()  # removing one name of a file counts as a change to its others
        self._has_begun = False
        self._parent = ("", 0)
        self._sysv: Dict[str, Item] = {}
        self.parents = contextlib.ExitStack()

    def remove(self, item: Item) -> Result:
        self._has_begun = False
        try:
            if item.kind == SYSV:
                self._remove_sysv(item)
            elif item.form != CGROUP:
                self._remove_path(item)
            elif not self._preview:
                self._has_begun = True
                cgroups.remove(item)
        except (KeptError, ReaperError) as error:
            return (FAILED, f"only a part was removed: {error}") if self._has_begun else (KEPT, str(error))
        except OSError as error:
            if item.form != CGROUP or os.path.exists(item.path):
                return FAILED, error.strerror or type(error).__name__
        return WOULD_REMOVE if self._preview else REMOVED, ""

    def _remove_sysv(self, item: Item) -> None:
        if self._preview:
            return
        self._sysv = self._sysv or {each.path: each for each in sysv.find()}
        now = self._sysv.get(item.path)
        if now and (now.is_busy or now.uid != item.uid or now.changed > max(item.changed, item.touched)):
            raise KeptError("it was used after it was judged")
        if now:
            with _as_owner(item.uid):
                sysv.remove(item)

    def _remove_path(self, item: Item) -> None:
        def check(_directory: int, _name: str, status: os.stat_result) -> None:
            if status.st_uid != item.uid:
                raise KeptError("it holds another user's file")
            if status.st_ctime > max(item.changed, item.touched) and status.st_ino not in self._unlinked:
                raise KeptError("it was changed after it was judged")

        def probe(directory: int, name: str, status: os.stat_result) -> None:
            if not self._preview:  # in a preview the leftovers still run, and may write
                check(directory, name, status)
            if stat.S_ISREG(status.st_mode) and status.st_ino not in self._unprobed:
                _probe(directory, name)

        def unlink(directory: int, name: str, status: os.stat_result) -> None:
            check(directory, name, status)
            if not stat.S_ISDIR(status.st_mode):
                delete(directory, name, status)

        def delete(directory: int, name: str, status: os.stat_result) -> None:
            _delete(directory, name, status, may_be_root=status.st_ino == item.inode)
            self._has_begun = True
            if status.st_nlink > 1:
                self._unlinked.add(status.st_ino)

        parent = self._open(os.path.dirname(item.path))
        trees.walk(parent, item, probe, self._until)
        if not self._preview:
            with _as_owner(item.uid):
                trees.walk(parent, item, unlink, self._until, leave=delete)

    def _open(self, path: str) -> int:
        if self._parent[0] != path:
            self.parents.close()
            self._parent = ("", 0)
            self._parent = (path, self.parents.enter_context(directories.opened(path)))
        return self._parent[1]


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
