"""Reboots idle nodes that we drained for survivors, and powers up ours that are off; each at most once a day."""

import json
import os
import pwd
import time
from typing import Dict, Mapping, NamedTuple, Optional, Sequence, Set

from .. import _files, _hostlist
from .._errors import ReaperError
from .._text import duration
from . import drains, reasons
from .base import Node, Scheduler, short_name

REQUESTED, WAITING, REFUSED, FAILED = "requested", "waiting", "refused", "failed"
PAST_THE_CAP = "reaper_max_drains is passed, which points to a common cause"
HAS_JOBS = "its jobs have not ended"
POWERED_DOWN = "powered_down"

_VERSION = 1
_IN_MAINTENANCE = frozenset(("maint", "maintenance"))
_POWER_UP = " (power-up)"  # after a node's name, in the record
_DAY = 86400
_TIME_TO_BOOT = 3600


class Reboot(NamedTuple):
    outcome: str
    detail: str = ""


class Reboots:
    def __init__(self, scheduler: Scheduler, command: Sequence[str], check_mode: bool) -> None:
        self._scheduler = scheduler
        self._command = command
        self._check_mode = check_mode

    def request(self, boot_ids: Mapping[str, str], max_drains: str) -> Dict[str, Reboot]:
        """``boot_ids`` gives, by node, the boot in which the survivors were seen."""
        self._scheduler.check_reboot(self._command)
        with drains.one_run_at_a_time(30):
            # The nodes first: no job starts on one that was drained by then, so the list of jobs misses none.
            nodes = {node.name: node for node in self._scheduler.nodes()}
            busy = self._busy_hosts()
            past_the_cap = drains.count_with_cause(nodes) > drains.cap_of(max_drains, len(nodes))
            results, off = {}, []
            for name, boot_id in boot_ids.items():
                if name not in nodes:
                    raise ReaperError(f"the scheduler has no node named {name[:60]!r}")
                node = nodes[name]
                if POWERED_DOWN in node.states and node.drained and reasons.cause_of(node.reason):
                    off.append(node)
                else:
                    results[name] = _obstacle(node, busy, past_the_cap) or self._reboot(node, boot_id)
            return {**results, **self._power_up(off)}

    def _busy_hosts(self) -> Optional[Set[str]]:
        """None means that a job may be running anywhere."""
        listing = self._scheduler.jobs()
        if not listing.sees_all:
            raise ReaperError(f"the scheduler may be hiding jobs from {listing.caller}: {listing.hidden_because}")
        places = [job.nodes for job in listing.jobs if not (job.ended or job.waiting)]
        if None in places:
            return None
        return {short_name(name) for hosts in set(filter(None, places)) for name in _hostlist.expand(hosts)}

    def _reboot(self, node: Node, boot_id: str) -> Reboot:
        if self._check_mode:
            return Reboot(REQUESTED)
        try:
            reason = reasons.rebooting(node.reason, boot_id)
            # Other nodes' commands took time, and a person may have claimed or returned the node meanwhile.
            if not self._has(node.name, node.reason):
                return Reboot(WAITING, "its state has just changed")
            _write_down(node.name)  # first, since a command that fails may have rebooted the node all the same
            self._scheduler.drain([node.name], reason)
            if not self._has(node.name, reason):
                return Reboot(FAILED, "the scheduler did not change its reason")
            self._scheduler.reboot(node.name, self._command)
        except ReaperError as error:
            _write_down(node.name, failure=str(error))
            return Reboot(FAILED, str(error))
        return Reboot(REQUESTED)

    def _power_up(self, nodes: Sequence[Node]) -> Dict[str, Reboot]:
        """No sweep can check and return a node that is off. This ends no job, so the cap does not apply."""
        obstacles = {node.name: _obstacle_to_power_up(node) for node in nodes}
        due = [node for node in nodes if not obstacles[node.name]]
        keys = [node.name + _POWER_UP for node in due]
        result = Reboot(REQUESTED, "a power-up, so that the next sweep can check it")
        try:
            if due and not self._check_mode:
                _write_down(*keys)
                self._scheduler.power_up(due)
        except ReaperError as error:
            _write_down(*keys, failure=str(error))
            result = Reboot(FAILED, str(error))
        return {name: obstacle or result for name, obstacle in obstacles.items()}

    def _has(self, name: str, reason: str) -> bool:
        return any(each.name == name and each.drained and each.reason == reason for each in self._scheduler.nodes())


def _obstacle(node: Node, busy: Optional[Set[str]], past_the_cap: bool) -> Optional[Reboot]:
    if not node.drained or reasons.cause_of(node.reason) != reasons.SURVIVORS:
        return Reboot(REFUSED, "this collection has not drained it for survivors")
    last = _read().get(node.name)
    ago = time.time() - last.time if last else float("inf")
    is_rebooting = bool(reasons.boot_to_end(node.reason))
    if last and last.failure and (is_rebooting or ago < _DAY):
        return Reboot(FAILED, last.failure)
    if is_rebooting and ago < _TIME_TO_BOOT:
        return Reboot(WAITING, "its reboot has been requested")
    names = {short_name(node.name), short_name(node.hostname)}
    for applies, reboot in (
        (is_rebooting, Reboot(REFUSED, "it has not come back clean from its reboot")),
        (ago < _DAY, Reboot(REFUSED, f"it was rebooted {duration(min(ago, _DAY))} ago, and gets one reboot a day")),
        (past_the_cap, Reboot(REFUSED, PAST_THE_CAP)),
        (node.down, Reboot(REFUSED, "it is down")),
        (not _IN_MAINTENANCE.isdisjoint(node.states), Reboot(WAITING, "it is reserved for maintenance")),
        (short_name(os.uname().nodename) in names, Reboot(REFUSED, "it is the scheduler's host")),
        (busy is None or not names.isdisjoint(busy), Reboot(WAITING, HAS_JOBS)),
    ):
        if applies:
            return reboot
    return None


def _obstacle_to_power_up(node: Node) -> Optional[Reboot]:
    last = _read().get(node.name + _POWER_UP)
    if "power_up" in node.states:
        return Reboot(WAITING, "its power-up has been requested")
    if last is None or time.time() - last.time >= _DAY:
        return None
    if last.failure:
        return Reboot(FAILED, last.failure)
    return Reboot(REFUSED, "it is off again after today's power-up; add DRAIN to SuspendExcStates, or sweep more often")


class _Attempt(NamedTuple):
    time: float
    failure: str


def _path() -> str:
    """On the scheduler's host: a node that boots from an image would forget."""
    state = os.environ.get("XDG_STATE_HOME") or os.path.join(pwd.getpwuid(os.geteuid()).pw_dir, ".local/state")
    return os.path.join(state, "hpcops-reaper/reboots.json")


def _read() -> Dict[str, _Attempt]:
    try:
        with open(_path(), encoding="utf-8") as file:
            content = json.load(file)
        if content["version"] > _VERSION:
            raise ReaperError(f"{_path()} was written by a newer release; upgrade the collection")
        return {name: _Attempt(float(each["time"]), each["failure"]) for name, each in content["nodes"].items()}
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise ReaperError(f"{_path()} cannot be read ({error!r}); repair or remove it") from error


def _write_down(*names: str, failure: str = "") -> None:
    attempts = {**_read(), **dict.fromkeys(names, _Attempt(time.time(), failure))}
    content = {"version": _VERSION, "nodes": {node: each._asdict() for node, each in attempts.items()}}
    try:
        os.makedirs(os.path.dirname(_path()), 0o700, exist_ok=True)
        _files.replace(_path(), json.dumps(content), 0o600)
    except OSError as error:
        raise ReaperError(f"{names[0]} was not rebooted, because {_path()} cannot be written: {error}") from error
