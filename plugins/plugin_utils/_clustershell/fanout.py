"""Calls the core on many nodes at once through ClusterShell, with no Ansible task for each."""

from __future__ import annotations

import base64
import importlib.util
import json
import multiprocessing
import secrets
import zlib
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor

from ...module_utils._entry.remote import ANY_NODE, identity
from ...module_utils._errors import ReaperError
from .. import _bundle
from .._run.calls import Fault, Given, Module, Reply
from .._run.state import Host, Run
from . import topology
from .task import Route, Task

_MAX_ROUTES_AT_ONCE = 128


def with_gateways(hosts: Mapping[str, Host], topology_file: str) -> dict[str, Host]:
    """Give each host the addresses of its gateways. This is also the one check for ClusterShell itself."""
    if importlib.util.find_spec("ClusterShell") is None:
        raise ReaperError("reaper_fanout=clustershell needs the Python package ClusterShell on the controller")
    chains = topology.read(topology_file) if topology_file else {}
    routed = {}
    for name, host in hosts.items():
        chain = chains.get(name) or chains.get(host.address) or []
        routed[name] = host._replace(gateways=tuple(hosts[each].address if each in hosts else each for each in chain))
    return routed


class ClusterShellFanout:
    def __init__(self, run: Run, check_mode: bool) -> None:
        self._run = run
        self._check_mode = check_mode

    def __call__(
        self, module: Module[Given, Reply], options: Mapping[str, Given], timeout: float
    ) -> dict[str, Reply | Fault]:
        if not options:
            return {}
        mark = f"reaper-{secrets.token_hex(8)}:"
        # Every node gets the scan, which needs half of the code: it imports nothing late.
        sources = _bundle.core("_entry.remote", not all(each.get("summary_only") for each in options.values()))
        packed = base64.b64encode(zlib.compress(_bundle.program(sources, "").encode()))
        core = f"import base64, zlib\nexec(zlib.decompress(base64.b64decode({packed!r})))\n"
        core += f"from {_bundle.PACKAGE}._entry.remote import answer\n"
        settings, hosts = self._run.settings, self._run.hosts.some(options)
        routes: dict[Route, list[str]] = {}
        for name, host in hosts.items():
            if host.login:
                routes.setdefault(Route(host.login, host.gateways, settings.window), []).append(name)
        identities = {
            name: identity(summary["boot_id"], summary["hostname"])
            for name, summary in self._run.summaries.some(options).items()
            if not isinstance(summary, Fault)
        }
        tasks = []
        for route, names in routes.items():
            for number, (group, by_node) in enumerate(_calls(route, names, options, identities)):
                if number == 0 or route.gateways:  # a gateway loses answers when one channel carries two commands
                    tasks.append(Task(route, core, mark, timeout))
                call = f"answer{(module.name, json.dumps(by_node), self._check_mode, mark)!r}\n"
                for name in group:
                    tasks[-1].add(name, hosts[name].address, call)

        # ClusterShell has one login a task, and gives a whole task up when a gateway is lost. So each route has its
        # own task, in its own process: tasks in threads lose each other's answers.
        with ProcessPoolExecutor(min(len(tasks), _MAX_ROUTES_AT_ONCE), multiprocessing.get_context("fork")) as pool:
            return {
                name: answer if isinstance(answer, Fault) else module.reply_from(answer)
                for answers in pool.map(Task.run, tasks)
                for name, answer in answers.items()
            }


def _calls(
    route: Route, names: list[str], options: Mapping[str, Given], identities: Mapping[str, str]
) -> Iterator[tuple[list[str], dict[str, Given]]]:
    """Yield groups of hosts that get the same input: the options for any node, or those of each by its identity."""
    if route.gateways and all(name in identities for name in names):
        for at in range(0, len(names), route.window):
            group = names[at : at + route.window]
            yield group, {identities[name]: options[name] for name in group}
        return
    alike: dict[str, list[str]] = {}
    for name in names:
        alike.setdefault(json.dumps(options[name]), []).append(name)
    for group in alike.values():
        yield group, {ANY_NODE: options[group[0]]}
