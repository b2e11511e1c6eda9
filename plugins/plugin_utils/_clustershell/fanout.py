"""Calls the core on many nodes at once, with no Ansible task for each."""

from __future__ import annotations

import importlib.util
import json
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache, partial
from typing import NamedTuple

from ...module_utils._entry.remote import ANY_NODE, IS_REPEATED, identity
from ...module_utils._errors import ReaperError
from .._run.calls import Fault, Given, Module, Reply
from .._run.progress import Progress
from .._run.state import Host, Run
from . import direct, topology
from .logins import Login
from .topology import Chain
from .tree import Tree
from .wire import Ending, News, Program, Tell
from .workers import Workers

_SAME_ADDRESS = Ending(trouble="another host of the inventory has the same address")
_SAMPLE, _SAMPLE_TIME = 8, 5  # nodes, and seconds


def with_gateways(hosts: Mapping[str, Host], topology_file: str) -> dict[str, Host]:
    """Give each host the chains that lead to it, by their addresses. This is also the one check for ClusterShell."""
    if importlib.util.find_spec("ClusterShell") is None:
        raise ReaperError("reaper_fanout=clustershell needs the Python package ClusterShell on the controller")
    if not topology_file:
        return dict(hosts)

    @cache
    def addresses(chains: tuple[Chain, ...]) -> tuple[Chain, ...]:
        return tuple(tuple(hosts[each].address if each in hosts else each for each in chain) for chain in chains)

    ways = topology.read(topology_file)
    return {
        name: host._replace(gateways=addresses(ways.get(name) or ways.get(host.address) or ()))
        for name, host in hosts.items()
    }


class ClusterShellFanout:
    def __init__(self, run: Run, check_mode: bool, progress: Progress, warn: Callable[[str], None]) -> None:
        self._run, self._check_mode, self._progress, self._warn = run, check_mode, progress, warn

    def __call__(
        self, module: Module[Given, Reply], options: Mapping[str, Given], timeout: float
    ) -> dict[str, Reply | Fault]:
        if not options:
            return {}
        program = Program(module.name, self._check_mode, all(each.get("summary_only") for each in options.values()))
        replies: dict[str, Reply | Fault] = {}
        if any(len(each.gateways) >= topology.MAX_CHAINS for each in self._run.hosts.some(options).values()):
            self._warn(f"only {topology.MAX_CHAINS:,} chains of gateways are tried for each node")
        self._progress.expect(len(options))
        for begun, ended in _Round(self._run, program, options, timeout, self._warn).news():
            for name, ending in ended.items():
                result = ending.result()
                replies[name] = result if isinstance(result, Fault) else module.reply_from(result, is_plain=True)
            self._progress.update(begun, ended)
        return replies


class _Place(NamedTuple):
    login: Login
    address: str
    gateways: tuple[Chain, ...]


class _Round:
    """One call on each host. The hosts behind a lost gateway are tried through the others of its pool.

    A node may have got the call before its gateway was lost. So a kill has a ticket, by which the node knows it again.
    """

    def __init__(
        self,
        run: Run,
        program: Program,
        options: Mapping[str, Mapping[str, object]],
        timeout: float,
        warn: Callable[[str], None],
    ) -> None:
        self._run, self._program, self._options, self._timeout, self._warn = run, program, dict(options), timeout, warn
        self._window = run.settings.window
        self._hosts = {
            name: _Place(host.login, host.address, host.gateways)
            for name, host in run.hosts.some(options).items()
            if host.login
        }
        self._lost = set(run.status.lost_gateways)
        self._chains: dict[str, Chain] = {}  # the one that each host was last tried through
        self._workers = Workers()
        self._with_code = not program.only_scans  # for the calls through gateways that are yet to be made
        behind = [name for name, host in self._hosts.items() if host.gateways]
        self._identities = {
            name: identity(summary["boot_id"], summary["hostname"])
            for name, summary in run.summaries.some(behind).items()
            if not isinstance(summary, Fault)
        }

    def news(self) -> Iterator[News]:
        # Of two hosts that are reached in the same way, only the first is called: their calls might differ.
        first = {place: name for name, place in reversed(list(self._hosts.items()))}
        names = [name for name, place in self._hosts.items() if first[place] == name]
        yield [], dict.fromkeys(self._hosts.keys() - names, _SAME_ADDRESS)
        near = [name for name in names if not self._hosts[name].gateways]
        if len(near) == len(names):  # another process would only take memory
            yield from self._call_directly(near)
            return
        if near:
            self._workers.add(partial(_pass_on, self._call_directly(near)), near)
        yield from self._news_through_gateways([name for name in names if self._hosts[name].gateways])

    def _news_through_gateways(self, names: list[str]) -> Iterator[News]:
        """A gateway gives all its nodes the same input, so a node that lacks the code needs a second login.

        The first answer from a sample therefore decides whether a scan carries the code. The later calls always do.
        """
        at = _SAMPLE if self._program.only_scans else len(names)
        sample, held, deadline = set(names[:at]), names[at:], time.monotonic() + _SAMPLE_TIME
        self._call_through_gateways(names[:at])
        lacking: list[str] = []
        for begun, ended in self._workers.news():
            asking = [name for name, each in ended.items() if each.lacks_code]
            lacking += asking
            again = self._fail_over(
                {name: each for name, each in ended.items() if each.gateway_is_lost and not each.answer}
            )
            has_answer = any(ended[name].answer for name in sample.intersection(ended))
            is_sampled = has_answer or asking or time.monotonic() > deadline
            if (held and is_sampled) or not self._workers.is_busy():
                self._with_code = self._with_code or not (held and has_answer)
                self._call_through_gateways([*held, *lacking] if self._with_code else held)
                held, lacking = [], [] if self._with_code else lacking
            yield begun, {name: each for name, each in ended.items() if not (name in again or each.lacks_code)}

    def _call_directly(self, names: list[str]) -> Iterator[News]:
        hosts = self._hosts
        calls = {name: direct.Call(hosts[name].login, hosts[name].address, self._options[name]) for name in names}
        return direct.call_all(calls, self._program, self._window, self._timeout)

    def _call_through_gateways(self, names: Collection[str]) -> None:
        routes: dict[tuple[Login, Chain], list[str]] = {}
        for turn, name in enumerate(names):
            host = self._hosts[name]
            chain = self._chains[name] = topology.choose(host.gateways, self._lost, turn)
            routes.setdefault((host.login, chain), []).append(name)
        for (login, chain), behind in routes.items():
            for group, by_node in self._groups(behind):  # a gateway loses answers when one channel has two commands
                tree = Tree(
                    login, chain, {self._hosts[name].address: name for name in group}, self._window, self._timeout
                )
                self._workers.add(partial(tree.call_all, self._program, by_node, self._with_code), group)

    def _groups(self, names: list[str]) -> Iterator[tuple[list[str], dict[str, Mapping[str, object]]]]:
        """Yield groups of hosts that get the same input: the options for any node, or those of each by its identity."""
        if all(name in self._identities for name in names):
            for at in range(0, len(names), self._window):
                group = names[at : at + self._window]
                yield group, {self._identities[name]: self._options[name] for name in group}
            return
        alike: dict[str, list[str]] = {}
        for name in names:
            alike.setdefault(json.dumps(self._options[name]), []).append(name)
        for group in alike.values():
            yield group, {ANY_NODE: self._options[group[0]]}

    def _fail_over(self, cut_off: Mapping[str, Ending]) -> set[str]:
        """Return the hosts that are tried again."""
        for name, ending in cut_off.items():
            if self._chains[name] not in self._lost:
                self._lost.add(self._chains[name])
                self._run.update_status(lost_gateways=self._lost)
                self._warn(ending.trouble)
        again = [name for name in cut_off if not self._lost.issuperset(self._hosts[name].gateways)]
        for name in again:
            self._options[name] = {**self._options[name], IS_REPEATED: True}
        self._call_through_gateways(again)
        return set(again)


def _pass_on(news: Iterator[News], tell: Tell) -> None:
    for each in news:
        tell(each)
