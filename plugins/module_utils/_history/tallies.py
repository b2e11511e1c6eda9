"""Sums events up: in all, by user, by node, and over time."""

from collections import Counter, defaultdict
from typing import DefaultDict, Dict, List, NamedTuple, Set, Tuple

from .._typing import TypedDict
from .events import KILL, KINDS, REMOVAL
from .moments import timestamp

_HOUR, _DAY = 3600, 86400
_STEPS = (_HOUR, _DAY, 7 * _DAY, 28 * _DAY)
_MAX_STEPS = 100


class Row(NamedTuple):
    number: int
    time: float
    kind: str
    source: str
    node: str
    user: str
    job: str
    age: float
    cpu_seconds: float
    memory: int
    disk: int
    gpus: str


class Sum(TypedDict):
    name: str  # the user, the node, or when the period begins
    events: int
    kinds: Dict[str, int]
    jobs: int
    nodes: int
    core_hours: float
    gpu_hours: float
    memory: int
    disk: int


class Totals(TypedDict):
    all: Sum
    sources: Dict[str, int]
    users: List[Sum]  # those with the most jobs first
    nodes: List[Sum]
    trend: List[Sum]  # oldest first, with no gaps
    trend_step: int  # seconds


class _Tally:
    def __init__(self) -> None:
        self.kinds: Counter[str] = Counter()
        self.jobs: Set[str] = set()
        self.nodes: Set[str] = set()
        self.cpu_seconds = self.gpu_seconds = 0.0
        self.memory = self.disk = 0

    def add(self, row: Row, gpu_seconds: float) -> None:
        self.kinds[row.kind] += 1
        self.jobs.add(row.job)
        self.nodes.add(row.node)
        if row.kind in (KILL, REMOVAL):  # a survivor has its kill too, and a pilot's finding may get one
            self.cpu_seconds += row.cpu_seconds
            self.gpu_seconds += gpu_seconds
            self.memory += row.memory
            self.disk += row.disk

    def merge(self, other: "_Tally") -> None:
        self.kinds.update(other.kinds)
        self.jobs |= other.jobs
        self.nodes |= other.nodes
        self.cpu_seconds += other.cpu_seconds
        self.gpu_seconds += other.gpu_seconds
        self.memory += other.memory
        self.disk += other.disk

    def sum(self, name: str) -> Sum:
        return {
            "name": name,
            "events": sum(self.kinds.values()),
            "kinds": {**dict.fromkeys(KINDS, 0), **self.kinds},
            "jobs": len(self.jobs - {""}),
            "nodes": len(self.nodes),
            "core_hours": round(self.cpu_seconds / _HOUR, 3),
            "gpu_hours": round(self.gpu_seconds / _HOUR, 3),
            "memory": self.memory,
            "disk": self.disk,
        }


class Tallies:
    def __init__(self) -> None:
        self._users: DefaultDict[str, _Tally] = defaultdict(_Tally)
        self._nodes: DefaultDict[str, _Tally] = defaultdict(_Tally)
        self._hours: DefaultDict[int, _Tally] = defaultdict(_Tally)
        self._sources: Counter[str] = Counter()
        self._gpu_ages: Dict[Tuple[str, ...], float] = {}

    def add(self, row: Row) -> None:
        gpu_seconds = self._gpu_seconds(row) if row.gpus and row.kind == KILL else 0
        for tally in (self._users[row.user], self._nodes[row.node], self._hours[int(row.time // _HOUR)]):
            tally.add(row, gpu_seconds)
        self._sources[row.source] += 1

    def _gpu_seconds(self, row: Row) -> float:
        """The processes of one job share a GPU, so it counts once, for as long as the oldest of them ran."""
        seconds = 0.0
        for gpu in row.gpus.split():
            key = (row.node, gpu, row.user, row.job or str(int(row.time // _HOUR)))
            counted = self._gpu_ages.get(key, 0)
            seconds += max(row.age - counted, 0)
            self._gpu_ages[key] = max(row.age, counted)
        return seconds

    def totals(self, since: float, until: float) -> Totals:
        # A period that reaches back further than the history shows only the part that has events.
        if until - since > _MAX_STEPS * _DAY:
            since, until = min(self._hours, default=0) * _HOUR, max(self._hours, default=0) * _HOUR
        step = next((each for each in _STEPS if until - since <= _MAX_STEPS * each), _STEPS[-1])
        whole, periods = _Tally(), {at: _Tally() for at in range(int(since // step), int(until // step) + 1)}
        for hour, tally in self._hours.items():
            whole.merge(tally)
            periods[hour * _HOUR // step].merge(tally)
        return {
            "all": whole.sum(""),
            "sources": dict(self._sources),
            "users": _worst_first({name: tally for name, tally in self._users.items() if name}),
            "nodes": _worst_first(self._nodes),
            "trend": [tally.sum(timestamp(at * step)) for at, tally in periods.items() if self._hours],
            "trend_step": step,
        }


def _worst_first(tallies: Dict[str, _Tally]) -> List[Sum]:
    sums = (tally.sum(name) for name, tally in tallies.items())
    return sorted(sums, key=lambda each: (-each["jobs"], -each["events"], each["name"]))
