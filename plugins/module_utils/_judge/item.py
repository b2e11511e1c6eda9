"""One piece of residue, as plain data."""

from typing import Any, Mapping, NamedTuple, Optional, Tuple

FILE, TREE, OTHER_FILE, CGROUP = "file", "tree", "special file", "cgroup"
SEGMENT, PRIVATE_SEGMENT, SEMAPHORES, QUEUE = "segment", "private segment", "semaphore set", "queue"

Row = Tuple[Any, ...]  # an Item's first fields, which are quicker to make, and can cross a pipe


class Item(NamedTuple):
    kind: str
    form: str
    path: str  # for SysV, its form and its id
    uid: int
    mode: int
    changed: float  # the last change or use, on the node's clock; in a tree, the latest of all
    size: int = 0
    inode: int = 0  # or the SysV id
    mount: int = 0  # the id of the mount that its directory is in
    in_memory: bool = False
    is_input: bool = False  # a file that was read after it was written, and that no holder can write to
    job: str = ""
    user: str = ""  # what stood for {user} in the site's template
    alias: str = ""  # its path as the template writes it, which may pass through a link
    files: int = 1
    holders: Tuple[int, ...] = ()  # pids
    is_busy: bool = False  # the kernel counts a user, whether or not a holder was found
    released: bool = False  # it had holders, and this run has killed them all
    attached: float = 0  # a segment's last change or use, if detaching is left out
    is_open: bool = False  # a tree in which the group or others may write to something
    doubt: str = ""  # why it must stay, whatever else is true

    @property
    def is_shared(self) -> bool:
        return bool(self.mode & (0o011 if self.form == TREE else 0o066))


class Uses(NamedTuple):
    """What needs an item without holding it, by the item's path. None stands for what could not be read."""

    named: Optional[Mapping[str, int]] = None  # a pid
    mounted: Optional[Mapping[str, str]] = None  # how
