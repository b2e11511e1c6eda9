"""Decides on whose behalf a process holds a GPU, which is what ``gpu_held`` goes by."""

from typing import Dict, Mapping, Sequence

from .case import COLLATERAL, IN_USE, NEWER, SHARED_SERVER, Processes
from .decide import LIVE, UNKNOWN, Reason, spread
from .relations import SERVERS, WORKERS
from .snapshot import Process
from .unit_clients import driven_by
from .units import unit_of
from .verdicts import KILLABLE, Verdict
from .view import NodeView

JOB, SITE, DOUBTFUL, UNCLAIMED = "job", "site", "doubtful", "unclaimed"


def gpu_use(view: NodeView, process: Process, verdict: Verdict, has_site_rule: bool) -> str:
    if verdict.verdict in KILLABLE:
        return UNCLAIMED
    if verdict.verdict == LIVE and verdict.job:
        return JOB
    members = view.units.get(process.unit, [process])
    if has_site_rule or any(each.service for each in members):
        return SITE
    may_serve_a_job = not {IN_USE, SHARED_SERVER, COLLATERAL, NEWER}.isdisjoint(verdict.vetoes)
    if verdict.verdict in (LIVE, UNKNOWN) or may_serve_a_job or view.age(process) < 0:
        return DOUBTFUL
    if not process.unit:
        return UNCLAIMED
    # Any user's job can start a rootful container. Nothing in a unit need say so, and an id in it may be an old one.
    uid = unit_of(process.unit).uid
    if uid:
        return DOUBTFUL if view.live_job_could_have_started(process._replace(uid=uid)) else UNCLAIMED
    return DOUBTFUL if view.any_job_could_have_started(process, margin=0) else UNCLAIMED


def uses_by_others(view: NodeView, holders: Sequence[Process], verdicts: Mapping[int, Verdict]) -> Dict[int, str]:
    """Return, by pid, the use of those that a live job or a system service accounts for from outside."""
    keys = {each.unit for each in holders if each.unit}
    work = [each for pid, each in view.running.items() if pid in verdicts and verdicts[pid].verdict == LIVE]
    used = spread(Processes(view), {each.pid: Reason("", verdict=LIVE) for each in work}, [SERVERS, WORKERS])
    used = {pid: reason for pid, reason in used.items() if reason.source != pid}
    services = [each for each in view.running.values() if each.service]
    served = {view.running[pid].unit for pid in used} - {""}
    served.update(key for each in (*work, *services) if keys for key in driven_by(view, each, keys))
    uses = {each.pid: DOUBTFUL for each in holders if each.pid in used or each.unit in served}
    for key, described in (view.snapshot.units or {}).items():
        # Any attached container may be that of a service's ``run``, so its command line must name this one.
        naming = [
            each for each in services if {described.name, described.image} & set(each.command.replace("=", " ").split())
        ]
        if key in keys and any(driven_by(view, each, [key]) for each in naming):
            uses.update({each.pid: SITE for each in view.units[key]})
    return uses
