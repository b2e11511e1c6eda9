"""Answers "who holds the GPUs and the memory on this node?" for a run on a few nodes."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._judge.record import KillRecord
from ...module_utils._judge.units import unit_of
from ...module_utils._scan.holders import HolderRow
from ...module_utils._scan.summaries import Summary
from .layout import Holder


def holders(summary: Summary, records: Sequence[KillRecord]) -> list[Holder]:
    """Return those with GPUs first, and then by memory. What has a job and is no finding is live."""
    judged = {record["id"]: record for record in records}
    groups: dict[tuple[str, str, str, str], list[HolderRow]] = {}
    for row in summary["holders"]:
        record, unit = judged.get(row["id"]), unit_of(row["unit"]) if row["unit"] else None
        if record:
            key = (record["job"], record["owner"], record["verdict"], record["unit_name"])
        else:
            uid = str((unit and unit.uid) or row["uid"])
            name = "" if not unit else unit.id[:12] if unit.is_container else unit.id
            key = (row["job"], summary["users"].get(uid, uid), "live" if row["job"] else "", name)
        groups.setdefault(key, []).append(row)
    found = [_holder(*key, rows) for key, rows in groups.items()]
    return sorted(found, key=lambda each: (not each["gpus"], -each["memory"]))


def _holder(job: str, user: str, verdict: str, unit_name: str, rows: list[HolderRow]) -> Holder:
    largest = rows[0]
    used = {gpu for row in rows for gpu in row["gpus"] if gpu not in row["gpu_files"]}
    return {
        "job": job,
        "alias": "",
        "user": user,
        "verdict": verdict,
        "name": unit_name or largest["name"],
        "pid": int(largest["id"].partition(":")[0]),
        "processes": len(rows),
        "age": largest["age"],
        "memory": sum(row["memory"] for row in rows),
        "gpus": sorted({gpu for row in rows for gpu in row["gpus"]}),
        "gpu_files": len({gpu for row in rows for gpu in row["gpu_files"]} - used),
    }
