"""Ansible's settings for logins."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.plugins.loader import become_loader, connection_loader

from ...module_utils._errors import ReaperError


class PluginOptions:
    """The options of the ssh or the sudo plugin, from all the places in which Ansible looks, with its precedence."""

    def __init__(self, name: str) -> None:
        self._type, loader = ("connection", connection_loader) if name == "ssh" else ("become", become_loader)
        self._name = name
        loader.get(name, class_only=True)  # which defines its options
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
