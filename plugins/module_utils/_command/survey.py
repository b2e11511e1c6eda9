"""Looks at this node as a sweep does: scans it, asks the scheduler afterwards, and judges. It changes nothing."""

import os
from typing import Any, Dict, List, Mapping, NamedTuple, Optional, Sequence, Set, Tuple, cast

from .._assess import alone, node_facts
from .._assess.job_index import JobIndex
from .._assess.places import Places
from .._assess.remaining import Remainder, remainders
from .._assess.tracer import Scanned, Tracer
from .._entry import node, scan, scheduler
from .._errors import ReaperError
from .._judge.facts import Facts, RemoteUse
from .._judge.record import Record
from .._policy import Policy, policy_from
from .._residue.records import ResidueRecord
from .._scan import proc
from .._scan.summaries import Summary
from .._schedulers.base import EndedRuns, JobList, short_name

Config = Mapping[str, Any]  # the settings that setup has built in


class Survey(NamedTuple):
    host: str
    processes: List[Record]  # parents first
    survivors: Dict[str, str]  # by process id: its state and wait channel
    residue: List[ResidueRecord]
    unread: Dict[str, str]  # places where residue could not be listed, and why
    unanswered: str  # why the scheduler's jobs are not known; "" if they are
    notes: List[str]
    drain_reason: str
    remaining: Sequence[Remainder] = ()


class _Answer(NamedTuple):
    facts: Facts
    unanswered: str = ""
    notes: Sequence[str] = ()
    drain_reason: str = ""
    places: Optional[Places] = None


def survey(config: Config, timeout: Optional[float], with_residue: bool) -> Survey:
    """With no ``timeout``, the scheduler is not asked."""
    policy = policy_from(config)
    options = {name: getattr(policy, name) for name in Policy._fields}
    summary = scan.info(cast(node.Options, {**options, "summary_only": True}))
    try:
        if timeout is None:
            raise ReaperError("--offline was given")
        how: scheduler.SchedulerOptions = {
            "scheduler": policy.scheduler,
            "path": config["scheduler_path"],
            "timeout": timeout,
        }
        answer = _ask(summary, how, policy)
    except ReaperError as error:
        answer = _Answer(node_facts.without_answer(summary), str(error))
    owners = [] if not with_residue else None if summary["uid"] == 0 else [summary["uid"]]
    scope = {"uids": owners, "unread": summary["residue_summary"]["unread"]}
    options.update(blocked=summary["blocked"], residue_scope=scope)

    def judge(use: Optional[RemoteUse]) -> node.ScanReply:
        return scan.info(cast(node.Options, {**options, "facts": answer.facts._replace(remote_use=use).to_plain()}))

    judged = judge(None if answer.places else RemoteUse())
    if answer.places and "links" in judged:
        judged = judge(alone.remote_use(judged["links"], answer.facts, answer.places))
    processes = [each for each in judged["processes"] if may_see(each["uid"]) and each["pid"] != os.getpid()]
    survivors = {
        each["id"]: f"state {each['state']}, waiting in {proc.wait_channel(each['pid']) or '?'}"
        for each in processes
        if judged["survivors"].get(each["id"], -1) >= policy.settle
    }
    return Survey(
        host=summary["hostname"],
        processes=processes,
        survivors=survivors,
        residue=judged["residue"],
        unread=judged["residue_unread"],
        unanswered=answer.unanswered,
        notes=[*answer.notes, *(f"{place} was not read: {why}" for place, why in judged["residue_unread"].items())],
        drain_reason=answer.drain_reason,
        remaining=remainders((each for each in processes if each["id"] not in survivors), answer.facts.ends),
    )


def may_see(uid: int) -> bool:
    return os.geteuid() in (0, uid)


def _ask(summary: Summary, options: scheduler.SchedulerOptions, policy: Policy) -> _Answer:
    def job_list(ended: Optional[EndedRuns] = None) -> JobList:
        return scheduler.job_list(
            scheduler.job_info({**options, "own_jobs_suffice": summary["uid"] != 0, "ended": ended})
        )

    index = JobIndex(job_list(), node_facts.witnessed_jobs([summary], policy.min_uid))
    since_the_scan = proc.uptime() - summary["uptime"]
    node_facts.check_caller(summary, index)
    nodes, own, doubt = _nodes(summary["hostname"], options)
    names = {name for each in own for name in _names_of(each)} or None
    tracer = Tracer(index, nodes, {short_name(each["name"]): summary for each in own}, since_the_scan)
    facts = node_facts.from_answer(summary, index, names)
    facts = tracer.complete(
        {"": Scanned(summary, names, facts, policy.clock_margin, policy.kill_by_allocation)}, job_list
    )[""]
    notes = [f"strays cannot be told from other processes: {doubt}"] if doubt else []
    return _Answer(facts, "", notes, "; ".join(each["reason"] for each in own if each["drained"]), tracer.places)


def _nodes(
    host: str, options: scheduler.SchedulerOptions
) -> Tuple[List[scheduler.NodeRecord], List[scheduler.NodeRecord], str]:
    """Return all nodes, those that may be this host, and why there is none. Taking too many can only spare more."""
    try:
        nodes = scheduler.node_info(cast(scheduler.NodeOptions, {**options, "check_drain_right": False}))["nodes"]
    except ReaperError as error:
        return [], [], f"the scheduler's nodes cannot be read: {error}"
    own = [each for each in nodes if short_name(host) in _names_of(each)]
    return nodes, own, "" if own else f"the scheduler lists no node on the host {host}"


def _names_of(record: scheduler.NodeRecord) -> Set[str]:
    return {short_name(record["name"]), short_name(record["hostname"])}
