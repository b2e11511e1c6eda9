"""Sums events up: in all, by user, by node, and over time."""

from collections import Counter, defaultdict
from typing import DefaultDict, Dict, List, NamedTuple, Optional, Set, Tuple

from .._holdings import Resources
from .._moments import timestamp
from .._typing import TypedDict
from .events import KILL, KINDS, REMOVAL, WOULD_KILL, WOULD_REMOVE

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
    gpus: str  # those that a driver has named come first
    gpus_used: int
    since_end: Optional[float]

    @property
    def wasted(self) -> float:
        """The seconds for which it outlived its job. If that job's end is not known, its whole life."""
        return self.age if self.since_end is None else min(self.age, self.since_end)


class Gain(Resources):
    disk: int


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
    core_hours_at_most: bool  # whether the figure is an upper bound
    gpu_hours_at_most: bool
    won_back: Gain
    would_win_back: Gain  # by a pilot's findings


class Totals(TypedDict):
    all: Sum
    sources: Dict[str, int]
    users: List[Sum]  # those with the most jobs first
    nodes: List[Sum]
    trend: List[Sum]  # oldest first, with no gaps
    trend_step: int  # seconds


class _Gains:
    """Each GPU of a job counts once, however many of its processes held it."""

    def __init__(self) -> None:
        self.cores, self.memory, self.disk = 0.0, 0, 0
        self.used: Set[Tuple[str, ...]] = set()
        self.gpus: Set[Tuple[str, ...]] = set()

    def add(self, row: Row) -> None:
        self.cores += row.cpu_seconds / max(row.age, 1)
        self.memory += row.memory
        self.disk += row.disk
        if row.gpus:
            self.gpus.update(_gpu_keys(row))
            self.used.update(_gpu_keys(row)[: row.gpus_used])

    def merge(self, other: "_Gains") -> None:
        self.cores += other.cores
        self.memory += other.memory
        self.disk += other.disk
        self.used |= other.used
        self.gpus |= other.gpus

    def sum(self) -> Gain:
        gpus, files = len(self.gpus), len(self.gpus - self.used)
        return {
            "cores": round(self.cores, 2),
            "memory": self.memory,
            "disk": self.disk,
            "gpus": gpus,
            "gpu_files": files,
        }


def _gpu_keys(row: Row) -> List[Tuple[str, ...]]:
    return [(row.node, gpu, row.user, row.job or str(int(row.time // _HOUR))) for gpu in row.gpus.split()]


class _Tally:
    def __init__(self) -> None:
        self.kinds: Counter[str] = Counter()
        self.jobs: Set[str] = set()
        self.nodes: Set[str] = set()
        self.cpu_seconds = self.gpu_seconds = 0.0
        self.cpu_is_bound = self.gpu_is_bound = False
        self.won, self.would_win = _Gains(), _Gains()

    def add(self, row: Row, gpu_seconds: float) -> None:
        self.kinds[row.kind] += 1
        self.jobs.add(row.job)
        self.nodes.add(row.node)
        if row.kind in (KILL, REMOVAL):  # a survivor has its kill too, and a pilot's finding may get one
            self.cpu_seconds += row.cpu_seconds * (row.wasted / row.age if row.age else 1)
            self.gpu_seconds += gpu_seconds
            self.cpu_is_bound |= row.since_end is None and row.cpu_seconds > 0
            self.gpu_is_bound |= len(row.gpus.split()) > (0 if row.since_end is None else row.gpus_used)
            self.won.add(row)
        elif row.kind in (WOULD_KILL, WOULD_REMOVE):
            self.would_win.add(row)

    def merge(self, other: "_Tally") -> None:
        self.kinds.update(other.kinds)
        self.jobs |= other.jobs
        self.nodes |= other.nodes
        self.cpu_seconds += other.cpu_seconds
        self.gpu_seconds += other.gpu_seconds
        self.cpu_is_bound |= other.cpu_is_bound
        self.gpu_is_bound |= other.gpu_is_bound
        self.won.merge(other.won)
        self.would_win.merge(other.would_win)

    def sum(self, name: str) -> Sum:
        return {
            "name": name,
            "events": sum(self.kinds.values()),
            "kinds": {**dict.fromkeys(KINDS, 0), **self.kinds},
            "jobs": len(self.jobs - {""}),
            "nodes": len(self.nodes),
            "core_hours": round(self.cpu_seconds / _HOUR, 3),
            "gpu_hours": round(self.gpu_seconds / _HOUR, 3),
            "memory": self.won.memory,
            "disk": self.won.disk,
            "core_hours_at_most": self.cpu_is_bound,
            "gpu_hours_at_most": self.gpu_is_bound,
            "won_back": self.won.sum(),
            "would_win_back": self.would_win.sum(),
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
        """The processes of one job share a GPU, so it counts once, for as long as any of them outlived the job."""
        seconds = 0.0
        for key in _gpu_keys(row):
            counted = self._gpu_ages.get(key, 0)
            seconds += max(row.wasted - counted, 0)
            self._gpu_ages[key] = max(row.wasted, counted)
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
