"""Takes nodes out of service and returns them, without ever touching a drain that somebody else set."""

import contextlib
import fcntl
import os
import re
import time
from typing import Callable, Dict, Iterator, List, Mapping, NamedTuple, Optional, Sequence, Tuple

from .._errors import ReaperError
from .._text import shorten
from . import reasons as _reasons
from .base import Node, Scheduler

DRAINED, RETURNED, UNCHANGED, HELD, OVER_CAP, FAILED = "drained", "returned", "unchanged", "held", "over_cap", "failed"
_STAYS_DOWN = "its drain is lifted, but it is still down; resume it, or give it a reason of your own"

_BATCH = 200
# What was escaped for display, or spoilt on its way here, cannot be written back as it was.
_SPOILT = re.compile(r"\\[nrtxu]|\ufffd")


class Change(NamedTuple):
    outcome: str
    reason: str  # the node's, afterwards
    detail: str = ""


def cap_of(limit: str, cluster_size: int) -> int:
    """``limit`` is a number of nodes, or a percentage of the cluster that comes to at least 2."""
    match = re.fullmatch(r"\s*(?:([0-9]{1,9})|([0-9]{1,3}(?:\.[0-9]+)?)\s*%)\s*", limit)
    if not match or float(match.group(2) or 0) > 100:
        raise ReaperError(f"{shorten(limit, 40)!r} is neither a number of nodes nor a percentage")
    if match.group(1):
        return int(match.group(1))
    share = float(match.group(2))
    return max(2, int(cluster_size * share / 100)) if share else 0


class Drains:
    def __init__(self, scheduler: Scheduler, check_mode: bool = False, lock_wait: float = 30) -> None:
        self._lock_wait = lock_wait
        self._scheduler = scheduler
        self._check_mode = check_mode
        self._nodes: Dict[str, Node] = {}  # as last read

    def drain(self, reasons: Mapping[str, str], max_drains: Optional[str], freed: int = 0) -> Dict[str, Change]:
        """``freed`` is, in check mode, how many nodes would have been returned by now."""
        with one_run_at_a_time(self._lock_wait):
            nodes = self._read(list(reasons))
            cap = len(nodes) if max_drains is None else cap_of(max_drains, len(nodes))
            causes = {name: _reasons.cause_of(_reasons.compose(text)) for name, text in reasons.items()}
            # Drains that a person asked for do not use up the room of the sweeps and the hooks.
            count = count_with_cause if all(causes.values()) else _count_ours
            room = cap - count(nodes) + freed
            changes: Dict[str, Change] = {}
            wanted: Dict[str, str] = {}
            reworded: Dict[str, str] = {}
            for name, text in reasons.items():
                node = nodes[name]
                refusal = self._refusal(node, causes[name])
                if refusal:
                    changes[name] = refusal
                elif node.drained:
                    reworded[name] = _reasons.compose(text, self._note(node))
                elif len(wanted) >= room:
                    changes[name] = Change(OVER_CAP, node.reason, f"the cap is {cap}")
                else:
                    wanted[name] = _reasons.compose(text, self._note(node))
            changes.update(self._apply(self._scheduler.drain, wanted, DRAINED))
            changes.update(self._undo_excess(changes, cap, count(self._nodes) - cap))
            changes.update(self._apply(self._scheduler.drain, reworded, DRAINED))
            return changes

    def _refusal(self, node: Node, cause: str) -> Optional[Change]:
        """Return why a node does not get a reason with this cause. With no cause, a person has asked for the drain."""
        if node.drained and _reasons.is_ours(node.reason):
            earlier = _reasons.cause_of(node.reason)
            if cause and not earlier:
                return Change(HELD, node.reason, "somebody took it out of service with node_state")
            # A person's reason replaces a sweep's, or the next sweep would lift the drain. Survivors outrank the rest.
            if cause == earlier or cause not in ("", _reasons.SURVIVORS):
                return Change(UNCHANGED, node.reason)
        elif node.drained or node.down:
            who = "the scheduler" if _reasons.is_automatic(node.reason) else "somebody else"
            return Change(HELD, node.reason, f"{who} took it out of service")
        if _SPOILT.search(self._note(node)):
            return Change(FAILED, node.reason, "its note could not be kept as it is")
        return None

    def undrain(self, expected: Mapping[str, Optional[str]], also: Sequence[str] = ()) -> Dict[str, Change]:
        """Return nodes whose reason is ours or starts with one of ``also``, and is still the expected one, if any."""
        with one_run_at_a_time(self._lock_wait):
            nodes = self._read(list(expected))
            changes: Dict[str, Change] = {}
            notes: Dict[str, str] = {}
            for name, reason in expected.items():
                node = nodes[name]
                if not node.drained:
                    changes[name] = Change(UNCHANGED, node.reason)
                elif not (_reasons.is_ours(node.reason) or node.reason.startswith(tuple(also))):
                    changes[name] = Change(HELD, node.reason, "somebody else took it out of service")
                elif reason is not None and node.reason != reason:
                    changes[name] = Change(HELD, node.reason, "it was drained again meanwhile")
                else:
                    notes[name] = _reasons.kept_note(node.reason)
            for name, change in self._apply(self._scheduler.undrain, notes, RETURNED).items():
                stays_down = not self._check_mode and nodes[name].down and "down" in self._nodes[name].states
                changes[name] = change._replace(detail=change.detail or _STAYS_DOWN) if stays_down else change
            return changes

    def _note(self, node: Node) -> str:
        """Return the admin's note on a node that is in service."""
        if not self._scheduler.notes_outlive_drains:
            return ""
        return _reasons.kept_note(node.reason) if _reasons.is_ours(node.reason) else node.reason

    def _read(self, names: Sequence[str] = ()) -> Dict[str, Node]:
        self._nodes = {node.name: node for node in self._scheduler.nodes()}
        unknown = [name for name in names if name not in self._nodes]
        if unknown:
            raise ReaperError(f"the scheduler has no node named {shorten(', '.join(unknown), 200)}")
        return self._nodes

    def _apply(
        self, command: Callable[[Sequence[str], str], None], texts: Mapping[str, str], goal: str
    ) -> Dict[str, Change]:
        """Change nodes in batches that share a text, and read the state back: Torque exits 0 on a refusal."""
        if self._check_mode or not texts:
            return {name: Change(goal, text) for name, text in texts.items()}
        batches: Dict[str, List[str]] = {}
        for name, text in texts.items():
            batches.setdefault(text, []).append(name)
        errors: Dict[str, str] = {}
        for text, names in batches.items():
            for at in range(0, len(names), _BATCH):
                try:
                    command(names[at : at + _BATCH], text)
                except ReaperError as error:
                    errors.update(dict.fromkeys(names[at : at + _BATCH], str(error)))
        before = self._nodes
        nodes = self._read(list(texts))
        return {
            name: Change(goal, nodes[name].reason)
            if nodes[name].drained == (goal == DRAINED) and _standing(nodes[name]) != _standing(before[name])
            else Change(FAILED, nodes[name].reason, errors.get(name, "the scheduler did not make the change"))
            for name in texts
        }

    def _undo_excess(self, changes: Mapping[str, Change], cap: int, excess: int) -> Dict[str, Change]:
        """A run on another host may have drained at the same moment. Each takes back its own, so the cap holds."""
        if self._check_mode:
            return {}
        own = [
            name for name, change in changes.items() if change.outcome == DRAINED and _reasons.is_ours(change.reason)
        ]
        notes = {name: _reasons.kept_note(changes[name].reason) for name in own[::-1][: max(excess, 0)]}
        undone = self._apply(self._scheduler.undrain, notes, RETURNED)
        return {
            name: Change(OVER_CAP, change.reason, f"the cap is {cap}")
            for name, change in undone.items()
            if change.outcome == RETURNED
        }


def count_with_cause(nodes: Mapping[str, Node]) -> int:
    """Count the drains that fill the cap: those that a sweep lifts."""
    return sum(node.drained and bool(_reasons.cause_of(node.reason)) for node in nodes.values())


def _standing(node: Node) -> Tuple[bool, str]:
    return node.drained, node.reason


def _count_ours(nodes: Mapping[str, Node]) -> int:
    return sum(node.drained and node.reason.startswith(_reasons.PREFIX) for node in nodes.values())


@contextlib.contextmanager
def one_run_at_a_time(wait: float) -> Iterator[None]:
    """Runs on one host take turns. Any user could hold this lock, so after a while the run goes on without it."""
    handle = os.open("/proc/sys", os.O_RDONLY)  # every user can open it, and nobody else locks it
    try:
        deadline = time.monotonic() + wait
        while time.monotonic() < deadline:
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                time.sleep(0.1)
        yield
    finally:
        os.close(handle)
