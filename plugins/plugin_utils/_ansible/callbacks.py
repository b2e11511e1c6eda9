"""What the callbacks need to know of Ansible's plays, tasks and results."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

from ansible import constants

STEP = "hpcops.reaper.step"
FIRST_HOST_NOTE = " (Ansible shows this under the play's first host, whichever hosts it is about)"


class Polling:
    """While a task runs, Ansible looks for its result 1,000 times a second, which takes a twentieth of a core."""

    _USUAL, _IN_A_STEP, _AFTER_A_SECOND = 0.001, 0.01, 0.1

    def __init__(self) -> None:
        self._is_the_sites_own = getattr(constants, "DEFAULT_INTERNAL_POLL_INTERVAL", None) != self._USUAL
        self._later: threading.Timer | None = None

    def calm_down(self) -> None:
        self.restore()
        self._set(self._IN_A_STEP)
        self._later = threading.Timer(1, self._set, [self._AFTER_A_SECOND])
        self._later.daemon = True
        self._later.start()

    def restore(self) -> None:
        if self._later:
            self._later.cancel()
            self._later.join()
        self._set(self._USUAL)

    def _set(self, interval: float) -> None:
        if not self._is_the_sites_own:
            constants.DEFAULT_INTERNAL_POLL_INTERVAL = interval


def hosts_of(play: Any) -> int:
    """Count the hosts of the batch that a play has begun. A run that cannot is refused by its first step."""
    inventory = getattr(play.get_variable_manager(), "_inventory", None)
    return 0 if inventory is None else len(inventory.get_hosts(play.hosts))


def values_of(task_result: Any) -> Mapping[str, Any]:
    """Return what a task returned, from the object that a callback is given."""
    return dict(task_result.result if hasattr(task_result, "result") else task_result._result)


class FinishedTask(NamedTuple):
    host: str
    name: str
    is_step: bool
    ignores_unreachable: bool


def step_of(task: Any) -> str:
    """Return the name of the step, if the task is one."""
    return str(task.args.get("name")) if task.action == STEP else ""


def task_of(task_result: Any) -> FinishedTask:
    """Return the task, from the object that a callback is given."""
    public = hasattr(task_result, "task")
    host, task = (task_result.host, task_result.task) if public else (task_result._host, task_result._task)
    return FinishedTask(str(host.name), str(task.get_name()), task.action == STEP, bool(task.ignore_unreachable))
