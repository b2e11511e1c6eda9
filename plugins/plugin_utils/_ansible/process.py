"""The process of ansible-playbook: its directory, its id and its output."""

from __future__ import annotations

import os
from pathlib import Path

from ansible import constants
from ansible.utils.display import Display

from ...module_utils._scan import proc

# Found out on import, in ansible-playbook's own process: a task's process has no terminal.
_ON_A_TERMINAL = os.isatty(2)


def private_directory() -> Path:
    """Return a directory for this run of ansible-playbook, which removes it at exit."""
    return Path(constants.DEFAULT_LOCAL_TMP, "hpcops-reaper")


def playbook_process() -> str:
    """Return the process id of ansible-playbook, which forks a worker for each task."""
    return f"{os.getppid()}:{proc.start_of(os.getppid())}" if os.path.isdir("/proc/self") else ""


def stdout_is_data() -> bool:
    return "json" in str(constants.DEFAULT_STDOUT_CALLBACK)


def show_on_terminal(line: str) -> None:
    if _ON_A_TERMINAL:
        Display().display(line, stderr=True, screen_only=True)
