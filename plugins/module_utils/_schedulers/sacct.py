"""Slurm's accounting, which knows the runs of jobs long after squeue has forgotten them."""

import re
from typing import List

from .._errors import ReaperError
from .._text import printable, shorten
from .base import EndedRuns, Job
from .commands import Commands

_FIELDS = ("JobIDRaw", "JobID", "UID", "State", "Start", "End", "NodeList")


def ended_runs(commands: Commands, question: EndedRuns, now: float) -> List[Job]:
    """Without --duplicates, a requeued job's earlier runs are left out."""
    options = ["--noheader", "--parsable2", "--allocations", "--duplicates", "--local", "--format", ",".join(_FIELDS)]
    users, nodes, seconds = question["users"], question["nodes"], question["seconds"]
    options += [f"--user={','.join(users)}", f"--nodelist={nodes}", f"--starttime=now-{seconds:.0f}", "--endtime=now"]
    return parse(commands.run("sacct", *options), now)


def parse(listing: str, now: float) -> List[Job]:
    """Return the runs that have both begun and ended."""
    runs = []
    for line in listing.splitlines(keepends=True):
        fields = re.fullmatch(r"([0-9]+)\|([^|]+)\|(-?[0-9]+)\|([^| ]+)[^|]*\|([^|]*)\|([^|]*)\|([^|]*)\n", line)
        if not fields:
            raise ReaperError(f"sacct printed an unexpected line: {shorten(printable(line), 100)}")
        job_id, name, uid, state, start, end, nodes = fields.groups()
        if start.isdigit() and end.isdigit() and nodes not in ("", "None assigned"):
            job = Job(job_id, printable(state), True, uid=int(uid) % 2**32, nodes=nodes)
            group, aliases = name.partition("+")[0] if "+" in name else "", [printable(name)] if name != job_id else []
            runs.append(job._replace(age=now - int(start), ended_ago=now - int(end), aliases=aliases, group=group))
    return runs
