"""What the vetoes work on, and what they give back."""

from itertools import groupby
from typing import Callable, Dict, Iterator, Mapping, NamedTuple, Sequence

from .claims import Claim, with_status
from .proofs import Proof
from .snapshot import Process
from .view import NodeView

SPARED, UNKNOWN = "spared", "unknown"


class Objection(NamedTuple):
    verdict: str  # LIVE, UNKNOWN or SPARED
    why: str  # for SPARED it becomes the record's "rule", and otherwise its "evidence"
    job: str = ""


Objections = Mapping[int, Objection]  # by pid
Veto = Callable[["Case"], Objections]


class Case:
    """One node's evidence. A veto may build on another's objections, which are worked out once."""

    def __init__(
        self, view: NodeView, claims: Mapping[int, Sequence[Claim]], proofs: Mapping[int, Proof], vetoes: Sequence[Veto]
    ) -> None:
        self.view = view
        self.claims = claims
        self.proofs = proofs
        self.vetoes = vetoes
        self._results: Dict[Veto, Objections] = {}

    def objections(self, veto: Veto) -> Objections:
        if veto not in self._results:
            self._results[veto] = veto(self)
        return self._results[veto]


def claimed(case: Case, status: str, verdict: str) -> Dict[int, Objection]:
    claims = ((pid, with_status(own, status)) for pid, own in case.claims.items())
    return {pid: Objection(verdict, claim.why, claim.job) for pid, claim in claims if claim}


def with_descendants(view: NodeView, objections: Objections) -> Objections:
    """Extend objections to children, and to orphans, which stay in the session that their ancestor began."""
    sources = {pid: view.running[pid] for pid in objections}
    sessions: Dict[int, Process] = {}
    spread = dict(objections)
    for process in _oldest_first(view, spread) if objections else ():
        parent = view.tree.parent(process)
        for source in (parent and sources.get(parent.pid), sessions.get(process.session)):
            # A user's job keeps its work under sudo or in a container. A tag on root's sshd says nothing of logins.
            is_theirs = source and (source.uid == process.uid or source.daemon_job or not view.is_system(source))
            if source and is_theirs and process.pid not in spread:
                sources[process.pid], theirs = source, objections[source.pid]
                spread[process.pid] = theirs._replace(why=f"below process {source.pid}: {theirs.why}")
        if process.pid in sources and view.began_its_session(process):
            sessions.setdefault(process.session, sources[process.pid])
    return spread


def _oldest_first(view: NodeView, spread: Objections) -> Iterator[Process]:
    """The order of births within one clock tick is not known, so those repeat until ``spread`` stands still."""
    for _, group in groupby(view.by_birth, lambda each: each.start):
        alike, before = list(group), -1
        yield from alike
        while len(alike) > 1 and len(spread) != before:
            before = len(spread)
            yield from alike
