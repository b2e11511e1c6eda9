"""Decides on whose behalf a process holds a GPU, which is what ``gpu_held`` goes by."""

from typing import Dict, Mapping, Sequence

from .facts import LIVE
from .snapshot import Process
from .unit_vetoes import driven_among
from .units import unit_of
from .usage import used_by
from .verdicts import KILLABLE, UNKNOWN, Verdict
from .vetoes import NEWER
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
    may_serve_a_job = verdict.veto in ("in use", "shared server", "collateral") or verdict.rule == NEWER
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

    def is_users(process: Process) -> bool:
        return bool(process.unit) or not (view.is_system(process) or process.service)

    # A server's workers are in use with it. A system daemon's children are not: every job talks to PID 1.
    used = used_by(view, work, is_users, view.tree.children)
    served = {view.running[pid].unit for pid in used} - {""}
    services = [each for each in view.running.values() if each.service]
    driven = driven_among(view, keys, [*work, *services])
    uses = {each.pid: DOUBTFUL for each in holders if each.pid in used or each.pid in driven or each.unit in served}
    for key in keys & view.snapshot.units.keys():
        # Any attached container may be that of a service's ``run``, so its command line must name this one.
        names = {view.snapshot.units[key].name, view.snapshot.units[key].image}
        naming = [each for each in services if names.intersection(each.command.replace("=", " ").split())]
        uses.update(dict.fromkeys(driven_among(view, [key], naming), SITE))
    return uses
