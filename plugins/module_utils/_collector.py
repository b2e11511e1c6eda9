"""Pauses Python's search for reference cycles, which takes a third of the time in which many small objects are made."""

import contextlib
import gc
from typing import Iterator


@contextlib.contextmanager
def paused() -> Iterator[None]:
    """It also serves as a decorator. Nothing that runs under it may make cycles without end."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
