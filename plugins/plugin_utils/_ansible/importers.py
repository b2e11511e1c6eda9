"""Finds the variables beside an importing playbook, which Ansible does not give to the playbook that it imports."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ansible import context
from ansible.errors import AnsibleError
from ansible.vars.plugins import get_vars_from_path

from ...module_utils._errors import ReaperError


def lost_variables(task: Any, sources: Collection[str], hosts: Collection[str]) -> dict[str, Collection[str]]:
    """Return, by directory, the names that its group_vars and host_vars would give these hosts."""
    inventory, loader = task.get_variable_manager()._inventory, task.get_loader()
    in_sight = [*(each if os.path.isdir(each) else os.path.dirname(each) for each in sources), loader.get_basedir()]
    seen = {each for directory in filter(None, in_sight) for each in _variables_beside(directory)}
    playbooks = [*filter(os.path.isfile, context.CLIARGS.get("args") or ()), *_importers(loader)]
    lost = {}
    for directory in sorted({os.path.dirname(os.path.abspath(each)) for each in playbooks}):
        if seen.issuperset(_variables_beside(directory)):
            continue
        members = list(filter(None, map(inventory.get_host, hosts)))
        groups = {group.name: group for host in members for group in host.get_groups()}
        try:
            lost[directory] = get_vars_from_path(loader, directory, [*groups.values(), *members], "task")
        except AnsibleError as error:
            raise ReaperError(
                f"group_vars or host_vars of {directory} cannot be read, and may hold reaper_ variables that an "
                f"imported playbook would not get; give the vault's password, or keep them elsewhere: {error}"
            ) from error
    return lost


def _importers(loader: Any) -> Iterator[str]:
    """Yield the playbooks that Ansible has read, and that import another."""
    for path, content in loader._FILE_CACHE.items():
        if not isinstance(content, list):
            continue
        if any(str(key).endswith("import_playbook") for each in content if isinstance(each, Mapping) for key in each):
            yield str(path)


def _variables_beside(directory: str) -> set[str]:
    """A link to the inventory's own is common, and loses nothing."""
    paths = (os.path.join(directory, each) for each in ("group_vars", "host_vars"))
    return {os.path.realpath(each) for each in paths if os.path.isdir(each)}
