"""Opens and lists directories by descriptor, so that no user's link can lead elsewhere."""

import contextlib
import os
import stat
from typing import Iterable, Iterator, List

from ..._errors import ReaperError
from ..._judge.item import FILE, OTHER_FILE, TREE, Row
from . import mounts

OPEN_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_MAX_LINKS = 40
_FORMS = {stat.S_IFREG: FILE, stat.S_IFDIR: TREE}


@contextlib.contextmanager
def opened(path: str) -> Iterator[int]:
    """Open a directory by its absolute path. Only root's links are followed."""
    descriptor, parts, links = os.open("/", OPEN_DIRECTORY), path.split("/"), 0
    try:
        while parts:
            name = parts.pop(0) or "."
            status = os.lstat(name, dir_fd=descriptor)
            if stat.S_ISLNK(status.st_mode):
                links += 1
                if status.st_uid != 0 or links > _MAX_LINKS:
                    raise ReaperError(f"{name} in its path is a link that root does not own, or that never ends")
                target = os.readlink(name, dir_fd=descriptor)
                parts[:0] = target.split("/")
                name = "/" if target.startswith("/") else "."
            descriptor = step(descriptor, name, os.O_PATH)
        descriptor = step(descriptor, ".")
        yield descriptor
    finally:
        os.close(descriptor)


class Parents(contextlib.ExitStack):
    """Keeps the last item's directory open, since the next item is nearly always in it too."""

    _last = ("", 0)

    def of(self, path: str) -> int:
        directory = path.rpartition("/")[0]
        if self._last[0] != directory:
            self.close()
            self._last = ("", 0)
            self._last = (directory, self.enter_context(opened(directory)))
        return self._last[1]


def step(descriptor: int, name: str, flags: int = 0) -> int:
    """Open a directory from another, and close that one."""
    other = os.open(name, OPEN_DIRECTORY | flags, dir_fd=descriptor)
    os.close(descriptor)
    return other


def path_of(descriptor: int) -> str:
    return os.readlink(f"/proc/self/fd/{descriptor}").rstrip("/")


def local_mount(descriptor: int, table: mounts.Mounts) -> int:
    number = mounts.identify(descriptor)[0]
    kind = table[number].kind if number in table else "an unknown file system"
    if kind not in mounts.LOCAL:
        raise ReaperError(f"it is on {kind}, where this node cannot see all that holds a file")
    return number


def without_foreign_mounts(descriptor: int, table: mounts.Mounts) -> List[str]:
    """Return the names in a directory, but not those on which a file system is mounted that may be hung."""
    path = path_of(descriptor)
    points = [each.point.rpartition("/") for each in table.values() if each.kind not in mounts.LOCAL]
    foreign = {name for directory, _, name in points if directory == path}
    names = os.listdir(descriptor)
    return [name for name in names if name not in foreign] if foreign else names


def rows(kind: str, descriptor: int, names: Iterable[str], table: mounts.Mounts) -> Iterator[Row]:
    """Describe these entries of a directory. A tree is not yet looked into."""
    mount, prefix = local_mount(descriptor, table), path_of(descriptor) + "/"
    in_memory = table[mount].kind in mounts.IN_MEMORY
    for name in names:
        try:
            status = os.lstat(name, dir_fd=descriptor)
        except FileNotFoundError:
            continue
        mode, inode, _, links, uid = status[:5]
        form = _FORMS.get(mode & 0o170000, OTHER_FILE)
        size = status.st_blocks * 512 if links == 1 else _share_of(status)
        changed, read = status.st_ctime, status.st_atime
        changed = read if form == FILE and read > changed else changed  # listing a directory counts as reading it
        yield kind, form, prefix + name, uid, mode, changed, size, inode, mount, in_memory, read > status.st_mtime


def _share_of(status: os.stat_result) -> int:
    """Return the space in use. Each name of a file has its share of it."""
    if status.st_nlink > 1 and not stat.S_ISDIR(status.st_mode):
        return status.st_blocks * 512 // status.st_nlink
    return status.st_blocks * 512
