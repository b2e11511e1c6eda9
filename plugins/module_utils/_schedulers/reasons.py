"""The format of a drain reason: ``reaper: unkillable: job 12, 2 processes (was: an admin's note) [v1]``.

The cause comes first, because ``sinfo -R`` shows 20 characters. The closing mark gives the format's version, and shows
whether anybody has appended to the reason since.
"""

import re
from typing import Iterable

from .._text import counted, printable, shorten

PREFIX = "reaper:"
SURVIVORS, GPU_HELD = "survivors", "gpu_held"
KILL_TASK_FAILED = "Kill task failed"
TORQUE_REFUSAL = r"ERROR: prolog/epilog failed, file: \S+/prologue\.parallel, exit: 2, nonzero p/e exit status"

_MARK = " [v1]"
_KEPT = " (was: "
_MAX_JOBS = 3
_WORDS = {SURVIVORS: "unkillable", "kill_failed": "kill failed", GPU_HELD: "GPU held"}
_JOBS, _PROCESSES = r"(?:job \S+|no job)", r"[0-9]+ process(?:es)?"
_RELEASED = rf"{_JOBS}: {_PROCESSES} "  # as release 0.1.0 begins its text
_REBOOTING = rf"rebooting: {_JOBS}, {_PROCESSES}, boot (\S+)"
_CAUSES = {
    SURVIVORS: rf"unkillable: {_JOBS}, {_PROCESSES}|{_REBOOTING}|{_RELEASED}survived SIGKILL",
    "kill_failed": rf"kill failed: {_JOBS}, {_PROCESSES}|{_RELEASED}left, kill failed",
    GPU_HELD: rf"GPU held: {_JOBS}, {_PROCESSES}",
    "unreachable": "unreachable",
    "scan_failed": "scan failed",
}
# What a scheduler appends by itself. It leaves the reason ours.
_APPENDED = (
    r"(?: : (?:reboot (?:issued|complete|timed out)|Not responding|ResumeTimeout reached)"
    rf"| - {TORQUE_REFUSAL})+$"
)
# How the reasons begin that a scheduler gives by itself, with no person behind them: Slurm 20.11 to 26.05, and OpenPBS.
_AUTOMATIC = (
    # At a job's start or end.
    KILL_TASK_FAILED,
    "(?:Epilog|Prolog|Job env setup) error",
    "Prolog/Epilog failure",
    "batch job complete failure",
    "Duplicate jobid",
    "SlurmdSpoolDir is full",
    "switch_g_job_postfini failed",
    "Cannot collect energy data",
    "Bad core count",
    "offlined by hook '",
    # For silence, and around a boot.
    "Not responding",
    "NO NETWORK ADDRESS FOUND",
    "Node unexpectedly rebooted",
    "Node not found by capmc",
    "ResumeTimeout reached",
    "reboot timed out",
    "Failed to set node feature",
    "Invalid KNL modes",
    # For a registration that does not match slurm.conf.
    r"Low (?:CPUs|RealMemory|TmpDisk|socket\*core\*thread count)",
    "CoreSpec differ",
    "Could not unpack gres data",
    r"gres/\S+ (?:count |type |GRES )",
    "RestrictedCoresPerGPU",
    "Reported active features ",
    "Failed to (?:parse dynamic_conf|set topology)",
)


def compose(text: str, kept_note: str = "") -> str:
    text = shorten(printable(text[len(PREFIX) :] if text.startswith(PREFIX) else text).strip(), 200)
    text = text.replace(_KEPT, " (was ").replace('"', "'")
    return f"{PREFIX} {text}{_KEPT + kept_note + ')' if kept_note else ''}{_MARK}"


def about(cause: str, jobs: Iterable[str], processes: int) -> str:
    """Return the text for a word of reaper_drain_on."""
    if cause not in _WORDS:
        return cause.replace("_", " ")
    named = sorted(set(filter(None, jobs)))
    listed = shorten(",".join(named[:_MAX_JOBS]) + ("..." if len(named) > _MAX_JOBS else ""), 140)
    return f"{_WORDS[cause]}: {'job ' + listed if named else 'no job'}, {counted(processes, 'process')}"


def rebooting(reason: str, boot_id: str) -> str:
    """Reword a reason for survivors. It names the boot, so that the node is not returned before that has ended."""
    subject = ", ".join(re.findall(f"{_JOBS}(?=[,:] )|{_PROCESSES}", text_of(reason))[:2])
    return compose(f"rebooting: {subject}, boot {boot_id[:8]}", kept_note(reason))


def boot_to_end(reason: str) -> str:
    """Return how the id of the boot begins that a reason of ``rebooting`` names."""
    match = re.fullmatch(_REBOOTING, text_of(reason)) if is_ours(reason) else None
    return match.group(1) if match else ""


def is_ours(reason: str) -> bool:
    """False for a reason that a person appended to, or that a newer release wrote."""
    reason = _as_written(reason)
    return reason.startswith(PREFIX) and (reason.endswith(_MARK) or not re.search(r" \[v[0-9]+\]", reason))


def cause_of(reason: str) -> str:
    """Return the word of reaper_drain_on for a sweep's or a hook's reason. Any other reason has none."""
    text = text_of(reason) if is_ours(reason) else ""
    return next((cause for cause, form in _CAUSES.items() if re.fullmatch(form, text)), "")


def is_automatic(reason: str) -> bool:
    return bool(re.match("|".join(_AUTOMATIC), reason))


def is_a_persons(reason: str) -> bool:
    """For a node that is out of service. A reason that was given to node_state is a person's too."""
    return not (cause_of(reason) or is_automatic(reason))


def has_released_text(reason: str) -> bool:
    return bool(re.match(_RELEASED, text_of(reason)))


def text_of(reason: str) -> str:
    """Return what ``compose`` was given."""
    reason = _as_written(reason)
    return reason[len(PREFIX) : -len(_MARK) if reason.endswith(_MARK) else None].partition(_KEPT)[0].strip()


def kept_note(reason: str) -> str:
    _, found, rest = _as_written(reason).partition(_KEPT)
    return rest[: -len(")" + _MARK)] if found and rest.endswith(")" + _MARK) else ""


def _as_written(reason: str) -> str:
    return re.sub(_APPENDED, "", reason)
