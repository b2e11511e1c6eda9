"""Stops condemned containers and users' units through their managers, and has each manager confirm it.

A signal alone would make the manager start the unit again.
"""

import time
from typing import Callable, Dict, List, Sequence, Set

from .. import _syslog
from .._judge.snapshot import Process
from .._judge.units import members_by_unit, unit_of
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
        complaints = self._managers.stop(units, grace, self._time_left(limit, grace))
        self._verify([key for key in units if unit_of(key).is_container], complaints.get, limit)
        refused = [key for key in complaints if not unit_of(key).is_container]
        self._verify(refused, complaints.get, limit)

    def confirm(self, limit: float) -> None:
        """Check the users' units, now that their processes are gone. One with a survivor is reported as such."""
        busy = {each.unit for each in self._targets.condemned.values()}
        keys = [key for key in self.asked if not unit_of(key).is_container and key not in busy | self._failed]
        self._verify(keys, lambda _: None, limit)

    def _verify(self, keys: Sequence[str], complaint_about: Callable[[str], object], limit: float) -> None:
        """A manager notices a moment late that a unit's last process has gone."""
        deadline = time.monotonic() + self._time_left(limit)
        while keys:
            answers = self._managers.look(keys, self._time_left(limit))
            is_over = time.monotonic() >= deadline
            running = [key for key in keys if answers[key].is_running or answers[key].fault]
            keys = [key for key in running if not (is_over or answers[key].fault or complaint_about(key))]
            for key in set(running).difference(keys):
                self._fail(
                    key, str(answers[key].fault or complaint_about(key) or "its manager says that it still runs")
                )
            time.sleep(_POLL if keys else 0)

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
