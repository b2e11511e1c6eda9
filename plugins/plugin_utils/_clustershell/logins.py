"""Works out how Ansible would log in to a host, so that ClusterShell logs in the same way."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping
from typing import Any, NamedTuple

from ...module_utils._errors import ReaperError
from .. import _ansible

_ADDRESSES = ("ansible_host", "ansible_ssh_host")
_PREFIXES = ("ansible_ssh_", "ansible_become_", "ansible_user", "ansible_port", "ansible_private_key_file")
_NAMES = ("ansible_connection", "ansible_python_interpreter", "ansible_host_key_checking", "ansible_password")
# RHEL 8 may have no python3 but the platform's own.
_FIND_PYTHON = '"$(command -v python3 || echo /usr/libexec/platform-python)"'


class Login(NamedTuple):
    ssh: str
    options: str
    user: str
    connect_timeout: float
    python: str  # words for a shell
    sudo: str  # the same, or "" where sudo cannot do what the inventory asks


class Logins:
    """Most hosts of a cluster share one login, so each kind is worked out once."""

    def __init__(self) -> None:
        self._known: dict[str, Login] = {}

    def of(self, host: Mapping[str, object]) -> Login:
        names = [name for name in host if (name in _NAMES or name.startswith(_PREFIXES)) and name not in _ADDRESSES]
        variables = {name: host[name] for name in names}
        key = repr(sorted(variables.items()))
        if key not in self._known:
            self._known[key] = _login(variables)
        return self._known[key]


def _login(variables: Mapping[str, object]) -> Login:
    connection = str(variables.get("ansible_connection", "ssh"))
    if connection.rpartition(".")[2] not in ("ssh", "smart"):
        raise ReaperError(
            f"reaper_fanout=clustershell reaches nodes over ssh, but a host's ansible_connection is {connection}"
        )

    def option(name: str) -> Any:
        return _ansible.ssh_option(name, variables)

    options = []
    key_file = option("private_key_file")
    if key_file:
        options += ["-i", os.path.abspath(os.path.expanduser(key_file))]
    if option("port"):
        options += ["-p", str(option("port"))]
    if not option("host_key_checking"):
        options += ["-o", "StrictHostKeyChecking=no"]
    for name in ("ssh_args", "ssh_common_args", "ssh_extra_args"):
        options += shlex.split(option(name) or "")

    python = str(variables.get("ansible_python_interpreter") or _ansible.default_interpreter())
    method = str(variables.get("ansible_become_method") or _ansible.default_become_method())
    sudo = f"{variables.get('ansible_become_exe', 'sudo')} -n -H -u root" if method.rpartition(".")[2] == "sudo" else ""
    return Login(
        ssh=str(option("ssh_executable")),
        options=shlex.join(options),
        user=str(option("remote_user") or ""),
        connect_timeout=float(option("timeout")),
        python=_FIND_PYTHON if python.startswith("auto") else python,
        sudo=sudo,
    )
