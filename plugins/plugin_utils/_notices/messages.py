"""The words of the notices, as plain text. Apprise escapes them for a service that reads HTML or Markdown."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...module_utils._history.notice_queue import RUN, Digest, Group, Trouble, host_of
from ...module_utils._hostlist import fold
from ...module_utils._moments import timestamp
from ...module_utils._text import counted, printable, shorten

_MAX_LINES = 12
# What chat services turn into a ping, even in plain text.
_MENTION = re.compile(r"(@(?=everyone|here|channel|all\b|room\b)|<(?=[@#]|![A-Za-z]))", re.IGNORECASE)
_THINGS = {
    "process": "process",
    "shm": "shared memory file",
    "sysv": "System V object",
    "scratch": "scratch path",
    "cgroups": "empty cgroup",
}
_ADVICE = (
    "To avoid this:",
    "- End your job script with `wait`, and stop the servers and agents that it started.",
    "- Start tasks on other nodes with srun or mpirun, and not with ssh, nohup or setsid.",
    "- Remove the job's shared memory and scratch files before it ends, for example in a `trap ... EXIT`.",
    "",
    "You get at most one such message a day.",
)


class Message(NamedTuple):
    title: str
    body: str
    severity: str  # one of Apprise's types


def about_troubles(troubles: Sequence[Trouble]) -> Message:
    """They have all begun, or all ended."""
    nodes = [each["subject"] for each in troubles if not each["subject"].startswith(RUN)]
    subjects = ["the sweep"] * (len(nodes) < len(troubles)) + [shorten(fold(nodes), 80)] * bool(nodes)
    by_cause: dict[str, list[str]] = {}
    for each in sorted(troubles, key=lambda each: not each["subject"].startswith(RUN)):
        by_cause.setdefault(each["cause"], []).append(each["subject"])
    lines = [f"{_subjects(names)}: {cause}" for cause, names in list(by_cause.items())[:_MAX_LINES]]
    rest = [name for names in list(by_cause.values())[_MAX_LINES:] for name in names]
    lines += [f"and {_subjects(rest)}"] if rest else []
    began = timestamp(min(each["began"] for each in troubles))
    if troubles[0]["ended"]:
        period = f"A person was needed from {began} to {timestamp(max(each['ended'] or 0 for each in troubles))}."
        return _message(f"no person is needed any more for {' and '.join(subjects)}", [*lines, "", period], "success")
    footer = f"Since {began}. There will be one more notice, when this ends."
    return _message(f"a person is needed for {' and '.join(subjects)}", [*lines, "", footer], "failure")


def about_remaining(troubles: Sequence[Trouble]) -> Message:
    hosts, lines = _by_cause(troubles)
    footer = "An audit of these nodes shows what they hold, and how to end them. This is their only notice."
    return _message(f"processes have remained for a day on {hosts}", [*lines, "", footer], "warning")


def about_lost(troubles: Sequence[Trouble]) -> Message:
    hosts, lines = _by_cause(troubles)
    head = "A cleanup has begun without these settings, which the one before it had:"
    footer = "If that is a mistake, put them back at once. This is their only notice."
    return _message(f"protections are gone from {hosts}", [head, "", *lines, "", footer], "warning")


def about_approval(lines: Sequence[str]) -> Message:
    return _message("a cleanup waits for approval", lines, "info")


def _by_cause(troubles: Sequence[Trouble]) -> tuple[str, list[str]]:
    """Return all the hosts, and a line for each cause. Those on the most nodes come first."""
    by_cause: dict[str, list[str]] = {}
    for each in troubles:
        by_cause.setdefault(each["cause"], []).append(host_of(each["subject"]))
    ordered = sorted(by_cause.items(), key=lambda each: -len(each[1]))
    lines = [f"{shorten(fold(hosts), 300)}: {cause}" for cause, hosts in ordered[:_MAX_LINES]]
    lines += [f"and {len(ordered) - _MAX_LINES} more"] if len(ordered) > _MAX_LINES else []
    return shorten(fold({host for own in by_cause.values() for host in own}), 80), lines


def to_owner(digest: Digest) -> Message:
    lines = [f"Your jobs left these behind when they ended, {digest['user']}. They were killed or removed.", ""]
    for group in digest["groups"]:
        lines += _about_group(group)
    lines += [f"and {digest['more_groups']} more"] if digest["more_groups"] else []
    return _message("what your jobs left on the nodes was removed", [*lines, "", *_ADVICE], "warning")


def _about_group(group: Group) -> list[str]:
    things = counted(group["events"], _THINGS.get(group["what"], group["what"]))
    job = f"Job {group['job']}" if group["job"] else "No job"
    return [
        f"{job}: {things} on {shorten(fold(group['nodes']), 100)}, at {timestamp(group['time'])}",
        f"  {'such as: ' * (group['events'] > 1)}{shorten(group['command'], 200)}",
    ]


def _subjects(names: Sequence[str]) -> str:
    scopes = [name.removeprefix(RUN) for name in names if name.startswith(RUN)]
    sweeps = [f"the sweep of {scope}" if scope else "the sweep" for scope in scopes]
    return shorten(", ".join(filter(None, [*sweeps, fold(name for name in names if not name.startswith(RUN))])), 300)


def _message(title: str, lines: Sequence[str], severity: str) -> Message:
    body = "\n".join(map(printable, lines))
    return Message(printable(f"reaper: {title}"), _MENTION.sub("\\1\N{WORD JOINER}", body), severity)
