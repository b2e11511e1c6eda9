"""The steps of the roles scan, judge, kill and drain. What they decide is in _run."""

from __future__ import annotations

import math

from ansible.utils.display import Display

from ...module_utils._errors import ReaperError
from ...module_utils._hostlist import fold
from ...module_utils._text import counted, shorten
from .._ansible import process
from .._history import collector, recording
from .._run import reboots, service, services, stages, sweep
from .._run.calls import Fanout
from .._settings import hosts as host_settings
from .step import Result, Step

_SCHEDULER_COMMANDS = 5  # the most that one query takes


def choose(step: Step) -> Result:
    """Say whether this host can carry the playbook's plays for all hosts."""
    try:
        fanout = host_settings.one("fanout", step.action.variables_of(step.action.host))
    except ReaperError:  # the step prepare will say what is wrong
        return {}
    return {"carrier": [step.action.host]} if fanout == "clustershell" and step.action.can_act_for_all else {}


def prepare(step: Step) -> Result:
    knows_hosts = stages.begin_run(step.run, step.action)
    settings = step.run.settings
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


def recall(step: Step) -> Result:
    recording.prepare(step.run, step.history(), lambda line: Display().display(line, stderr=process.stdout_is_data()))
    return {}


def list_nodes(step: Step) -> Result:
    sweep.list_nodes(step.run, step.query)
    reboots.check_settings(step.run, step.run.batch.hosts)
    return {}


def scan(step: Step) -> Result:
    if not step.action.runs_once and not step.run.hosts.get(step.action.host):
        raise ReaperError(
            "a `when` skips the role scan on the play's first host, where Ansible runs the steps for all hosts; "
            "choose the hosts with `hosts:`, or put the `when` on an include_role"
        )
    names = step.run.batch.hosts if step.action.runs_once else [step.action.host]
    with collector.collecting(step.run, step.fanout()) as fanout:
        return step.brief(sweep.scan(step.run, names, fanout))


def ask(step: Step) -> Result:
    sweep.find_remaining_nodes(step.run)
    return {"suspects": sweep.ask_scheduler(step.run, step.query, process.playbook_process())}


def begin(step: Step) -> Result:
    """Check a stage before any host starts on it, and say whether one task can do its work."""
    stage = str(step.action.arguments.get("stage"))
    at_stake = _at_stake(step, stage)
    step.run.update_batch(at_stake=at_stake)
    # This host is read even if it has no work, so that a mistake shows on a clean cluster too.
    chosen = step.action.hosts_that_run_this(list(dict.fromkeys([*at_stake, step.action.host])))
    _begin(step, stage, [step.action.host] if chosen is None else chosen, keep=chosen is not None)
    at_once = not at_stake or (step.run.settings.fanout == "clustershell" and chosen is not None)
    if stage == "kill":
        return {"once": at_once, "collect_once": _count_turns(step, at_stake, chosen) == 1 or at_once}
    if stage != "drain":
        return {"once": at_once}
    reboots.check_settings(step.run, chosen or [])
    no_checks = chosen is not None and not service.checks_due(step.run, chosen)
    return {"once": not at_stake or chosen is not None, "check_once": at_once or no_checks}


def judge(step: Step) -> Result:
    return step.brief(sweep.judge(step.run, _hosts_for(step, "judge"), _after_scan(step)))


def match(step: Step) -> Result:
    """Say which host of the play asks which peers. A peer need not be in the play: it may be no suspect."""
    if not step.run.has_begun:
        return {}
    peers = services.match(step.run, step.run.batch.hosts)
    if not peers or step.run.settings.fanout == "clustershell":
        return {"once": True, "peers": {step.action.host: [step.action.host]} if peers else {}}
    askers = step.action.batch
    return {"once": False, "peers": {name: peers[at :: len(askers)] for at, name in enumerate(askers[: len(peers)])}}


def ask_peers(step: Step) -> Result:
    for_all = step.run.settings.fanout == "clustershell"
    services.ask_peers(
        step.run, step.run.batch.hosts if for_all else [str(step.action.arguments["peer"])], step.fanout()
    )
    return {}


def settle(step: Step) -> Result:
    services.settle(step.run, step.run.batch.hosts)
    return {}


def kill(step: Step) -> Result:
    orders = sweep.kill_orders(step.run, _hosts_for(step, "kill"))
    if any(order["processes"] for order in orders.values()) and not step.action.check_mode:
        processes = counted(sum(len(order["processes"]) for order in orders.values()), "process")
        grace, settle = max(o["grace"] for o in orders.values()), max(o["settle"] for o in orders.values())
        Display().display(
            f"{shorten(fold(orders), 60)}: waiting for {processes} to go, "
            f"up to {grace:g} s after SIGTERM and then {settle:g} s after SIGKILL. Ctrl-C does not stop this.",
            stderr=process.stdout_is_data(),
        )
    return step.brief(sweep.kill(step.run, orders, _after_scan(step)))


def collect(step: Step) -> Result:
    if not step.run.has_begun:
        return {}
    for_all = step.action.runs_once and step.run.settings.fanout == "clustershell"
    names = step.action.batch if for_all else [step.action.host]
    return step.brief(sweep.collect(step.run, names, _after_scan(step)))


def check(step: Step) -> Result:
    return step.brief(service.check(step.run, _hosts_for(step, "drain"), step.fanout()))


def drain(step: Step) -> Result:
    names = _hosts_for(step, "drain")
    changed = service.drain_and_return(step.run, names, step.call)
    return {"changed": reboots.request(step.run, names, step.call) or changed}


def _after_scan(step: Step) -> Fanout:
    return collector.with_late_signals(step.run, step.fanout())


def _at_stake(step: Step, stage: str) -> list[str]:
    """Return the hosts of this play for which a stage may have work."""
    if not step.run.has_begun:
        return []
    hosts = set(service.candidates(step.run) if stage == "drain" else step.run.suspects(step.action.batch))
    return [name for name in step.action.batch if name in hosts]


def _begin(step: Step, stage: str, names: list[str], keep: bool = True) -> None:
    stages.begin_stage(step.run, step.action, stage, names, keep)
    if stage == "kill" and keep:
        services.settle(step.run, names)  # a `when` may have skipped that step
        sweep.choose_again(step.run, names)


def _count_turns(step: Step, at_stake: list[str], chosen: list[str] | None) -> int:
    """Work out how many times the nodes with something to kill fill Ansible's forks, or the window."""
    run = step.run
    dirty = len(at_stake if chosen is None else sweep.kill_orders(run, chosen))
    at_once = run.settings.fanout == "clustershell" and chosen is not None
    turns = math.ceil(dirty / (run.settings.window if at_once else int(step.action.task_vars["ansible_forks"])))
    run.update_batch(kill_turns=max(turns, 1))
    return max(turns, 1)


def _hosts_for(step: Step, stage: str) -> list[str]:
    """Return the hosts that this task works on, with their settings read: ``begin`` may have been skipped."""
    names = step.action.hosts_that_run_this(list(step.run.batch.at_stake)) if step.action.runs_once else None
    if names is None:
        names = [step.action.host]
        _begin(step, stage, names)
    return names
