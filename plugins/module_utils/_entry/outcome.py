"""How one node came out: what was judged, joined to what the kill says. For a sweep, and for the node's own cleanup."""

from typing import Collection, Dict, List, Mapping, NamedTuple, Sequence, Union

from .._history.aliases import aliases_in
from .._judge.case import NEWER, SILENT
from .._judge.facts import LIVE, Facts, Overrule
from .._judge.gpus import DOUBTFUL, UNCLAIMED
from .._judge.record import KillRecord
from .._judge.selection import Choice
from .._judge.verdicts import KILLABLE
from .._residue.records import FOUND, ResidueRecord
from .._schedulers import reasons
from .._text import counted, shorten
from .node import KillReply, ScanReply

Killed = Union[KillReply, str, None]  # or why the kill gave no reply, or None if there was no kill

# Worst first.
NODE_OUTCOMES = ("survivors", "kill_failed", "unconfirmed", "leftovers", "cleaned", "noted", "clean", "skipped")
PROCESS_OUTCOMES = ("survived", "failed", "dying", "would_kill", "found", "killed", "gone", "reported")

_STAYING = ("survived", "failed", "reported")


class Judged(NamedTuple):
    choice: Choice
    uptime: float
    blocked: List[str]
    unread: List[int]  # pids that leave the node unconfirmed
    doubt: str = ""  # why the choice may lack a process that was meant
    residue: Sequence[ResidueRecord] = ()
    residue_unread: Mapping[str, str] = {}
    has_links: bool = False  # some of the accused are connected to other hosts
    is_unsettled: bool = False  # and it is not yet settled who is at the other end
    outliving: Mapping[str, str] = {}  # the witnesses that have outlived their jobs

    def has_residue_to_remove(self) -> bool:
        return any(record["outcome"] == FOUND for record in self.residue)

    def has_work(self) -> bool:
        return bool(self.choice.processes) or self.has_residue_to_remove()


class Outcome(NamedTuple):
    outcome: str
    cause: str = ""  # a word of reaper_drain_on, where one applies
    detail: str = ""
    records: Sequence[KillRecord] = ()
    born_during_kill: Collection[str] = ()  # ids among those records
    residue: Sequence[ResidueRecord] = ()
    ends: Mapping[str, float] = {}  # this and the next two are those of the Facts
    overrule: Overrule = Overrule()
    aliases: Mapping[str, str] = {}

    def is_verified_clean(self) -> bool:
        return self.outcome in ("cleaned", "noted", "clean") and all(
            each["verdict"] != "unknown" and NEWER not in each["vetoes"] for each in self.records
        )

    def gpu_holders(self, in_doubt_too: bool = False) -> List[KillRecord]:
        """Return the processes that keep a GPU after the kill, and that no live job claims."""
        uses = (UNCLAIMED, DOUBTFUL) if in_doubt_too else (UNCLAIMED,)
        return [each for each in self.records if each["gpu_use"] in uses and each["outcome"] in _STAYING]

    def drain_reason(self) -> str:
        wanted = "survived" if self.cause == reasons.SURVIVORS else "failed"
        records = [record for record in self.records if record["outcome"] == wanted]
        records = self.gpu_holders() if self.cause == reasons.GPU_HELD else records
        return reasons.about(self.cause, (record["job"] for record in records), len(records))

    def lets_it_return(self, cause: str, survivors: Collection[str]) -> bool:
        """Whether a drain for this cause may be lifted. ``survivors`` are the ids that the node remembers as such."""
        # A survivor that something now spares is still there.
        lingers = any(each["outcome"] == "reported" and each["id"] in survivors for each in self.records)
        keeps_gpu = self.cause == reasons.GPU_HELD or (
            cause == reasons.GPU_HELD and self.gpu_holders(in_doubt_too=True)
        )
        return self.is_verified_clean() and not (lingers or keeps_gpu)


def judged_from(reply: ScanReply, choice: Choice, doubt: str, is_root: bool) -> Judged:
    # An ordinary user is denied some of their own environments, such as ssh-agent's. Root never should be.
    faults = ("blocked", "denied") if is_root else ("blocked",)
    records = reply["processes"]
    unread = [each["pid"] for each in records if each["verdict"] == "unknown" and each["unreadable"] in faults]
    judged = Judged(choice, reply["uptime"], reply["blocked"], unread, doubt, reply["residue"], reply["residue_unread"])
    return judged._replace(has_links="links" in reply, is_unsettled="links" in reply)


def outcome_of(judged: Judged, killed: Killed, facts: Facts, drain_on: Collection[str]) -> Outcome:
    outcome = _with_residue(_of_processes(judged, killed), judged, killed)
    outcome = outcome._replace(ends=facts.ends, overrule=facts.overrule, aliases=aliases_in(facts))
    return _with_held_gpus(outcome, drain_on)


def _with_held_gpus(outcome: Outcome, drain_on: Collection[str]) -> Outcome:
    holders = outcome.gpu_holders()
    if not holders or reasons.GPU_HELD not in drain_on or outcome.cause in drain_on:
        return outcome
    first = holders[0]
    name = f"{first['unit_name'] or first['name']}[{first['pid']}]"
    words = f"{name} of {first['owner']} holds {', '.join(first['gpus'])}, and no live job claims it"
    words += f" (and {len(holders) - 1} more)" if len(holders) > 1 else ""
    return outcome._replace(cause=reasons.GPU_HELD, detail="; ".join(filter(None, (outcome.detail, words))))


def _of_processes(judged: Judged, killed: Killed) -> Outcome:
    records = records_of(judged, killed)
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


def _with_residue(outcome: Outcome, judged: Judged, killed: Killed) -> Outcome:
    records, unread = judged.residue, judged.residue_unread
    if isinstance(killed, str) and judged.has_residue_to_remove():
        return _worse(outcome._replace(residue=records), "unconfirmed", f"residue not removed: {killed}")
    if killed and not isinstance(killed, str) and "residue" in killed:
        records, unread = killed["residue"], killed["residue_unread"]
    fault = shorten(_residue_fault(records, unread), 300)
    return _worse(outcome._replace(residue=records), "unconfirmed" if fault else _of_residue(records), fault)


def _worse(outcome: Outcome, other: str, detail: str) -> Outcome:
    is_worse = NODE_OUTCOMES.index(other) < NODE_OUTCOMES.index(outcome.outcome)
    return outcome._replace(outcome=other, detail=detail) if is_worse else outcome


def records_of(judged: Judged, killed: Killed) -> List[KillRecord]:
    """Join what was judged to what the kill says of it."""
    condemned = set(judged.choice.processes)
    # For a condemned process of which the kill says nothing.
    outcome, detail = ("failed", killed) if isinstance(killed, str) else ("gone" if killed else "found", "")
    records: Dict[str, KillRecord] = {
        record["id"]: {**record, "outcome": outcome, "signal": "", "detail": detail}
        if record["id"] in condemned
        else {**record, "outcome": "reported", "signal": "", "detail": ""}
        for record in judged.choice.records
    }
    if killed is None or isinstance(killed, str):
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


def _of_residue(records: Sequence[ResidueRecord]) -> str:
    """Return a node's outcome, as far as its residue decides it."""
    outcomes = {record["outcome"] for record in records if record["verdict"] != LIVE}
    if outcomes & {FOUND, "would_remove"}:
        return "leftovers"
    return "cleaned" if "removed" in outcomes else "noted" if outcomes else "clean"


def _residue_fault(records: Sequence[ResidueRecord], unread: Mapping[str, str]) -> str:
    """Return what leaves a node unconfirmed. It is no cause for a drain."""
    failed = [record for record in records if record["outcome"] == "failed"]
    if failed:
        return (
            f"{counted(sum(each['count'] for each in failed), 'item')} of residue not removed: {failed[0]['evidence']}"
        )
    return next((f"{name} was not read: {why}" for name, why in unread.items()), "")
