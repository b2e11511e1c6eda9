"""Adds to a node's facts what is needed to trace its untagged processes: their source nodes, and past allocations."""

from typing import (
    Callable,
    Collection,
    Dict,
    Iterable,
    Iterator,
    List,
    Mapping,
    NamedTuple,
    Optional,
    Set,
    Tuple,
    Union,
)

from .._errors import ReaperError
from .._hostlist import fold
from .._judge.facts import ENDED, Allocation, Facts
from .._scan.summaries import JobRow, OriginRow, Summary
from .._schedulers.base import EndedRuns, JobList
from .allocations import Allocations
from .job_index import JobIndex
from .node_facts import users_of
from .places import NodeNames, Places, User

Accounting = Callable[[EndedRuns], JobList]  # it may raise ReaperError
_LEEWAY = 3600  # seconds: a node's clock may be wrong


class Scanned(NamedTuple):
    summary: Summary
    names: Optional[Collection[str]]  # the node's short names, or None for a host that the scheduler does not list
    facts: Facts
    clock_margin: float
    kill_by_allocation: bool
    needs_ends: bool = False  # of its ended jobs


class Tracer:
    def __init__(
        self, index: JobIndex, nodes: Iterable[NodeNames], summaries: Mapping[str, Summary], since_the_scan: float
    ) -> None:
        self.places = Places(nodes, summaries, index)
        self._allocations = Allocations(index, since_the_scan)

    def candidates(self, node: Scanned) -> List[OriginRow]:
        """Return the rows that came from a compute node, and that no live job explains."""
        rows = []
        for row in unexplained_here(node):
            sources, reach = self.places.sources(row, node.summary), self.places.reach(_user(row, node))
            is_of_a_live_job = reach and row["oldest"] - node.clock_margin <= reach[0]
            if reach and is_of_a_live_job and sources and (reach[1] is None or reach[1].intersection(sources)):
                continue
            if row["is_from_the_daemon"] or (sources and all(sources)):
                rows.append(row)
        return rows

    def complete(self, nodes: Mapping[str, Scanned], accounting: Optional[Accounting]) -> Dict[str, Facts]:
        """Accounting is asked once, and only about the candidates that nothing else settles."""
        users: Set[str] = set()
        names: Set[str] = set()
        oldest, fault = 0.0, ""
        for node in nodes.values():
            for uid, age in self._unsettled(node):
                users.add(node.summary["users"].get(str(uid)) or str(uid))
                names.update(self.places.names_in_the_scheduler(node.names or ()))
                oldest = max(oldest, age)
        if users and accounting:
            try:
                self._allocations.add(
                    accounting({"users": sorted(users), "nodes": fold(names), "seconds": oldest + _LEEWAY})
                )
            except ReaperError as error:
                fault = str(error)
        return {key: self._completed(node)._replace(accounting_fault=fault) for key, node in nodes.items()}

    def _unsettled(self, node: Scanned) -> Iterator[Tuple[int, float]]:
        """Yield the uid and the age of each row that needs accounting."""
        if node.kill_by_allocation:
            known = self._allocations_on(node)
            for row in self.candidates(node):
                if not any(each.holds(row["uid"], row["oldest"], row["peers"]) for each in known):
                    yield row["uid"], row["oldest"]
        if not node.names:
            return
        for seen in node.summary["jobs"]:
            job = node.facts.jobs.get(seen["job"])
            if not (job and job.status == ENDED and (node.needs_ends or self._may_be_borrowed(seen, node))):
                continue
            if not self._allocations.ends(node.summary, [job.id]):
                yield seen["uid"], seen["oldest"]

    def _may_be_borrowed(self, row: JobRow, node: Scanned) -> bool:
        """A live job may have sent an ended job's id here over ssh. That shows if it came after that job's end."""
        if row["newest_over_ssh"] is None:
            return False
        reach = self.places.reach(_user(row, node))
        return reach is not None and row["newest_over_ssh"] - node.clock_margin <= reach[0]

    def _completed(self, node: Scanned) -> Facts:
        summary, places = node.summary, self.places
        running = {user[0]: places.running(user) for user in users_of(summary).items()}
        sources = [
            (row, *each) for row in summary["origins"] for each in zip(row["peers"], places.sources(row, summary))
        ]
        allocations = self._allocations_on(node) if node.kill_by_allocation else []
        jobs = [*(each.id for each in node.facts.jobs.values()), *(each.job for each in allocations)]
        return node.facts._replace(
            running={uid: each for uid, each in running.items() if each},
            nodes=places.all_nodes() if node.names is not None else "",
            peers={peer: source for _, peer, source in sources if source},
            attended=sorted(
                {
                    f"{row['uid']}@{peer}"
                    for row, peer, source in sources
                    if source and row["is_connected"] and places.may_have_a_person(source, row["uid"])
                }
            ),
            dead_peers=sorted({peer for _, peer, source in sources if source and not places.is_up(source)}),
            allocations=allocations,
            ends={**self._allocations.ends(summary, jobs), **node.facts.ends},
        )

    def _allocations_on(self, node: Scanned) -> List[Allocation]:
        """Return those within which a process that is still there may have begun."""
        rows: Dict[int, List[OriginRow]] = {}
        for row in node.summary["origins"]:
            rows.setdefault(row["uid"], []).append(row)
        allocations = []
        for uid, own in rows.items():
            sources = {
                peer: at for row in own for peer, at in zip(row["peers"], self.places.sources(row, node.summary))
            }
            for run, began, ended in self._allocations.on(node.summary, node.names or (), _user(own[0], node)):
                if any(row["newest"] <= began and row["oldest"] > ended for row in own):
                    peers = sorted(peer for peer, source in sources.items() if source in run.nodes)
                    allocations.append(Allocation(run.job.id, uid, began, ended, peers, run.job.aliases))
        return allocations


def unexplained_here(node: Scanned) -> List[OriginRow]:
    """Return the rows that are no terminal login, and that their owner's jobs on this very node are too young for."""
    jobs, margin = node.facts.oldest_job, node.clock_margin
    rows = [row for row in node.summary["origins"] if node.names is not None and not row["has_a_terminal"]]
    return [row for row in rows if row["uid"] not in jobs or row["oldest"] > jobs[row["uid"]] + margin]


def _user(row: Union[JobRow, OriginRow], node: Scanned) -> User:
    return row["uid"], node.summary["users"].get(str(row["uid"]), "")
