"""Calls the history's modules where the history is, with a deadline."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ...module_utils._deadline import OverdueError, deadline
from ...module_utils._entry import history
from ...module_utils._errors import ReaperError
from ...module_utils._scan import guard
from .._run.calls import Ask, Fault, Given, Module, Reply
from .._settings.table import Settings

INFO: Module[history.InfoOptions, history.InfoReply] = Module("history_info")
UPDATE: Module[history.UpdateOptions, history.UpdateReply] = Module("history_update")
OVERDUE = "overdue"  # a kind of Fault
_CONTROLLER = "localhost"
_FUNCTIONS: dict[str, Callable[[Any], Mapping[str, object]]] = {
    INFO.name: history.history_info,
    UPDATE.name: history.history_update,
}


class HistoryClient:
    def __init__(self, settings: Settings, ask: Ask, delegate: str | None) -> None:
        """``ask`` calls a module on ``delegate``."""
        self._settings = settings
        self._ask = ask
        self._delegate = delegate

    def update(self, request: history.Request) -> history.UpdateReply | Fault:
        return self.call(UPDATE, history.pack({**request, "path": self._settings.history}))

    def call(self, module: Module[Given, Reply], options: Given) -> Reply | Fault:
        host, timeout = self._settings.history_host, self._settings.node_timeout
        overdue = Fault(f"the history on {host} gave no answer within {timeout:g} s (reaper_node_timeout)", OVERDUE)
        if host == _CONTROLLER:
            return _call_here(module, options, timeout) or overdue
        if host != self._delegate:
            return Fault(f"the history is on {host}, but this task runs on {self._delegate}")
        try:
            with deadline(timeout):
                reply = self._ask(module, options)
        except OverdueError:
            return overdue
        return reply._replace(message=f"{host}: {reply.message}") if isinstance(reply, Fault) else reply


def _call_here(module: Module[Given, Reply], options: Given, timeout: float) -> Reply | Fault | None:
    """In a process of its own, because nothing interrupts a read from a home directory whose server is down."""

    def attempt(_key: int) -> Mapping[str, object]:
        try:
            return _FUNCTIONS[module.name](options)
        except ReaperError as error:
            return error.as_result()

    try:
        results, _ = guard.read_all([0], attempt, timeout)
    except (OSError, ReaperError) as error:
        return Fault(f"the history failed: {getattr(error, 'cause', error)}")
    return module.reply_from(results[0]) if results else None
