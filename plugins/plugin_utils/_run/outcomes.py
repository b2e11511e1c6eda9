"""How each node came out of a run."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ...module_utils._entry.node import KillReply
from ...module_utils._errors import StaleFactsError
from ...module_utils._judge.case import NEWER, SILENT
from ...module_utils._judge.facts import Overrule
from ...module_utils._judge.gpus import DOUBTFUL, UNCLAIMED
from ...module_utils._judge.record import KillRecord, bare_record
from ...module_utils._judge.snapshot import Description, Process
from ...module_utils._judge.verdicts import IN_ITS_OWN_UNIT, KILLABLE, SPARED, Verdict
from ...module_utils._residue.records import ResidueRecord
from ...module_utils._scan.summaries import Summary
from ...module_utils._schedulers.reasons import GPU_HELD
from ...module_utils._text import counted, printable, shorten
from . import residue
from .calls import UNREACHABLE, Fault
from .state import Judged, Run

# Worst first.
NODE_OUTCOMES = ("survivors", "kill_failed", "unconfirmed", "leftovers", "cleaned", "noted", "clean", "skipped")
PROCESS_OUTCOMES = ("survived", "failed", "dying", "would_kill", "found", "killed", "gone", "reported")

_STAYING = ("survived", "failed", "reported")


class Outcome(NamedTuple):
    outcome: str
    cause: str = ""  # a word of reaper_drain_on, where one applies
    detail: str = ""
    records: Sequence[KillRecord] = ()
    born_during_kill: Collection[str] = ()  # ids among those records
    residue: Sequence[ResidueRecord] = ()
    ends: Mapping[str, float] = {}  # this and the next are those of the Facts
    overrule: Overrule = Overrule()

    def is_verified_clean(self) -> bool:
        return self.outcome in ("cleaned", "noted", "clean") and all(
            each["verdict"] != "unknown" and NEWER not in each["vetoes"] for each in self.records
        )

    def gpu_holders(self, in_doubt_too: bool = False) -> list[KillRecord]:
        """Return the processes that keep a GPU after the kill, and that no live job claims."""
        uses = (UNCLAIMED, DOUBTFUL) if in_doubt_too else (UNCLAIMED,)
        return [each for each in self.records if each["gpu_use"] in uses and each["outcome"] in _STAYING]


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
        elif verdicts and isinstance(kill, Fault) and _never_reached_them(kill):
            found[name] = _unconfirmed(kill)._replace(records=_records(verdicts, None))
        elif verdicts and suspect:
            outcome = _with_residue(_judged(verdicts, kill), verdicts, kill)
            outcome = outcome._replace(ends=suspect.facts.ends, overrule=suspect.facts.overrule)
            found[name] = _with_held_gpus(outcome, host.settings.drain_on)
        elif summary and name in triage and suspect is None:
            containers = [] if host.settings.is_narrowed else _unclaimed_containers(summary)
            found[name] = Outcome("noted" if containers else "clean", records=containers)
        elif stopped:
            found[name] = Outcome("unconfirmed", detail="the run stopped before it was judged")
        else:
            role = "judge" if summary else "scan"
            found[name] = Outcome("unconfirmed", detail=f"Ansible skipped or failed its task in the role {role}")
    return found


def _with_held_gpus(outcome: Outcome, drain_on: Collection[str]) -> Outcome:
    holders = outcome.gpu_holders()
    if not holders or GPU_HELD not in drain_on or outcome.cause in drain_on:
        return outcome
    first = holders[0]
    name = f"{first['unit_name'] or first['name']}[{first['pid']}]"
    words = f"{name} of {first['owner']} holds {', '.join(first['gpus'])}, and no live job claims it"
    words += f" (and {len(holders) - 1} more)" if len(holders) > 1 else ""
    return outcome._replace(cause=GPU_HELD, detail="; ".join(filter(None, (outcome.detail, words))))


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


def _judged(judged: Judged, killed: KillReply | Fault | None) -> Outcome:
    records = _records(judged, killed)
    known = {record["id"] for record in judged.choice.records}
    newborn = {record["id"] for record in records} - known
    counts = {outcome: sum(record["outcome"] == outcome for record in records) for outcome in PROCESS_OUTCOMES}
    silent = [each["evidence"] for each in records if SILENT in each["vetoes"]]
    if counts["survived"]:
        outcome = Outcome("survivors", "survivors", f"{counted(counts['survived'], 'process')} survived SIGKILL")
    elif counts["failed"]:
        outcome = Outcome("kill_failed", "kill_failed", next(r["detail"] for r in records if r["outcome"] == "failed"))
    elif counts["dying"]:  # no cause for a drain: the next run finds them gone, or survivors
        outcome = Outcome("unconfirmed", "", f"{counted(counts['dying'], 'process')} not yet gone")
    elif judged.unread:
        pids = shorten(", ".join(map(str, judged.unread)), 60)
        outcome = Outcome("unconfirmed", "scan_failed", f"process {pids} could not be read")
    elif silent:
        outcome = Outcome("unconfirmed", "scan_failed", silent[0])
    elif judged.doubt:
        outcome = Outcome("unconfirmed", "", judged.doubt)
    elif counts["found"] or counts["would_kill"]:
        outcome = Outcome("leftovers")
    elif counts["killed"] or counts["gone"]:
        outcome = Outcome("cleaned")
    else:
        outcome = Outcome("noted" if any(record["verdict"] != "live" for record in records) else "clean")
    return outcome._replace(records=records, born_during_kill=newborn)


def _with_residue(outcome: Outcome, judged: Judged, killed: KillReply | Fault | None) -> Outcome:
    records, unread = judged.residue, judged.residue_unread
    if isinstance(killed, Fault) and residue.has_work(records):
        return _worse(outcome._replace(residue=records), "unconfirmed", f"residue not removed: {_message(killed)}")
    if killed and not isinstance(killed, Fault) and "residue" in killed:
        records, unread = killed["residue"], killed["residue_unread"]
    fault = shorten(residue.fault(records, unread), 300)
    return _worse(outcome._replace(residue=records), "unconfirmed" if fault else residue.outcome(records), fault)


def _worse(outcome: Outcome, other: str, detail: str) -> Outcome:
    is_worse = NODE_OUTCOMES.index(other) < NODE_OUTCOMES.index(outcome.outcome)
    return outcome._replace(outcome=other, detail=detail) if is_worse else outcome


def _records(judged: Judged, killed: KillReply | Fault | None) -> list[KillRecord]:
    """Join what was judged to what the kill says of it."""
    condemned = set(judged.choice.processes)
    # For a condemned process of which the kill says nothing.
    outcome, detail = ("failed", _message(killed)) if isinstance(killed, Fault) else ("gone" if killed else "found", "")
    records: dict[str, KillRecord] = {
        record["id"]: {**record, "outcome": outcome, "signal": "", "detail": detail}
        if record["id"] in condemned
        else {**record, "outcome": "reported", "signal": "", "detail": ""}
        for record in judged.choice.records
    }
    if killed is None or isinstance(killed, Fault):
        return list(records.values())
    for result in killed["processes"]:
        # What a process held is known only from before the kill.
        record = records.setdefault(result["id"], result)
        for key in ("signal", "detail", "state", "outcome"):
            record[key] = result[key]
        if result["outcome"] == "spared":
            record["outcome"] = "reported"
        if result["outcome"] == "spared" or record["verdict"] not in KILLABLE:  # the kill's verdict is the later one
            for field in ("verdict", "job", "evidence", "rule", "proof", "veto", "vetoes", "service", "overrulable"):
                record[field] = result[field]
        record["overruled"] = [] if result["outcome"] == "spared" else result["overruled"] or record["overruled"]
    return list(records.values())
