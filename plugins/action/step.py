# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Joins the steps of a run to Ansible. What they decide is in plugin_utils."""

from __future__ import annotations

import gc
import math
import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from ansible.utils.display import Display

from ..module_utils._deadline import OverdueError, deadline
from ..module_utils._entry import scheduler
from ..module_utils._errors import ReaperError
from ..module_utils._hostlist import expand, fold
from ..module_utils._text import counted, printable, shorten
from ..plugin_utils import _ansible
from ..plugin_utils._clustershell.fanout import ClusterShellFanout
from ..plugin_utils._history import collector, recording
from ..plugin_utils._history.client import HistoryClient
from ..plugin_utils._report import files, needs, report, terminal
from ..plugin_utils._report.artifact import artifact
from ..plugin_utils._run import reboots, service, setup, stages, sweep
from ..plugin_utils._run.calls import FAILED, HOOKS, JOBS, NODES, UNREACHABLE, Fanout, Fault, Given, Module, Reply
from ..plugin_utils._run.progress import Progress
from ..plugin_utils._run.state import Run
from ..plugin_utils._settings import hosts as host_settings

Result = dict[str, object]

# Set by the playbooks' callback, which prints the summary below Ansible's recap.
_SUMMARY_IS_PRINTED_LAST = "HPCOPS_REAPER_SUMMARY_CALLBACK"
# Set by the playbooks, whose last play fails on the hosts that are meant. Each of those costs a task and a line.
_BLAME_FOLLOWS, _MAX_BLAMED = "_reaper_blame_follows", 10
# Set by the playbooks, in which one host may carry the plays for all. The second is the result of the step choose.
_MAY_BE_CARRIED, _CHOICE = "_reaper_may_be_carried", "_reaper_choice"
_SCHEDULER_COMMANDS = 5  # the most that one query takes
_QUERIES: dict[str, Callable[[Any], Mapping[str, object]]] = {
    JOBS.name: scheduler.job_info,
    NODES.name: scheduler.node_info,
}


class ActionModule(_ansible.Action):
    _VALID_ARGS = frozenset(("name", "stage"))

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        super().run(tmp, task_vars)
        # This process ends with the task. A collection would make it copy all the memory that it shares with Ansible.
        gc.freeze()
        self.task_vars = task_vars or {}
        self._run = Run(_ansible.private_directory())
        self._learnt: Result = {}
        name = self.arguments.get("name")
        step = getattr(self, f"step_{name}", None)
        try:
            if step is None:
                raise ReaperError(f"there is no step named {name!r}")
            if self.task_vars.get(_MAY_BE_CARRIED) and "carrier" in self.task_vars.get(_CHOICE, ()):
                self.act_for_all(only=expand(host_settings.one("limit", self.play_variables)))
            return {"changed": False, **step(), **self._learnt}
        except ReaperError as error:
            if name not in ("conclude", "blame", "history") and self._run.has_begun and not self._run.status.stopped:
                self._run.update_status(stopped=str(error))
            aside = _ansible.FIRST_HOST_NOTE if self.is_one_for_many else ""
            return {"failed": True, "msg": printable(str(error) + aside)}

    def step_choose(self) -> Result:
        """Say whether this host can carry the playbook's plays for all hosts."""
        try:
            fanout = host_settings.one("fanout", self.variables_of(self.host))
        except ReaperError:  # the step prepare will say what is wrong
            return {}
        return {"carrier": [self.host]} if fanout == "clustershell" and self.can_act_for_all else {}

    def step_prepare(self) -> Result:
        knows_hosts = stages.begin_run(self._run, self)
        settings = self._run.settings
        as_root = settings.become and settings.scheduler_host != "localhost"
        once = settings.fanout == "clustershell" and knows_hosts
        return {
            "become": settings.become,
            "scheduler_host": settings.scheduler_host,
            "scheduler_become": as_root if settings.scheduler_become is None else settings.scheduler_become,
            "history_host": settings.history_host,
            "once": once,
            "scheduler_timeout": math.ceil(settings.scheduler_timeout * _SCHEDULER_COMMANDS + settings.node_timeout),
            # The steps keep their own deadlines, so their tasks need none.
            "scan_timeout": 0,
            "kill_timeout": 0,
        }

    def step_recall(self) -> Result:
        recording.prepare(self._run, HistoryClient(self._run.settings, self._call, self.delegate))
        return {}

    def step_list_nodes(self) -> Result:
        sweep.list_nodes(self._run, self._query)
        reboots.check_settings(self._run, self._run.batch.hosts)
        return {}

    def step_scan(self) -> Result:
        if not self.runs_once and not self._run.hosts.get(self.host):
            raise ReaperError(
                "a `when` skips the role scan on the play's first host, where Ansible runs the steps for all hosts; "
                "choose the hosts with `hosts:`, or put the `when` on an include_role"
            )
        names = self._run.batch.hosts if self.runs_once else [self.host]
        with collector.collecting(self._run, self._fanout()) as fanout:
            return self._brief(sweep.scan(self._run, names, fanout))

    def step_ask(self) -> Result:
        sweep.find_remaining_nodes(self._run)
        return {"suspects": sweep.ask_scheduler(self._run, self._query, _ansible.playbook_process())}

    def step_begin(self) -> Result:
        """Check a stage before any host starts on it, and say whether one task can do its work."""
        stage = str(self.arguments.get("stage"))
        at_stake = self._at_stake(stage)
        self._run.update_batch(at_stake=at_stake)
        # This host is read even if it has no work, so that a mistake shows on a clean cluster too.
        chosen = self.hosts_that_run_this(list(dict.fromkeys([*at_stake, self.host])))
        self._begin(stage, [self.host] if chosen is None else chosen, keep=chosen is not None)
        at_once = not at_stake or (self._run.settings.fanout == "clustershell" and chosen is not None)
        if stage == "kill":
            return {"once": at_once, "collect_once": self._count_turns(at_stake, chosen) == 1 or at_once}
        if stage != "drain":
            return {"once": at_once}
        reboots.check_settings(self._run, chosen or [])
        no_checks = chosen is not None and not service.checks_due(self._run, chosen)
        return {"once": not at_stake or chosen is not None, "check_once": at_once or no_checks}

    def step_judge(self) -> Result:
        return self._brief(sweep.judge(self._run, self._hosts_for("judge"), self._fanout()))

    def step_kill(self) -> Result:
        orders = sweep.kill_orders(self._run, self._hosts_for("kill"))
        if any(order["processes"] for order in orders.values()) and not self.check_mode:
            processes = counted(sum(len(order["processes"]) for order in orders.values()), "process")
            grace, settle = max(o["grace"] for o in orders.values()), max(o["settle"] for o in orders.values())
            Display().display(
                f"{shorten(fold(orders), 60)}: waiting for {processes} to go, "
                f"up to {grace:g} s after SIGTERM and then {settle:g} s after SIGKILL. Ctrl-C does not stop this.",
                stderr=_ansible.stdout_is_data(),
            )
        return self._brief(sweep.kill(self._run, orders, self._fanout()))

    def step_collect(self) -> Result:
        if not self._run.has_begun:
            return {}
        for_all = self.runs_once and self._run.settings.fanout == "clustershell"
        return self._brief(sweep.collect(self._run, self.batch if for_all else [self.host], self._fanout()))

    def step_check(self) -> Result:
        return self._brief(service.check(self._run, self._hosts_for("drain"), self._fanout()))

    def step_drain(self) -> Result:
        names = self._hosts_for("drain")
        changed = service.drain_and_return(self._run, names, self._call)
        return {"changed": reboots.request(self._run, names, self._call) or changed}

    def step_report(self) -> Result:
        run, failure = self._run, self.rescued_failure()
        if failure and not run.has_begun:
            raise ReaperError(failure)
        try:
            stages.begin_stage(run, self, "report", [self.host])
        except ReaperError as error:
            failure = failure or str(error)
            if not run.has_begun:
                raise
        if failure and not run.status.stopped:
            run.update_status(stopped=failure)
        built = report.build(run)
        client = HistoryClient(run.settings, self._call, self.delegate)
        recorded = recording.conclude(run, built, client, str(self.task_vars.get("ansible_limit", "")), self._is_over())
        built["advice"][:0] = recorded.warnings
        try:
            files.write(built, run.plan.report_dir, recorded)
        except ReaperError as error:
            built["ok"], built["problems"] = False, [*built["problems"], str(error)]
        run.update_status(problems=built["problems"])
        run.update_status(blamed={} if run.status.stopped else needs.blamed(built))
        listed = any(host.settings.users for host in run.hosts.all().values())
        return {"summary": artifact(built), **self._show(terminal.render(built, every_process=listed))}

    def step_conclude(self) -> Result:
        if not (self._run.status.problems and self._is_over()):
            return {"blamed": []}
        # They become a play's `hosts:`, in which other names would be patterns.
        hosts = [name for name in self._run.status.blamed if re.fullmatch(r"\w[\w.-]*", name)]
        if hosts and self.task_vars.get(_BLAME_FOLLOWS):
            return {"blamed": hosts[:_MAX_BLAMED]}
        raise ReaperError("; ".join(self._run.status.problems))

    def step_blame(self) -> Result:
        raise ReaperError(f"{self.host}: {self._run.status.blamed.get(self.host)}")

    def step_history(self) -> Result:
        from ..plugin_utils._history import lookup  # imported late: no sweep needs it

        return self._show(lookup.look_up(self, self._call), is_over=True)

    def step_hook_server(self) -> Result:
        setup.check_settings(self._run)
        setup.pack_ahead(self._run)
        options, images = (
            setup.server_options(self._run),
            setup.image_options(self._run, bool(self.task_vars.get("ansible_limit") or self._run.settings.limit)),
        )
        replies = {self.host: self._call(HOOKS, options)} if options else {}
        for names, each in images:
            reply = replies[str(each["root"])] = self._call(HOOKS, each)
            self._run.hooked.put(dict.fromkeys(names, reply))
        return self._brief(replies)

    def step_hook_nodes(self) -> Result:
        options = setup.node_options(self._run, self.host)
        replies = {self.host: self._call(HOOKS, options)} if options else {}
        self._run.hooked.put(replies)
        return self._brief(replies)

    def step_advise(self) -> Result:
        return self._show(setup.advice(self._run))

    def _at_stake(self, stage: str) -> list[str]:
        """Return the hosts of this play for which a stage may have work."""
        if not self._run.has_begun:
            return []
        hosts = set(service.candidates(self._run) if stage == "drain" else self._run.suspects(self.batch))
        return [name for name in self.batch if name in hosts]

    def _begin(self, stage: str, names: list[str], keep: bool = True) -> None:
        stages.begin_stage(self._run, self, stage, names, keep)
        if stage == "kill" and keep:
            sweep.choose_again(self._run, names)

    def _count_turns(self, at_stake: list[str], chosen: list[str] | None) -> int:
        """Work out how many times the nodes with something to kill fill Ansible's forks, or the window."""
        run = self._run
        dirty = len(at_stake if chosen is None else sweep.kill_orders(run, chosen))
        at_once = run.settings.fanout == "clustershell" and chosen is not None
        turns = math.ceil(dirty / (run.settings.window if at_once else int(self.task_vars["ansible_forks"])))
        run.update_batch(kill_turns=max(turns, 1))
        return max(turns, 1)

    def _hosts_for(self, stage: str) -> list[str]:
        """Return the hosts that this task works on, with their settings read: ``begin`` may have been skipped."""
        names = self.hosts_that_run_this(list(self._run.batch.at_stake)) if self.runs_once else None
        if names is None:
            names = [self.host]
            self._begin(stage, names)
        return names

    def _is_over(self) -> bool:
        """A failure ends the play, so with ``serial`` it waits for the last batch, unless the run has stopped."""
        return bool(self._run.status.stopped) or not stages.has_batches_left(self._run, self)

    def _show(self, lines: list[str], is_over: bool = False) -> Result:
        if not (is_over or self._is_over()):
            return {}
        if _SUMMARY_IS_PRINTED_LAST not in os.environ:
            Display().display("\n".join(lines), stderr=_ansible.stdout_is_data())
        return {"reaper_screen": lines}

    def _fanout(self) -> Fanout:
        if self._run.settings.fanout == "clustershell":
            progress = Progress(str(self.arguments["name"]), _ansible.show_on_terminal)
            return ClusterShellFanout(self._run, self.check_mode, progress, Display().warning)
        return self._call_each

    def _call_each(
        self, module: Module[Given, Reply], options: Mapping[str, Given], timeout: float
    ) -> dict[str, Reply | Fault]:
        """Ansible's own fan-out makes a task for each host, so ``options`` holds at most this task's host."""
        try:
            with deadline(timeout):
                return {name: self._call(module, each) for name, each in options.items()}
        except OverdueError:
            return dict.fromkeys(options, Fault(f"no answer within {timeout:g} s"))

    def _query(self, module: Module[Given, Reply], options: Given) -> Reply | Fault:
        """Packing a module up costs more than a small sweep, so a query that would run right here is a plain call."""
        if not self.would_run_right_here():
            return self._call(module, options)
        try:
            return module.reply_from(_QUERIES[module.name](options), is_plain=True)
        except ReaperError as error:
            return Fault(str(error))

    def _call(self, module: Module[Given, Reply], options: Given) -> Reply | Fault:
        result = self.execute(module.name, {name: value for name, value in options.items() if value is not None})
        if result.get("ansible_facts") and self.delegate is None:  # the host's Python, so that it is looked for once
            self._learnt["ansible_facts"] = result["ansible_facts"]
        for warning in result.get("warnings") or ():
            if isinstance(warning, str):
                Display().warning(warning)
        return module.reply_from(result)

    def _brief(self, replies: Mapping[str, object]) -> Result:
        """Tell Ansible how it went. The data stays in the run's state."""
        result: Result = {"changed": any(isinstance(each, dict) and each.get("changed") for each in replies.values())}
        diffs = [diff for each in replies.values() if isinstance(each, dict) for diff in each.get("diff", ())]
        if diffs:
            result["diff"] = diffs
        faults = {name: reply for name, reply in replies.items() if isinstance(reply, Fault)}
        if faults and self.runs_once and self.delegate is None:
            return {**result, "msg": f"no answer from {shorten(fold(faults), 200)}"}
        for fault in faults.values():
            return {
                **result,
                (UNREACHABLE if fault.kind == UNREACHABLE else FAILED): True,
                "msg": shorten(printable(fault.message), 1000),
            }
        return result
