"""What a node remembers of a process."""

from typing import NamedTuple, Optional


class SavedVerdict(NamedTuple):
    """What an earlier kill decided about a process, which may since have lost its evidence."""

    verdict: str
    job: str
    why: str
    killed_at: Optional[float] = None  # the node's uptime at the first SIGKILL
