"""Reads each host's ``reaper_`` variables and address out of Ansible."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ansible.errors import AnsibleError

from ...module_utils._errors import ReaperError
from .._clustershell.logins import Logins
from . import table
from .table import Settings


def read(
    task_vars: Mapping[str, Any], template: Callable[[Any], Any]
) -> tuple[list[Settings], dict[str, dict[str, Any]]]:
    """Return the distinct sets of settings, and for each host of the play which of them it has."""
    hostvars = task_vars["hostvars"]
    own = _values(task_vars, template)
    inventory_side = _values(hostvars[task_vars["inventory_hostname"]], lambda value: value)
    # hostvars lacks the variables of plays and roles. They outrank the inventory's, and hold for every host.
    of_the_play = {
        name: value for name, value in own.items() if name not in inventory_side or inventory_side[name] != value
    }

    profiles: dict[str, tuple[int, str, Settings]] = {}
    hosts: dict[str, dict[str, Any]] = {}
    logins = Logins()
    for name in task_vars["ansible_play_batch"]:
        variables = hostvars[name]
        values = {**_values(variables, lambda value: value), **of_the_play}
        key = repr(sorted(values.items()))
        if key not in profiles:
            profiles[key] = (len(profiles), name, table.parse(values))
        hosts[str(name)] = {
            "profile": profiles[key][0],
            "node_name": str(variables.get("reaper_node_name") or ""),
            "address": str(variables.get("ansible_host") or name),
            "node": None,
        }
        if profiles[key][2]["fanout"] == "clustershell":
            hosts[name]["ssh"] = logins.of(variables)
    table.check_agreement({host: settings for _, host, settings in profiles.values()})
    return [settings for _, _, settings in profiles.values()], hosts


def _values(variables: Mapping[str, Any], template: Callable[[Any], Any]) -> dict[str, Any]:
    values = {}
    for name in filter(table.is_setting, variables):
        try:
            values[str(name)] = _plain(template(variables[name]))
        except AnsibleError as error:
            raise ReaperError(f"{name}: {error}") from error
    return values


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    return value
