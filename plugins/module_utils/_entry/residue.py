"""Residue on its own, for the modules job_residue_info and job_residue_remove."""

import os
from typing import Dict, List, cast

from .. import _collector
from .._assess import node_facts
from .._errors import ReaperError
from .._history.recorder import Recorder
from .._policy import Policy, policy_from
from .._residue.cleaner import Cleaner
from .._residue.inspector import ResidueReply, Scope
from .._residue.removal import FAILED, REMOVED, WOULD_REMOVE
from .._scan import names
from .._scan.residue.listing import list_all
from .._scan.scanner import Scanner
from .._text import counted
from .residue_beside import Options, with_named_jobs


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


def has_changed(reply: ResidueReply) -> bool:
    return any(each["outcome"] in (REMOVED, WOULD_REMOVE) for each in reply["residue"])


def _on_its_own(options: Options, policy: Policy, scanner: Scanner, scope: Scope) -> Cleaner:
    snapshot, listing = scanner.scan(), list_all(policy)
    facts = node_facts.from_job_ids(snapshot, [job.strip() for job in options["job_ids"]], snapshot.uptime)
    facts = with_named_jobs(facts, options, listing)
    scope = scope._replace(jobs=None if scope.jobs is None else list(facts.jobs), idle_uids=_uids(options, policy))
    return Cleaner(policy, facts, scope, snapshot, (), listing)


def _uids(options: Options, policy: Policy) -> List[int]:
    users = [user.strip() for user in options["idle_users"]]
    uids = names.uids_of((user for user in users if not user.isdigit()), policy.read_timeout)
    for user in users:
        if not user.isdigit() and user not in uids:
            raise ReaperError(f"idle_users: {os.uname().nodename} has no user {user!r}; give the uid")
    return [uids[user] if user in uids else int(user) for user in users]
