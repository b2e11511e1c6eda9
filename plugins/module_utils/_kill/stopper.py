"""Stops condemned containers and users' units through their managers, and has each manager confirm it.

A signal alone would make the manager start the unit again.
"""

import time
from typing import Dict, List, Sequence, Set

from .. import _syslog
from .._judge.snapshot import Description, Process
from .._judge.units import CONMON, members_by_unit, unit_of
from .._scan import proc
from .._scan.managers import Managers
from .targets import KillTargets

_POLL = 0.1


class Stopper:
    def __init__(self, managers: Managers, targets: KillTargets) -> None:
        self._managers = managers
        self._targets = targets
        self.asked: Dict[str, List[Process]] = {}  # by key, the members that it had when its manager was asked
        self._failed: Set[str] = set()
        self._complaints: Dict[str, str] = {}
        self._last_seen: Dict[str, Description] = {}

    def due(self) -> Dict[str, List[Process]]:
        """Return the condemned units that a manager knows, and has not been asked to stop. The others get signals."""
        described = self._managers.described
        return {
            key: members
            for key, members in members_by_unit(self._targets.condemned.values()).items()
            if key not in self.asked and key in described and described[key].is_managed
        }

    def stop(self, units: Dict[str, List[Process]], grace: float, limit: float) -> None:
        """Wait for the containers. A user's unit has only begun to stop, and ``confirm`` sees to the rest."""
        self.asked.update(units)
        _syslog.log(self._log_line(key) for key in units)
        self._complaints = self._managers.stop(units, grace, self._time_left(limit, grace))
        self._verify([key for key in units if unit_of(key).is_container], limit)
        # A unit that a working systemd refuses to stop gets signals instead.
        refused = [key for key in self._complaints if not unit_of(key).is_container]
        for key, answer in self._managers.look(refused, self._time_left(limit)).items():
            if answer.fault:
                self._fail(key, answer.fault)

    def signal_of(self, process: Process) -> str:
        """Return the last signal that its manager is known to have sent it, or ""."""
        is_in_doubt = process.unit in self._failed or process.unit in self._complaints
        if is_in_doubt and proc.is_running(process.pid, process.start):
            return ""
        was_killed = self._last_seen.get(process.unit, Description()).was_killed
        return "SIGKILL" if was_killed and process.name != CONMON else "SIGTERM"

    def confirm(self, limit: float) -> None:
        """Check the users' units, now that their processes are gone. One with a survivor is reported as such."""
        busy = {each.unit for each in self._targets.condemned.values()}
        keys = [key for key in self.asked if not unit_of(key).is_container and key not in busy | self._failed]
        self._verify(keys, limit)

    def _verify(self, keys: Sequence[str], limit: float) -> None:
        """A manager notices a moment late that a unit's last process has gone."""
        deadline = time.monotonic() + self._time_left(limit)
        while keys:
            answers = self._managers.look(keys, self._time_left(limit))
            is_over = time.monotonic() >= deadline
            self._last_seen.update(answers)
            running = [key for key in keys if answers[key].fault or self._still_runs(key, answers[key])]
            # A user's unit is here only once signals have ended its processes, whatever systemd said before.
            refused = {key for key in self._complaints if unit_of(key).is_container}
            keys = [key for key in running if not (is_over or answers[key].fault or key in refused)]
            for key in set(running).difference(keys):
                self._fail(key, answers[key].fault or self._complaints.get(key, "its manager says that it still runs"))
            time.sleep(_POLL if keys else 0)

    def _still_runs(self, key: str, answer: Description) -> bool:
        """A container that has been started anew was stopped. The kill's watch reports that it came back."""
        if not answer.is_running:
            return False
        is_anew = answer.started_at != self._managers.described[key].started_at
        return not is_anew or any(proc.is_running(each.pid, each.start) for each in self.asked[key])

    def _fail(self, key: str, why: str) -> None:
        """Its processes get no signal, which would only hide it until the manager is back, unless they are stuck."""
        self._failed.add(key)
        detail = f"the {unit_of(key).noun} {self._managers.described[key].name} was not stopped: {why}"
        stats = (proc.stat_of(each.pid, each.start) for each in self.asked[key])
        if not any(stat and stat[0] == b"D" for stat in stats):
            self._targets.give_up(self.asked[key], detail)

    def _time_left(self, limit: float, grace: float = 0) -> float:
        """Even at the end of a hook's budget, a manager needs a moment to answer."""
        return max(min(grace + self._managers.timeout, limit - time.monotonic()), min(self._managers.timeout, 2))

    def _log_line(self, key: str) -> str:
        unit, described = unit_of(key), self._managers.described[key]
        verdict = self._targets.results[self.asked[key][0].id].verdict
        image = f" image={described.image}" if described.image else ""
        return f"stop {unit.noun}={described.name}{image} manager={unit.manager} job={verdict.job} ({verdict.why})"
