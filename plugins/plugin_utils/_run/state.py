"""One run of a playbook: its settings, its hosts, and what each step found."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from ...module_utils._errors import ReaperError
from .._settings.table import Settings
from .store import Store

Reply = dict[str, Any]  # a module's result; or a "fault", "unreachable" or "failed", with its "msg"
# Calls a module on the scheduler's host.
Ask = Callable[[str, dict[str, Any]], Reply]
# Calls a module on nodes, with options by host, and waits at most so many seconds for each.
Fanout = Callable[[str, Mapping[str, dict[str, Any]], float], dict[str, Reply]]

_ANSIBLES_OWN = ("invocation", "ansible_facts", "deprecations", "exception", "failed", "msg")


def fault(kind: str, message: str) -> Reply:
    return {"fault": kind, "msg": message}


def from_result(result: Mapping[str, Any]) -> Reply:
    """A module that fails over survivors, or over single nodes, has still answered."""
    if result.get("unreachable"):
        return fault("unreachable", str(result.get("msg")))
    if result.get("failed") and "survivors" not in result and "nodes" not in result:
        return fault("failed", " ".join(str(result.get(key) or "") for key in ("msg", "module_stderr")).strip())
    return {key: value for key, value in result.items() if key not in _ANSIBLES_OWN and not key.startswith("_")}


class Run:
    """The store's tables, by host: ``hosts``, ``summary``, ``triaged``, ``judged``, ``killed``, ``service``."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def begin(self, profiles: list[Settings], hosts: Mapping[str, Mapping[str, Any]], check_mode: bool) -> None:
        """Each host names the ``profile`` that holds its settings. The first profile serves for the run as a whole."""
        self.store.clear()
        self.store.put("hosts", hosts)
        self.note(profiles=profiles, scheduler=profiles[0]["scheduler"], started=time.time(), check_mode=check_mode)

    def note(self, **values: Any) -> None:
        self.store.put("run", values)
        self.__dict__.pop("notes", None)

    @cached_property
    def notes(self) -> dict[str, Any]:
        notes = self.store.all("run")
        if not notes:
            raise ReaperError("this role must follow hpcops.reaper.scan in the same playbook")
        return notes

    @property
    def settings(self) -> Settings:
        settings: Settings = self.notes["profiles"][0]
        return settings

    def settings_of(self, host: Mapping[str, Any]) -> Settings:
        settings: Settings = self.notes["profiles"][host["profile"]]
        return settings

    def rows(self, table: str, names: list[str]) -> dict[str, Any]:
        rows = {names[0]: self.store.get(table, names[0])} if len(names) == 1 else self.store.all(table)
        return {name: rows[name] for name in names if rows.get(name) is not None}

    def scheduler_options(self) -> dict[str, Any]:
        options = {"path": self.settings["scheduler_path"], "timeout": self.settings["scheduler_timeout"]}
        return {**options, "scheduler": self.notes["scheduler"]} if self.notes["scheduler"] else options

    def kill_timeout(self) -> float:
        return float(
            max(each["grace"] + each["settle"] for each in self.notes["profiles"]) + self.settings["node_timeout"]
        )
