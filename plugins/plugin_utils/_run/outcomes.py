"""How each node came out of a run."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._scan.records import Record
from ...module_utils._text import counted, printable, shorten
from .state import Reply, Run
from .sweep import is_skipped

# Worst first.
NODE_OUTCOMES = ("survivors", "kill_failed", "unconfirmed", "leftovers", "cleaned", "noted", "clean", "skipped")
PROCESS_OUTCOMES = ("survived", "failed", "dying", "would_kill", "found", "killed", "gone", "reported")


@dataclass
class Outcome:
    outcome: str
    cause: str = ""  # a word of reaper_drain_on, where one applies
    detail: str = ""
    records: list[Record] = field(default_factory=list)  # each with its outcome

    def is_verified_clean(self) -> bool:
        return self.outcome in ("cleaned", "noted", "clean") and all(
            each["verdict"] != "unknown" for each in self.records
        )


def outcomes(run: Run) -> dict[str, Outcome]:
    summary, triaged, judged, killed = (run.store.all(table) for table in ("summary", "triage", "judged", "killed"))
    found = {}
    for name, host in run.store.all("hosts").items():
        if is_skipped(host):
            found[name] = Outcome("skipped", detail="+".join(host["node"]["states"]))
        elif name in summary and "fault" in summary[name]:
            found[name] = _unconfirmed(summary[name])
        elif not run.notes.get("answered"):
            found[name] = Outcome("unconfirmed", detail="the run stopped before it was judged")
        elif name not in summary or (name in triaged and name not in judged):
            found[name] = Outcome("unconfirmed", "scan_failed", "no answer within reaper_node_timeout")
        elif name not in triaged:
            found[name] = Outcome("clean")
        elif "fault" in judged[name]:
            found[name] = _unconfirmed(judged[name])
        else:
            found[name] = _judged(judged[name], killed.get(name))
    return found


def _unconfirmed(reply: Reply) -> Outcome:
    return Outcome("unconfirmed", "unreachable" if reply["fault"] == "unreachable" else "scan_failed", _message(reply))


def _message(reply: Reply) -> str:
    """Without Ansible's preamble and the host's address, nodes that share a cause share a line of the summary."""
    message = re.sub(r"^.*(?:over|via) ssh: |connect to host \S+ port \d+: ", "", " ".join(reply["msg"].split()))
    return shorten(printable(message), 300)


def _judged(judged: Mapping[str, Any], killed: Reply | None) -> Outcome:
    records = _records(judged, killed)
    counts = {outcome: sum(record["outcome"] == outcome for record in records) for outcome in PROCESS_OUTCOMES}
    if counts["survived"]:
        return Outcome("survivors", "survivors", f"{counted(counts['survived'], 'process')} survived SIGKILL", records)
    if counts["failed"]:
        return Outcome(
            "kill_failed", "kill_failed", next(r["detail"] for r in records if r["outcome"] == "failed"), records
        )
    if counts["dying"]:  # no cause for a drain: the next run finds them gone, or survivors
        return Outcome("unconfirmed", "", f"{counted(counts['dying'], 'process')} not yet gone", records)
    if judged["unread"]:
        pids = shorten(", ".join(map(str, judged["unread"])), 60)
        return Outcome("unconfirmed", "scan_failed", f"process {pids} could not be read", records)
    if counts["found"] or counts["would_kill"]:
        return Outcome("leftovers", records=records)
    if counts["killed"] or counts["gone"]:
        return Outcome("cleaned", records=records)
    return Outcome("noted" if any(record["verdict"] != "live" for record in records) else "clean", records=records)


def _records(judged: Mapping[str, Any], killed: Reply | None) -> list[Record]:
    condemned = set(judged["processes"])
    if killed is None:
        unheard = {"outcome": "found"}
    elif "fault" in killed:
        unheard = {"outcome": "failed", "detail": _message(killed)}
    else:
        unheard = {"outcome": "gone"}
    records = {
        record["id"]: {
            **record,
            "outcome": "reported",
            "signal": "",
            "detail": "",
            **(unheard if record["id"] in condemned else {}),
        }
        for record in judged["records"]
    }
    for result in (killed or {}).get("processes", ()):
        # What a process held is known only from before the kill.
        record = records.setdefault(result["id"], {**result, "born_during_kill": True})
        record.update((key, result[key]) for key in ("signal", "detail", "state"))
        record["outcome"] = "reported" if result["outcome"] == "spared" else result["outcome"]
        if result["outcome"] == "spared":
            record.update((key, result[key]) for key in ("verdict", "job", "evidence", "rule"))
    return list(records.values())
