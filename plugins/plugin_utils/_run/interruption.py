"""Says where things stand when a run is interrupted."""

from __future__ import annotations

from pathlib import Path

from ...module_utils._hostlist import fold
from ...module_utils._text import printable, shorten
from .calls import Fault
from .state import Run


def what_goes_on(directory: Path) -> str:
    run = Run(directory)
    hosts = [name for name, suspect in run.triage.all().items() if suspect and isinstance(suspect.killed, Fault)]
    if not hosts or run.plan.check_mode:
        return ""
    return (
        f"{shorten(printable(fold(hosts)), 200)}: the kill goes on without this run, and SIGKILL follows the grace. "
        "Run cleanup again to verify it, and to drain where it failed."
    )
