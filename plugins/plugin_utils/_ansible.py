"""All that leans on Ansible's internals, or differs between its versions. No other file does."""

from __future__ import annotations

import os
import secrets
import threading
import traceback
from collections.abc import Collection, Iterator, Mapping, Set
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ansible import constants, context, template
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.executor.play_iterator import PlayIterator
from ansible.playbook.block import Block
from ansible.playbook.task_include import TaskInclude
from ansible.plugins.action import ActionBase
from ansible.plugins.loader import become_loader, connection_loader, vars_loader
from ansible.utils.display import Display
from ansible.vars.plugins import get_vars_from_path

from ..module_utils._errors import ReaperError
from ..module_utils._scan import proc

STEP = "hpcops.reaper.step"
FIRST_HOST_NOTE = " (Ansible shows this under the play's first host, whichever hosts it is about)"
# Found out on import, in ansible-playbook's own process: a task's process has no terminal.
_ON_A_TERMINAL = os.isatty(2)
_HAS_DATA_TAGGING = hasattr(template, "trust_as_template")  # from ansible-core 2.19
_HOST_LISTS = ("ansible_play_batch", "ansible_play_hosts", "ansible_play_hosts_all")
_LOGIN_KEYWORDS = ("connection", "remote_user", "port", "become_method", "become_user", "become_exe", "become_flags")


def as_data(value: object) -> object:
    """Up to ansible-core 2.18, an inventory's strings are templates unless they are marked."""
    if _HAS_DATA_TAGGING or "{" not in str(value):
        return value
    from ansible.utils.unsafe_proxy import wrap_var

    return wrap_var(value)


def private_directory() -> Path:
    """Return a directory for this run of ansible-playbook, which removes it at exit."""
    return Path(constants.DEFAULT_LOCAL_TMP, "hpcops-reaper")


def playbook_process() -> str:
    """Return the process id of ansible-playbook, which forks a worker for each task."""
    return f"{os.getppid()}:{proc.start_of(os.getppid())}" if os.path.isdir("/proc/self") else ""


def stdout_is_data() -> bool:
    return "json" in str(constants.DEFAULT_STDOUT_CALLBACK)


def show_on_terminal(line: str) -> None:
    if _ON_A_TERMINAL:
        Display().display(line, stderr=True, screen_only=True)


class Polling:
    """While a task runs, Ansible looks for its result 1,000 times a second, which takes a twentieth of a core."""

    _USUAL, _IN_A_STEP, _AFTER_A_SECOND = 0.001, 0.01, 0.1

    def __init__(self) -> None:
        self._is_the_sites_own = constants.DEFAULT_INTERNAL_POLL_INTERVAL != self._USUAL
        self._later: threading.Timer | None = None

    def calm_down(self) -> None:
        self.restore()
        self._set(self._IN_A_STEP)
        self._later = threading.Timer(1, self._set, [self._AFTER_A_SECOND])
        self._later.daemon = True
        self._later.start()

    def restore(self) -> None:
        if self._later:
            self._later.cancel()
            self._later.join()
        self._set(self._USUAL)

    def _set(self, interval: float) -> None:
        if not self._is_the_sites_own:
            constants.DEFAULT_INTERNAL_POLL_INTERVAL = interval


def hosts_of(play: Any) -> int:
    """Count the hosts of the batch that a play has begun."""
    return len(play.get_variable_manager()._inventory.get_hosts(play.hosts))


def values_of(task_result: Any) -> Mapping[str, Any]:
    """Return what a task returned, from the object that a callback is given."""
    return dict(task_result.result if hasattr(task_result, "result") else task_result._result)


class FinishedTask(NamedTuple):
    host: str
    name: str
    is_step: bool
    ignores_unreachable: bool


def step_of(task: Any) -> str:
    """Return the name of the step, if the task is one."""
    return str(task.args.get("name")) if task.action == STEP else ""


def task_of(task_result: Any) -> FinishedTask:
    """Return the task, from the object that a callback is given."""
    public = hasattr(task_result, "task")
    host, task = (task_result.host, task_result.task) if public else (task_result._host, task_result._task)
    return FinishedTask(str(host.name), str(task.get_name()), task.action == STEP, bool(task.ignore_unreachable))


class PluginOptions:
    """The options of the ssh or the sudo plugin, from all the places in which Ansible looks, with its precedence."""

    def __init__(self, name: str) -> None:
        self._type, loader = ("connection", connection_loader) if name == "ssh" else ("become", become_loader)
        self._name = loader.get(name, class_only=True)._load_name
        self.variables = frozenset(map(str, constants.config.get_plugin_vars(self._type, self._name)))

    def get(self, option: str, variables: Mapping[str, object], keywords: Mapping[str, object]) -> Any:
        """Return None for an option that this version of Ansible lacks."""
        if option not in constants.config.get_configuration_definitions(self._type, self._name):
            return None
        try:
            return constants.config.get_config_value(
                option, plugin_type=self._type, plugin_name=self._name, variables=variables, keys=keywords
            )
        except AnsibleError as error:
            raise ReaperError(str(error)) from error


def default_interpreter() -> str:
    return str(constants.config.get_config_value("INTERPRETER_PYTHON"))


class Variables(Mapping[str, object]):
    """One host's variables at one task. Each is templated for that host when it is read."""

    def __init__(self, raw: dict[str, Any], templar: Any) -> None:
        self._raw = raw
        self._base = templar

    @cached_property
    def _templar(self) -> Any:
        return self._base.copy_with_new_env(available_variables={"vars": self._raw, **self._raw})

    def __iter__(self) -> Iterator[str]:
        return iter(self._raw)

    def __len__(self) -> int:
        return len(self._raw)

    def __contains__(self, name: object) -> bool:
        return name in self._raw

    def __getitem__(self, name: str) -> object:
        return self.templated(name, self._raw[name])

    def templated(self, name: str, raw: object) -> object:
        value = _plain(raw)
        try:
            return _plain(self._templar.template(raw)) if "{" in str(value) else value
        except AnsibleError as error:
            raise ReaperError(f"{name}: {error}") from error

    def among(self, names: Set[str]) -> dict[str, object]:
        return {name: self[name] for name in sorted(self._raw.keys() & names)}

    def as_written(self, name: str) -> object:
        return _plain(self._raw[name])

    def meet(self, task: Any, conditions: list[object]) -> bool:
        if _HAS_DATA_TAGGING:
            return all(map(self._templar.evaluate_conditional, conditions))
        probe = task.copy(exclude_parent=True)
        probe._parent, probe.when = None, conditions
        return bool(probe.evaluate_conditional(self._templar, self._raw))


class _Resolver:
    """Gives hosts' variables as Ansible does, but asks it only once for all the hosts of one kind.

    Hosts are of one kind if they have the same groups, the same results of earlier tasks, and variables of the same
    names in the inventory. Ansible is asked about a stand-in that has a mark in place of each of those variables.
    A mark that comes through has not been outranked, so each host gets its own value there.
    """

    def __init__(self, task: Any, outside_the_task: bool, host_lists: Mapping[str, object]) -> None:
        self._manager, self._play = task.get_variable_manager(), task.get_play()
        self._task = None if outside_the_task else task
        self._host_lists = host_lists
        self._directories = [*self._manager._inventory._sources, self._manager._loader.get_basedir()]
        self._directories += task.get_search_path()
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

    def _ask(self, host: Any) -> dict[str, Any]:
        # Without these two lists, Ansible would list all the hosts again for each of them.
        lists = {"_hosts": [host.name], "_hosts_all": [host.name]}
        return {**self._manager.get_vars(play=self._play, host=host, task=self._task, **lists), **self._host_lists}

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
            not plugins <= {"host_group_vars", "ansible.builtin.host_group_vars"}
            or constants.DEFAULT_HASH_BEHAVIOUR != "replace"
            or "{" in str(self._play.get_vars_files())
        )

    @cached_property
    def _in_host_vars(self) -> set[str]:
        """Every name that an entry of a host_vars directory could be for, whatever its extension."""
        names: set[str] = set()
        for path in filter(None, self._directories):
            for directory in (os.path.join(each, "host_vars") for each in (path, os.path.dirname(path))):
                for entry in os.listdir(directory) if os.path.isdir(directory) else ():
                    parts = entry.lower().split(".")
                    names.update(".".join(parts[: count + 1]) for count in range(len(parts)))
        return names


class PlannedStep(NamedTuple):
    name: str
    variables: Collection[str]  # those that its role or block gives
    is_conditional: bool


class Action(ActionBase):  # type: ignore[misc]
    """An action that can ask Ansible about the other hosts and tasks of its play."""

    task_vars: dict[str, Any]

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
        """The names of the variables that this task's role, block or include gives, as opposed to its play or host."""
        return _own_variables(self._task)

    @cached_property
    def login_keywords(self) -> Mapping[str, object]:
        """What the command line, the play, the role and the block say about logins, not yet templated for a host."""
        block, given, keywords = self._task._parent, self._play_context, {}
        for name in (*_LOGIN_KEYWORDS, "environment"):
            value = block._get_parent_attribute(name)  # the class Sentinel, where no keyword gives one
            keywords[name] = getattr(self._task, name) if isinstance(value, type) else value
        keywords.update(timeout=given.timeout, password=given.password, become_pass=given.become_pass)
        return {name: value for name, value in keywords.items() if value}

    def tags_select(self, tag: str) -> bool:
        """Whether --tags and --skip-tags let a task with this tag run, in any play."""
        wanted, skipped = self.task_vars["ansible_run_tags"], self.task_vars["ansible_skip_tags"]
        return not {tag, "all", "tagged"}.isdisjoint(wanted) and tag not in skipped

    def variables_of(self, host: str, outside_this_task: bool = False) -> Variables:
        if host == self.host and not outside_this_task:
            return Variables(self.task_vars, self._templar)
        return Variables(self._resolvers[outside_this_task].of(host), self._templar)

    @cached_property
    def _resolvers(self) -> dict[bool, _Resolver]:
        lists = {name: self.task_vars[name] for name in _HOST_LISTS}
        return {outside: _Resolver(self._task, outside, lists) for outside in (False, True)}

    def variables_out_of_sight(self, hosts: Collection[str]) -> Iterator[tuple[str, Collection[str]]]:
        """Yield each directory of another playbook of this run whose group_vars and host_vars this play does not get.

        With it come the names that they would give these hosts. An imported playbook gets only its own directory's.
        """
        manager = self._task.get_variable_manager()
        inventory, loader = manager._inventory, manager._loader
        sources = [each if os.path.isdir(each) else os.path.dirname(each) for each in inventory._sources]
        seen = {each for source in filter(None, (*sources, loader.get_basedir())) for each in _variables_beside(source)}
        playbooks = [*filter(os.path.isfile, context.CLIARGS.get("args") or ()), *_importers(loader)]
        for directory in sorted({os.path.dirname(os.path.abspath(each)) for each in playbooks}):
            if not seen.issuperset(_variables_beside(directory)):
                members = list(filter(None, map(inventory.get_host, hosts)))
                groups = {group.name: group for host in members for group in host.get_groups()}
                try:
                    yield directory, get_vars_from_path(loader, directory, [*groups.values(), *members], "task")
                except AnsibleError:  # such as a vault that this run was never meant to open
                    continue

    def act_for_all(self, only: Collection[str]) -> None:
        """Act as if the play were for all hosts that --limit allows, or ``only`` these, less those that have failed."""
        inventory = self._task.get_variable_manager()._inventory
        names = [str(host.name) for host in inventory.get_hosts("all", ignore_restrictions=True)]
        names = sorted(set(names).intersection(only)) or names
        failed = _failed_hosts() or set()
        left = [name for name in names if name not in failed]
        lists = {"ansible_play_hosts_all": names, "ansible_play_hosts": left, "ansible_play_batch": left}
        self.task_vars = {**self.task_vars, **lists}

    @property
    def play_variables(self) -> Variables:
        """Those that a play's ``hosts:`` can use."""
        lists = {"_hosts": [self.host], "_hosts_all": [self.host]}
        return Variables(self._task.get_variable_manager().get_vars(play=self._play, **lists), self._templar)

    @property
    def can_act_for_all(self) -> bool:
        """A ``when`` above this task could skip the later tasks on this host, and with that on all."""
        return not self._task.when and _failed_hosts() is not None and self.host in self.task_vars["groups"]["all"]

    def hosts_that_run_this(self, hosts: list[str]) -> list[str] | None:
        """Return those for which every ``when`` above this task holds, or None if only Ansible can tell.

        For a task that runs once, Ansible tries the conditions on one host alone.
        """
        conditions = list(self._task.when or ())
        child, parent = self._task, self._task._parent
        while parent is not None:
            if isinstance(parent, Block) and any(each._uuid == child._uuid for each in parent.rescue):
                return None
            if isinstance(parent, TaskInclude) and not parent.statically_loaded:
                if "{{" in str(parent.loop or parent.args):
                    return None
                conditions += parent.when or ()
            child, parent = parent, parent._parent
        if not conditions:
            return hosts
        try:
            return [host for host in hosts if self.variables_of(host).meet(self._task, conditions)]
        except AnsibleError:
            return None

    def planned_steps(self) -> list[PlannedStep]:
        """Return the steps that the play holds and its tags select. Those of a dynamic include cannot be seen."""
        blocks = [block.filter_tagged_tasks(self.task_vars) for block in self._play.compile()]
        steps = []
        while blocks:
            each = blocks.pop(0)
            if isinstance(each, Block):
                blocks[:0] = [*each.block, *each.always]
            elif each.action == STEP:
                steps.append(PlannedStep(str(each.args.get("name")), _own_variables(each), bool(each.when)))
        return steps

    def rescued_failure(self) -> str:
        """In a ``rescue``, return the message of the step that failed."""
        task = self.task_vars.get("ansible_failed_task") or {}
        action = task.get("action") if isinstance(task, Mapping) else task.action
        return str(self.task_vars["ansible_failed_result"].get("msg")) if action == STEP else ""

    def would_run_right_here(self) -> bool:
        """Whether a module would run on the controller, as this user and in this environment."""
        return bool(self._connection.transport == "local") and not (
            self._connection.become or any(self._task.environment or ())
        )

    def execute(self, module: str, options: Mapping[str, object]) -> dict[str, Any]:
        self._let_root_skip_become()
        if default_interpreter() in (
            "auto",
            "auto_legacy",
        ):  # these warn about every host. The task has its own process.
            os.environ["ANSIBLE_PYTHON_INTERPRETER"] = f"{default_interpreter()}_silent"
        try:
            return dict(self._execute_module(f"hpcops.reaper.{module}", dict(options), task_vars=self.task_vars))
        except AnsibleError as error:
            return {"unreachable" if isinstance(error, AnsibleConnectionFailure) else "failed": True, "msg": str(error)}
        except BaseException:
            # The deadline has passed. Removing the module's files from a hung host would hang too.
            self._connection._shell.tmpdir = None
            raise

    def _let_root_skip_become(self) -> None:
        """Ansible calls sudo even for root, unless it was told the login's name. Only the host knows it for sure."""
        become = self._connection.become
        if not become or constants.BECOME_ALLOW_SAME_USER or self.get_become_option("become_user") != "root":
            return

        def command(module: str, shell: Any) -> str:
            escalated = type(become).build_become_command(become, module, shell)
            return f'if [ "$(id -u)" = 0 ]; then {become._build_success_command(module, shell)}; else {escalated}; fi'

        if self._connection._shell.SHELL_FAMILY == "sh":
            become.build_become_command = command


def _failed_hosts() -> set[str] | None:
    """Return the hosts that earlier plays have lost. Only the strategy knows them, and this process is a fork of it."""
    for frame, _ in traceback.walk_stack(None):
        iterator = frame.f_locals.get("iterator")
        if isinstance(iterator, PlayIterator):
            return set(iterator._play._removed_hosts)
    return None


def _importers(loader: Any) -> Iterator[str]:
    """Yield the playbooks that Ansible has read, and that import another."""
    for path, content in loader._FILE_CACHE.items():
        entries = (each for each in content if isinstance(each, Mapping)) if isinstance(content, list) else ()
        if any(str(key).endswith("import_playbook") for each in entries for key in each):
            yield str(path)


def _variables_beside(directory: str) -> set[str]:
    """A link to the inventory's own is common, and loses nothing."""
    paths = (os.path.join(directory, each) for each in ("group_vars", "host_vars"))
    return {os.path.realpath(each) for each in paths if os.path.isdir(each)}


def _own_variables(task: Any) -> set[str]:
    names = {*task.get_vars(), *task.get_include_params()}
    if task._role:
        chain = task.get_dep_chain()
        names.update(task._role.get_vars(chain, include_params=False), task._role.get_role_params(chain))
    return names


def _plain(value: object) -> object:
    """Shed the types in which Ansible wraps data."""
    if type(value) is str:
        return value
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, (int, float)):
        return value + 0
    return "".join(str(value))
