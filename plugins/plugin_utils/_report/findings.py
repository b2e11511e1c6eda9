"""Groups a node's processes into findings."""

from __future__ import annotations

from typing import cast

from ...module_utils._assess.remaining import remains
from ...module_utils._entry.outcome import PROCESS_OUTCOMES, Outcome
from ...module_utils._holdings import gpus_of, held_by
from ...module_utils._judge.record import KillRecord
from ...module_utils._judge.selection import unit_key
from ...module_utils._judge.units import CONMON, SYSTEMD
from .layout import Finding, ProcessEntry, UnitEntry


def findings_of(host: str, outcome: Outcome) -> list[Finding]:
    """A process tree with one verdict is one finding. So are the orphans of one job that were born during the kill."""
    trees: list[list[KillRecord]] = []
    by_pid: dict[tuple[object, ...], list[KillRecord]] = {}
    by_kind: dict[tuple[object, ...], list[KillRecord]] = {}
    newborn = outcome.born_during_kill
    units: dict[str, list[KillRecord]] = {}
    for record in outcome.records:
        if unit_key(record) and record["verdict"] != "zombie":
            units.setdefault(unit_key(record), []).append(record)
            continue
        kind = (record["verdict"], record["job"], record["uid"], record["rule"], record["outcome"] == "reported")
        # Zombies have no children, and those of one parent are one matter.
        own = (*kind, record["ppid"] if record["verdict"] == "zombie" else record["pid"])
        tree = by_pid.get((*kind, record["ppid"])) or (by_kind.get(kind) if record["id"] in newborn else None)
        if tree is None:
            tree = []
            trees.append(tree)
        tree.append(record)
        by_pid[own] = tree
        if tree[0]["id"] in newborn:
            by_kind[kind] = tree
    return [*(_unit_finding(host, members) for members in units.values()), *(_finding(host, tree) for tree in trees)]


def _unit_finding(host: str, members: list[KillRecord]) -> Finding:
    """A container or a user's unit is one finding. The member that decided its fate speaks for it."""
    main = max(members, key=lambda each: (each["name"] != CONMON, each["age"]))
    telling = min(
        (main, *members),
        key=lambda each: (each["outcome"] == "reported", not each["job"], each["veto"] == "collateral"),
    )
    unit: UnitEntry = {
        "kind": "unit" if main["manager"] == SYSTEMD else "container",
        "manager": main["manager"],
        "id": main["unit_id"],
        "name": main["unit_name"],
        "image": main["image"],
    }
    return {
        **_finding(host, [telling, *(each for each in members if each is not telling)]),
        "user": main["owner"],
        "uid": main["owner_uid"],
        "command": main["command"],
        "age": main["age"],
        "unit": unit,
    }


def _finding(host: str, tree: list[KillRecord]) -> Finding:
    top = tree[0]
    processes = [
        cast(ProcessEntry, {key: value for key, value in record.items() if key in ProcessEntry.__annotations__})
        for record in tree
    ]
    held = held_by(processes)
    return {
        "host": host,
        "job": top["job"],
        "alias": "",
        "user": top["user"],
        "uid": top["uid"],
        "verdict": top["verdict"],
        "rule": top["rule"],
        "proof": top["proof"],
        "veto": top["veto"],
        "overruled": sorted({veto for each in tree for veto in each["overruled"]}),
        "evidence": top["evidence"],
        "command": top["command"],
        "age": top["age"],
        "outcome": min((record["outcome"] for record in tree), key=PROCESS_OUTCOMES.index),
        "cores": held["cores"],
        "memory": held["memory"],
        "gpus": gpus_of(processes),
        "gpu_files": held["gpu_files"],
        "remains": any(each["outcome"] == "reported" and remains(each) for each in tree),
        "unit": None,
        "processes": processes,
    }
