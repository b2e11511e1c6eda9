"""What goes to a node and what comes back: the command, the program on its standard input, and the answer."""

from __future__ import annotations

import base64
import hashlib
import json
import secrets
import shlex
import sys
import zlib
from collections.abc import Mapping
from typing import Callable, NamedTuple

from .. import _bundle
from .._run.calls import UNREACHABLE, Fault
from .._run.remedies import with_remedy
from .logins import Login

MAX_ANSWER = 256 << 20
MAX_COMPLAINT = 300  # bytes, from its end
_SSH_FAILED = 255
_ONLY_SUDO = "ClusterShell can become root only with sudo: log in as root, or set reaper_fanout=ansible"
# All answers have the same keys. Shared, they take far less memory, here and in the run's state.
_DECODER = json.JSONDecoder(object_pairs_hook=lambda pairs: {sys.intern(key): value for key, value in pairs})
NO_CODE = 75  # the status of a node that has asked for the code and got none
_SENT = f"exec(zlib.decompress(sys.stdin.buffer.read() or sys.exit({NO_CODE})))"
# Whoever may have written the file, what has this digest is the controller's own code.
_INSTALLED = """import hashlib
PATH = {!r}
try:
    TEXT = open(PATH, "rb").read()
except OSError:
    TEXT = b""
if hashlib.sha256(TEXT).hexdigest() == {!r}:
    {}
else:
    print("\\n{}", flush=True)
    {}"""
_ANSWER = f"from {_bundle.PACKAGE}._entry.remote import answer"


class Ending(NamedTuple):
    """How one node's call ended."""

    answer: bytes = b""
    complaint: bytes = b""  # its standard error
    status: int | None = None
    trouble: str = ""  # why there is no status
    gateway_is_lost: bool = False
    lacks_code: bool = False  # so it has done nothing

    def result(self) -> dict[str, object] | Fault:
        """Return the module's result, or why there is none."""
        if self.answer:
            return _unpack(self.answer)
        if self.trouble:
            return Fault(self.trouble, UNREACHABLE) if self.gateway_is_lost else Fault(self.trouble)
        complaint = with_remedy(" ".join(self.complaint.decode(errors="replace").split()))
        if self.status == _SSH_FAILED:
            return Fault(complaint or "ssh failed", UNREACHABLE)
        return Fault(complaint or f"it exited with status {self.status} and no answer")


News = tuple[list[str], dict[str, Ending]]  # the hosts whose calls have begun, and those whose calls have ended
Tell = Callable[[News], None]


class Program:
    """A call of one module, on one line. The node answers on a line that starts with ``mark``.

    A node on which ``setup`` has installed this very core runs that. Any other asks for the ``code``, which follows.
    """

    def __init__(self, module: str, check_mode: bool, only_scans: bool) -> None:
        self._module, self._check_mode, self.only_scans = module, check_mode, only_scans
        self.mark = f"reaper-{secrets.token_hex(8)}:".encode()
        self.request = self.mark[:-1] + b"?"  # the line with which a node asks
        # Every node gets the scan, which needs half of the code: it imports nothing late.
        sources = _bundle.core("_entry.remote", late_imports=not only_scans, docstrings=False)
        self.code = zlib.compress(_bundle.program(sources, "").encode())
        core = _bundle.installed_core()
        digest = hashlib.sha256(core.text.encode()).hexdigest()
        self._start = _INSTALLED.format(core.path, digest, _bundle.START, self.request.decode(), _SENT)

    def call(self, by_node: Mapping[str, object]) -> bytes:
        return self._line(self._start, by_node)

    def call_with_code(self, by_node: Mapping[str, object]) -> bytes:
        return self._line(_SENT, by_node) + self.code

    def _line(self, start: str, by_node: Mapping[str, object]) -> bytes:
        call = (self._module, json.dumps(by_node), self._check_mode, self.mark.decode())
        return f"import sys, zlib; exec({start!r}); {_ANSWER}; answer{call!r}\n".encode()


def command(login: Login) -> str:
    python = f"{login.python} -E -s -c 'import sys; exec(sys.stdin.buffer.readline())'"
    script = f"exec {python}"
    if login.become:
        escalate = f"exec {login.sudo} {python}" if login.sudo else f"echo {_ONLY_SUDO} >&2; exit 1"
        script = f'if [ "$(id -u)" = 0 ]; then {script}; else {escalate}; fi'
    # Python imports from its directory, so leave the login's home. sh, because the login shell may be csh.
    # sh outlives Python, or ssh would give a killed Python the status of a lost connection.
    return "sh -c " + shlex.quote(f"cd /; ({script}); exit $?")


def too_late(timeout: float) -> str:
    return f"no answer within {timeout:g} s"


def _unpack(answer: bytes) -> dict[str, object] | Fault:
    unpacker, text = zlib.decompressobj(), b""
    try:
        text = unpacker.decompress(base64.b64decode(answer.strip(), validate=True), MAX_ANSWER)
        result = _DECODER.decode(text.decode())
    except (zlib.error, ValueError):
        result = None
    if max(len(answer), len(text)) >= MAX_ANSWER:
        return Fault(f"its answer is larger than {MAX_ANSWER >> 20} MiB")
    return result if isinstance(result, dict) and unpacker.eof else Fault("its answer was garbled")
