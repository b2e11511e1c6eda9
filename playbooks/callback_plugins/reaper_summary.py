# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Prints a step's progress, the summary below Ansible's recap, and what goes on after Ctrl-C.

Ansible loads it with the playbooks.
"""

import atexit
import gc
import os
from typing import Any

from ansible.plugins.callback import CallbackBase
from ansible_collections.hpcops.reaper.plugins.plugin_utils._ansible import callbacks, process
from ansible_collections.hpcops.reaper.plugins.plugin_utils._run import interruption
from ansible_collections.hpcops.reaper.plugins.plugin_utils._run.progress import Watch

DOCUMENTATION = r"""
name: reaper_summary
type: aggregate
short_description: Print the summary of an hpcops.reaper playbook after the recap
description: Without it, the summary is printed by the task that makes it.
"""


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "reaper_summary"
    CALLBACK_NEEDS_ENABLED = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._lines: list[str] = []
        self._hosts = 0
        self._polling = callbacks.Polling()
        self._watch = Watch(process.show_on_terminal)
        os.environ["HPCOPS_REAPER_SUMMARY_CALLBACK"] = "1"  # tells the task that it need not print
        atexit.register(gc.freeze)  # or Python searches all of Ansible's objects for cycles as it exits
        atexit.register(self._say_what_goes_on)  # Ansible tells no callback of Ctrl-C

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self._hosts = callbacks.hosts_of(play)

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        if callbacks.step_of(task):
            self._polling.calm_down()
        else:
            self._polling.restore()
        self._watch.stop()

    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        step = callbacks.step_of(task)
        if step and self._hosts > 1:
            self._watch.begin(step, str(host), self._hosts)

    def v2_runner_on_ok(self, result: Any, ignore_errors: bool = False) -> None:
        self._watch.end(callbacks.task_of(result).host)
        self._lines = callbacks.values_of(result).get("reaper_screen", self._lines)

    v2_runner_on_unreachable = v2_runner_on_skipped = v2_runner_on_failed = v2_runner_on_ok

    def v2_playbook_on_stats(self, stats: Any) -> None:
        self._polling.restore()
        self._watch.stop()
        if self._lines:
            self._display.display("\n".join(self._lines), stderr=process.stdout_is_data())
        self._lines = []
        atexit.unregister(self._say_what_goes_on)

    def _say_what_goes_on(self) -> None:
        text = interruption.what_goes_on(process.private_directory())
        if text:
            self._display.display(text, stderr=True)
