"""The format of a drain reason: ``reaper: job 12: 2 processes survived SIGKILL (was: an admin's note) [v1]``.

The closing mark gives the format's version, and shows whether anybody has appended to the reason since.
"""

import re
from typing import Iterable

from .._text import counted, printable, shorten

PREFIX = "reaper:"
_MARK = " [v1]"
_KEPT = " (was: "
_MAX_JOBS = 3


def compose(text: str, kept_note: str = "") -> str:
    text = shorten(printable(text[len(PREFIX) :] if text.startswith(PREFIX) else text).strip(), 200)
    text = text.replace(_KEPT, " (was ").replace('"', "'")
    return f"{PREFIX} {text}{_KEPT + kept_note + ')' if kept_note else ''}{_MARK}"


def about(jobs: Iterable[str], processes: int, what: str) -> str:
    named = sorted(set(filter(None, jobs)))
    listed = ",".join(named[:_MAX_JOBS]) + ("..." if len(named) > _MAX_JOBS else "")
    return f"{'job ' + listed if named else 'no job'}: {counted(processes, 'process')} {what}"


def is_ours(reason: str) -> bool:
    """False for a reason that somebody appended to, or that a newer release wrote."""
    return reason.startswith(PREFIX) and (reason.endswith(_MARK) or not re.search(r" \[v[0-9]+\]", reason))


def kept_note(reason: str) -> str:
    _, found, rest = reason.partition(_KEPT)
    return rest[: -len(")" + _MARK)] if found and reason.endswith(")" + _MARK) else ""
