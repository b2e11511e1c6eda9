"""Interrupts work that takes too long."""

import contextlib
import signal
from typing import Iterator


class OverdueError(BaseException):
    """No Exception, so that the interrupted code cannot catch it by accident."""


@contextlib.contextmanager
def deadline(seconds: float, of_cpu: bool = False) -> Iterator[None]:
    """Raise OverdueError inside the block after so long. This works only in the main thread."""
    timer, number = (signal.ITIMER_PROF, signal.SIGPROF) if of_cpu else (signal.ITIMER_REAL, signal.SIGALRM)

    def interrupt(_number: int, _frame: object) -> None:
        raise OverdueError

    before = signal.signal(number, interrupt)
    try:
        signal.setitimer(timer, seconds)
        try:
            yield
        finally:
            signal.setitimer(timer, 0)
    finally:
        signal.signal(number, before)
