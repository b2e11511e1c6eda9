"""Calls nodes through a chain of gateways: one ClusterShell task, with one login and one program."""

from __future__ import annotations

import functools
import inspect
import os
import time
from collections.abc import Mapping
from typing import Any

from ...module_utils._errors import ReaperError
from . import wire
from .logins import Login
from .topology import Chain
from .wire import Ending, Program, Tell

_GATEWAY_FAILED = os.EX_PROTOCOL
_SLACK = 5  # seconds in which a gateway's own timeout can reach the controller


class Tree:
    def __init__(self, login: Login, chain: Chain, hosts: Mapping[str, str], window: int, timeout: float) -> None:
        """``hosts`` gives each address's host."""
        self._login, self._chain, self._window, self._timeout = login, chain, window, timeout
        self._waiting = dict(hosts)
        self._answers: dict[str, bytes] = {}  # by address, as is the next
        self._complaints: dict[str, bytes] = {}
        self._ended: dict[str, Ending] = {}  # by host, until they are told
        self._last_event = 0.0

    def call_all(self, program: Program, by_node: Mapping[str, object], with_code: bool, tell: Tell) -> None:
        from ClusterShell.Event import EventHandler
        from ClusterShell.Propagation import RouteResolvingError
        from ClusterShell.Task import task_self, task_terminate

        self._mark, self._with_code, self._tell = program.mark, with_code, tell
        handler = EventHandler()
        vars(handler).update(ev_read=self._on_read, ev_hup=self._on_hup, ev_timer=self._on_timer)
        task, breakdown = task_self(), ""
        try:
            nodes = self._configure(task)
            worker = task.shell(
                wire.command(self._login), nodes=nodes, handler=handler, timeout=self._timeout, tree=True
            )
            worker.write(program.call_with_code(by_node) if with_code else program.call(by_node))
            worker.set_write_eof()
            task.timer(1, handler, interval=1, autoclose=True)
            self._last_event = time.monotonic()
            task.resume()
        except RouteResolvingError:  # its own text names a node, which is not at fault
            breakdown = "it cannot be reached, or has hung up"
        except Exception as error:  # whatever it was, another gateway may do better
            breakdown = str(error) or type(error).__name__
        for address in list(self._waiting):
            self._end(address, self._lost(breakdown) if breakdown else Ending(trouble=wire.too_late(self._timeout)))
        tell(([], self._ended))
        task_terminate()

    def _configure(self, task: Any) -> Any:
        """Return the nodes."""
        from ClusterShell.NodeSet import NodeSet
        from ClusterShell.Topology import TopologyGraph
        from ClusterShell.Worker import Worker
        from ClusterShell.Worker.Ssh import WorkerSsh

        # ClusterShell inspects its handler for every line that it reads, which doubles its cost. This process is ours.
        Worker.getfullargspec = functools.cache(inspect.getfullargspec)
        login = self._login
        info = {"ssh_path": login.ssh, "ssh_options": login.options, "ssh_user": None}
        for name, value in {**info, "fanout": self._window, "connect_timeout": login.connect_timeout}.items():
            task.set_info(name, value)
        defaults = {"stderr": True, "stdout_msgtree": False, "stderr_msgtree": False, "auto_tree": True}
        for name, default in {**defaults, "distant_worker": WorkerSsh}.items():
            task.set_default(name, default)
        # ClusterShell would look on gateways for a program with the name of the controller's Python.
        os.environ.setdefault("CLUSTERSHELL_GW_PYTHON_EXECUTABLE", "python3")
        levels = [NodeSet(each) for each in ("reaper-controller", *self._chain, ",".join(self._waiting))]
        graph = TopologyGraph()
        for source, destination in zip(levels, levels[1:]):
            graph.add_route(source, destination)
        task.topology = graph.to_tree(str(levels[0]))
        return levels[-1].copy()

    def _on_read(self, worker: Any, node: Any, sname: str, msg: bytes) -> None:
        if sname == "stderr":
            self._complaints[str(node)] = (self._complaints.get(str(node), b"") + b" " + msg)[-wire.MAX_COMPLAINT :]
        elif msg.startswith(self._mark):
            self._answers[str(node)] = msg[len(self._mark) :]

    def _on_hup(self, worker: Any, node: Any, rc: int) -> None:
        self._last_event = time.monotonic()
        if str(node) in self._waiting:
            ending = Ending(status=rc, lacks_code=rc == wire.NO_CODE and not self._with_code)
            self._end(str(node), self._lost("it hung up") if rc == _GATEWAY_FAILED else ending)

    def _on_timer(self, timer: Any) -> None:
        # A gateway does not say which nodes it has begun with, until all that are left fit in its window.
        begun = list(self._waiting.values()) if len(self._waiting) <= self._window else []
        self._tell((begun, self._ended))
        self._ended = {}
        # A gateway times its nodes out, but nothing else times a gateway out.
        if time.monotonic() - self._last_event > self._timeout + _SLACK:
            raise ReaperError(wire.too_late(self._timeout))

    def _lost(self, cause: str) -> Ending:
        return Ending(trouble=f"the gateway {' > '.join(self._chain)} failed: {cause}", gateway_is_lost=True)

    def _end(self, address: str, ending: Ending) -> None:
        answer, complaint = self._answers.pop(address, b""), self._complaints.pop(address, b"")
        self._ended[self._waiting.pop(address)] = ending._replace(answer=answer, complaint=complaint)
