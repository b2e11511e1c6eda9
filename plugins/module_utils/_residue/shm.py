"""Files under /dev/shm. Each entry at its top is one item, since no library's name for one says which job made it."""

from typing import List

from . import directories
from .item import SHM, Item
from .mounts import Mounts

DIRECTORY = "/dev/shm"


def find(table: Mounts) -> List[Item]:
    with directories.opened(DIRECTORY) as descriptor:
        return list(directories.items(SHM, descriptor, directories.without_foreign_mounts(descriptor, table), table))
