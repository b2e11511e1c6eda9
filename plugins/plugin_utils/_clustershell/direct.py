"""Calls the nodes that need no gateway, with one ssh each.

ClusterShell would fork for each of them, and a fork of Ansible's process costs more the more hosts it holds.
subprocess starts a program without copying its parent.
"""

from __future__ import annotations

import contextlib
import fcntl
import functools
import os
import selectors
import shlex
import subprocess
import time
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ...module_utils._entry.remote import ANY_NODE
from . import wire
from .logins import Login
from .wire import Ending, News, Program

_TELL_EVERY = 0.5
_PATIENCE = 0.25  # of the timeout; then a node gets the code unasked
_EXIT_POLL = 0.005  # a process closes its output a moment before it has a status


class Call(NamedTuple):
    login: Login
    address: str
    options: Mapping[str, object]


def call_all(calls: Mapping[str, Call], program: Program, window: int, timeout: float) -> Iterator[News]:
    waiting = list(reversed(list(calls)))
    running: dict[str, _Ssh] = {}  # the oldest first
    closed: set[str] = set()
    begun: list[str] = []
    ended: dict[str, Ending] = {}
    told = time.monotonic()
    with selectors.DefaultSelector() as selector:
        while waiting or running:
            # One start a turn, so that the answers are read in time however large the window is.
            if waiting and len(running) < window:
                name = waiting.pop()
                try:
                    running[name] = _Ssh(name, calls[name], program, selector)
                    begun.append(name)
                except OSError as error:
                    ended[name] = Ending(trouble=f"ssh could not be started: {error}")
            pause = 0 if waiting and len(running) < window else _EXIT_POLL if closed else _TELL_EVERY
            for key, _ in selector.select(pause):
                if not key.data.serve(key.fd):
                    closed.add(key.data.name)
            for name in [each for each in closed if running[each].has_exited()]:
                closed.remove(name)
                ended[name] = running.pop(name).ending()
            now = time.monotonic()
            if now - told >= _TELL_EVERY:
                for ssh in running.values():
                    if now - ssh.began > timeout * _PATIENCE:  # a filter in its login may be holding its request back
                        ssh.send_code()
                for name in [each for each, ssh in running.items() if now - ssh.began > timeout]:
                    closed.discard(name)
                    ended[name] = running.pop(name).give_up(wire.too_late(timeout))
                yield begun, ended
                begun, ended, told = [], {}, now
    yield begun, ended


class _Ssh:
    def __init__(self, name: str, call: Call, program: Program, selector: selectors.BaseSelector) -> None:
        self.name, self.began = name, time.monotonic()
        self._program, self._selector = program, selector
        self._input = memoryview(program.call({ANY_NODE: call.options}))
        self._gets_code = False
        self._output, self._complaint = bytearray(), b""
        options, command = _words(call.login)
        pipe = subprocess.PIPE
        self._process = subprocess.Popen([*options, call.address, command], 0, stdin=pipe, stdout=pipe, stderr=pipe)
        streams = [each for each in (self._process.stdin, self._process.stdout, self._process.stderr) if each]
        self._open = {each.fileno(): each for each in streams}
        self._stdin, self._stdout, _ = self._open
        os.set_blocking(self._stdin, False)
        for descriptor in self._open.keys() - {self._stdin}:
            selector.register(descriptor, selectors.EVENT_READ, self)
        self._write()

    def serve(self, descriptor: int) -> bool:
        """Write or read what is ready, and return whether any stream is still open."""
        if descriptor not in self._open:
            return bool(self._open)
        if descriptor == self._stdin:
            self._write()
            return bool(self._open)
        data = os.read(descriptor, 1 << 16)
        if descriptor == self._stdout:
            self._output += data
            if self._program.request in self._output[-len(data) - len(self._program.request) :]:
                self.send_code()
        else:
            self._complaint = (self._complaint + data)[-wire.MAX_COMPLAINT :]
        if not data or len(self._output) > wire.MAX_ANSWER:
            self._close(descriptor)
            if descriptor == self._stdout and self._stdin in self._open:
                self._close(self._stdin)
        return bool(self._open)

    def send_code(self) -> None:
        if self._gets_code or self._stdin not in self._open:
            return
        self._gets_code, self._input = True, memoryview(bytes(self._input) + self._program.code)
        with contextlib.suppress(OSError, AttributeError):  # so that one write does; only Linux can, within limits
            fcntl.fcntl(self._stdin, fcntl.F_SETPIPE_SZ, len(self._input))
        self._write()

    def _write(self) -> None:
        """The node's input stays open after the call, since it may yet ask for the code."""
        try:
            self._input = self._input[os.write(self._stdin, self._input) :]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self._input = self._input[:0]
        is_watched = self._stdin in self._selector.get_map()
        if self._input and not is_watched:
            self._selector.register(self._stdin, selectors.EVENT_WRITE, self)
        elif not self._input and self._gets_code:
            self._close(self._stdin)
        elif not self._input and is_watched:
            self._selector.unregister(self._stdin)

    def has_exited(self) -> bool:
        return self._process.poll() is not None

    def ending(self) -> Ending:
        answer = self._output.partition(b"\n" + self._program.mark)[2].partition(b"\n")[0]
        return Ending(bytes(answer), self._complaint, self._process.returncode)

    def give_up(self, why: str) -> Ending:
        """A node may have answered, and hang on logging out."""
        self._process.kill()
        for descriptor in list(self._open):
            self._close(descriptor)
        return self.ending()._replace(trouble=why)

    def _close(self, descriptor: int) -> None:
        if descriptor in self._selector.get_map():
            self._selector.unregister(descriptor)
        self._open.pop(descriptor).close()


@functools.cache
def _words(login: Login) -> tuple[list[str], str]:
    """Return ssh with the options that ClusterShell gives it on a gateway, and the node's command."""
    given = [os.path.expanduser(word) for word in shlex.split(f"{login.ssh} {login.options}")]
    timeout = [f"-oConnectTimeout={int(login.connect_timeout)}"] if login.connect_timeout > 0 else []
    return [*given, "-oForwardAgent=no", "-oForwardX11=no", *timeout, "-oBatchMode=yes"], wire.command(login)
