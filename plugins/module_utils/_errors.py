"""The errors that the collection raises on purpose."""

from typing import Dict

PROLOG_REFUSES = 2  # an exit status; not 1, on which Torque deletes the job instead of requeueing it


class ReaperError(Exception):
    """A fault with a cause that an admin can act on. The message names it, and is only for people."""

    kind = "failed"  # tells the class to the controller, which gets only JSON

    def as_result(self) -> Dict[str, object]:
        return {"failed": True, "msg": str(self), "error_kind": self.kind}


class StaleFactsError(ReaperError):
    """The scheduler's answer is too old, or is about another node or boot."""

    kind = "stale_facts"


class SiteRuleError(ReaperError):
    """A rule of ``reaper_spare`` failed on a process."""

    kind = "site_rule"
