"""The steps of the role setup."""

from __future__ import annotations

from .._run import setup
from .._run.calls import HOOKS
from .ending import show
from .step import Result, Step


def hook_server(step: Step) -> Result:
    setup.check_settings(step.run)
    setup.pack_ahead(step.run)
    is_limited = bool(step.action.task_vars.get("ansible_limit") or step.run.settings.limit)
    options, images = setup.server_options(step.run), setup.image_options(step.run, is_limited)
    replies = {step.action.host: step.call(HOOKS, options)} if options else {}
    for names, each in images:
        reply = replies[str(each["root"])] = step.call(HOOKS, each)
        step.run.hooked.put(dict.fromkeys(names, reply))
    return step.brief(replies)


def hook_nodes(step: Step) -> Result:
    options = setup.node_options(step.run, step.action.host)
    replies = {step.action.host: step.call(HOOKS, options)} if options else {}
    step.run.hooked.put(replies)
    return step.brief(replies)


def advise(step: Step) -> Result:
    return show(step, setup.advice(step.run))
