"""One task of a run, with its ways to call the modules."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ansible.utils.display import Display

from ...module_utils._deadline import OverdueError, deadline
from ...module_utils._entry import scheduler
from ...module_utils._errors import ReaperError
from ...module_utils._hostlist import fold
from ...module_utils._text import printable, shorten
from .._ansible import process
from .._ansible.action import Action
from .._clustershell.fanout import ClusterShellFanout
from .._history.client import HistoryClient
from .._run.calls import FAILED, JOBS, NODES, UNREACHABLE, Fanout, Fault, Given, Module, Reply
from .._run.progress import Progress
from .._run.state import Run

Result = dict[str, object]

_QUERIES: dict[str, Callable[[Any], Mapping[str, object]]] = {
    JOBS.name: scheduler.job_info,
    NODES.name: scheduler.node_info,
}


class Step:
    def __init__(self, action: Action) -> None:
        self.action = action
        self.run = Run(process.private_directory())
        self.learnt: Result = {}  # facts for Ansible to keep

    def history(self) -> HistoryClient:
        return HistoryClient(self.run.settings, self.call, self.action.delegate)

    def fanout(self) -> Fanout:
        if self.run.settings.fanout == "clustershell":
            progress = Progress(str(self.action.arguments["name"]), process.show_on_terminal)
            return ClusterShellFanout(self.run, self.action.check_mode, progress, Display().warning)
        return self._call_each

    def _call_each(
        self, module: Module[Given, Reply], options: Mapping[str, Given], timeout: float
    ) -> dict[str, Reply | Fault]:
        """Ansible's own fan-out makes a task for each host, so ``options`` holds at most this task's host."""
        try:
            with deadline(timeout):
                return {name: self.call(module, each) for name, each in options.items()}
        except OverdueError:
            return dict.fromkeys(options, Fault(f"no answer within {timeout:g} s"))

    def query(self, module: Module[Given, Reply], options: Given) -> Reply | Fault:
        """Packing a module up costs more than a small sweep, so a query that would run right here is a plain call."""
        if not self.action.would_run_right_here():
            return self.call(module, options)
        try:
            return module.reply_from(_QUERIES[module.name](options), is_plain=True)
        except ReaperError as error:
            return Fault(str(error))

    def call(self, module: Module[Given, Reply], options: Given) -> Reply | Fault:
        result = self.action.execute(module.name, {name: value for name, value in options.items() if value is not None})
        if (
            result.get("ansible_facts") and self.action.delegate is None
        ):  # the host's Python, so that it is looked for once
            self.learnt["ansible_facts"] = result["ansible_facts"]
        for warning in result.get("warnings") or ():
            if isinstance(warning, str):
                Display().warning(warning)
        return module.reply_from(result)

    def brief(self, replies: Mapping[str, object]) -> Result:
        """Tell Ansible how it went. The data stays in the run's state."""
        result: Result = {"changed": any(isinstance(each, dict) and each.get("changed") for each in replies.values())}
        diffs = [diff for each in replies.values() if isinstance(each, dict) for diff in each.get("diff", ())]
        if diffs:
            result["diff"] = diffs
        faults = {name: reply for name, reply in replies.items() if isinstance(reply, Fault)}
        if faults and self.action.runs_once and self.action.delegate is None:
            return {**result, "msg": f"no answer from {shorten(fold(faults), 200)}"}
        for fault in faults.values():
            return {
                **result,
                (UNREACHABLE if fault.kind == UNREACHABLE else FAILED): True,
                "msg": shorten(printable(fault.message), 1000),
            }
        return result
