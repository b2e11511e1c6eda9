"""Runs a site's health check on a node, for the module node_check and the ClusterShell fan-out."""

import contextlib
import os
import signal
import subprocess
import tempfile

from .._text import decode
from .._typing import TypedDict

_MAX_OUTPUT = 4000  # bytes, from its end
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class CheckOptions(TypedDict):
    command: str
    timeout: float


class CheckReply(TypedDict):
    passed: bool
    detail: str
    output: str


def node_check(options: CheckOptions, check_mode: bool) -> CheckReply:
    if check_mode:  # NHC, for one, changes nodes' states
        return {"passed": True, "detail": "not run in check mode", "output": ""}
    # A file and not a pipe, which a child that hangs in a driver would keep open.
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(
            ["/bin/sh", "-c", options["command"]],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd="/",
            env={**os.environ, "PATH": os.environ.get("PATH", "/usr/bin") + ":" + _PATH},
            start_new_session=True,
        )
        try:
            passed = child.wait(options["timeout"]) == 0
            detail = f"exit status {child.returncode}"
        except subprocess.TimeoutExpired:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            passed, detail = False, f"it did not end within {options['timeout']:g} s"
        start = max(os.fstat(output.fileno()).st_size - _MAX_OUTPUT, 0)
        lines = [b"(%d earlier bytes are left out)" % start] if start else []
        lines += os.pread(output.fileno(), _MAX_OUTPUT, start).splitlines()
    return {"passed": passed, "detail": detail, "output": "\n".join(map(decode, lines))}
