"""How each node came out of a run."""

from __future__ import annotations

import re

from ...module_utils._entry.outcome import Outcome, outcome_of, records_of
from ...module_utils._errors import StaleFactsError
from ...module_utils._history.aliases import aliases_in
from ...module_utils._judge.record import KillRecord, bare_record
from ...module_utils._judge.snapshot import Description, Process
from ...module_utils._judge.verdicts import IN_ITS_OWN_UNIT, SPARED, Verdict
from ...module_utils._scan.summaries import Summary
from ...module_utils._text import printable, shorten
from .calls import UNREACHABLE, Fault
from .state import Run


def outcomes(run: Run) -> dict[str, Outcome]:
    summaries, triage, stopped = run.summaries.all(), run.triage.all(), run.status.stopped
    found = {}
    for name, host in run.hosts.all().items():
        summary, suspect = summaries.get(name), triage.get(name)
        verdicts, kill = (suspect.judged, suspect.killed) if suspect else (None, None)
        if host.node and host.is_skipped:
            found[name] = Outcome("skipped", detail="+".join(host.node["states"]))
        elif isinstance(summary, Fault):
            found[name] = _unconfirmed(summary)
        elif isinstance(verdicts, Fault):
            found[name] = _unconfirmed(verdicts)
        elif verdicts and suspect and isinstance(kill, Fault) and _never_reached_them(kill):
            records, aliases = records_of(verdicts, None), aliases_in(suspect.facts)
            found[name] = _unconfirmed(kill)._replace(records=records, aliases=aliases)
        elif verdicts and suspect:
            killed = _message(kill) if isinstance(kill, Fault) else kill
            found[name] = outcome_of(verdicts, killed, suspect.facts, host.settings.drain_on)
        elif summary and name in triage and suspect is None:
            containers = [] if host.settings.is_narrowed else _unclaimed_containers(summary)
            found[name] = Outcome("noted" if containers else "clean", records=containers)
        elif stopped:
            found[name] = Outcome("unconfirmed", detail="the run stopped before it was judged")
        else:
            role = "judge" if summary else "scan"
            found[name] = Outcome("unconfirmed", detail=f"Ansible skipped or failed its task in the role {role}")
    return found


def _unclaimed_containers(summary: Summary) -> list[KillRecord]:
    """Make a record of each one's main process, with what the whole container holds."""
    records: list[KillRecord] = []
    for row in summary["containers"]:
        process = Process(*row["main"], unit=row["unit"], command=row["command"])
        users = {process.uid: summary["users"].get(str(process.uid), "")}
        verdict = Verdict(SPARED, "", "no job claims it", IN_ITS_OWN_UNIT)
        record = bare_record(process, verdict, users, summary["uptime"], Description(row["name"], row["image"]))
        record["cpu_seconds"], record["memory"] = row["cpu_seconds"], row["memory"]
        records.append({**record, "outcome": "reported", "signal": "", "detail": ""})
    return records


def _never_reached_them(kill: Fault) -> bool:
    """A node that has rebooted, or may be rebooting, is not known to have its leftovers still."""
    return kill.kind in (UNREACHABLE, StaleFactsError.kind)


def _unconfirmed(fault: Fault) -> Outcome:
    if fault.kind == StaleFactsError.kind:  # no fault of the node
        return Outcome("unconfirmed", "", _message(fault))
    return Outcome("unconfirmed", "unreachable" if fault.kind == UNREACHABLE else "scan_failed", _message(fault))


def _message(fault: Fault) -> str:
    """Without Ansible's preamble and the host's address, nodes that share a cause share a line of the summary."""
    message = re.sub(r"^.*(?:over|via) ssh: |connect to host \S+ port \d+: ", "", " ".join(fault.message.split()))
    return shorten(printable(message), 300)
