"""Decides on whose behalf a process holds a GPU, which is what ``gpu_held`` goes by."""

from .facts import LIVE
from .snapshot import Process
from .units import unit_of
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
    # Any user's job can start a rootful container, and nothing in it need say so.
    is_rootful = bool(process.unit) and unit_of(process.unit).uid == 0
    if is_rootful and not verdict.proof and view.any_job_could_have_started(process, margin=0):
        return DOUBTFUL
    return UNCLAIMED
