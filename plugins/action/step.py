# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Joins the steps of a run to Ansible. They are in plugin_utils/_steps."""

from __future__ import annotations

import gc
from typing import Any

from ansible.utils.display import Display

from ..module_utils._errors import ReaperError
from ..module_utils._hostlist import expand
from ..module_utils._text import printable
from ..plugin_utils._ansible import callbacks, internals
from ..plugin_utils._ansible.action import Action
from ..plugin_utils._settings import hosts as host_settings
from ..plugin_utils._steps import approval, ending, setup, sweep
from ..plugin_utils._steps.step import Result, Step

_SCAN = (sweep.choose, sweep.prepare, sweep.recall, sweep.list_nodes, sweep.scan, sweep.ask)
_JUDGE = (sweep.begin, sweep.judge, sweep.match, sweep.ask_peers, sweep.settle)
_LATER = (sweep.kill, sweep.collect, sweep.check, sweep.drain, ending.report)
_SETUP = (setup.hook_server, setup.hook_nodes, setup.advise)
_OUTSIDE_THE_RUN = (ending.conclude, ending.blame, ending.history, approval.approval)  # their failure stops nothing
_STEPS = {each.__name__: each for each in (*_SCAN, *_JUDGE, *_LATER, *_SETUP, *_OUTSIDE_THE_RUN)}


class ActionModule(Action):
    _VALID_ARGS = frozenset(("name", "stage", "peer"))

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        super().run(tmp, task_vars)
        # This process ends with the task. A collection would make it copy all the memory that it shares with Ansible.
        gc.freeze()
        self.task_vars = task_vars or {}
        try:
            internals.require(self)
        except ReaperError as error:
            return {"failed": True, "msg": str(error)}
        name = self.arguments.get("name")
        step, take = Step(self), _STEPS.get(str(name))
        try:
            if take is None:
                raise ReaperError(f"there is no step named {name!r}")
            host_settings.pass_over_blanks(self)
            if take is sweep.prepare:
                for warning in internals.warnings(self):
                    Display().warning(warning)
            # playbooks/cleanup.yml explains these two.
            if self.task_vars.get("_reaper_may_be_carried") and "carrier" in self.task_vars.get("_reaper_choice", ()):
                self.act_for_all(only=expand(host_settings.one("limit", self.play_variables)))
            return {"changed": False, **take(step), **step.learnt}
        except ReaperError as error:
            if take not in _OUTSIDE_THE_RUN and step.run.has_begun and not step.run.status.stopped:
                step.run.update_status(stopped=str(error))
            aside = callbacks.FIRST_HOST_NOTE if self.is_one_for_many else ""
            return {"failed": True, "msg": printable(str(error) + aside)}
