"""An event: one thing that was done to a process, to residue or to a node. The node's log and the history hold them."""

from typing import Any, Mapping, NamedTuple, Optional, Sequence

KILL, SURVIVOR, REMOVAL, DRAIN, RETURN, REBOOT = "kill", "survivor", "removal", "drain", "return", "reboot"
WOULD_KILL, WOULD_REMOVE, WOULD_DRAIN = "would_kill", "would_remove", "would_drain"  # from a pilot's hooks
KINDS = (KILL, SURVIVOR, REMOVAL, DRAIN, RETURN, REBOOT, WOULD_KILL, WOULD_REMOVE, WOULD_DRAIN)
SWEEP, EPILOG, PROLOG, NODE = SOURCES = ("sweep", "epilog", "prolog", "node")  # the last is hpcops-reaper cleanup
MAX_TEXT = 1000  # characters of a command line, a path or a reason


class Event(NamedTuple):
    """docs/history.md describes the fields."""

    id: str  # with the node, its identity: whoever tells of the same thing gives the same id
    time: float  # seconds since 1970
    kind: str
    source: str
    job: str = ""
    uid: Optional[int] = None  # None for an event of the node itself
    user: str = ""
    pid: Optional[int] = None
    what: str = ""  # "process", or the kind of thing that was removed
    command: str = ""  # or the path or id of what was removed
    evidence: str = ""
    signal: str = ""  # the last one sent
    detail: str = ""
    age: float = 0.0
    cpu_seconds: float = 0.0
    memory: int = 0  # bytes
    disk: int = 0  # bytes
    gpus: Sequence[str] = ()
    alias: str = ""  # the job's other name, such as an array task's
    since_end: Optional[float] = None  # seconds since its job ended, if that is known
    gpus_used: int = 0  # so many of ``gpus`` a driver has named; the others are open device files
    overruled: str = ""  # the vetoes that did not count, with commas between them
    overruled_by: str = ""


_TEXTS = ["id", "kind", "source", *(name for name, default in Event._field_defaults.items() if default == "")]


def event_from(values: Mapping[str, Any]) -> Event:
    """Raise ValueError for what is no event. Members that a later release adds are left out."""
    try:
        event = Event(**{name: values[name] for name in Event._fields if name in values})
        numbers = [event.time, event.age, event.cpu_seconds, event.memory, event.disk, event.uid or 0, event.pid or 0]
        numbers += [event.since_end or 0, event.gpus_used]
        texts = (*(getattr(event, name) for name in _TEXTS), *event.gpus)
        if not all(0 <= each < 2**62 for each in numbers):
            raise ValueError("a number is out of range")
        "".join(texts).encode()  # fails on what is not text
    except TypeError as error:
        raise ValueError(str(error)) from error
    return event._replace(gpus=tuple(event.gpus))


def overruling(vetoes: str, by: str) -> str:
    return vetoes and f"overruled by {by}: {vetoes}"
