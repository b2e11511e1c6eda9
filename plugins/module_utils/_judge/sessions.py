"""Finds the sessions that belong to one ended job alone."""

from typing import Dict, List, Optional, Tuple

from .case import Processes
from .claims import Claim
from .decide import once
from .facts import ENDED
from .snapshot import Process

_Session = Tuple[str, int, int]  # "Unix" or "audit", the uid, and its number


def ended_jobs_session(case: Processes, process: Process) -> Optional[Tuple[str, Process, Claim]]:
    """If it is in such a session, return the session's kind, and a member with that job's evidence."""
    sessions = _sessions_of_one_ended_job(case)
    key = next(filter(sessions.__contains__, _sessions_of(process)), None) if sessions else None
    return key and (key[0], *sessions[key])


def _sessions_of(process: Process) -> List[_Session]:
    unix = [("Unix", process.uid, process.session)] if process.session else []
    return [*unix, ("audit", process.uid, process.audit_session)] if process.audit_session >= 0 else unix


@once
def _sessions_of_one_ended_job(case: Processes) -> Dict[_Session, Tuple[Process, Claim]]:
    """Return the sessions that have no terminal and only one ended job's evidence, each with a process that has it."""
    view = case.view
    if not case.claims_by_status[ENDED]:
        return {}
    found: Dict[_Session, Tuple[Process, Claim]] = {}
    jobs: Dict[_Session, str] = {}
    mixed = set()
    for process in view.tree.top_down:
        # All of a user's units share their manager's audit session. This run's session is a person's.
        is_shared = (
            view.is_system(process) or process.service.startswith("user@") or process.pid == view.snapshot.own_pid
        )
        for key in _sessions_of(process):
            if process.terminal or is_shared:
                mixed.add(key)
            for claim in case.claims.get(process.pid, ()):
                if claim.status != ENDED or claim.job != jobs.setdefault(key, claim.job):
                    mixed.add(key)
                if not process.unit:  # a unit's variables are stored with it, and say nothing of who started it
                    found.setdefault(key, (process, claim))
    return {key: member for key, member in found.items() if key not in mixed}
