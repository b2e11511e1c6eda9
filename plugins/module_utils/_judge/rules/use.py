"""The tests that find the processes whose needs must be kept. The relations find what those needs are."""

from ..case import COLLATERAL, IN_USE, Processes, live_work, may_have_users
from ..decide import SPARED, Reason, Result, strongest
from ..snapshot import Process


def may_have_an_unseen_client(case: Processes, _process: Process) -> Result:
    return "it may have a client that this run cannot see" if may_have_users(case) else None


def is_a_user(_case: Processes, process: Process) -> Result:
    return f"in use by process {process.pid} ({process.name})"


def is_live_work(case: Processes, process: Process) -> Result:
    return _needs(process, live_work(case)[process.pid])


def stays(case: Processes, process: Process) -> Result:
    reason = strongest(case.objections.get(process.pid)) or Reason("no job claims it", verdict=SPARED)
    use = case.objection(process.pid, IN_USE)
    return _needs(process, reason)._replace(channel=use.channel if use else "")


def _needs(process: Process, reason: Reason) -> Reason:
    why = f"needed by process {process.pid}, which is {reason.verdict}: {reason.why}"
    return Reason(reason.why if reason.rule == COLLATERAL else why, reason.job, reason.verdict)
