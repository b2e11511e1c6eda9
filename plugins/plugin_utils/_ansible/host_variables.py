"""The variables of the play's other hosts, for a task that runs once."""

from __future__ import annotations

import os
import secrets
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.plugins.loader import vars_loader

from . import internals

_HOST_LISTS = ("ansible_play_batch", "ansible_play_hosts", "ansible_play_hosts_all")


class Resolver:
    """Gives hosts' variables as Ansible does, but asks it only once for all the hosts of one kind.

    Hosts are of one kind if they have the same groups, the same results of earlier tasks, and variables of the same
    names in the inventory. Ansible is asked about a stand-in that has a mark in place of each of those variables.
    A mark that comes through has not been outranked, so each host gets its own value there.
    """

    def __init__(self, task: Any, task_vars: Mapping[str, Any], outside_the_task: bool) -> None:
        self._manager, self._play = task.get_variable_manager(), task.get_play()
        self._task = None if outside_the_task else task
        self._host_lists = {name: task_vars[name] for name in _HOST_LISTS}
        self._directories = [*task_vars["ansible_inventory_sources"], task.get_loader().get_basedir()]
        self._directories += task.get_search_path()
        self._takes_host_lists = internals.takes_host_lists(self._manager)
        self._kinds: dict[object, tuple[dict[str, Any], list[str]]] = {}

    def of(self, name: str) -> dict[str, Any]:
        host = self._manager._inventory.get_host(name)
        if self._is_one_of_a_kind(host.name):
            return self._ask(host)
        own = host.get_vars()
        earlier = (self._manager._vars_cache.get(name, {}), self._manager._nonpersistent_fact_cache.get(name, {}))
        results = (tuple((key, id(value)) for key, value in each.items()) for each in earlier)
        kind = (tuple(map(id, host.get_groups())), tuple(own), *results)
        if kind not in self._kinds:
            self._kinds[kind] = self._ask_for_kind(host, own)
        shared, not_outranked = self._kinds[kind]
        return {**shared, **{key: own[key] for key in not_outranked}}

    def of_the_play(self, name: str) -> dict[str, Any]:
        """Return those that a play's ``hosts:`` can use."""
        return self._get_vars(name, play=self._play)

    def _ask(self, host: Any) -> dict[str, Any]:
        return {**self._get_vars(host.name, play=self._play, host=host, task=self._task), **self._host_lists}

    def _get_vars(self, name: str, **about: object) -> dict[str, Any]:
        # Without these two lists, Ansible would list all the hosts again for each of them.
        lists = {each: [name] for each in internals.HOST_LISTS} if self._takes_host_lists else {}
        return dict(self._manager.get_vars(**about, **lists))

    def _ask_for_kind(self, host: Any, own: Collection[str]) -> tuple[dict[str, Any], list[str]]:
        stand_in, mark = type(host)(host.name), secrets.token_hex()
        stand_in.get_groups = host.get_groups
        stand_in.get_vars = lambda: dict.fromkeys(own, mark)
        shared = self._ask(stand_in)
        shared.pop("vars", None)  # a copy of all the others, marks included
        return shared, [key for key in own if isinstance(shared[key], str) and shared[key] == mark]

    def _is_one_of_a_kind(self, name: str) -> bool:
        if self._any_may_differ or "/" in name or name.lower() in self._in_host_vars:
            return True
        try:
            return bool(self._manager._fact_cache.get(name))
        except KeyError:
            return False

    @cached_property
    def _any_may_differ(self) -> bool:
        """Whether there is a source of variables that the marks cannot follow."""
        plugins = {*constants.VARIABLE_PLUGINS_ENABLED, *(Path(each).stem for each in vars_loader.all(path_only=True))}
        return (
            not internals.has_host_caches(self._manager)
            or not plugins <= {"host_group_vars", "ansible.builtin.host_group_vars"}
            or constants.DEFAULT_HASH_BEHAVIOUR != "replace"
            or "{" in str(self._play.get_vars_files())
        )

    @cached_property
    def _in_host_vars(self) -> set[str]:
        """Every name that an entry of a host_vars directory could be for, whatever its extension."""
        names: set[str] = set()
        paths = [each for path in filter(None, self._directories) for each in (path, os.path.dirname(path))]
        for directory in filter(os.path.isdir, (os.path.join(each, "host_vars") for each in paths)):
            for entry in os.listdir(directory):
                parts = entry.lower().split(".")
                names.update(".".join(parts[: count + 1]) for count in range(len(parts)))
        return names
