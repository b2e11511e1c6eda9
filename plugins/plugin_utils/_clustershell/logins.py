"""Works out how Ansible would log in to a host, so that ClusterShell logs in the same way or refuses to."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple

from ...module_utils._errors import ReaperError
from .._ansible.action import Action
from .._ansible.options import PluginOptions, default_interpreter
from .._ansible.templating import Variables
from .._settings import values

_ADDRESSES = {"inventory_hostname", "ansible_host", "ansible_ssh_host"}
_OTHER_VARIABLES = {"ansible_connection", "ansible_python_interpreter", "ansible_become", "ansible_become_method"}
_SSH_SECRETS = {
    "password": "an ssh password",
    "private_key": "a key's text from ansible_private_key",
    "pkcs11_provider": "a PKCS#11 provider",
}
# RHEL 8 may have no python3 but the platform's own.
_FIND_PYTHON = '"$(command -v python3 || echo /usr/libexec/platform-python)"'

Option = Callable[[str], Any]  # gives the value of a plugin's option


class Login(NamedTuple):
    ssh: str
    options: str
    connect_timeout: float
    python: str  # words for a shell
    become: bool
    sudo: str  # words for a shell, or "" where the become method is not sudo


class Logins:
    """Most hosts of a cluster share one login, so each kind is worked out once."""

    def __init__(self, action: Action) -> None:
        self._action = action
        self._known: dict[str, Login] = {}

    @cached_property
    def _ssh(self) -> PluginOptions:
        return PluginOptions("ssh")

    @cached_property
    def _sudo(self) -> PluginOptions:
        return PluginOptions("sudo")

    @cached_property
    def _names(self) -> frozenset[str]:
        return (self._ssh.variables | self._sudo.variables | _OTHER_VARIABLES) - _ADDRESSES

    def of(self, name: str, host: Variables, become: bool) -> Login:
        try:
            variables = host.among(self._names)
            keywords = {each: host.templated(each, raw) for each, raw in self._action.login_keywords.items()}
            key = repr((variables, keywords, become))
            if key not in self._known:
                self._known[key] = self._login(variables, keywords, become)
        except ReaperError as error:
            raise ReaperError(f"{name}: {error}") from error
        return self._known[key]

    def _login(self, variables: Mapping[str, object], keywords: Mapping[str, object], become: bool) -> Login:
        def given(keyword: str) -> str:
            return str(variables.get(f"ansible_{keyword}") or keywords.get(keyword))

        ssh, sudo = (partial(each.get, variables=variables, keywords=keywords) for each in (self._ssh, self._sudo))
        if given("connection").rpartition(".")[2] not in ("ssh", "smart"):
            raise _refusal(f"the connection {given('connection')}", "use ssh")
        if variables.get("ansible_become") is not None:
            become = values.boolean(variables["ansible_become"])
        if become and sudo("become_user") != "root":
            raise _refusal(f"the become user {sudo('become_user')}", "become root")
        if become and sudo("become_pass") and ssh("remote_user") != "root":
            raise _refusal("a become password", "leave it out and let sudo ask for none")
        # Without -n, sudo might read the program on its standard input as a password.
        escalate = f"{sudo('become_exe') or 'sudo'} {sudo('become_flags') or ''} -n -u root"
        python = str(variables.get("ansible_python_interpreter") or default_interpreter())
        return Login(
            ssh=str(ssh("ssh_executable")),
            options=shlex.join(_ssh_options(ssh)),
            connect_timeout=float(ssh("timeout")),
            python=_environment(keywords.get("environment")) + (_FIND_PYTHON if python.startswith("auto") else python),
            become=become,
            sudo=escalate if given("become_method").rpartition(".")[2] == "sudo" else "",
        )


def _ssh_options(option: Option) -> list[str]:
    """They are in Ansible's order, because ssh takes the first value that it gets."""
    for name, what in _SSH_SECRETS.items():
        if option(name):
            raise _refusal(what, "leave it out and use a key file or an agent")
    # -C is Ansible's default. All that is sent is compressed already, and ssh would spend much time finding that out.
    options = [each for each in _split(option, "ssh_args") if each != "-C"]
    if not option("host_key_checking"):
        options += ["-o", "StrictHostKeyChecking=no"]
    if option("port"):
        options += ["-o", f"Port={option('port')}"]
    if option("private_key_file"):
        options += ["-i", os.path.abspath(os.path.expanduser(option("private_key_file")))]
    if option("remote_user"):
        options += ["-o", f'User="{option("remote_user")}"']
    if option("reconnection_retries"):
        options += ["-o", f"ConnectionAttempts={option('reconnection_retries') + 1}"]
    return [*options, *_split(option, "ssh_common_args"), *_split(option, "ssh_extra_args")]


def _split(option: Option, name: str) -> list[str]:
    try:
        return shlex.split(option(name) or "")
    except ValueError as error:
        raise ReaperError(f"{name}: {error}") from error


def _environment(layers: object) -> str:
    """Return the words that give a command what the ``environment`` keywords set."""
    words = []
    for layer in layers if isinstance(layers, list) else [layers or {}]:
        if not isinstance(layer, Mapping):
            raise ReaperError(f"environment: {layer!r} is not a dictionary")
        words += [f"{name}={value}" for name, value in layer.items()]
    return f"env {shlex.join(words)} " if words else ""


def _refusal(what: str, remedy: str) -> ReaperError:
    return ReaperError(f"reaper_fanout=clustershell cannot use {what}; {remedy}, or set reaper_fanout=ansible")
