"""Residue for the modules: on its own, and as a part of a scan."""

import os
from typing import Any, Collection, Dict, List, Mapping, Optional, Sequence, cast

from .. import _collector
from .._assess import node_facts
from .._errors import ReaperError
from .._history.recorder import Recorder
from .._judge.decide import LEFTOVER
from .._judge.facts import Facts, taken_as_ended
from .._judge.record import Record
from .._judge.snapshot import Snapshot
from .._policy import Policy, policy_from
from .._residue.cleaner import Cleaner, ResidueReply, Scope
from .._residue.removal import FAILED, REMOVED, WOULD_REMOVE
from .._scan import names
from .._scan.residue.listing import Listing, list_all
from .._scan.scanner import Scanner
from .._text import counted, printable

Options = Mapping[str, Any]


class RemoveReply(ResidueReply, total=False):
    changed: bool
    events: List[Dict[str, object]]
    failed: bool
    msg: str


@_collector.paused()
def info(options: Options, _check_mode: bool = False) -> ResidueReply:
    policy = policy_from(options)
    return _on_its_own(options, policy, Scanner(policy), Scope(with_live=True)).report()


def remove(options: Options, check_mode: bool = False) -> RemoveReply:
    policy = policy_from({**options, "remove_residue": options["kinds"]})
    if not policy.remove_residue or not (options["job_ids"] or options["idle_users"]):
        raise ReaperError("name the kinds to remove, and the jobs that have ended in job_ids or users in idle_users")
    scanner, recorder = Scanner(policy), Recorder(policy)
    cleaner = _on_its_own(options, policy, scanner, Scope(jobs=()))
    found = cleaner.preview() if check_mode else cleaner.clean(scanner, recorder)
    reply = cast(RemoveReply, {**found, "changed": has_changed(found), "events": recorder.events})
    failures = sum(each["count"] for each in found["residue"] if each["outcome"] == FAILED)
    faults = [f"{name}: {why}" for name, why in found["residue_unread"].items()]
    if failures or faults:
        reply["failed"] = True
        reply["msg"] = "; ".join(faults + [f"{counted(failures, 'item')} could not be removed"] * bool(failures))
    return reply


def of_scan(
    options: Options, policy: Policy, facts: Facts, snapshot: Snapshot, listing: Listing, processes: Sequence[Record]
) -> ResidueReply:
    """Judge the residue as it would stand once the leftovers are gone."""
    doomed = [each["pid"] for each in processes if each["verdict"] == LEFTOVER]
    try:
        return beside_processes(options, policy, facts, snapshot, doomed, listing).report()
    except Exception as error:
        return unread(error)


def has_changed(reply: ResidueReply) -> bool:
    return any(each["outcome"] in (REMOVED, WOULD_REMOVE) for each in reply["residue"])


def beside_processes(
    options: Options,
    policy: Policy,
    facts: Facts,
    snapshot: Snapshot,
    doomed: Collection[int],
    listing: Optional[Listing] = None,
) -> Cleaner:
    """A sweep gives the scope, and has asked the scheduler about the jobs that the node's residue names."""
    if options.get("facts"):
        return Cleaner(policy, facts, Scope(**options.get("residue_scope") or {}), snapshot, doomed, listing)
    listing = listing or list_all(policy)
    facts = _with_named_jobs(facts, options, listing)
    return Cleaner(policy, facts, Scope(jobs=[] if options.get("processes") else None), snapshot, doomed, listing)


def unread(error: Exception) -> ResidueReply:
    return {"residue": [], "residue_unread": {"residue": printable(f"{type(error).__name__}: {error}")}}


def _on_its_own(options: Options, policy: Policy, scanner: Scanner, scope: Scope) -> Cleaner:
    snapshot, listing = scanner.scan(), list_all(policy)
    facts = node_facts.from_job_ids(snapshot, [job.strip() for job in options["job_ids"]], snapshot.uptime)
    facts = _with_named_jobs(facts, options, listing)
    scope = scope._replace(jobs=None if scope.jobs is None else list(facts.jobs), idle_uids=_uids(options, policy))
    return Cleaner(policy, facts, scope, snapshot, (), listing)


def _with_named_jobs(facts: Facts, options: Options, listing: Listing) -> Facts:
    job_ids = [job.strip() for job in options.get("job_ids") or ()]
    named = taken_as_ended(job_ids, {item.job for item in listing.items} - {""}, {})
    return facts._replace(jobs={**named, **facts.jobs})


def _uids(options: Options, policy: Policy) -> List[int]:
    users = [user.strip() for user in options["idle_users"]]
    uids = names.uids_of((user for user in users if not user.isdigit()), policy.read_timeout)
    for user in users:
        if not user.isdigit() and user not in uids:
            raise ReaperError(f"idle_users: {os.uname().nodename} has no user {user!r}; give the uid")
    return [uids[user] if user in uids else int(user) for user in users]
