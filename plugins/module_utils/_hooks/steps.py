"""What the epilog and the prolog share: a budget of time, the kill and the drain."""

import os
import sys
import time
from typing import TYPE_CHECKING, Any, List, Mapping, Optional, Sequence, Type

from .._policy import Policy, policy_from
from .._scan.scanner import Scanner
from .._schedulers import known

if TYPE_CHECKING:
    from .._assess.assessor import Assessor
    from .._history.kill_result import KillResult
    from .._history.recorder import Recorder
    from .._judge.facts import Facts
    from .._kill.targets import KillOrder
    from .._schedulers.base import Scheduler

Config = Mapping[str, Any]

_RESERVE = 20  # seconds of the budget, for a drain
_DRAIN_COMMANDS = 5
_MAX_NODES = 64


class Hook:
    def __init__(self, config: Config) -> None:
        self.config = config
        presence = known.PRESENCES[config["scheduler"]]
        budget = config["epilog_timeout"]
        self.may_wait = presence.hooks_may_wait
        if config["role"] == "prolog" and not self.may_wait:
            budget = min(budget, _RESERVE)
        self._end = time.monotonic() + budget
        self.deadline = self._end - min(_RESERVE, budget / 4)
        policy = policy_from(config)
        self.policy: Policy = policy._replace(
            read_timeout=min(policy.read_timeout, budget / 10), residue_timeout=min(policy.residue_timeout, budget / 8)
        )
        self.traces = presence.traces
        self.scanner = Scanner(self.policy)
        self._assessor: Optional[Assessor] = None
        self._recorder: Optional[Recorder] = None

    @property
    def scheduler(self) -> "Type[Scheduler]":
        from .._schedulers import registry

        return registry.SCHEDULERS[self.config["scheduler"]]

    def job_ids(self) -> List[str]:
        return [os.environ[name] for name in self.traces.hook_variables if os.environ.get(name)] or sys.argv[1:2]

    def connect(self) -> "Scheduler":
        from .._schedulers import registry

        timeout = max(self._end - time.monotonic() - 1, 1) / _DRAIN_COMMANDS
        return registry.connect(self.policy.scheduler, self.config["scheduler_path"], timeout)

    def job_nodes(self) -> str:
        """Return the job's hostlist, or "" if the scheduler does not tell its hooks."""
        return next(filter(None, map(os.environ.get, self.traces.nodes_variables)), "")

    def connect_for_a_small_job(self, peers: int = 0) -> "Scheduler":
        """All nodes of a job ask at the same moment, so those of a large one must not."""
        from .._errors import ReaperError
        from .._hostlist import expand

        if max(peers, len(expand(self.job_nodes()))) > _MAX_NODES:
            raise ReaperError(
                f"the job has more than {_MAX_NODES} nodes or peers, so its epilog asks the scheduler nothing"
            )
        return self.connect()

    def assessor(self) -> "Assessor":
        from .._assess.assessor import Assessor
        from .._assess.reader import Reader

        self._assessor = self._assessor or Assessor(Reader(self.policy))
        return self._assessor

    def record(self) -> "Recorder":
        from .._history.recorder import Recorder

        self._recorder = self._recorder or Recorder(self.policy, self.config["role"])
        return self._recorder

    @staticmethod
    def detach() -> bool:
        from .detach import detach

        return detach()

    def kill(self, facts: "Facts", order: "KillOrder") -> "List[KillResult]":
        from .._kill.killer import Kill

        kill = Kill(self.assessor(), facts, order, self.scanner, self.record())
        time_limit = max(self.deadline - time.monotonic(), 0)
        results = kill.preview(is_a_pilot=True) if self.config["report_only"] else kill.run(time_limit)
        if self.record().problem:
            log_error(self.record().problem)
        return results

    def drain(self, results: "Sequence[KillResult]", max_drains: Any) -> bool:
        """Return whether to refuse a job. A node that stays in service would refuse it again, until it is held."""
        from .._kill.targets import SURVIVED

        # A process that has not had its settle time within the budget is no survivor yet.
        survivors = [result for result in results if result.outcome == SURVIVED]
        if not survivors or "survivors" not in self.config["drain_on"]:
            return False
        from .._schedulers import reasons
        from .._schedulers.drains import FAILED, OVER_CAP
        from .own_drain import OwnDrain

        reason = reasons.about(reasons.SURVIVORS, (result.verdict.job for result in survivors), len(survivors))
        own = OwnDrain(self.connect, self.record())
        if self.config["report_only"]:
            own.foresee(reason, survivors[0].verdict.job)
            return False
        change = own.drain(reason, survivors[0].verdict.job, max_drains)
        return change.outcome not in (FAILED, OVER_CAP) or self.scheduler.refusal_drains


def log_error(message: str) -> None:
    try:
        from .. import _syslog

        _syslog.log([message], _syslog.ERROR)
    except Exception:  # not even this may make the hook fail
        return
