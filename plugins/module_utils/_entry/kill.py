"""A node's kill, and the removal of residue that follows it. A scan does not carry this code."""

from typing import Collection, Optional, Sequence

from .._assess.records import users_of
from .._errors import ReaperError
from .._history import node_log
from .._history.kill_result import KillResult
from .._history.recorder import Recorder
from .._judge.case import SILENT
from .._judge.facts import Facts, RemoteUse
from .._judge.record import bare_record
from .._kill.killer import Kill
from .._kill.targets import DYING, FAILED, GONE, KILLED, SURVIVED, WOULD_KILL, KillOrder
from .._policy import Policy, policy_from
from .._residue.cleaner import Cleaner, log
from .._residue.inspector import ResidueReply
from .._scan import proc
from .._scan.scanner import Scanner, parse_id
from .._text import counted
from .node import KillReply, Options, assessor_for, facts_for
from .residue import has_changed
from .residue_beside import beside_processes, unread


def kill(options: Options, check_mode: bool = False, recorder: Optional[Recorder] = None) -> KillReply:
    """Check mode with a ``recorder`` is a pilot: it logs what it would have done."""
    policy = policy_from(options)
    scanner = Scanner(policy, options.get("blocked") or ())
    job_ids: Sequence[str] = options.get("job_ids") or ()
    if not job_ids and not options.get("facts"):
        raise ReaperError("name the jobs that have ended in job_ids")
    for process_id in options.get("processes") or ():
        parse_id(process_id)
    if options.get("facts"):
        facts = facts_for(options, None)
        facts = facts._replace(remote_use=facts.remote_use or RemoteUse())
    else:
        facts = facts_for(options, scanner.scan(brief=True))
        job_ids = () if options.get("processes") else list(facts.jobs)
    order = KillOrder(options.get("processes") or (), job_ids, options.get("judged_at") or proc.uptime())
    assessor = assessor_for(options, policy)
    killing = Kill(assessor, facts, order, scanner, recorder)
    residue = _Removal(options, policy, facts, scanner, check_mode)
    results = killing.preview(is_a_pilot=bool(recorder)) if check_mode else killing.run()
    removed = residue.finish(results, killing.recorder)
    if removed and check_mode and recorder:
        log(removed["residue"], recorder)

    users = users_of((result.process for result in results), policy)
    now = proc.uptime()
    survivors = [result.process.id for result in results if result.outcome in (SURVIVED, DYING, FAILED)]
    silent = [result.verdict.why for result in results if SILENT in result.verdict.vetoes]
    reply: KillReply = {
        "changed": any(result.signal or result.outcome == WOULD_KILL for result in results),
        "processes": [
            {
                **bare_record(
                    result.process,
                    result.verdict,
                    users,
                    now,
                    assessor.reader.managers.described.get(result.process.unit),
                ),
                "outcome": result.outcome,
                "signal": result.signal,
                "detail": result.detail,
            }
            for result in results
        ],
        "survivors": survivors,
        "events": killing.recorder.events,
        "warnings": [*killing.warnings, *filter(None, [killing.recorder.problem])],
    }
    if options.get("log_after"):
        reply["log"] = node_log.collect(options["log_after"], policy.read_timeout)
    if removed:
        reply["changed"] = reply["changed"] or has_changed(removed)
        reply["residue"], reply["residue_unread"] = removed["residue"], removed["residue_unread"]
    if survivors:
        reply["failed"], reply["msg"] = True, f"{counted(len(survivors), 'process')} could not be killed"
    elif silent:
        reply["failed"], reply["msg"] = True, silent[0]
    return reply


class _Removal:
    """The removal that follows a kill. Make it before the kill. No fault here may stop the kill, or hide its result."""

    def __init__(self, options: Options, policy: Policy, facts: Facts, scanner: Scanner, check_mode: bool) -> None:
        self._options, self._policy, self._facts, self._scanner = options, policy, facts, scanner
        self._is_wanted = bool(policy.remove_residue)
        self._cleaner: Optional[Cleaner] = None
        self._fault: Optional[ResidueReply] = None
        try:
            self._cleaner = self._look(()) if self._is_wanted and not check_mode else None
        except Exception as error:
            self._fault = unread(error)

    def finish(self, results: Sequence[KillResult], recorder: Recorder) -> Optional[ResidueReply]:
        if self._fault or not self._is_wanted:
            return self._fault
        gone = [each.process.pid for each in results if each.outcome in (KILLED, GONE, WOULD_KILL)]
        try:
            return self._cleaner.clean(self._scanner, recorder, gone) if self._cleaner else self._look(gone).preview()
        except Exception as error:
            return unread(error)

    def _look(self, doomed: Collection[int]) -> Cleaner:
        return beside_processes(Cleaner, self._options, self._policy, self._facts, self._scanner.scan(), doomed)
