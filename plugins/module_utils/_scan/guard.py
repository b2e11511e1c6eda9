"""Reads that cannot hang the caller.

Reading a process's environ or cmdline takes its memory lock, and blocks for as long as a dead file system holds that
lock. No signal handler interrupts such a read. So a forked reader does the reading. When it stalls, a fresh one takes
over the rest while the stalled one gets until the deadline, and many blocked processes share one wait.
"""

import marshal
import mmap
import os
import select
import time
from typing import Any, Callable, Dict, List, Sequence, Tuple

from .._errors import ReaperError

_BATCH = 512  # results in one message. Waking the parent for each costs up to a millisecond on a virtual machine.
_PATIENCE = 0.2  # seconds without progress before another reader takes over
_MAX_READERS = 200
_SIGKILL = 9
_CURRENT, _RELIEVED = 0, 1  # cells of the memory that a reader shares with its parent


class CallError(ReaperError):
    """A guarded call raised an exception, or its process died."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"reading the node failed: {cause}")
        self.cause = cause


def read_all(keys: Sequence[int], read: Callable[[int], Any], timeout: float) -> Tuple[Dict[int, Any], List[int]]:
    """Return ``read(key)`` for each key, and the keys whose read blocked. Results must be plain values."""
    results: Dict[int, Any] = {}
    if not keys:
        return results, []
    readers = [_Reader(keys, read)]
    stalled: List[int] = []
    deadline = float("inf")
    try:
        while True:
            running = {reader.pipe: reader for reader in readers if not reader.finished}
            if not running or (time.monotonic() > deadline and (readers[-1].finished or readers[-1].relieved)):
                break
            for pipe in select.select(list(running), [], [], _PATIENCE / 2)[0]:
                running[pipe].receive(results)
            if readers[-1].has_stalled():
                stalled.append(readers[-1].relieve())
                deadline = time.monotonic() + timeout
                rest = [key for key in keys if key not in results and key not in stalled]
                if rest and len(readers) < _MAX_READERS:
                    readers.append(_Reader(rest, read))
    finally:
        for reader in readers:
            reader.close()
    return results, [key for key in keys if key not in results]


class _Reader:
    def __init__(self, keys: Sequence[int], read: Callable[[int], Any]) -> None:
        self.finished = False
        self.relieved = False
        self._keys = keys
        self._cells = memoryview(mmap.mmap(-1, 16)).cast("q")
        self._progress = (0, time.monotonic())
        self._received = bytearray()
        self.pipe, writing_end = os.pipe()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                self._serve(read, writing_end)
            finally:
                os._exit(0)
        os.close(writing_end)

    def _serve(self, read: Callable[[int], Any], pipe: int) -> None:
        # A reader that can never exit must not hold the ssh session's streams open.
        null = os.open(os.devnull, os.O_RDWR)
        for stream in {0, 1, 2, self.pipe} - {pipe}:
            os.dup2(null, stream)
        with open(pipe, "wb") as out:

            def send(message: Any) -> None:
                data = marshal.dumps(message)
                out.write(len(data).to_bytes(4, "big") + data)
                out.flush()

            batch = {}
            try:
                for position, key in enumerate(self._keys):
                    self._cells[_CURRENT] = position
                    batch[key] = read(key)
                    if self._cells[_RELIEVED]:
                        break
                    if len(batch) == _BATCH:
                        send(batch)
                        batch = {}
                send(batch)
                send(None)
            except Exception as error:
                send(f"{type(error).__name__}: {error}")

    def receive(self, results: Dict[int, Any]) -> None:
        data = os.read(self.pipe, 1 << 16)
        if not data:
            raise CallError("its process died")
        received = self._received
        received += data
        while len(received) >= 4:
            end = 4 + int.from_bytes(received[:4], "big")
            if len(received) < end:
                break
            message = marshal.loads(received[4:end])
            del received[:end]
            if isinstance(message, str):
                raise CallError(message)
            if message is None:
                self.finished = True
            else:
                results.update(message)

    def has_stalled(self) -> bool:
        if self.finished or self.relieved:
            return False
        position, now = self._cells[_CURRENT], time.monotonic()
        if position != self._progress[0]:
            self._progress = (position, now)
        return now - self._progress[1] > _PATIENCE

    def relieve(self) -> int:
        """Tell the reader to stop after the key that it is stuck on, and return that key."""
        self.relieved = True
        self._cells[_RELIEVED] = 1
        return self._keys[self._cells[_CURRENT]]

    def close(self) -> None:
        os.close(self.pipe)
        if not self.finished:
            os.kill(self._pid, _SIGKILL)
        # Old kernels do not let SIGKILL end the wait for a memory lock, so a stalled reader is not waited for.
        try:  # noqa: SIM105
            os.waitpid(self._pid, 0 if self.finished else os.WNOHANG)
        except ChildProcessError:  # the caller ignores SIGCHLD
            pass
