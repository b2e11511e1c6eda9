"""Runs the clients of container and service managers: all at once, under one deadline, and each as its owner."""

import contextlib
import os
import select
import signal
import time
from typing import Dict, List, Mapping, NamedTuple, Optional, Sequence

from .._text import decode, shorten

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/snap/bin"
_MAX_OUTPUT = 32 << 20
_NOT_RUN = 127


class Call(NamedTuple):
    argv: Sequence[str]
    uid: int
    groups: Sequence[int]  # the primary one first
    environment: Mapping[str, str]


class Answer(NamedTuple):
    status: Optional[int]  # None if it did not end in time
    output: str
    errors: str

    @property
    def complaint(self) -> str:
        return shorten(decode(" ".join(self.errors.split()).encode()), 200) or f"exit status {self.status}"


def run_all(calls: Sequence[Call], timeout: float) -> List[Answer]:
    deadline = time.monotonic() + timeout
    clients: List[_Client] = []
    try:
        for call in calls:
            clients.append(_Client(call))
        while sum(not client.has_ended() for client in clients) and time.monotonic() < deadline:
            waiting = select.poll()
            for pipe in (pipe for client in clients for pipe in client.open_pipes):
                waiting.register(pipe, select.POLLIN)
            waiting.poll(10)
    finally:
        answers = [client.close() for client in clients]
    return answers


class _Client:
    """Not subprocess, which waits for the exec: a user can stop their own process before it gets there."""

    def __init__(self, call: Call) -> None:
        pipes = [os.pipe(), os.pipe()]
        self._pid = os.fork()
        if self._pid == 0:
            try:
                _become(call, [writing_end for _, writing_end in pipes])
            except OSError as error:
                os.write(2, f"cannot run {call.argv[0]}: {error.strerror}".encode())
            finally:
                os._exit(_NOT_RUN)
        for reading_end, writing_end in pipes:
            os.close(writing_end)
            os.set_blocking(reading_end, False)
        self._status: Optional[int] = None
        self._received: Dict[int, bytearray] = {reading_end: bytearray() for reading_end, _ in pipes}
        self.open_pipes = list(self._received)

    def has_ended(self) -> bool:
        """The end of its output is no sign of that: a helper that it has left may keep the pipes open."""
        if self._status is None:
            try:
                pid, status = os.waitpid(self._pid, os.WNOHANG)
            except ChildProcessError:  # the caller ignores SIGCHLD, so only the output can tell how it went
                pid, status = self._pid, 0
            if pid:
                self._status = os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)
        for pipe in list(self.open_pipes):
            with contextlib.suppress(BlockingIOError):
                while pipe in self.open_pipes:
                    data = os.read(pipe, 1 << 16)
                    self._received[pipe] += data
                    if not data or len(self._received[pipe]) > _MAX_OUTPUT:
                        self.open_pipes.remove(pipe)
        return self._status is not None

    def close(self) -> Answer:
        if self._status is None:  # it has not been reaped, so its pid is still its own
            for kill in (os.kill, os.killpg):
                with contextlib.suppress(OSError):
                    kill(self._pid, signal.SIGKILL)
        for pipe in self._received:
            os.close(pipe)
        output, errors = (each.decode(errors="replace") for each in self._received.values())
        if any(len(each) > _MAX_OUTPUT for each in self._received.values()):
            return Answer(1, "", f"it printed more than {_MAX_OUTPUT >> 20} MiB")
        return Answer(self._status, output, errors)


def _become(call: Call, outputs: Sequence[int]) -> None:
    os.setsid()
    for stream, descriptor in enumerate((os.open(os.devnull, os.O_RDONLY), *outputs)):
        os.dup2(descriptor, stream)
    os.closerange(3, max(map(int, os.listdir("/proc/self/fd"))) + 1)
    os.chdir("/")
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if call.uid != os.geteuid():
        os.setgroups(call.groups)
        os.setgid(call.groups[0])
        os.setuid(call.uid)
    os.execvpe(call.argv[0], list(call.argv), {**call.environment, "PATH": PATH, "LC_ALL": "C"})
