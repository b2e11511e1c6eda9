"""``cleanup``: the node does for itself what a sweep would do. It sees no other node, so it spares more."""

import os
import time
from typing import Any, Dict, List, NamedTuple, Optional, Sequence, cast

from .. import _syslog
from .._assess import named_jobs
from .._assess.overruling import with_overrule
from .._entry import check, kill, node, scheduler
from .._entry.outcome import Judged, Outcome, judged_from, outcome_of
from .._errors import ReaperError
from .._history.events import NODE
from .._history.recorder import Recorder
from .._hooks import own_drain
from .._judge.case import SERVICE, SITE_RULE
from .._judge.facts import LIVE, number_of
from .._judge.record import KillRecord
from .._judge.selection import Selection, choose
from .._judge.verdicts import STRAY
from .._scan import installation, job_notes
from .._schedulers import reasons
from .._schedulers.drains import DRAINED, FAILED, HELD, RETURNED, Change
from .._site_files import SiteFiles
from .._text import printable, shorten
from . import done, survey
from .glance import Glance
from .survey import Config, Look


class Request(NamedTuple):
    timeout: float
    check: bool = False
    jobs: Sequence[str] = ()
    overrule: Sequence[str] = ()


def clean(config: Config, request: Request, glance: Glance) -> done.Result:
    """Raise ReaperError, with nothing changed, if the scheduler is in doubt."""
    installed = installation.read(SiteFiles(check_mode=True))
    if not installed or installed.state == "absent":
        raise ReaperError(f"{installation.PATH} does not say whether this node is in a pilot; run setup again")
    is_a_pilot = installed.state == "report"
    look = Look(config, request.timeout, glance.blocked)
    _ask(look)
    jobs = _narrow(look, request)
    scope = {"jobs": jobs, "unread": look.summary["residue_summary"]["unread"]}
    reply = look.judge(scope, watch=True)
    selection = Selection(jobs, kill_strays=config["kill_strays"], stray_min_age=look.policy.stray_min_age)
    records = [each for each in reply["processes"] if each["pid"] != os.getpid()]
    judged = judged_from(reply, choose(records, selection), "", is_root=True)

    recorder, only_tells = Recorder(look.policy, NODE), request.check or is_a_pilot
    # The removal of residue asks the scheduler again, and looks for its commands in PATH.
    os.environ["PATH"] = os.pathsep.join([*config["scheduler_path"], os.environ.get("PATH", os.defpath)])
    killed = None
    if judged.has_work():
        killed = kill.kill(_order(look, judged, scope), only_tells, None if request.check else recorder)
    outcome = outcome_of(judged, killed, look.facts, config["drain_on"])
    change = _Service(config, look, recorder, request, is_a_pilot).settle(outcome)
    if not (request.check or request.jobs):
        settled = (each["id"] for each in outcome.records if _is_settled(each, glance, config["kill_strays"]))
        glance.note_answer(settled, with_residue=outcome.outcome != "unconfirmed")
    staying = [each for each in outcome.records if each["outcome"] == "reported"]
    remaining = survey.remaining(staying, look.facts)
    notes = [*look.notes, *(killed["warnings"] if killed else ())]
    if request.overrule and any(row["job"] in (jobs or ()) and not row["overrule"] for row in remaining):
        notes.append("--overrule ends nothing that a live job could have started, or that another veto protects")
    mode = "check" if request.check else "pilot" if is_a_pilot else "cleanup"
    return done.Result(look.summary["hostname"], mode, outcome, remaining, change, notes)


def clean_and_log(config: Config, request: Request, glance: Glance) -> None:
    try:
        result = clean(config, request, glance)
    except ReaperError as error:
        _syslog.log([f"cleanup: {error}"], _syslog.ERROR)
        return
    if result.outcome.outcome != "clean" or result.change or result.notes:
        _syslog.log([f"cleanup: {each}" for each in done.summary(result)])


def _ask(look: Look) -> None:
    # A sweep knows a job that the list lacks by its step daemon on another node. Here only the prolog's note tells.
    noted = job_notes.owners(since=time.time() - node.MAX_ANSWER_AGE)
    try:
        look.ask({job: {uid} for job, uid in noted.items()}, needs_nodes=True)
    except ReaperError as error:
        raise ReaperError(
            f"the scheduler is in doubt, so nothing was signalled, drained or returned: {error}"
        ) from None


def _narrow(look: Look, request: Request) -> Optional[List[str]]:
    """Return the jobs that the request names, as verdicts name them."""
    if not (request.jobs and look.index):
        return None
    named_jobs.refuse_live(request.jobs, look.index, "--job")
    jobs = named_jobs.on_a_node(request.jobs, look.summary, look.facts, look.index)
    if request.overrule:
        operator = os.environ.get("SUDO_USER") or "root"
        look.facts = with_overrule(look.facts, request.overrule, jobs, None, shorten(printable(operator), 100))
    return jobs


def _order(look: Look, judged: Judged, scope: Dict[str, Any]) -> node.Options:
    order = {
        "facts": look.facts.to_plain(),
        "blocked": judged.blocked,
        "processes": judged.choice.processes,
        "job_ids": judged.choice.whole_jobs,
        "judged_at": judged.uptime,
        "residue_scope": {**scope, "unread": judged.residue_unread},
    }
    return cast(node.Options, {**look.policy._asdict(), **order})


def _is_settled(record: KillRecord, glance: Glance, kills_strays: bool) -> bool:
    """Whether a process's fate hangs on no job whose end this node would fail to notice."""
    if record["outcome"] != "reported":
        return record["outcome"] == "would_kill"
    if record["verdict"] == LIVE:
        return number_of(record["job"]) in glance.witnesses
    is_nobodys = (record["proof"] == STRAY and not kills_strays) or (record["unit_id"] and not record["job"])
    return bool(is_nobodys or {SERVICE, SITE_RULE}.intersection(record["vetoes"]))


class _Service:
    """Drains the node if the outcome calls for it, or lifts the node's own drain once its cause is gone."""

    def __init__(self, config: Config, look: Look, recorder: Recorder, request: Request, is_a_pilot: bool) -> None:
        self._config, self._look, self._request, self._is_a_pilot = config, look, request, is_a_pilot
        self._own = own_drain.OwnDrain(lambda: scheduler.connect(look.how), recorder)

    def settle(self, outcome: Outcome) -> Optional[Change]:
        drained = [each for each in self._look.own_nodes if each["drained"] and own_drain.is_own(each["reason"])]
        if not (drained or self._request.check):
            own_drain.forget()
        if outcome.cause in self._config["drain_on"] and self._look.own_nodes:
            return self._drain(outcome)
        if not drained or self._request.jobs:  # a look at some jobs proves nothing about the rest
            return None
        name, reason = drained[0]["name"], drained[0]["reason"]
        is_mended = outcome.lets_it_return(reasons.cause_of(reason), self._look.summary["survivors"])
        return self._lift(name, reason) if is_mended else Change(HELD, reason, "the node is not verified clean")

    def _drain(self, outcome: Outcome) -> Change:
        reason = outcome.drain_reason()
        job = next((each["job"] for each in outcome.records if each["outcome"] in ("survived", "failed")), "")
        if not (self._request.check or self._is_a_pilot):
            return self._own.drain(reason, job, self._config["max_drains"])
        if not self._request.check:
            self._own.foresee(reason, job)
        return Change(DRAINED, reasons.compose(reason))

    def _lift(self, name: str, reason: str) -> Change:
        if self._request.check or self._is_a_pilot:
            return Change(RETURNED, reason)
        command, timeout = self._config["return_check"], self._config["return_check_timeout"]
        result = check.node_check({"command": command, "timeout": timeout}, False) if command else None
        if result and not result["passed"]:
            return Change(FAILED, reason, f"reaper_return_check: {result['detail']}: {shorten(result['output'], 200)}")
        return self._own.lift(name, reason)
