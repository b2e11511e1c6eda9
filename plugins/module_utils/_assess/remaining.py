"""What stays on a node though it may be nobody's work: for the report and for the node's command."""

from typing import Dict, Iterable, List, Mapping, Optional, Tuple

from .._holdings import Resources, held_by
from .._judge.case import COLLATERAL, FOREIGN_UNIT, IN_USE, LOGIN, NEWER, SERVICE, SHARED_SERVER, SILENT, SITE_RULE
from .._judge.decide import SPARED, STRAY, UNKNOWN, UNSEEN
from .._judge.overrule import VETOES
from .._judge.record import Record
from .._text import duration

# By veto, or by verdict for what has none.
_RELEASES = {
    STRAY: "a cleanup with reaper_kill_strays=true ends it",
    IN_USE: "it goes once the live job that uses it has ended",
    SHARED_SERVER: "it goes once its owner's live jobs have ended",
    LOGIN: "it goes once the person has logged out, or its ssh connection has closed",
    SITE_RULE: "it goes once the rule is removed, or has expired",
    SERVICE: "end it by hand, or set reaper_stop_root_containers for a container",
    NEWER: "the next sweep decides",
    COLLATERAL: "it goes with the process that needs it",
    FOREIGN_UNIT: "stop its container or unit by hand",
    SILENT: "it is judged once its manager answers",
    UNSEEN: "it is judged once that doubt is gone",
}


class Remainder(Resources):
    """The remaining processes of one job, user, verdict and veto on a node. The name and the pid are the largest's."""

    job: str
    user: str
    verdict: str
    veto: str
    why: str
    name: str
    pid: int
    processes: int
    since_end: Optional[float]  # seconds since its job ended, if that is known
    age: float  # of the oldest
    release: str
    overrule: List[str]  # the vetoes whose overruling would end it, if any would
    command: str  # that does so


def remains(record: Record) -> bool:
    """Whether a process counts, if it is not killed. A person's login, a service and this run do not."""
    if record["verdict"] != SPARED:
        return record["verdict"] in (STRAY, UNKNOWN)
    if record["service"]:
        return False
    is_a_wanted_stray = record["proof"] == STRAY and {IN_USE, SHARED_SERVER} & set(record["vetoes"])
    return bool(record["job"] or (is_a_wanted_stray and {LOGIN, SERVICE, SITE_RULE}.isdisjoint(record["vetoes"])))


def remainders(records: Iterable[Record], ends: Mapping[str, float]) -> List[Remainder]:
    """Return those of one node, largest first."""
    groups: Dict[Tuple[str, ...], List[Record]] = {}
    for each in filter(remains, records):
        groups.setdefault((each["job"], each["owner"], each["verdict"], each["veto"]), []).append(each)
    return sorted((_remainder(group, ends) for group in groups.values()), key=weight, reverse=True)


def weight(held: Resources) -> Tuple[int, float, int]:
    """GPUs count most, and then whole cores."""
    return held["gpus"], round(held["cores"]), held["memory"]


def how_long(since_end: Optional[float], age: float) -> str:
    """A process's age includes the time for which its job ran."""
    return f"up to {duration(age)}" if since_end is None else duration(min(since_end, age))


def _remainder(group: List[Record], ends: Mapping[str, float]) -> Remainder:
    top, held = max(group, key=lambda each: weight(held_by([each]))), held_by(group)
    vetoes = {veto for each in group for veto in each["vetoes"]} - {COLLATERAL}
    can_go = vetoes.issubset(VETOES) and all(each["overrulable"] for each in group)
    return {
        "job": top["job"],
        "user": top["owner"],
        "verdict": top["verdict"],
        "veto": top["veto"],
        "why": top["rule"] or top["evidence"],
        "name": top["unit_name"] or top["name"],
        "pid": top["pid"],
        "processes": len(group),
        "cores": held["cores"],
        "memory": held["memory"],
        "gpus": held["gpus"],
        "gpu_files": held["gpu_files"],
        "since_end": ends.get(top["job"]),
        "age": max(each["age"] for each in group),
        "release": _RELEASES.get(top["veto"] or top["verdict"], _RELEASES[UNSEEN]),
        "overrule": sorted(vetoes) if can_go else [],
        "command": "",
    }
