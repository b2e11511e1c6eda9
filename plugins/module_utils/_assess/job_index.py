"""The scheduler's job list, indexed for questions about one node at a time."""

import re
from typing import Collection, Dict, FrozenSet, Iterable, List, Mapping, Optional, Set, Tuple

from .. import _hostlist
from .._history.aliases import alias_among
from .._judge.facts import ENDED, FOREIGN, FOREVER, LIVE, UNLISTED, JobFact, Waiting, number_of, same_job
from .._schedulers.base import Job, JobList, short_name

Users = Mapping[int, str]  # a node's uids, and their names or ""


class _Owners:
    """The age of each owner's oldest job. Where an owner is not known, it may be anybody."""

    def __init__(self, jobs: Iterable[Job] = ()) -> None:
        self._oldest: Dict[object, float] = {}
        for job in jobs:
            self.add(job)

    def add(self, job: Job) -> None:
        keys: Tuple[object, ...] = (job.user, "without uid") if job.uid is None else (job.user, job.uid)
        for key in keys:
            self._oldest[key] = max(self._oldest.get(key, 0), _age(job))

    def oldest_of_all(self) -> Optional[float]:
        return max(self._oldest.values(), default=None)

    def oldest(self, uid: int, name: str) -> Optional[float]:
        return max((self._oldest[key] for key in (uid, name or "without uid", "") if key in self._oldest), default=None)


class JobIndex:
    def __init__(self, listing: JobList, witnessed: Optional[Mapping[str, Collection[int]]] = None) -> None:
        """``witnessed`` holds the jobs that some node has a step daemon or job file for, with their owners' uids."""
        self.listing = listing
        self._by_number: Dict[str, List[Job]] = {}
        self._by_alias: Dict[str, Job] = {}
        self._by_group: Dict[str, List[Job]] = {}
        self._by_node: Dict[str, _Owners] = {}
        self._nodes_of: Dict[str, FrozenSet[str]] = {}
        for job in listing.jobs:
            self._by_number.setdefault(number_of(job.id), []).append(job)
            self._by_alias.update(dict.fromkeys(job.aliases, job))
            if job.group:
                self._by_group.setdefault(job.group, []).append(job)
        lacking = {seen: uids for seen, uids in (witnessed or {}).items() if not self._find(seen)}
        self._unlisted = set(map(number_of, lacking))
        # Each counts as its owner's live job, of any age and on any node.
        live = [Job(seen, "", False, f"uid {uid}", uid) for seen, uids in lacking.items() for uid in uids]
        live += [job for job in listing.jobs if not job.ended]
        self._busy = _Owners(live)
        self._running = _Owners(job for job in live if not job.waiting)
        self._requeued = _Owners(job for job in live if job.waiting and job.restarts)
        self._placeless = _Owners(job for job in live if job.nodes is None)
        asking: Dict[str, _Owners] = {}  # by hostlist
        for job in live:
            for node in self.nodes_of(job):
                self._by_node.setdefault(node, _Owners()).add(job)
            if job.asks_for:
                asking.setdefault(job.asks_for, _Owners()).add(job)
        self._asking: Dict[str, List[_Owners]] = {}
        for hostlist, owners in asking.items():
            for node in self._expand(hostlist):
                self._asking.setdefault(node, []).append(owners)
        self._unfinished = {whole for job in live for whole in _wholes(job)}

    def fact(self, seen: str, names: Optional[Collection[str]] = None, users: Optional[Users] = None) -> JobFact:
        """Describe the job with this id to the node with these short names, or None for a host that is no node."""
        listed, has_live_part = self._find(seen), _whole(seen) in self._unfinished
        if not listed:
            status = UNLISTED if number_of(seen) in self._unlisted else ENDED
            return JobFact(self._full_id(seen), status if self._is_ours(seen) else FOREIGN, has_live_part=has_live_part)
        job = listed[0]
        # The components of a heterogeneous job carry the leader's id, so they live and die together.
        live = [each for each in (*listed, *self._by_group.get(job.group, ())) if not each.ended]
        if not live:
            strangers = [uid for uid, name in (users or {}).items() if _Owners(listed).oldest(uid, name) is None]
            restarts = max(each.restarts for each in listed)
            return JobFact(
                job.id, ENDED, job.state, restarts=restarts, strangers=strangers, has_live_part=has_live_part
            )
        return JobFact(
            id=job.id,
            status=LIVE,
            state=live[0].state,
            age=max(map(_age, live)),
            restarts=min(each.restarts for each in live),
            waiting=all(each.waiting for each in live),
            here=any(not each.waiting and self._may_be_on(each, names) for each in live),
            strangers=[uid for uid, name in (users or {}).items() if _Owners(live).oldest(uid, name) is None],
        )

    def alias(self, seen: str, names: Optional[Collection[str]]) -> Optional[str]:
        """Return None if the job is not listed. A heterogeneous job goes by its part that has this node."""
        listed = self._find(seen)
        if not listed:
            return None
        here = [job for job in (*listed, *self._by_group.get(seen, ())) if self._may_be_on(job, names)]
        return alias_among((here or listed)[0].aliases)

    def oldest_of_all(self, names: Optional[Collection[str]]) -> Optional[float]:
        return max((age for age in map(_Owners.oldest_of_all, self._places(names)) if age is not None), default=None)

    def oldest_jobs(self, names: Optional[Collection[str]], users: Users) -> Dict[int, float]:
        places, oldest = self._places(names), {}
        for uid, user in users.items():
            ages = [age for age in (place.oldest(uid, user) for place in places) if age is not None]
            if ages:
                oldest[uid] = max(ages)
        return oldest

    def awaited(self, names: Optional[Collection[str]], users: Users) -> Waiting:
        asking = [owners for name in names or () for owners in self._asking.get(name, ())]
        return Waiting(
            [uid for uid, user in users.items() if any(each.oldest(uid, user) is not None for each in asking)],
            [uid for uid, user in users.items() if self._requeued.oldest(uid, user) is not None],
            bool(asking),
        )

    def busy(self, users: Users) -> List[int]:
        return [uid for uid, name in users.items() if self._busy.oldest(uid, name) is not None]

    def running(self, uid: int, name: str) -> Optional[Tuple[float, Optional[Set[str]]]]:
        """Return the age of a user's oldest running job, and the short names of their jobs' nodes if all are known."""
        age = self._running.oldest(uid, name)
        if age is None:
            return None
        if self._placeless.oldest(uid, name) is not None:
            return age, None
        return age, {node for node, owners in self._by_node.items() if owners.oldest(uid, name) is not None}

    def jobs_by_node(self, all_nodes: Collection[str]) -> Dict[str, str]:
        """Return each busy node's jobs as JOB/UID, with spaces between them."""
        jobs: Dict[str, str] = {}
        for job in (each for each in self.listing.jobs if not (each.ended or each.waiting or each.nodes is None)):
            for node in self.nodes_of(job):
                jobs[node] = f"{jobs.get(node, '')} {job.id}/{job.uid}"
        is_anywhere = self._placeless.oldest_of_all() is not None or not self.listing.sees_all
        return {**dict.fromkeys(all_nodes if is_anywhere else (), "?/"), **jobs}

    def is_running(self, seen: str) -> bool:
        return number_of(seen) in self._unlisted or any(not (job.ended or job.waiting) for job in self._find(seen))

    def stuck(self, after: float) -> List[Job]:
        return [job for job in self.listing.jobs if not job.ended and (job.ended_ago or 0) > after]

    def _places(self, names: Optional[Collection[str]]) -> List[_Owners]:
        if names is None:
            return [self._running]
        return [self._placeless, *(self._by_node[name] for name in names if name in self._by_node)]

    def _find(self, seen: str) -> List[Job]:
        if seen in self._by_alias:
            return [self._by_alias[seen]]
        return [job for job in self._by_number.get(number_of(seen), ()) if same_job(job.id, seen)]

    def _is_ours(self, seen: str) -> bool:
        server = self.listing.server
        is_here = not server or same_job(seen, f"{number_of(seen)}.{server}") or self._has_the_alias(seen)
        return bool(re.fullmatch(self.listing.id_form, seen)) and is_here

    def _has_the_alias(self, seen: str) -> bool:
        alias = f".{self.listing.server_alias}".lower()
        own = f"{number_of(seen)}.{self.listing.server}"
        return seen.lower().endswith(alias) and same_job(seen[: -len(alias)], own)

    def _full_id(self, seen: str) -> str:
        is_short = self.listing.server and self._is_ours(seen) and not self._has_the_alias(seen)
        return f"{number_of(seen)}.{self.listing.server}" if is_short else seen

    def _may_be_on(self, job: Job, names: Optional[Collection[str]]) -> bool:
        return names is None or job.nodes is None or not self.nodes_of(job).isdisjoint(names)

    def nodes_of(self, job: Job) -> FrozenSet[str]:
        """Two nodes that share a short name are each taken to have both's jobs, which can only spare more."""
        return self._expand(job.nodes or "")

    def _expand(self, hostlist: str) -> FrozenSet[str]:
        if hostlist not in self._nodes_of:
            self._nodes_of[hostlist] = frozenset(map(short_name, _hostlist.expand(hostlist)))
        return self._nodes_of[hostlist]


def _wholes(job: Job) -> List[str]:
    """Return the numbers of the array or the heterogeneous job that it is a part of: 18 for 18_1, 18+1 and 18[1]."""
    matches = (re.match(r"([0-9]+)[_+\[]", name) for name in (job.id, *job.aliases[:1]))
    return [match.group(1) for match in matches if match] + [job.group] * bool(job.group)


def _whole(seen: str) -> str:
    return number_of(seen).replace("[]", "")


def _age(job: Job) -> float:
    return 0 if job.waiting else FOREVER if job.age is None else job.age
