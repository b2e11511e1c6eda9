"""Lists a node's residue without looking into it, which is all that a clean node pays for."""

import functools
import os
import time
from typing import Callable, Dict, List, Mapping, NamedTuple, Optional, Sequence, Union

from ... import _templates as templates
from ..._judge.item import Item, Row
from ..._judge.traces import ANY_ID
from ..._policy import CGROUPS, SCRATCH, SHM, SYSV, Policy
from ..._schedulers import known
from ..._text import decode
from ..._typing import TypedDict
from .. import guard
from ..evidence import Evidence
from . import cgroups, logind, mounts, scratch, shm, sysv

_JOBS_IN_ONE_TIMEOUT = 20_000
_DEFAULTS = tuple(Item("", "", "", 0, 0, 0))

Answer = Union[List[Row], str]  # what one source holds, or why it could not be read


class Listing(NamedTuple):
    items: List[Item]
    unread: Dict[str, str]  # why, by template or kind
    mounts: mounts.Mounts


class ResidueSummary(TypedDict):
    owners: Dict[str, float]  # by uid, the age of the oldest item that names no job
    jobs: List[str]
    job_owners: List[int]  # of the items that name a job
    unread: Dict[str, str]
    remove_ipc: bool


def summarize(listing: Listing) -> ResidueSummary:
    now = time.time()
    earliest: Dict[int, float] = {}
    for item in listing.items:
        if not item.job and item.changed < earliest.get(item.uid, float("inf")):
            earliest[item.uid] = item.changed
    return {
        "owners": {str(uid): round(now - changed, 2) for uid, changed in earliest.items()},
        "jobs": list(dict.fromkeys(item.job for item in listing.items if item.job)),
        "job_owners": sorted({item.uid for item in listing.items if item.job}),
        "unread": listing.unread,
        "remove_ipc": logind.removes_ipc(),
    }


def time_for(residue_timeout: float, jobs: int) -> float:
    """Return the time for each step on a node whose residue names so many jobs. Their number alone defeats no run."""
    return residue_timeout * max(jobs / _JOBS_IN_ONE_TIMEOUT, 1)


def list_all(policy: Policy, skipped: Optional[Mapping[str, str]] = None) -> Listing:
    """``skipped`` is what an earlier listing could not read, so that a hung file system is waited for once."""
    search = Search(policy, skipped)
    answers, _ = guard.read_all(range(len(search.reads)), lambda index: search.reads[index](), policy.read_timeout)
    return search.listing(answers)


class Search:
    """A listing in two halves: its ``reads``, which may hang and need a guard, and what their answers come to."""

    def __init__(self, policy: Policy, skipped: Optional[Mapping[str, str]] = None) -> None:
        self._policy, self._table, self._skipped = policy, mounts.read(), dict(skipped or {})
        self._sources = {
            name: find for name, find in _sources(policy, self._table).items() if name not in self._skipped
        }
        self.reads = [functools.partial(self._read, find) for find in self._sources.values()]

    def _read(self, find: Callable[[], Sequence[Row]]) -> Answer:
        own = os.geteuid()

        @functools.lru_cache(maxsize=None)
        def is_wanted(kind: str, uid: int) -> bool:
            return uid == own if own else kind in (CGROUPS, SCRATCH) or not self._policy.is_system(uid)

        try:
            return [tuple(row) for row in find() if is_wanted(row[0], row[3])]
        except FileNotFoundError:
            return []
        except Exception as error:  # residue is never worth a failed scan
            return decode(os.fsencode(getattr(error, "strerror", None) or str(error)))

    def listing(self, answers: Mapping[int, Answer]) -> Listing:
        """``answers`` holds those that came in time, by their place in ``reads``."""
        items: List[Item] = []
        unread = dict(self._skipped)
        for index, name in enumerate(self._sources):
            answer = answers.get(index, f"no answer within {self._policy.read_timeout:g} s")
            if isinstance(answer, str):
                unread[name] = answer
            else:  # Item() is four times slower
                items += [tuple.__new__(Item, row + _DEFAULTS[len(row) :]) for row in answer]
        return Listing(_each_path_once(items), unread, self._table)


def _sources(policy: Policy, table: mounts.Mounts) -> Dict[str, Callable[[], Sequence[Row]]]:
    traces = known.traces_of(policy)
    id_form = "|".join(each.id_form for each in traces) or ANY_ID
    patterns = [pattern for each in traces for pattern in each.cgroup_directories]

    return {
        SYSV: sysv.find,
        CGROUPS: lambda: cgroups.find(patterns, Evidence(policy, traces), table),
        shm.DIRECTORY: lambda: shm.find(table),
        **{
            each: functools.partial(scratch.find, templates.parse(each), id_form, table) for each in policy.scratch_dirs
        },
    }


def _each_path_once(items: List[Item]) -> List[Item]:
    """A template may point into /dev/shm, or into what another template names. The deeper path knows better."""
    named = {item.path: item for item in items if item.kind == SCRATCH}
    if not named:
        return items
    above = {path[:at] for path in named for at, char in enumerate(path) if char == "/"}
    others = [item for item in items if item.kind != SCRATCH and not (item.kind == SHM and item.path in named)]
    return [item for item in (*others, *named.values()) if item.path not in above]
