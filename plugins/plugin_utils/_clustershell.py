"""Calls the core on many nodes at once through ClusterShell, with no Ansible task for each."""

from __future__ import annotations

import base64
import binascii
import importlib.util
import json
import os
import secrets
import shlex
import threading
import time
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..module_utils._errors import ReaperError
from . import _bundle, _topology
from ._logins import Login
from ._run import Reply, Run, fault, from_result

_SSH_FAILED, _GATEWAY_FAILED = 255, os.EX_PROTOCOL
_MAX_ANSWER = 256 << 20
_SLACK = 5  # seconds in which a gateway's own timeout can reach the controller


class _Route(NamedTuple):
    login: Login
    gateways: tuple[str, ...]


def add_routes(hosts: Mapping[str, dict[str, Any]], topology: str) -> None:
    """Give each host the addresses of its gateways. This is also the one check for ClusterShell itself."""
    if importlib.util.find_spec("ClusterShell") is None:
        raise ReaperError("reaper_fanout=clustershell needs the Python package ClusterShell on the controller")
    chains = _topology.read(topology) if topology else {}
    for name, host in hosts.items():
        chain = chains.get(name) or chains.get(host["address"]) or []
        host["gateways"] = [hosts[gateway]["address"] if gateway in hosts else gateway for gateway in chain]


class ClusterShellFanout:
    def __init__(self, run: Run, check_mode: bool) -> None:
        self._run = run
        self._check_mode = check_mode

    def __call__(self, module: str, options: Mapping[str, dict[str, Any]], timeout: float) -> dict[str, Reply]:
        # ClusterShell would look on gateways for a program with the name of the controller's Python.
        os.environ.setdefault("CLUSTERSHELL_GW_PYTHON_EXECUTABLE", "python3")
        mark = f"reaper-{secrets.token_hex(8)}:"
        packed = base64.b64encode(zlib.compress(_bundle.program(_bundle.core("_remote"), "").encode()))
        core = f"import base64, zlib\nexec(zlib.decompress(base64.b64decode({packed!r})))\n".encode()
        calls: dict[_Route, dict[bytes, dict[str, list[str]]]] = {}
        for name, host in self._run.rows("hosts", list(options)).items() if options else ():
            call = f"from {_bundle.PACKAGE}._remote import answer\nanswer{(module, json.dumps(options[name]), self._check_mode, mark)!r}\n"
            route = _Route(Login(*host["ssh"]), tuple(host["gateways"]))
            calls.setdefault(route, {}).setdefault(call.encode(), {}).setdefault(host["address"], []).append(name)

        # ClusterShell has one login a task, and gives a whole task up when a gateway is lost. So each route has its own.
        settings = self._run.settings
        trips = [
            _Trip(route, core, calls[route], mark, timeout, settings["become"], int(settings["window"]))
            for route in calls
        ]
        for trip in trips:
            trip.start()
        for trip in trips:
            trip.join()
        return {name: reply for trip in trips for name, reply in trip.replies().items()}


class _Trip(threading.Thread):
    """All calls that share a route. It is also the handler of ClusterShell's events for them."""

    def __init__(
        self,
        route: _Route,
        core: bytes,
        calls: Mapping[bytes, Mapping[str, list[str]]],
        mark: str,
        timeout: float,
        become: bool,
        window: int,
    ) -> None:
        super().__init__(daemon=True)
        self._route, self._core, self._calls, self._mark = route, core, calls, mark.encode()
        self._timeout, self._become, self._window = timeout, become, window
        self._answers: dict[str, bytes] = {}
        self._complaints: dict[str, bytes] = {}
        self._statuses: dict[str, int] = {}
        self._breakdown = ""
        self._last_event = time.monotonic()

    def run(self) -> None:
        from ClusterShell.Task import task_self, task_terminate

        task = task_self()
        try:
            self._configure(task)
            handler = self._handler()
            for call, addresses in self._calls.items():
                worker = task.shell(self._command(), nodes=",".join(addresses), handler=handler, timeout=self._timeout)
                worker.write(self._core + call)
                worker.set_write_eof()
            task.timer(1, handler, interval=1, autoclose=True)
            task.resume()
        except Exception as error:  # whatever it was, the other routes go on
            self._breakdown = str(error) or type(error).__name__
        finally:
            task_terminate()

    def _configure(self, task: Any) -> None:
        from ClusterShell.NodeSet import NodeSet
        from ClusterShell.Topology import TopologyGraph
        from ClusterShell.Worker.Ssh import WorkerSsh

        login = self._route.login
        info = {"ssh_path": login.ssh, "ssh_options": login.options, "ssh_user": login.user, "fanout": self._window}
        for name, value in {**info, "connect_timeout": login.connect_timeout}.items():
            task.set_info(name, value)
        defaults = {"stderr": True, "stdout_msgtree": False, "stderr_msgtree": False, "auto_tree": False}
        for name, default in {**defaults, "distant_worker": WorkerSsh}.items():
            task.set_default(name, default)
        if self._route.gateways:
            leaves = ",".join(address for addresses in self._calls.values() for address in addresses)
            levels = [NodeSet(each) for each in ("reaper-controller", *self._route.gateways, leaves)]
            graph = TopologyGraph()
            for source, destination in zip(levels, levels[1:]):
                graph.add_route(source, destination)
            task.topology = graph.to_tree(str(levels[0]))
            task.set_default("auto_tree", True)

    def _command(self) -> str:
        login = self._route.login
        script = f"exec {login.python} -E -s -"
        if self._become:
            escalate = (
                f"exec {login.sudo} {login.python} -E -s -" if login.sudo else "echo only sudo is supported >&2; exit 1"
            )
            script = f'if [ "$(id -u)" = 0 ]; then {script}; else {escalate}; fi'
        # Python imports from its directory, so leave the login's home. sh, because the login shell may be csh.
        return "sh -c " + shlex.quote(f"cd /; {script}")

    def _handler(self) -> Any:
        from ClusterShell.Event import EventHandler

        events = {"ev_read": self._on_read, "ev_hup": self._on_hup, "ev_timer": self._on_timer}
        handler = EventHandler()
        vars(handler).update(events)
        return handler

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

    def replies(self) -> dict[str, Reply]:
        return {
            name: self._reply(address)
            for addresses in self._calls.values()
            for address, names in addresses.items()
            for name in names
        }

    def _reply(self, address: str) -> Reply:
        status = self._statuses.get(address)
        complaint = self._complaints.get(address, b"").decode(errors="replace").strip()
        if address in self._answers:
            try:
                packed = base64.b64decode(self._answers[address].strip(), validate=True)
                unpacker = zlib.decompressobj()
                result = json.loads(unpacker.decompress(packed, _MAX_ANSWER))
            except (binascii.Error, zlib.error, ValueError):
                result = None
            return (
                from_result(result)
                if isinstance(result, dict) and unpacker.eof
                else fault("failed", "its answer was garbled")
            )
        if self._route.gateways and (status == _GATEWAY_FAILED or (status is None and self._breakdown)):
            return fault(
                "unreachable",
                f"the gateway {' > '.join(self._route.gateways)} failed: {self._breakdown or 'it hung up'}",
            )
        if status is None:
            return fault("failed", self._breakdown or f"no answer within {self._timeout:g} s")
        if status == _SSH_FAILED:
            return fault("unreachable", complaint or "ssh failed")
        return fault("failed", complaint or f"it exited with status {status} and no answer")
