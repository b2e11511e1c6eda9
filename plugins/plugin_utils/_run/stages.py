"""Begins a run and each of its stages: checks their order, and reads the settings that each host has there."""

from __future__ import annotations

import os
import pwd
import time
from collections.abc import Collection

from ...module_utils._errors import ReaperError
from ...module_utils._hostlist import expand, fold
from ...module_utils._text import printable, shorten
from .._ansible.action import Action
from .._clustershell import fanout
from .._clustershell.logins import Logins
from .._report import files
from .._settings import hosts as host_settings
from .._settings import table
from .._settings.hosts import HostSettings, Reader
from .state import RIGHT_ORDER, Host, Plan, Run

# Set by the playbooks and the role sweep, whose later stages cannot always be seen from the first.
_KILLS = "_reaper_kills"
_CHANGING_STAGES = ("kill", "drain")


def begin_run(run: Run, action: Action) -> bool:
    """Return whether it is known which hosts the play means, so that one task can serve them all."""
    try:
        chosen = action.hosts_that_run_this(action.batch)
        hosts = _read_hosts(action, chosen or action.batch)
        _plan(run, action, hosts)
    except ReaperError:
        if not _is_next_batch(run, action):
            run.forget()  # or a later role would go on with an earlier run
        raise
    return chosen is not None


def _read_hosts(action: Action, names: list[str]) -> dict[str, Host]:
    if not action.task_vars["groups"]["all"]:
        raise ReaperError("the inventory has no hosts; if it is an inventory plugin's file, the warnings above say why")
    _check_strategy(action)
    reader, logins, hosts = Reader(action), Logins(action), {}
    for name in names:
        variables = action.variables_of(name)
        settings, background, _ = reader.first(name, variables)
        hosts[name] = Host(
            settings,
            address=str(variables.get("ansible_ssh_host") or variables.get("ansible_host") or name),
            node_name=str(variables.get("reaper_node_name") or ""),
            background=background,
            login=logins.of(name, variables, settings.become) if settings.fanout == "clustershell" else None,
        )
    table.check_agreement({name: host.settings for name, host in hosts.items()})
    return hosts


def _plan(run: Run, action: Action, hosts: dict[str, Host]) -> None:
    name, first = next(iter(hosts.items()))
    steps, own = action.planned_steps(), action.variables_of(action.host)
    host_settings.check_plan(steps)
    _check_limit(first.settings.limit, hosts, action)
    host_settings.check_lost(action, hosts)
    if own.get(_KILLS) is False and any(host.settings.mode == "cleanup" for host in hosts.values()):
        raise ReaperError("reaper_mode is cleanup, but the playbook audit changes nothing; run hpcops.reaper.cleanup")
    if first.settings.fanout == "clustershell":
        hosts = fanout.with_gateways(hosts, first.settings.topology)
    if _is_next_batch(run, action):
        table.check_agreement({"an earlier batch": run.plan.at_scan, name: first.settings})
        run.update_status(plan=run.plan._replace(settings=first.settings))
    else:
        approved = table.approved_jobs(action.task_vars.get("reaper_summary")) if first.settings.only_approved else ()
        directory = files.prepare(host_settings.one("report_dir", own))
        plan = Plan(first.settings, first.settings, time.time(), action.check_mode, action.play_id, directory, approved)
        run.begin(plan._replace(operator=_operator(action)))
    run.begin_batch(hosts)
    kills = own.get(_KILLS) or any(step.name in _CHANGING_STAGES and not step.is_conditional for step in steps)
    if kills:
        _note_cleanup(run, hosts.values())
    drains = any(step.name == "drain" and not step.is_conditional for step in steps)
    run.update_batch(has_drain_stage=drains or (bool(own.get(_KILLS)) and action.tags_select("drain")))


def _operator(action: Action) -> str:
    variables = action.task_vars
    name = variables.get("awx_user_name") or variables.get("tower_user_name") or os.environ.get("SUDO_USER")
    try:
        return shorten(printable("".join(str(name or pwd.getpwuid(os.getuid()).pw_name))), 100)
    except KeyError:
        return f"uid {os.getuid()}"


def _note_cleanup(run: Run, hosts: Collection[Host]) -> None:
    if not run.status.is_cleanup and any(host.settings.may_change_nodes for host in hosts):
        run.update_status(is_cleanup=True)


def _check_limit(limit: str, hosts: Collection[str], action: Action) -> None:
    """The playbooks apply ``reaper_limit`` in their ``hosts:``, where Ansible knows only the variables of -e."""
    wanted = set(expand(limit))
    unknown = wanted.difference(action.task_vars["groups"]["all"])
    if unknown:
        raise ReaperError(f"reaper_limit: the inventory has no host named {shorten(fold(unknown), 200)}")
    if wanted and not wanted.issuperset(hosts):
        raise ReaperError(
            "reaper_limit works only with -e, on the collection's playbooks; in a play of your own, "
            "pass it through the filter hpcops.reaper.hostlist_expand in `hosts:`"
        )


def _is_next_batch(run: Run, action: Action) -> bool:
    """With ``serial``, the batches make one run and one report."""
    return run.has_begun and run.plan.play == action.play_id and not run.hosts.some(action.batch)


def begin_stage(run: Run, action: Action, stage: str, names: list[str], keep: bool = True) -> None:
    """Read the settings of these hosts at this stage. Without ``keep``, only check them."""
    _check_strategy(action)
    _check_order(run, stage)
    reader, logins, hosts = Reader(action), Logins(action), run.hosts.some(names)
    plan = run.plan
    run_wide = {name: getattr(plan.settings, name) for name, about in table.ABOUT.items() if not about.per_host}
    for name, host in hosts.items():
        before = HostSettings(host.settings._replace(**run_wide), host.background, host.stage)
        settings, background, _ = reader.later(name, stage, before)
        logs_in = host.login and stage in ("judge", "kill")  # a role may have a login of its own
        login = logins.of(name, action.variables_of(name), settings.become) if logs_in else host.login
        hosts[name] = host._replace(settings=settings, background=background, stage=stage, login=login)
    if not hosts:
        return
    table.check_agreement({name: host.settings for name, host in hosts.items()})
    if stage in _CHANGING_STAGES:
        _note_cleanup(run, hosts.values())
    if keep:
        run.hosts.put(hosts)
        if settings.report_dir != plan.settings.report_dir:
            plan = plan._replace(report_dir=files.prepare(host_settings.one("report_dir", action.variables_of(name))))
        if settings != plan.settings:
            run.update_status(plan=plan._replace(settings=settings))


def _check_order(run: Run, stage: str) -> None:
    if not run.has_begun:
        raise ReaperError(f"the role {stage} needs the role scan before it; {RIGHT_ORDER}")
    earlier = run.batch.stages
    needs_judge = stage == "kill" or (stage != "judge" and run.suspects(run.batch.hosts))
    if needs_judge and "judge" not in earlier and not run.status.stopped:
        raise ReaperError(f"the role {stage} needs the role judge before it; {RIGHT_ORDER}")
    if stage == "kill" and earlier[-1] == "drain":
        raise ReaperError(f"the role kill comes after the role drain, which needs its results; {RIGHT_ORDER}")
    if stage not in ("report", earlier[-1]):
        run.update_batch(stages=(*earlier, stage))


def has_batches_left(run: Run, action: Action) -> bool:
    later = action.later_batches if run.plan.play == action.play_id else []
    return bool(later) and action.hosts_that_run_this(later) != []


def _check_strategy(action: Action) -> None:
    if action.strategy.endswith(("free", "host_pinned")):
        raise ReaperError(
            f"the play has the strategy {action.strategy}, but every node must be scanned before the scheduler is "
            "asked; set strategy: linear"
        )
