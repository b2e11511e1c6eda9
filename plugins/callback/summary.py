# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from typing import Any

from ansible.plugins.callback import CallbackBase

from ..module_utils._text import printable
from ..plugin_utils._ansible import callbacks

DOCUMENTATION = r"""
name: summary
type: stdout
short_description: Print only a run's summary, warnings and errors
version_added: 0.2.0
description:
  - Leaves out Ansible's lines for each task and host, and its recap, so that a sweep of any size prints one screen.
  - Choose it with C(stdout_callback = hpcops.reaper.summary) in C(ansible.cfg), or with C(ANSIBLE_STDOUT_CALLBACK).
author: The hpcops.reaper maintainers (!UNKNOWN)
"""


class CallbackModule(CallbackBase):  # type: ignore[misc]
    """The summary itself is printed as under any other callback."""

    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "hpcops.reaper.summary"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._has_summary = False

    def v2_runner_on_ok(self, result: Any) -> None:
        self._has_summary = self._has_summary or "reaper_screen" in callbacks.values_of(result)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        task = callbacks.task_of(result)
        if not (ignore_errors or (task.is_step and self._has_summary)):
            where = "" if task.is_step else f"{task.host}: {task.name}: "
            message = str(callbacks.values_of(result).get("msg")).removesuffix(callbacks.FIRST_HOST_NOTE)
            self._display.display(printable(f"FAILED: {where}{message}"), stderr=True)

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self.v2_runner_on_failed(result, callbacks.task_of(result).ignores_unreachable)
