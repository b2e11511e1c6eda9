"""An action that can ask Ansible about the other hosts and tasks of its play."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

from ansible.errors import AnsibleError

from . import importers, tasks
from .callbacks import STEP
from .host_variables import Resolver
from .internals import failed_hosts
from .modules import ModuleRunner
from .templating import Variables


class Action(ModuleRunner):
    _has_dropped_variables = False

    @property
    def arguments(self) -> Mapping[str, object]:
        return dict(self._task.args)

    @property
    def host(self) -> str:
        return str(self.task_vars["inventory_hostname"])

    @property
    def delegate(self) -> str | None:
        return None if self._task.delegate_to is None else str(self._task.delegate_to)

    @property
    def check_mode(self) -> bool:
        return bool(self._task.check_mode)

    @property
    def runs_once(self) -> bool:
        return bool(self._task.run_once)

    @property
    def batch(self) -> list[str]:
        return [str(name) for name in self.task_vars["ansible_play_batch"]]

    @property
    def is_one_for_many(self) -> bool:
        """Whether Ansible shows under one host what this task does for several."""
        return self.runs_once and len(self.task_vars["ansible_play_hosts_all"]) > 1

    @property
    def later_batches(self) -> list[str]:
        """The hosts that ``serial`` has kept for later."""
        hosts, batch = [str(name) for name in self.task_vars["ansible_play_hosts"]], set(self.batch)
        return hosts[max((at for at, name in enumerate(hosts) if name in batch), default=-1) + 1 :]

    @property
    def play_id(self) -> str:
        return str(self._play._uuid)

    @property
    def strategy(self) -> str:
        return str(self._play.strategy)

    @cached_property
    def _play(self) -> Any:
        return self._task.get_play()

    @cached_property
    def own_variables(self) -> Collection[str]:
        return tasks.own_variables(self._task)

    @cached_property
    def login_keywords(self) -> Mapping[str, object]:
        return tasks.login_keywords(self._task, self._play_context)

    def planned_steps(self) -> list[tasks.PlannedStep]:
        return tasks.planned_steps(self._play, self.task_vars)

    def tags_select(self, tag: str) -> bool:
        """Whether --tags and --skip-tags let a task with this tag run, in any play."""
        wanted, skipped = self.task_vars["ansible_run_tags"], self.task_vars["ansible_skip_tags"]
        return not {tag, "all", "tagged"}.isdisjoint(wanted) and tag not in skipped

    @property
    def extra_variables(self) -> Mapping[str, object]:
        return dict(self._task.get_variable_manager().extra_vars)

    def drop_extra_variables(self, names: Collection[str]) -> None:
        """For this task alone, which has a process of its own."""
        for name in names:
            del self._task.get_variable_manager().extra_vars[name]
            self._has_dropped_variables = True

    def variables_of(self, host: str, outside_this_task: bool = False) -> Variables:
        if host == self.host and not (outside_this_task or self._has_dropped_variables):
            return Variables(self.task_vars, self._templar)
        return Variables(self._resolvers[outside_this_task].of(host), self._templar)

    @cached_property
    def _resolvers(self) -> dict[bool, Resolver]:
        return {outside: Resolver(self._task, self.task_vars, outside) for outside in (False, True)}

    @property
    def play_variables(self) -> Variables:
        # A new one: ``act_for_all`` may yet change the hosts.
        return Variables(Resolver(self._task, self.task_vars, True).of_the_play(self.host), self._templar)

    def lost_variables(self, hosts: Collection[str]) -> dict[str, Collection[str]]:
        return importers.lost_variables(self._task, self.task_vars["ansible_inventory_sources"], hosts)

    def act_for_all(self, only: Collection[str]) -> None:
        """Act as if the play were for all hosts that --limit allows, or ``only`` these, less those that have failed."""
        inventory = self._task.get_variable_manager()._inventory
        names = [str(host.name) for host in inventory.get_hosts("all", ignore_restrictions=True)]
        names = sorted(set(names).intersection(only)) or names
        failed = failed_hosts() or set()
        left = [name for name in names if name not in failed]
        lists = {"ansible_play_hosts_all": names, "ansible_play_hosts": left, "ansible_play_batch": left}
        self.task_vars = {**self.task_vars, **lists}

    @property
    def can_act_for_all(self) -> bool:
        """A ``when`` above this task could skip the later tasks on this host, and with that on all."""
        return not self._task.when and failed_hosts() is not None and self.host in self.task_vars["groups"]["all"]

    def hosts_that_run_this(self, hosts: list[str]) -> list[str] | None:
        """Return those for which every ``when`` above this task holds, or None if only Ansible can tell.

        For a task that runs once, Ansible tries the conditions on one host alone.
        """
        conditions = tasks.conditions(self._task)
        if conditions is None:
            return None
        if not conditions:
            return hosts
        try:
            return [host for host in hosts if self.variables_of(host).meet(self._task, conditions)]
        except AnsibleError:
            return None

    def rescued_failure(self) -> str:
        """In a ``rescue``, return the message of the step that failed."""
        task = self.task_vars.get("ansible_failed_task") or {}
        action = task.get("action") if isinstance(task, Mapping) else task.action
        return str(self.task_vars["ansible_failed_result"].get("msg")) if action == STEP else ""
