"""Has the nodes' calls bring back what is new in each node's log."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import cast

from ...module_utils._entry.node import Options, ScanReply
from ...module_utils._history.node_log import ONLY_THE_END, Collected
from .._run.calls import SCAN, Fanout, Fault, Given, Module, Reply
from .._run.state import Log, Run

_START = "start"  # no log has this position


@contextlib.contextmanager
def collecting(run: Run, fanout: Fanout) -> Iterator[Fanout]:
    """Yield the fan-out for the scan. The logs go to the run's state, and stay out of the summaries."""
    collector = _Collector(run, fanout)
    yield collector
    collector.catch_up()


def with_late_signals(run: Run, fanout: Fanout) -> Fanout:
    """Return the fan-out for the calls after the scan.

    A kill that an interrupted run or an epilog began may still go on. The scan has then collected its SIGTERM, and
    these calls bring its SIGKILL. All else in the log is left for the next scan.
    """

    def call(module: Module[Given, Reply], options: Mapping[str, Given], timeout: float) -> dict[str, Reply | Fault]:
        logs = run.logs.some(options)
        news = {name: log.news for name, log in logs.items() if log.news and log.news["events"]}
        asked = {name: {**options[name], "log_after": each["position"]} for name, each in news.items()}
        replies = fanout(module, {**options, **cast("dict[str, Given]", asked)}, timeout)
        rows = {}
        for name, later in _take_logs(cast("dict[str, ScanReply | Fault]", replies)).items():
            begun = {event["id"] for event in news[name]["events"]}
            ends = [event for event in later["events"] if event["id"] in begun and event["signal"] == "SIGKILL"]
            if ends:
                rows[name] = logs[name]._replace(news={**news[name], "events": news[name]["events"] + ends})
        run.logs.put(rows)
        return replies

    return call


class _Collector:
    def __init__(self, run: Run, fanout: Fanout) -> None:
        self._run = run
        self._fanout = fanout
        self._behind: dict[str, Options] = {}

    def __call__(
        self, module: Module[Given, Reply], options: Mapping[str, Given], timeout: float
    ) -> dict[str, Reply | Fault]:
        known = {name: log.position for name, log in self._run.logs.some(options).items()}
        # ClusterShell is fast when all nodes get the same options. So it asks where each log ends, and asks again only
        # where that has moved.
        in_one_call = self._run.settings.fanout != "clustershell"
        asked = {name: {**options[name], "log_after": position or _START} for name, position in known.items()}
        first = asked if in_one_call else {name: {**each, "log_after": ONLY_THE_END} for name, each in asked.items()}
        replies = self._fanout(module, {**options, **cast("dict[str, Given]", first)}, timeout)
        logs = _take_logs(cast("dict[str, ScanReply | Fault]", replies))
        news = {name: log for name, log in logs.items() if log["problem"] or log["position"] not in ("", known[name])}
        self._behind = {
            name: cast(Options, asked[name]) for name, log in news.items() if not (in_one_call or log["problem"])
        }
        self._run.logs.put({name: Log(known[name], log) for name, log in news.items() if name not in self._behind})
        return replies

    def catch_up(self) -> None:
        """A node that fails now keeps its events for the next sweep."""
        if self._behind:
            news = _take_logs(self._fanout(SCAN, self._behind, self._run.settings.node_timeout))
            self._run.logs.put({name: log._replace(news=news[name]) for name, log in self._run.logs.some(news).items()})


def _take_logs(replies: Mapping[str, ScanReply | Fault]) -> dict[str, Collected]:
    return {name: each.pop("log") for name, each in replies.items() if not isinstance(each, Fault) and "log" in each}
