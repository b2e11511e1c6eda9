"""Reads mount tables. A mount's id tells two mounts of one device apart, which a device number cannot."""

import os
import re
from typing import Dict, Iterable, List, Mapping, NamedTuple, Tuple

IN_MEMORY = ("tmpfs", "ramfs", "rootfs", "devtmpfs", "hugetlbfs")
# Only on these can one node see everything that holds a file.
LOCAL = (*IN_MEMORY, "ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "overlay")

Place = Tuple[str, str]  # a device, and a path from the top of its file system


class Mount(NamedTuple):
    parent: int
    device: str
    root: str  # the part of the file system that it shows
    point: str
    kind: str
    layers: Tuple[str, ...] = ()  # the paths that it is built on, as they were given to mount

    def place_of(self, path: str) -> Place:
        return self.device, self.root.rstrip("/") + path[len(self.point.rstrip("/")) :]

    def path_of(self, place: Place) -> str:
        """Return where it shows a place, or "" if it does not."""
        root = self.root.rstrip("/")
        is_shown = place[0] == self.device and place[1].startswith(root + "/")
        return self.point.rstrip("/") + place[1][len(root) :] if is_shown else ""


Mounts = Mapping[int, Mount]  # by id


def read(pid: object = "self") -> Dict[int, Mount]:
    with open(f"/proc/{pid}/mountinfo", "rb") as file:
        return parse(file.read())


def parse(table: bytes) -> Dict[int, Mount]:
    rows = (os.fsdecode(line).split(" ") for line in table.split(b"\n") if line)
    return {int(row[0]): _mount(row) for row in rows}


def _mount(row: List[str]) -> Mount:
    kind, source, options = (*row[row.index("-", 6) + 1 :], "", "")[:3]
    layers = [_unescape(source)] if source.startswith("/") else []
    for value in re.findall(r"(?:^|,)(?:lower|upper|work|data)dir\+?=([^,]+)", options):  # an overlay's
        paths = re.findall(r"(?:\\.|[^:\\])+", _unescape(value))
        layers += [re.sub(r"\\(.)", r"\1", path) for path in paths]
    return Mount(int(row[1]), row[2], _unescape(row[3]), _unescape(row[4]), kind, tuple(layers))


def pinned(tables: Iterable[Mounts]) -> Dict[Place, str]:
    """Return, with the reason, each place that is or holds a mount point or a bind mount's source."""
    places: Dict[Place, str] = {}

    def pin(device: str, path: str, what: str) -> None:
        reason = f"it is {what}"
        while path.strip("/") and (device, path) not in places:
            places[device, path] = reason
            path, reason = path.rpartition("/")[0], f"it holds {what}"

    for table in tables:
        for mount in table.values():
            pin(mount.device, mount.root, "the source of a bind mount")
            if mount.parent in table:
                pin(*table[mount.parent].place_of(mount.point), "a mount point")
    return places


def identify(descriptor: int, pid: object = "self") -> Tuple[int, int]:
    """Return an open file's mount id, and its inode or 0, without asking its file system, which may be hung."""
    handle = os.open(f"/proc/{pid}/fdinfo/{descriptor}", os.O_RDONLY)
    try:
        words = os.read(handle, 256).split()
    finally:
        os.close(handle)
    return int(words[words.index(b"mnt_id:") + 1]), int(words[words.index(b"ino:") + 1]) if b"ino:" in words else 0


def _unescape(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match.group(1), 8)), field) if "\\" in field else field
