"""Finds what Ansible says that the ``reaper_`` variables are for each host, at each stage of a run."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ...module_utils._errors import ReaperError
from .._ansible.action import Action
from .._ansible.tasks import PlannedStep
from .._ansible.templating import Variables
from . import table
from .table import ABOUT, PREFIX, STAGES, Settings

# It may hold the time of day, so it is compared as it was written, and templated once.
_REPORT_DIR = "reaper_report_dir"
# These make a run do more, and a blank switches them off.
_OFF_IF_BLANK = (
    "kill_strays",
    "overrule",
    "stop_root_containers",
    "remove_residue",
    "drain_on",
    "reboot",
    "return_kill_task_failed",
)


class HostSettings(NamedTuple):
    settings: Settings
    # The variables as the host and the play gave them. What differs from this at a later stage is news.
    background: Mapping[str, object]
    stage: str = "scan"  # at which they were read


class Reader:
    """Most hosts have the same values, so each set of them is parsed once."""

    def __init__(self, action: Action) -> None:
        self._action = action
        self._own = set(table.among(action.own_variables))
        self._known: dict[str, HostSettings] = {}

    def first(self, host: str, variables: Variables) -> HostSettings:
        given = _given(variables)
        background = self._background(host, given)
        key = repr((given, background))
        if key not in self._known:
            self._known[key] = HostSettings(table.parse(given), background)
        return self._known[key]

    def later(self, host: str, stage: str, before: HostSettings) -> HostSettings:
        """A value holds until a stage gives another: the variables of the role ``scan`` serve the whole run."""
        given = _given(self._action.variables_of(host))
        news = {
            name: value for name, value in given.items() if name in self._own or before.background.get(name) != value
        }
        if not news:
            return before._replace(stage=stage)
        changes = table.parse_each(news)
        for rules in ("spare", "keep_residue"):
            changes[rules] = tuple(dict.fromkeys((*getattr(before.settings, rules), *changes.get(rules, ()))))
        for name, value in changes.items():
            # A host that had no work at the stage which uses a value has missed nothing.
            was_used = STAGES.index(before.stage) >= STAGES.index(ABOUT[name].until)
            if was_used and _is_too_late(name, stage) and value != getattr(before.settings, name):
                raise _too_late(name, stage)
        return HostSettings(before.settings._replace(**changes), self._background(host, given), stage)

    def _background(self, host: str, given: Mapping[str, object]) -> Mapping[str, object]:
        if not self._own:
            return given
        outside = self._action.variables_of(host, outside_this_task=True)
        background = {name: value for name, value in given.items() if name not in self._own}
        for name in self._own.intersection(given, outside):
            try:
                background[name] = _value(outside, name)
            except ReaperError:  # it cannot be templated there, so no stage can see it either
                continue
        return background


def pass_over_blanks(action: Action) -> None:
    """An unanswered survey question arrives as a blank extra variable, which would hide the inventory's value."""
    given = action.extra_variables
    blank = [name for name in table.among(given) if given[name] is None or not str(given[name]).strip()]
    action.drop_extra_variables([name for name in blank if name[len(PREFIX) :] in ABOUT.keys() - _OFF_IF_BLANK])


def check_plan(steps: Sequence[PlannedStep]) -> None:
    """Refuse, before anything is done, a variable that the play gives only to a stage which comes after its use."""
    in_time: set[str] = set()
    for step in steps:
        if step.name not in STAGES:
            continue
        for name in map(table.field_of, table.among(step.variables)):
            if not _is_too_late(name, step.name):
                in_time.add(name)
            elif name not in in_time and any(each.name == "scan" for each in steps):
                raise _too_late(name, step.name)


def check_lost(action: Action, hosts: Collection[str]) -> None:
    for directory, names in action.lost_variables(hosts).items():
        outranking = action.play_variables  # those of -e, and of the import's own ``vars``
        for name in (each for each in sorted(table.among(names)) if each not in outranking):
            raise ReaperError(
                f"{name} is set in group_vars or host_vars of {directory}, which Ansible does not give to an imported "
                "playbook; move them beside the inventory file"
            )


def one(name: str, variables: Mapping[str, object]) -> str:
    """Return a single setting whose value is text."""
    given = table.parse_each({PREFIX + name: variables.get(PREFIX + name)})
    return str(given.get(name, Settings._field_defaults[name]))


def _given(variables: Variables) -> dict[str, object]:
    return {name: _value(variables, name) for name in sorted(table.among(variables))}


def _value(variables: Variables, name: str) -> object:
    try:
        return variables.as_written(name) if name == _REPORT_DIR else variables[name]
    except ReaperError:
        if ABOUT[table.field_of(name)].is_secret:  # Ansible's message quotes the value
            raise ReaperError(f"{name}: it uses an undefined variable, or its braces are not a template") from None
        raise


def _is_too_late(name: str, stage: str) -> bool:
    return STAGES.index(stage) > STAGES.index(ABOUT[name].until)


def _too_late(name: str, stage: str) -> ReaperError:
    return ReaperError(
        f"{PREFIX}{name} is given to the role {stage}, but the role {ABOUT[name].until} needs it; "
        "set it for the whole play, or in group_vars"
    )
