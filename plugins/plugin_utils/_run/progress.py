"""Tells a person who watches a long step how many nodes are done, and which are slow."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Collection, Iterable

from ...module_utils._hostlist import fold
from ...module_utils._text import printable, shorten

EVERY = 5.0  # seconds between lines; a node that takes longer is slow


class Progress:
    def __init__(self, step: str, show: Callable[[str], None], clock: Callable[[], float] = time.monotonic) -> None:
        self._step, self._show, self._clock = step, show, clock
        self.expect(0)

    def expect(self, nodes: int) -> None:
        self._total, self._done, self._shown_at = nodes, 0, self._clock()
        self._began: dict[str, float] = {}

    def update(self, begun: Iterable[str] = (), ended: Collection[str] = ()) -> None:
        """Take note of these hosts, and show a line if one is due."""
        now = self._clock()
        for name in begun:
            self._began.setdefault(name, now)
        for name in ended:
            self._began.pop(name, None)
        self._done += len(ended)
        if now - self._shown_at >= EVERY and self._done < self._total:
            self._shown_at = now
            self._show(self._line(now))

    def _line(self, now: float) -> str:
        line = f"{self._step}: {self._done:,} of {self._total:,} nodes done"
        slow = {name: now - began for name, began in self._began.items() if now - began >= EVERY}
        return f"{line}; slow: {shorten(printable(fold(slow)), 60)} ({max(slow.values()):.0f} s)" if slow else line


class Watch:
    """The progress of a step that is a task for each host. Ansible tells a callback nothing while a slow host hangs."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show
        self._lock = threading.Lock()
        self._progress: Progress | None = None
        self._begun = 0

    def begin(self, step: str, host: str, hosts: int) -> None:
        with self._lock:
            if self._progress is None:
                self._progress = Progress(step, self._show_if_for_each_host)
                self._progress.expect(hosts)
                self._tick_later(self._progress)
            self._begun += 1
            self._progress.update(begun=[host])

    def end(self, host: str) -> None:
        with self._lock:
            if self._progress:
                self._progress.update(ended=[host])

    def stop(self) -> None:
        with self._lock:
            self._progress, self._begun = None, 0

    def _show_if_for_each_host(self, line: str) -> None:
        if self._begun > 1:  # a task that runs once shows its own
            self._show(line)

    def _tick_later(self, progress: Progress) -> None:
        timer = threading.Timer(1, self._tick, [progress])
        timer.daemon = True
        timer.start()

    def _tick(self, progress: Progress) -> None:
        with self._lock:
            if progress is self._progress:
                progress.update()
                self._tick_later(progress)
