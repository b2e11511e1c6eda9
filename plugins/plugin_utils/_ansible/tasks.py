"""Reads what the play, its roles and its blocks say about a task."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from ansible.playbook.block import Block
from ansible.playbook.task_include import TaskInclude

from ...module_utils._errors import ReaperError
from . import internals
from .callbacks import STEP

_LOGIN_KEYWORDS = ("connection", "remote_user", "port", "become_method", "become_user", "become_exe", "become_flags")


class PlannedStep(NamedTuple):
    name: str
    variables: Collection[str]  # those that its role or block gives
    is_conditional: bool


def planned_steps(play: Any, task_vars: Mapping[str, Any]) -> list[PlannedStep]:
    """Return the steps that the play holds and its tags select. Those of a dynamic include cannot be seen."""
    blocks = [block.filter_tagged_tasks(task_vars) for block in play.compile()]
    steps = []
    while blocks:
        each = blocks.pop(0)
        if isinstance(each, Block):
            blocks[:0] = [*each.block, *each.always]
        elif each.action == STEP:
            steps.append(PlannedStep(str(each.args.get("name")), own_variables(each), bool(each.when)))
    return steps


def own_variables(task: Any) -> set[str]:
    """Return the names of those that its role, block or include gives, as opposed to its play or host."""
    names = {*task.get_vars(), *task.get_include_params()}
    if task._role:
        chain = task.get_dep_chain()
        names.update(task._role.get_vars(chain, include_params=False), task._role.get_role_params(chain))
    return names


def conditions(task: Any) -> list[object] | None:
    """Return every ``when`` above a task, or None if they do not settle on which hosts it runs."""
    found = list(task.when or ())
    child, parent = task, task._parent
    while parent is not None:
        if isinstance(parent, Block) and any(each._uuid == child._uuid for each in parent.rescue):
            return None
        if isinstance(parent, TaskInclude) and not parent.statically_loaded:
            if "{{" in str(parent.loop or parent.args):
                return None
            found += parent.when or ()
        child, parent = parent, parent._parent
    return found


def login_keywords(task: Any, given: Any) -> dict[str, object]:
    """Return what the command line, the play, the role and the block say about logins, not yet templated for a host."""
    if not internals.has_raw_keywords(task._parent):
        raise ReaperError("reaper_fanout=clustershell cannot read logins from this ansible-core; set it to ansible")
    keywords = {}
    for name in (*_LOGIN_KEYWORDS, "environment"):
        value = task._parent._get_parent_attribute(name)  # the class Sentinel, where no keyword gives one
        keywords[name] = getattr(task, name) if isinstance(value, type) else value
    keywords.update(timeout=given.timeout, password=given.password, become_pass=given.become_pass)
    return {name: value for name, value in keywords.items() if value}
