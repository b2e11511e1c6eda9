"""The epilog and the prolog check. A fault in either is logged, and drains nothing.

A clean node is the usual case, and the next job is waiting, so all but the scan is imported only when it is needed.
"""

import os
import sys
import time
from typing import TYPE_CHECKING, Any, List, Mapping, Optional, Sequence

from .._judge.facts import same_job
from .._judge.snapshot import Snapshot
from .._policy import Policy, policy_from
from .._scan import job_notes
from .._scan.scanner import Scanner
from .._schedulers import registry

if TYPE_CHECKING:
    from .._history.recorder import Recorder
    from .._judge.facts import Facts
    from .._kill.targets import KillOrder, KillResult
    from .._schedulers.base import Scheduler

Config = Mapping[str, Any]

_PROLOG_REFUSES = 2  # not 1, on which Torque deletes the job instead of requeueing it
_RESERVE = 20  # seconds of the budget, for a drain
_DRAIN_COMMANDS = 5


def main(config: Config) -> int:
    """``config`` holds the settings, the ``role``, and how the scheduler names the job and the node."""
    try:
        hook = _Hook(config)
        return hook.epilog() if config["role"] == "epilog" else hook.prolog()
    except BaseException as error:
        _log_error(f"the {config['role']} failed, and changed no node's state: {type(error).__name__}: {error}")
        return 0


class _Hook:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._scheduler = registry.SCHEDULERS[config["scheduler"]]
        budget = config["epilog_timeout"]
        self._may_wait = self._scheduler.hooks_may_wait
        if config["role"] == "prolog" and not self._may_wait:
            budget = min(budget, _RESERVE)
        self._end = time.monotonic() + budget
        self._deadline = self._end - min(_RESERVE, budget / 4)
        policy = policy_from(config)
        self._policy: Policy = policy._replace(
            read_timeout=min(policy.read_timeout, budget / 10), residue_timeout=min(policy.residue_timeout, budget / 8)
        )
        self._traces = self._scheduler.traces
        self._scanner = Scanner(self._policy)
        self._recorder: Optional[Recorder] = None

    def epilog(self) -> int:
        job_ids = self._job_ids()
        if not job_ids:
            raise ValueError("it was not told which job has ended")
        had_a_note = job_notes.remove(job_ids[0])
        snapshot = self._scanner.scan(brief=True)
        residue = None
        if self._policy.remove_residue:
            from .own_residue import OwnResidue

            residue = OwnResidue(self._policy, self._scheduler, job_ids, snapshot, had_a_note)
        has_traces = self._has_traces(snapshot, job_ids)
        if not (has_traces or (residue and residue.is_present)) or self._is_borrowed(snapshot, job_ids):
            return 0
        from .._kill.targets import KillOrder

        facts = self._facts(snapshot, job_ids)
        # The facts come first: whatever starts once the hook has returned is newer than they are.
        if not (self._may_wait or self._detach()):
            return 0
        if residue and not self._config["report_only"]:
            residue.look(facts)
        results = self._kill(facts, KillOrder(jobs=job_ids[:1], judged_at=snapshot.uptime)) if has_traces else []
        self._drain(results, self._config["max_drains"])
        if residue and self._config["report_only"]:
            residue.preview(facts, results, self._record())
        elif residue:
            residue.remove(self._scanner, results, self._record(), self._deadline)
        return 0  # anything else would have Slurm drain the node with a reason that no sweep lifts

    def prolog(self) -> int:
        owner = os.environ.get(self._traces.owner_variable, "")
        for job in self._job_ids()[:1] if owner.isdigit() else ():  # on PBS, every node of a job has its job file
            job_notes.add(job, int(owner))
        return self._refuse_beside_survivors()

    def _job_ids(self) -> List[str]:
        return [os.environ[name] for name in self._traces.hook_variables if os.environ.get(name)] or sys.argv[1:2]

    def _refuse_beside_survivors(self) -> int:
        from .._judge.facts import Facts
        from .._scan import memory, proc

        killed = [key for key, saved in memory.recall().items() if saved.killed_at is not None]
        if not killed:
            memory.prune()
            return 0
        from .._kill.targets import KillOrder

        if not (self._scheduler.may_refuse(sys.argv[0]) or self._detach()):
            return 0
        if not self._may_wait:
            self._deadline = time.monotonic()
        results = self._kill(Facts({}, proc.uptime()), KillOrder(killed, judged_at=proc.uptime()))
        # No cap: Slurm drains the node when its prolog fails, and a reason of ours lets a sweep return it.
        return _PROLOG_REFUSES if self._drain(results, None) and self._job_is_starting() else 0

    def _job_is_starting(self) -> bool:
        """A job that is already running keeps its drained node. So it does if the scheduler cannot say."""
        from .._errors import ReaperError

        try:
            return all(map(self._connect().is_starting, self._job_ids()[:1]))
        except ReaperError as error:
            _log_error(f"the job was let through, because it may already be running: {error}")
            return False

    def _connect(self) -> "Scheduler":
        timeout = max(self._end - time.monotonic() - 1, 1) / _DRAIN_COMMANDS
        return registry.connect(self._policy.scheduler, self._config["scheduler_path"], timeout)

    def _record(self) -> "Recorder":
        from .._history.recorder import Recorder

        self._recorder = self._recorder or Recorder(self._policy, self._config["role"])
        return self._recorder

    @staticmethod
    def _detach() -> bool:
        from .detach import detach

        return detach()

    def _has_traces(self, snapshot: Snapshot, job_ids: Sequence[str]) -> bool:
        users = [each for each in snapshot.processes.values() if each.unit or not self._policy.is_system(each.uid)]
        seen = {job for process in users for _, job in process.tags}.union(*(process.cgroup_jobs for process in users))
        seen.update(
            filter(None, (snapshot.processes[p.ppid].daemon_job for p in users if p.ppid in snapshot.processes))
        )
        return any(same_job(each, job_id) for each in seen for job_id in job_ids)

    def _facts(self, snapshot: Snapshot, job_ids: Sequence[str]) -> "Facts":
        """With no controller to ask, every other job is live."""
        from .._judge.facts import FOREVER, Facts, taken_as_ended
        from .._scan import summaries

        rows = summaries.jobs_seen(snapshot)
        seen = {row["job"] for row in rows}.union(snapshot.job_files)
        return Facts(
            jobs={key: job._replace(id=job_ids[0]) for key, job in taken_as_ended(job_ids, seen, {}).items()},
            as_of=snapshot.uptime,
            oldest_job=dict.fromkeys(job_notes.owners().values(), FOREVER),
            cluster=os.environ.get(self._traces.cluster_variable, ""),
            in_epilog=True,
            families=summaries.families(rows),
        )

    @staticmethod
    def _is_borrowed(snapshot: Snapshot, job_ids: Sequence[str]) -> bool:
        """Whether another job's tasks carry this id, as those of a heterogeneous job carry its leader's."""
        others = {pid for pid, each in snapshot.processes.items() if each.daemon_job and each.daemon_job not in job_ids}
        return any(
            job in job_ids for each in snapshot.processes.values() if each.ppid in others for _, job in each.tags
        )

    def _kill(self, facts: "Facts", order: "KillOrder") -> "List[KillResult]":
        from .. import _syslog
        from .._assess.assessor import Assessor
        from .._kill.killer import Kill, log_line
        from .._kill.targets import WOULD_KILL

        kill = Kill(Assessor(self._policy), facts, order, self._scanner, self._record())
        if self._config["report_only"]:
            results = kill.preview()
            condemned = [result for result in results if result.outcome == WOULD_KILL]
            self._record().would_kill(condemned)
            _syslog.log(log_line("would kill", result) for result in condemned)
        else:
            results = kill.run(max(self._deadline - time.monotonic(), 0))
        if self._record().problem:
            _log_error(self._record().problem)
        return results

    def _drain(self, results: "Sequence[KillResult]", max_drains: Any) -> bool:
        """Return whether to refuse a job. A node that stays in service would refuse it again, until it is held."""
        from .._kill.targets import SURVIVED

        # A process that has not had its settle time within the budget is no survivor yet.
        survivors = [result for result in results if result.outcome == SURVIVED]
        if not survivors or "survivors" not in self._config["drain_on"]:
            return False
        from .. import _syslog
        from .._errors import ReaperError
        from .._schedulers import reasons
        from .._schedulers.drains import DRAINED, FAILED, OVER_CAP, Drains

        reason = reasons.about(reasons.SURVIVORS, (result.verdict.job for result in survivors), len(survivors))
        if self._config["report_only"]:
            self._record().drained(reason, survivors[0].verdict.job, pilot=True)
            _syslog.log([f"would drain this node: {reason}"])
            return False
        try:
            scheduler = self._connect()
            name = scheduler.local_node()
            change = Drains(scheduler, lock_wait=1).drain({name: reason}, max_drains)[name]
            _syslog.log([f"{name}: {change.outcome}: {change.detail or change.reason}"], _syslog.ERROR)
            if change.outcome == DRAINED:
                self._record().drained(change.reason, survivors[0].verdict.job)
            is_out = change.outcome not in (FAILED, OVER_CAP)
        except ReaperError as error:
            _log_error(f"the node could not be drained ({reason}): {error}")
            is_out = False
        return is_out or self._scheduler.refusal_drains


def _log_error(message: str) -> None:
    try:
        from .. import _syslog

        _syslog.log([message], _syslog.ERROR)
    except Exception:  # not even this may make the hook fail
        return
