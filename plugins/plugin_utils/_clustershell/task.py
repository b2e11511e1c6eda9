"""One ClusterShell task: a program sent to all the nodes that share a login and a chain of gateways."""

from __future__ import annotations

import base64
import json
import os
import shlex
import time
import zlib
from typing import Any, NamedTuple, Union

from ...module_utils._errors import ReaperError
from .._run.calls import UNREACHABLE, Fault
from .._run.remedies import with_remedy
from .logins import Login

_SSH_FAILED, _GATEWAY_FAILED = 255, os.EX_PROTOCOL
_MAX_ANSWER = 256 << 20
_ONLY_SUDO = "ClusterShell can become root only with sudo: log in as root, or set reaper_fanout=ansible"
_SLACK = 5  # seconds in which a gateway's own timeout can reach the controller


Answer = Union[dict[str, object], Fault]  # a module's result, or why there is none


class Route(NamedTuple):
    login: Login
    gateways: tuple[str, ...]
    window: int


class Task:
    def __init__(self, route: Route, core: str, mark: str, timeout: float) -> None:
        """Each node gets ``core`` and then its call, and answers on a line that starts with ``mark``."""
        self._route, self._core, self._mark, self._timeout = route, core, mark.encode(), timeout
        self._addresses: dict[str, str] = {}  # by host
        self._calls: dict[str, str] = {}  # by address, as are the next three
        self._answers: dict[str, bytes] = {}
        self._complaints: dict[str, bytes] = {}
        self._statuses: dict[str, int] = {}
        self._breakdown = ""
        self._last_event = 0.0

    def add(self, host: str, address: str, call: str) -> None:
        """Of two hosts at one address, only the first is called: their calls might differ."""
        self._addresses[host] = "" if address in self._calls else address
        self._calls.setdefault(address, call)

    def run(self) -> dict[str, Answer]:
        from ClusterShell.Event import EventHandler
        from ClusterShell.Task import task_self, task_terminate

        handler = EventHandler()
        vars(handler).update(ev_read=self._on_read, ev_hup=self._on_hup, ev_timer=self._on_timer)
        batches: dict[str, list[str]] = {}
        for address, call in self._calls.items():
            batches.setdefault(call, []).append(address)
        task = task_self()
        try:
            self._configure(task)
            common = {"handler": handler, "timeout": self._timeout, "tree": bool(self._route.gateways)}
            for call, addresses in batches.items():
                worker = task.shell(self._command(), nodes=",".join(addresses), **common)
                worker.write((self._core + call).encode())
                worker.set_write_eof()
            task.timer(1, handler, interval=1, autoclose=True)
            self._last_event = time.monotonic()
            task.resume()
        except Exception as error:  # whatever it was, the other routes go on
            self._breakdown = str(error) or type(error).__name__
        replies = {host: self._reply(address) for host, address in self._addresses.items()}
        task_terminate()
        return replies

    def _configure(self, task: Any) -> None:
        from ClusterShell.NodeSet import NodeSet
        from ClusterShell.Topology import TopologyGraph
        from ClusterShell.Worker.Ssh import WorkerSsh

        login = self._route.login
        info = {"ssh_path": login.ssh, "ssh_options": login.options, "ssh_user": None}
        for name, value in {**info, "fanout": self._route.window, "connect_timeout": login.connect_timeout}.items():
            task.set_info(name, value)
        defaults = {"stderr": True, "stdout_msgtree": False, "stderr_msgtree": False, "auto_tree": True}
        for name, default in {**defaults, "distant_worker": WorkerSsh}.items():
            task.set_default(name, default)
        if self._route.gateways:
            # ClusterShell would look on gateways for a program with the name of the controller's Python.
            os.environ.setdefault("CLUSTERSHELL_GW_PYTHON_EXECUTABLE", "python3")
            levels = [NodeSet(each) for each in ("reaper-controller", *self._route.gateways, ",".join(self._calls))]
            graph = TopologyGraph()
            for source, destination in zip(levels, levels[1:]):
                graph.add_route(source, destination)
            task.topology = graph.to_tree(str(levels[0]))

    def _command(self) -> str:
        login = self._route.login
        python = f"{login.python} -E -s -"
        script = f"exec {python}"
        if login.become:
            escalate = f"exec {login.sudo} {python}" if login.sudo else f"echo {_ONLY_SUDO} >&2; exit 1"
            script = f'if [ "$(id -u)" = 0 ]; then {script}; else {escalate}; fi'
        # Python imports from its directory, so leave the login's home. sh, because the login shell may be csh.
        # sh outlives Python, or ssh would give a killed Python the status of a lost connection.
        return "sh -c " + shlex.quote(f"cd /; ({script}); exit $?")

    def _on_read(self, worker: Any, node: Any, sname: str, msg: bytes) -> None:
        if sname == "stderr":
            self._complaints[str(node)] = (self._complaints.get(str(node), b"") + b" " + msg)[-300:]
        elif msg.startswith(self._mark):
            self._answers[str(node)] = msg[len(self._mark) :]

    def _on_hup(self, worker: Any, node: Any, rc: int) -> None:
        self._statuses[str(node)] = rc
        self._last_event = time.monotonic()

    def _on_timer(self, timer: Any) -> None:
        """A gateway times its nodes out, but nothing else times a gateway out."""
        if self._route.gateways and time.monotonic() - self._last_event > self._timeout + _SLACK:
            raise ReaperError(f"no answer within {self._timeout:g} s")

    def _reply(self, address: str) -> Answer:
        if not address:
            return Fault("another host of the inventory has the same address")
        if address in self._answers:
            return _unpack(self._answers[address])
        status = self._statuses.get(address)
        complaint = with_remedy(self._complaints.get(address, b"").decode(errors="replace").strip())
        if self._route.gateways and (status == _GATEWAY_FAILED or (status is None and self._breakdown)):
            cause = self._breakdown or "it hung up"
            return Fault(f"the gateway {' > '.join(self._route.gateways)} failed: {cause}", UNREACHABLE)
        if status is None:
            return Fault(self._breakdown or f"no answer within {self._timeout:g} s")
        if status == _SSH_FAILED:
            return Fault(complaint or "ssh failed", UNREACHABLE)
        return Fault(complaint or f"it exited with status {status} and no answer")


def _unpack(answer: bytes) -> Answer:
    unpacker = zlib.decompressobj()
    try:
        result = json.loads(unpacker.decompress(base64.b64decode(answer.strip(), validate=True), _MAX_ANSWER))
    except (zlib.error, ValueError):
        result = None
    return result if isinstance(result, dict) and unpacker.eof else Fault("its answer was garbled")
