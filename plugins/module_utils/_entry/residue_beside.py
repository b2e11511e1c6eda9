"""Residue as a part of a scan or a kill of processes."""

from typing import Any, Collection, Mapping, Optional, Sequence, Type, TypeVar

from .._judge.decide import LEFTOVER
from .._judge.facts import Facts, taken_as_ended
from .._judge.record import Record
from .._judge.snapshot import Snapshot
from .._policy import Policy
from .._residue.inspector import Inspector, ResidueReply, Scope
from .._scan.residue.listing import Listing, list_all
from .._text import printable

Options = Mapping[str, Any]
Kind = TypeVar("Kind", bound=Inspector)


def of_scan(
    options: Options, policy: Policy, facts: Facts, snapshot: Snapshot, listing: Listing, processes: Sequence[Record]
) -> ResidueReply:
    """Judge the residue as it would stand once the leftovers are gone."""
    doomed = [each["pid"] for each in processes if each["verdict"] == LEFTOVER]
    try:
        return beside_processes(Inspector, options, policy, facts, snapshot, doomed, listing).report()
    except Exception as error:
        return unread(error)


def beside_processes(
    kind: Type[Kind],
    options: Options,
    policy: Policy,
    facts: Facts,
    snapshot: Snapshot,
    doomed: Collection[int],
    listing: Optional[Listing] = None,
) -> Kind:
    """A sweep gives the scope, and has asked the scheduler about the jobs that the node's residue names."""
    if options.get("facts"):
        return kind(policy, facts, Scope(**options.get("residue_scope") or {}), snapshot, doomed, listing)
    listing = listing or list_all(policy)
    facts = with_named_jobs(facts, options, listing)
    return kind(policy, facts, Scope(jobs=[] if options.get("processes") else None), snapshot, doomed, listing)


def unread(error: Exception) -> ResidueReply:
    return {"residue": [], "residue_unread": {"residue": printable(f"{type(error).__name__}: {error}")}}


def with_named_jobs(facts: Facts, options: Options, listing: Listing) -> Facts:
    job_ids = [job.strip() for job in options.get("job_ids") or ()]
    named = taken_as_ended(job_ids, {item.job for item in listing.items} - {""}, {})
    return facts._replace(jobs={**named, **facts.jobs})
