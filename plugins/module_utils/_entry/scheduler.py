"""What the scheduler's host can be asked to do. The modules and the controller call these, with the same options."""

import re
from typing import Dict, List, Optional, Sequence, cast

from .. import _hostlist
from .._errors import ReaperError
from .._schedulers import drains, reasons, reboots, registry
from .._schedulers.base import EndedRuns, Job, JobList, Scheduler
from .._typing import TypedDict


class SchedulerOptions(TypedDict):
    scheduler: Optional[str]
    path: List[str]
    timeout: float


class NodeOptions(SchedulerOptions):
    check_drain_right: bool


class JobOptions(SchedulerOptions):
    own_jobs_suffice: bool
    ended: Optional[EndedRuns]
    finished: Optional[List[str]]


class StateOptions(SchedulerOptions):
    name: List[str]
    state: str
    reason: Optional[str]
    reasons: Dict[str, str]
    max_drains: Optional[str]
    freed: int
    also_undrain: List[str]


class RebootOptions(SchedulerOptions):
    boot_ids: Dict[str, str]
    command: List[str]
    max_drains: str


class JobsReply(TypedDict):
    """Holds the fields of a JobList too. ``job_list`` reads it."""

    scheduler: str
    jobs: List[Dict[str, object]]


class NodeRecord(TypedDict):
    name: str
    hostname: str
    address: str
    states: Sequence[str]
    reason: str
    drained: bool
    drained_by_reaper: bool
    down: bool
    responding: bool
    partitions: Sequence[str]
    features: Sequence[str]


class NodesReply(TypedDict):
    scheduler: str
    nodes: List[NodeRecord]
    cannot_drain: str


class ChangeRecord(TypedDict):
    outcome: str
    reason: str
    detail: str


class StateReply(TypedDict, total=False):
    changed: bool
    nodes: Dict[str, ChangeRecord]
    failed: bool
    msg: str


class RebootRecord(TypedDict):
    outcome: str
    detail: str


class RebootReply(TypedDict):
    changed: bool
    nodes: Dict[str, RebootRecord]


def connect(options: SchedulerOptions) -> Scheduler:
    return registry.connect(options["scheduler"], options["path"], options["timeout"])


def job_info(options: JobOptions, _check_mode: bool = False) -> JobsReply:
    scheduler = connect(options)
    if options["ended"]:
        return jobs_reply(scheduler.name, scheduler.ended_runs(options["ended"]))
    if options["finished"]:
        for job_id in options["finished"]:
            if not re.fullmatch(scheduler.traces.id_form, job_id):
                raise ReaperError(f"finished: {job_id[:60]!r} is not the id of a job of {scheduler.name}")
        return jobs_reply(scheduler.name, scheduler.finished_jobs(options["finished"]))
    listing = scheduler.jobs()
    if not (listing.sees_all or (listing.sees_own and options["own_jobs_suffice"])):
        raise ReaperError(f"the scheduler may be hiding jobs from {listing.caller}: {listing.hidden_because}")
    return jobs_reply(scheduler.name, listing)


def jobs_reply(scheduler: str, listing: JobList) -> JobsReply:
    jobs = [dict(job._asdict()) for job in listing.jobs]
    return cast(JobsReply, {**listing._asdict(), "jobs": jobs, "scheduler": scheduler})


def job_list(reply: JobsReply) -> JobList:
    listing = JobList._make(dict(reply)[field] for field in JobList._fields)
    return listing._replace(jobs=[Job._make(job[field] for field in Job._fields) for job in reply["jobs"]])


def node_info(options: NodeOptions, _check_mode: bool = False) -> NodesReply:
    scheduler = connect(options)
    nodes = [
        cast(NodeRecord, {**node._asdict(), "drained_by_reaper": node.drained and reasons.is_ours(node.reason)})
        for node in scheduler.nodes()
    ]
    refusal = scheduler.why_cannot_drain() if options.get("check_drain_right") else ""
    return {"nodes": nodes, "scheduler": scheduler.name, "cannot_drain": refusal}


def node_state(options: StateOptions, check_mode: bool) -> StateReply:
    # Ansible splits a string at every comma, those inside brackets too.
    names = _hostlist.expand(",".join(options["name"]))
    changer = drains.Drains(connect(options), check_mode)
    if options["state"] == "drained":
        texts = {name: str(options["reasons"].get(name) or options["reason"] or "") for name in names}
        if not all(texts.values()):
            raise ReaperError("a drain needs a reason")
        changes = changer.drain(texts, options["max_drains"], options["freed"])
    else:
        also = list(filter(None, options["also_undrain"]))
        changes = changer.undrain({name: options["reasons"].get(name) for name in names}, also)
    reply: StateReply = {
        "changed": any(change.outcome in (drains.DRAINED, drains.RETURNED) for change in changes.values()),
        "nodes": {
            name: {"outcome": change.outcome, "reason": change.reason, "detail": change.detail}
            for name, change in changes.items()
        },
    }
    faults = {name: change for name, change in changes.items() if change.outcome in (drains.FAILED, drains.OVER_CAP)}
    if faults:
        details = "; ".join(sorted({change.detail for change in faults.values()}))
        reply["failed"], reply["msg"] = True, f"{_hostlist.fold(faults)} not {options['state']}: {details}"
    return reply


def node_reboot(options: RebootOptions, check_mode: bool) -> RebootReply:
    rebooter = reboots.Reboots(connect(options), options["command"], check_mode)
    results = rebooter.request(options["boot_ids"], options["max_drains"])
    return {
        "changed": any(each.outcome == reboots.REQUESTED for each in results.values()),
        "nodes": {name: {"outcome": each.outcome, "detail": each.detail} for name, each in results.items()},
    }
