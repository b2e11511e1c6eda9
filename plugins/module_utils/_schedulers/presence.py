"""What a scan needs to know of a scheduler. It runs none of its commands, so it is kept apart from that code."""

from typing import Dict, Sequence

from .._judge.traces import Traces


class Presence:
    name = ""  # the value of reaper_scheduler
    traces: Traces
    hooks_may_wait = False  # otherwise the epilog returns at once, and finishes in the background
    usual_epilogs: Sequence[str] = ()  # where ``manage_hooks`` puts an epilog by default

    @classmethod
    def job_files(cls) -> Dict[str, str]:
        """On a node, return the jobs that the scheduler's daemon keeps a file for, each with a stamp of that file."""
        return {}
