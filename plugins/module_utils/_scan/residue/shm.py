"""Files under /dev/shm. Each entry at its top is one item, since no library's name for one says which job made it."""

from typing import List

from ..._judge.item import Row
from ..._policy import SHM
from . import directories
from .mounts import Mounts

DIRECTORY = "/dev/shm"


def find(table: Mounts) -> List[Row]:
    with directories.opened(DIRECTORY) as descriptor:
        return list(directories.rows(SHM, descriptor, directories.without_foreign_mounts(descriptor, table), table))
