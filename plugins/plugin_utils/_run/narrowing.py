"""Applies ``reaper_users``, ``reaper_match`` and ``reaper_job_ids``, and says when it could not tell."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...module_utils._errors import ReaperError
from ...module_utils._judge.record import Record
from ...module_utils._judge.selection import Choice, Selection, choose
from ...module_utils._judge.verdicts import LEFTOVER
from ...module_utils._patterns import Patterns
from ...module_utils._scan.summaries import Summary
from .._settings.table import Settings
from .state import Host, Run, Suspect
from .triage import uids_of

_FEW_NODES = 8


def lists_holders(run: Run) -> bool:
    """Whether the run shows who holds the nodes' GPUs and memory: it is an audit of a few nodes, and of all on them."""
    if run.status.is_cleanup or len(run.batch.hosts) > _FEW_NODES:  # each host's scan asks, so this must be cheap
        return False
    hosts = run.hosts.all().values()
    return len(hosts) <= _FEW_NODES and not any(each.settings.is_narrowed for each in hosts)


def refuse_unknown_users(hosts: Mapping[str, Host], summaries: Mapping[str, Summary]) -> None:
    """A misspelt name would select nothing, and every node would look clean."""
    wanted: set[str] = set()
    resolved: set[str] = set()
    for name in hosts.keys() & summaries.keys():
        users = hosts[name].settings.users
        wanted.update(users)
        if users:
            resolved.update(set(users).difference(uids_of(users, summaries[name])[1]))
    if wanted - resolved:
        raise ReaperError(
            f"reaper_users: no node could resolve {', '.join(sorted(wanted - resolved))}; "
            "check the spelling and the directory service, or give the uid"
        )


def choose_among(records: Sequence[Record], suspect: Suspect, settings: Settings) -> tuple[Choice, str]:
    """Return the choice, and why it may lack a process that was meant, if it may."""
    uids, unresolved = uids_of(settings.users, suspect.summary)
    lines = Patterns([settings.match]).search((each["uid"], each["command"]) for each in records if settings.match)
    selection = Selection(
        jobs=suspect.jobs,
        uids=uids if settings.users else None,
        commands={line for (_, line), found in lines.items() if found} if settings.match else None,
        kill_strays=settings.kill_strays,
        stray_min_age=settings.stray_min_age,
    )

    def doubt_about(record: Record) -> str:
        if unresolved and record["user"] == str(record["uid"]) and record["uid"] not in uids:
            return f"the name {unresolved[0]} did not resolve, and uid {record['uid']} has processes"
        if settings.match and lines[record["uid"], record["command"]] is None:
            return f"reaper_match took too long on the command line of process {record['pid']}, or that is cut short"
        if settings.job_ids and _lacks_a_number(record, suspect):
            return f"job {record['job']} has leftovers, and its number is not known; run without reaper_job_ids"
        return ""

    return choose(records, selection), next(filter(None, map(doubt_about, records)), "")


def _lacks_a_number(record: Record, suspect: Suspect) -> bool:
    """Slurm 26.05 names a cgroup by the job's SLUID, which nothing can translate once the job is purged."""
    is_leftover = record["verdict"] == LEFTOVER and record["job"] not in (suspect.jobs or ())
    return is_leftover and record["proof"] == "cgroup" and not record["job"][0].isdigit()
