"""Names the limits of a scan that some node has reached."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from ...module_utils._assess.links import MAX_LOOKUPS
from ...module_utils._hostlist import fold
from ...module_utils._judge.case import NEWER
from ...module_utils._scan.proc import MAX_FAMILIES
from ...module_utils._scan.scanner import CHASE_DEPTH, CHASE_ROUNDS
from ...module_utils._scan.summaries import Summary
from ...module_utils._text import shorten
from .._run.calls import Fault
from .._run.state import Run
from .layout import Finding

_OUTRUN = (
    f"processes were born faster than a scan follows them ({CHASE_DEPTH} at a time, {CHASE_ROUNDS} times), "
    "so it may have missed a leftover that keeps forking and exiting"
)
_FAMILIES = (
    f"a scan notes how {MAX_FAMILIES} of a job's processes were launched, and a job has reached that; "
    f"the others' orphans may be spared as {NEWER} until the next run"
)
_LOOKUPS = (
    f"leftovers have had connections with more than {MAX_LOOKUPS} addresses, and the rest were not looked up; "
    "a node that is outside this run may have been taken for no node, so include all nodes"
)


def of_scans(summaries: Mapping[str, Summary]) -> list[str]:
    return warning([name for name, each in summaries.items() if each["outrun"]], _OUTRUN)


def of_verdicts(run: Run, findings: Sequence[Finding]) -> list[str]:
    with_newer = run.summaries.some({each["host"] for each in findings if each["veto"] == NEWER})
    crowded = [
        name
        for name, each in with_newer.items()
        if not isinstance(each, Fault) and any(len(row["families"]) >= MAX_FAMILIES for row in each["jobs"])
    ]
    return warning(crowded, _FAMILIES) + warning(run.status.past_the_lookups, _LOOKUPS)


def warning(hosts: Collection[str], text: str) -> list[str]:
    return [f"warning: on {shorten(fold(hosts), 200)}, {text}"] if hosts else []
