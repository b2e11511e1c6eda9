"""Runs groups of calls side by side, each in a process of its own.

ClusterShell has one login a task, and gives a whole task up when a gateway is lost. Tasks in threads lose each other's
answers.
"""

from __future__ import annotations

import contextlib
import multiprocessing
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any

from .wire import Ending, News, Tell

_MAX_AT_ONCE = 128
_PATIENCE = 1.0

Work = Callable[[Tell], None]


class Workers:
    def __init__(self) -> None:
        self._waiting: list[tuple[Work, set[str]]] = []
        self._running: dict[Any, tuple[BaseProcess, set[str]]] = {}  # by pipe, with the hosts that have not ended

    def add(self, work: Work, hosts: Iterable[str]) -> None:
        self._waiting.append((work, set(hosts)))

    def is_busy(self) -> bool:
        return bool(self._waiting or self._running)

    def news(self) -> Iterator[News]:
        """Yield at least once a second. Work may be added meanwhile."""
        while self.is_busy():
            while self._waiting and len(self._running) < _MAX_AT_ONCE:
                self._start(*self._waiting.pop(0))
            ready = wait(list(self._running), _PATIENCE)
            yield from map(self._receive, ready) if ready else [([], {})]

    def _start(self, work: Work, hosts: set[str]) -> None:
        context = multiprocessing.get_context("fork")
        reader, writer = context.Pipe(duplex=False)

        def serve() -> None:
            for each in (reader, *self._running):  # so that this process ends when its parent has
                each.close()
            with contextlib.suppress(KeyboardInterrupt, BrokenPipeError):
                work(writer.send)

        process = context.Process(target=serve, daemon=True)
        process.start()
        writer.close()
        self._running[reader] = process, hosts

    def _receive(self, pipe: Any) -> News:
        process, hosts = self._running[pipe]
        try:
            begun, ended = pipe.recv()
        except (EOFError, OSError):
            del self._running[pipe]
            pipe.close()
            process.join()
            trouble = f"the controller's process for its call ended with status {process.exitcode}"
            return [], dict.fromkeys(hosts, Ending(trouble=trouble))
        hosts.difference_update(ended)
        return begun, ended
