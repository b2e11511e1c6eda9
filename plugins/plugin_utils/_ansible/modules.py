"""Runs the collection's modules from an action."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase

from .options import default_interpreter


class ModuleRunner(ActionBase):  # type: ignore[misc]
    task_vars: dict[str, Any]
    _host_hangs = False

    def would_run_right_here(self) -> bool:
        """Whether a module would run on the controller, as this user and in this environment."""
        return bool(self._connection.transport == "local") and not (
            self._connection.become or any(self._task.environment or ())
        )

    def execute(self, module: str, options: Mapping[str, object]) -> dict[str, Any]:
        self._let_root_skip_become()
        # These warn about every host. The task has its own process.
        if default_interpreter() in ("auto", "auto_legacy"):
            os.environ["ANSIBLE_PYTHON_INTERPRETER"] = f"{default_interpreter()}_silent"
        try:
            return dict(self._execute_module(f"hpcops.reaper.{module}", dict(options), task_vars=self.task_vars))
        except AnsibleError as error:
            return {"unreachable" if isinstance(error, AnsibleConnectionFailure) else "failed": True, "msg": str(error)}
        except BaseException:  # the deadline has passed
            self._host_hangs = True
            raise

    def cleanup(self, force: bool = False) -> None:
        if not self._host_hangs:  # removing the module's files would hang too
            super().cleanup(force)

    def _let_root_skip_become(self) -> None:
        """Ansible calls sudo even for root, unless it was told the login's name. Only the host knows it for sure."""
        become = self._connection.become
        if not become or constants.BECOME_ALLOW_SAME_USER or self.get_become_option("become_user") != "root":
            return

        def command(module: str, shell: Any) -> str:
            escalated = type(become).build_become_command(become, module, shell)
            if shell.SHELL_FAMILY != "sh":
                return str(escalated)
            return f'if [ "$(id -u)" = 0 ]; then echo {become.success}; {module}; else {escalated}; fi'

        become.build_become_command = command
