# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Joins the steps of a run to Ansible. What they decide is in plugin_utils."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._errors import ReaperError
from ..module_utils._hostlist import fold
from ..module_utils._text import counted, printable, shorten
from ..modules import job_info, node_info
from ..plugin_utils._clustershell import fanout
from ..plugin_utils._report import files, terminal
from ..plugin_utils._report import report as _report
from ..plugin_utils._run import service, setup, sweep
from ..plugin_utils._run.state import Fanout, Reply, Run, fault, from_result
from ..plugin_utils._run.store import Store
from ..plugin_utils._settings import hosts as _hosts
from ..plugin_utils._settings import table

Result = dict[str, Any]

# Set by the playbooks' callback, which prints the summary below Ansible's recap.
_SUMMARY_IS_PRINTED_LAST = "HPCOPS_REAPER_SUMMARY_CALLBACK"
_SCHEDULER_COMMANDS = 4  # the most that one query takes


class ActionModule(ActionBase):  # type: ignore[misc]
    _VALID_ARGS = frozenset(("name",))

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        super().run(tmp, task_vars)
        self._vars = task_vars or {}
        self._run = Run(Store(Path(constants.DEFAULT_LOCAL_TMP, "hpcops-reaper")))  # Ansible removes it at exit
        self._learnt: Result = {}
        step = getattr(self, f"step_{self._task.args.get('name')}", None)
        try:
            if step is None:
                raise ReaperError(f"there is no step named {self._task.args.get('name')!r}")
            return {"changed": False, **step(), **self._learnt}
        except ReaperError as error:
            return {"failed": True, "msg": printable(str(error))}

    def step_prepare(self) -> Result:
        if not self._vars["groups"]["all"]:
            raise ReaperError(
                "the inventory has no hosts; if it is an inventory plugin's file, the warnings above say why"
            )
        profiles, hosts = _hosts.read(self._vars, self._templar.template)
        settings = profiles[0]
        approved = table.approved_jobs(self._vars.get("reaper_summary")) if settings["only_approved"] else None
        report_dir = files.prepare(settings["report_dir"]) if settings["report_dir"] else ""
        if settings["fanout"] == "clustershell":
            fanout.add_routes(hosts, settings["topology"])
        self._run.begin(profiles, hosts, self._task.check_mode)
        self._run.note(approved=approved, report_dir=report_dir)
        once = settings["fanout"] == "clustershell"  # which keeps its own deadlines
        return {
            **{name: settings[name] for name in ("become", "scheduler_host", "scheduler_become")},
            "once": once,
            "scheduler_timeout": int(settings["scheduler_timeout"] * _SCHEDULER_COMMANDS + settings["node_timeout"]),
            "scan_timeout": 0 if once else int(settings["node_timeout"] + 0.999),
            "kill_timeout": 0 if once else int(self._run.kill_timeout() + 0.999),
        }

    def step_list_nodes(self) -> Result:
        sweep.list_nodes(self._run, self._query)
        return {}

    def step_scan(self) -> Result:
        return self._brief(sweep.scan(self._run, self._names(), self._fanout()))

    def step_ask(self) -> Result:
        return {"suspects": sweep.ask_scheduler(self._run, self._query)}

    def step_judge(self) -> Result:
        return self._brief(sweep.judge(self._run, self._names(), self._fanout()))

    def step_kill(self) -> Result:
        orders = sweep.kill_orders(self._run, self._names())
        if orders and not self._task.check_mode:
            processes = counted(sum(len(order["processes"]) for order in orders.values()), "process")
            grace, settle = (max(order[wait] for order in orders.values()) for wait in ("grace", "settle"))
            Display().display(
                f"{shorten(fold(orders), 60)}: waiting for {processes} to go, "
                f"up to {grace:g} s after SIGTERM and then {settle:g} s after SIGKILL",
                stderr=_stdout_is_data(),
            )
        return self._brief(sweep.kill(self._run, orders, self._fanout()))

    def step_drain(self) -> Result:
        return {"changed": service.drain_and_return(self._run, self._call)}

    def step_report(self) -> Result:
        rescued = self._vars.get("ansible_failed_task") or {}
        ours = (rescued.get("action") if isinstance(rescued, Mapping) else rescued.action) == self._task.action
        report = _report.build(self._run, str(self._vars["ansible_failed_result"].get("msg")) if ours else "")
        if self._run.notes["report_dir"]:
            try:
                files.write(report, self._run.notes["report_dir"])
            except ReaperError as error:
                report.update(ok=False, problems=[*report["problems"], str(error)])
        self._run.note(problems=report["problems"])
        lines = terminal.render(report, every_process=bool(self._run.settings["users"]))
        return {"summary": _report.summary(report), **_show(lines)}

    def step_conclude(self) -> Result:
        if self._run.notes["problems"]:
            raise ReaperError("; ".join(self._run.notes["problems"]))
        return {}

    def step_hook_server(self) -> Result:
        return self._hook_result(setup.server_options(self._run))

    def step_hook_nodes(self) -> Result:
        return self._hook_result(setup.node_options(self._run, self._vars["inventory_hostname"]))

    def step_advise(self) -> Result:
        return _show(setup.advice(self._run))

    def _hook_result(self, options: dict[str, Any] | None) -> Result:
        if options is None:
            return self._brief({})
        name = self._task.delegate_to or self._vars["inventory_hostname"]
        reply = self._call("node_hooks", options)
        self._run.store.put("server" if "server_hooks" in options else "hooked", {name: reply})
        return self._brief({name: reply})

    def _names(self) -> list[str]:
        return list(
            map(str, self._vars["ansible_play_batch"] if self._task.run_once else [self._vars["inventory_hostname"]])
        )

    def _fanout(self) -> Fanout:
        if self._run.settings["fanout"] == "clustershell":
            return fanout.ClusterShellFanout(self._run, bool(self._task.check_mode))
        # The task's own timeout is the deadline.
        return lambda module, options, _timeout: {name: self._call(module, each) for name, each in options.items()}

    def _query(self, module: str, options: dict[str, Any]) -> Reply:
        """Packing a module up costs more than a small sweep, so a query that would run right here is a plain call."""
        if self._connection.transport != "local" or self._connection.become or any(self._task.environment or ()):
            return self._call(module, options)
        try:
            return {"job_info": job_info.run, "node_info": node_info.run}[module](options, False)
        except ReaperError as error:
            return fault("failed", str(error))

    def _call(self, module: str, options: dict[str, Any]) -> Reply:
        try:
            result = self._execute_module(f"hpcops.reaper.{module}", options, task_vars=self._vars)
        except AnsibleConnectionFailure as error:
            return fault("unreachable", str(error))
        except AnsibleError as error:
            return fault("failed", str(error))
        except BaseException:
            # The task has timed out. Removing its files from a hung host would hang too.
            self._connection._shell.tmpdir = None
            raise
        if result.get("ansible_facts") and not self._task.run_once:  # the host's Python, so that it is looked for once
            self._learnt["ansible_facts"] = result["ansible_facts"]
        for warning in result.pop("warnings", None) or ():
            if isinstance(warning, str):
                Display().warning(warning)
        return from_result(result)

    def _brief(self, replies: Mapping[str, Reply]) -> Result:
        """Tell Ansible how it went. The data stays in the store."""
        if not replies:
            return {"skipped": True, "msg": "nothing to do here"}
        result: Result = {"changed": any(reply.get("changed") for reply in replies.values())}
        faults = {name: reply for name, reply in replies.items() if "fault" in reply}
        if faults and self._task.run_once and self._task.delegate_to is None:
            return {**result, "msg": f"no answer from {shorten(fold(faults), 200)}"}
        for reply in faults.values():
            return {**result, reply["fault"]: True, "msg": shorten(printable(reply["msg"]), 1000)}
        return result


def _show(lines: list[str]) -> Result:
    if _SUMMARY_IS_PRINTED_LAST not in os.environ:
        Display().display("\n".join(lines), stderr=_stdout_is_data())
    return {"reaper_screen": lines}


def _stdout_is_data() -> bool:
    return "json" in str(constants.DEFAULT_STDOUT_CALLBACK)
