"""``log``: what the hooks and the sweeps have done on this node."""

import os
import pwd
import time
from typing import List, Optional, Sequence

from .._errors import ReaperError
from .._history import node_log
from .._history.events import Event, overruling
from .._judge.facts import same_job
from .._text import size


def matching(user: Optional[str], job: Optional[str], pid: Optional[int]) -> List[Event]:
    if user is not None and os.geteuid() != 0 and user not in (str(os.geteuid()), _own_name()):
        raise ReaperError("only root sees the events of other users")
    return [
        event
        for event in node_log.read()
        if user in (None, event.user, str(event.uid))
        and pid in (None, event.pid)
        and (job is None or same_job(job, event.job))
    ]


def lines(events: Sequence[Event]) -> List[str]:
    return [line for event in events for line in _about(event)]


def _about(event: Event) -> List[str]:
    when = time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(event.time))
    fields = (("user", event.user), ("job", event.job), ("pid", event.pid))
    who = "".join(f" {name}={value}" for name, value in fields if value)
    held = [*(size(each) for each in (event.memory, event.disk) if each), *event.gpus[: event.gpus_used]]
    held += [f"{each} open" for each in event.gpus[event.gpus_used :]]
    overruled = overruling(event.overruled, event.overruled_by)
    more = filter(
        None, (overruled, event.signal, event.evidence, event.detail, "held " + ", ".join(held) if held else "")
    )
    subject = event.command if event.what == "process" else f"{event.what} {event.command}"
    return [
        f"{when}  {event.source}: {event.kind.replace('_', ' ')}{who}  {subject}".rstrip(),
        f"    {'; '.join(more)}",
    ]


def _own_name() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return ""
