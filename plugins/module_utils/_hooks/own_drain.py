"""A node takes itself out of service, and returns itself. It lifts only a drain that it has set itself."""

import contextlib
import os
from typing import Callable, Optional

from .. import _files, _syslog
from .._errors import ReaperError
from .._history.recorder import Recorder
from .._paths import OWN_DRAIN
from .._schedulers import reasons
from .._schedulers.base import Scheduler
from .._schedulers.drains import DRAINED, FAILED, RETURNED, Change, Drains

_VERSION = "1"


class OwnDrain:
    def __init__(self, connect: Callable[[], Scheduler], recorder: Recorder) -> None:
        self._connect, self._recorder = connect, recorder

    def foresee(self, reason: str, job: str) -> None:
        self._recorder.drained(reason, job, pilot=True)
        _syslog.log([f"would drain this node: {reason}"])

    def drain(self, reason: str, job: str, max_drains: Optional[str]) -> Change:
        try:
            scheduler = self._connect()
            name = scheduler.local_node()
            change = Drains(scheduler, lock_wait=1).drain({name: reason}, max_drains)[name]
        except ReaperError as error:
            _syslog.log([f"the node could not be drained ({reason}): {error}"], _syslog.ERROR)
            return Change(FAILED, "", str(error))
        _syslog.log([f"{name}: {change.outcome}: {change.detail or change.reason}"], _syslog.ERROR)
        if change.outcome == DRAINED:
            self._recorder.drained(change.reason, job)
            if not self._recorder.problem:  # or the disk may hang
                with contextlib.suppress(OSError):
                    _files.replace(OWN_DRAIN, f"{_VERSION} {reasons.text_of(change.reason)}", 0o600)
        return change

    def lift(self, name: str, reason: str) -> Change:
        """Nothing changes if the node's reason is no longer this one."""
        try:
            change = Drains(self._connect(), lock_wait=1).undrain({name: reason})[name]
        except ReaperError as error:
            change = Change(FAILED, reason, str(error))
        _syslog.log([f"{name}: {change.outcome}: {change.detail or reason}"])
        if change.outcome == RETURNED:
            self._recorder.returned(reason)
            forget()
        return change


def is_own(reason: str) -> bool:
    try:
        with open(OWN_DRAIN, encoding="utf-8") as file:
            return reasons.is_ours(reason) and file.read() == f"{_VERSION} {reasons.text_of(reason)}"
    except FileNotFoundError:
        return False


def forget() -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(OWN_DRAIN)
