"""Builds the report that every output is made from."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from typing import cast

from ...module_utils._hostlist import fold
from ...module_utils._judge.record import KillRecord
from ...module_utils._judge.selection import unit_key
from ...module_utils._judge.units import CONMON, SYSTEMD
from ...module_utils._judge.verdicts import STRAY, TOO_YOUNG
from ...module_utils._schedulers.reasons import GPU_HELD
from ...module_utils._schedulers.reboots import REQUESTED, WAITING
from ...module_utils._text import printable, shorten
from .._run.calls import Fault
from .._run.hook_status import hook_status
from .._run.narrowing import lists_holders
from .._run.outcomes import NODE_OUTCOMES, PROCESS_OUTCOMES, Outcome, outcomes
from .._run.service import has_kill_task_failed, is_held, is_proved_clean
from .._run.state import Run
from . import residue
from .holders import holders
from .layout import (
    TIME_FORMAT,
    VERSION,
    Artifact,
    Finding,
    NodeEntry,
    ProcessEntry,
    Report,
    ResidueEntry,
    Resources,
    Totals,
    UnitEntry,
)

VERDICTS = ("leftover", "stray", "unknown", "spared", "zombie", "live")
MAX_SUMMARY_JOBS = 1000

_Held = tuple[str, ProcessEntry]  # with its host


def build(run: Run) -> Report:
    # Each of these reads whole tables. They come first, so that a large cluster's are in memory only once.
    hooks, warnings, nodes_were_listed, found = hook_status(run), _warnings(run), bool(run.cluster.nodes), outcomes(run)
    plan, hosts, service = run.plan, run.hosts.all(), run.service_of(found)
    summaries = run.summaries.all() if lists_holders(run) else {}
    nodes: list[NodeEntry] = []
    findings: list[Finding] = []
    left: list[ResidueEntry] = []
    for name, outcome in sorted(found.items()):
        node, summary = hosts[name].node, summaries.get(name)
        nodes.append(
            {
                "host": name,
                "node_name": node["name"] if node else None,
                "unlisted": nodes_were_listed and not node,
                "outcome": outcome.outcome,
                "cause": outcome.cause,
                "detail": outcome.detail,
                "reason": node["reason"] if node else "",
                "service": service[name].change,
                "kill_task_failed_but_clean": bool(
                    node and has_kill_task_failed(node) and is_proved_clean(hosts[name].settings, outcome)
                ),
                "held": bool(node and is_held(node, service[name].change)),
                "hooks": hooks.get(name, ""),
                "return_check": service[name].check,
                "reboot": service[name].reboot,
                "holders": holders(summary, outcome.records) if summary and not isinstance(summary, Fault) else [],
            }
        )
        findings += _findings(name, outcome)
        left += ({**record, "host": name} for record in outcome.residue)
    left.sort(key=lambda each: (residue.OUTCOMES.index(each["outcome"]), each["verdict"] == "live", -each["bytes"]))
    findings.sort(key=lambda each: (PROCESS_OUTCOMES.index(each["outcome"]), VERDICTS.index(each["verdict"])))
    stopped = printable(" ".join(run.status.stopped.split()))
    problems = [stopped] if stopped else _problems(nodes)
    return {
        "version": VERSION,
        "mode": "audit" if not run.status.is_cleanup else "check" if plan.check_mode else "cleanup",
        "scheduler": run.status.scheduler,
        "started": _timestamp(plan.started),
        "finished": _timestamp(time.time()),
        "seconds": round(time.time() - plan.started, 1),
        "narrowed": any(host.settings.is_narrowed for host in hosts.values()) or not plan.settings.become,
        "ok": not problems,
        "problems": problems,
        "advice": warnings if plan.settings.become else _own_commands(findings),
        "totals": _totals(nodes, findings, left),
        "stuck_jobs": list(run.cluster.stuck_jobs),
        "nodes": nodes,
        "findings": findings,
        "residue": left,
    }


def artifact(report: Report) -> Artifact:
    """Return what AWX keeps of a run. Its size is bounded, and it holds no command line."""
    jobs = sorted({each["job"] for each in report["findings"] if each["verdict"] == "leftover"})
    jobs += sorted({each["job"] for each in report["residue"] if each["outcome"] == "found"}.difference(jobs, [""]))
    nodes = report["nodes"]
    groups = {outcome: hosts_with(nodes, outcome=outcome) for outcome in NODE_OUTCOMES if outcome != "clean"}
    groups.update((change, hosts_with(nodes, service=change)) for change in ("drained", "returned"))
    return {
        "version": report["version"],
        "mode": report["mode"],
        "ok": report["ok"],
        "totals": report["totals"],
        # The next job of a workflow gets this as a variable, where braces would be a template.
        "problems": [shorten(each, 500).replace("{", "(").replace("}", ")") for each in report["problems"][:10]],
        "nodes": {name: shorten(fold(hosts), 1000) for name, hosts in groups.items() if hosts},
        "jobs": jobs[:MAX_SUMMARY_JOBS],
        "more_jobs": max(len(jobs) - MAX_SUMMARY_JOBS, 0),
    }


def blamed(report: Report) -> dict[str, str]:
    """Return the hosts that need a person, worst first, each with its cause."""
    causes = {}
    for node in sorted(report["nodes"], key=lambda each: NODE_OUTCOMES.index(each["outcome"])):
        service, check, reboot = node["service"], node["return_check"], node["reboot"]
        texts = []
        if _is_unattended(node):
            texts += (
                [node["detail"]]
                if node["outcome"] in ("survivors", "kill_failed", "unconfirmed") or node["cause"] == GPU_HELD
                else []
            )
            texts += [f"a reboot cannot mend it: {reboot['detail']}"] if reboot else []
        if check and not check["passed"]:
            texts.append(f"reaper_return_check failed: {check['detail']}")
        if service and service["outcome"] in ("over_cap", "failed"):
            texts.append(f"its state was not changed: {service['detail']}")
        if texts:
            causes[node["host"]] = "; ".join(texts)
    return causes


def hosts_with(nodes: list[NodeEntry], outcome: str = "", service: str = "") -> list[str]:
    return [
        node["host"]
        for node in nodes
        if (node["outcome"] == outcome if outcome else node["service"] and node["service"]["outcome"] == service)
    ]


def _findings(host: str, outcome: Outcome) -> list[Finding]:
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
    held = _resources([(host, process) for process in processes])
    return {
        "host": host,
        "job": top["job"],
        "user": top["user"],
        "uid": top["uid"],
        "verdict": top["verdict"],
        "rule": top["rule"],
        "proof": top["proof"],
        "veto": top["veto"],
        "evidence": top["evidence"],
        "command": top["command"],
        "age": top["age"],
        "outcome": min((record["outcome"] for record in tree), key=PROCESS_OUTCOMES.index),
        "cores": held["cores"],
        "memory": held["memory"],
        "gpus": sorted({gpu for record in tree for gpu in record["gpus"]}),
        "unit": None,
        "processes": processes,
    }


def _resources(processes: Sequence[_Held]) -> Resources:
    """Cores are CPU time over age: the average since each process began."""
    return {
        "cores": round(sum(process["cpu_seconds"] / max(process["age"], 1) for _, process in processes), 2),
        "memory": sum(process["memory"] for _, process in processes),
        "gpus": len({(host, gpu) for host, process in processes for gpu in process["gpus"]}),
    }


def _to_be_won(processes: Sequence[_Held], in_residue: int) -> Resources:
    """Resident memory includes the pages of files and segments, which a kill does not free."""
    return {**_resources(processes), "memory": sum(process["frees"] for _, process in processes) + in_residue}


def _totals(nodes: list[NodeEntry], findings: list[Finding], left: list[ResidueEntry]) -> Totals:
    by_verdict: Counter[str] = Counter()
    by_outcome: Counter[str] = Counter()
    won: list[_Held] = []
    held: list[_Held] = []
    for finding in findings:
        for process in finding["processes"]:
            by_verdict[finding["verdict"]] += 1
            by_outcome[process["outcome"]] += 1
            if process["outcome"] != "reported":
                (won if process["outcome"] in ("killed", "gone") else held).append((finding["host"], process))
    by_unit = Counter((each["unit"]["kind"], each["outcome"]) for each in findings if each["unit"])
    by_node = Counter(node["outcome"] for node in nodes)
    by_service = Counter(node["service"]["outcome"] for node in nodes if node["service"])
    return {
        "nodes": {outcome: by_node[outcome] for outcome in NODE_OUTCOMES},
        "verdicts": {verdict: by_verdict[verdict] for verdict in VERDICTS},
        "processes": {outcome: by_outcome[outcome] for outcome in PROCESS_OUTCOMES},
        "containers": {outcome: by_unit["container", outcome] for outcome in PROCESS_OUTCOMES},
        "units": {outcome: by_unit["unit", outcome] for outcome in PROCESS_OUTCOMES},
        "drained": by_service["drained"],
        "returned": by_service["returned"],
        "won_back": _to_be_won(won, residue.memory(left, removed=True)),
        "still_held": _to_be_won(held, residue.memory(left, removed=False)),
        "residue": residue.totals(left),
    }


def _is_unattended(node: NodeEntry) -> bool:
    """A person has the held nodes in hand already, and a reboot will see to some others."""
    return not node["held"] and not (node["reboot"] and node["reboot"]["outcome"] in (REQUESTED, WAITING))


def _problems(nodes: list[NodeEntry]) -> list[str]:
    """Return what needs a person."""
    unattended = list(filter(_is_unattended, nodes))
    kinds = {
        "processes survived SIGKILL on": hosts_with(unattended, outcome="survivors"),
        "the kill failed on": hosts_with(unattended, outcome="kill_failed"),
        "unconfirmed:": hosts_with(unattended, outcome="unconfirmed"),
        "something that no live job claims holds a GPU on": [
            each["host"] for each in unattended if each["cause"] == GPU_HELD
        ],
        "reaper_return_check failed on": [
            node["host"] for node in nodes if node["return_check"] and not node["return_check"]["passed"]
        ],
        "a reboot cannot mend": [node["host"] for node in unattended if node["reboot"]],
        "reaper_max_drains is reached, which points to a common cause; not drained:": hosts_with(
            nodes, service="over_cap"
        ),
        "the scheduler did not change the state of": hosts_with(nodes, service="failed"),
    }
    if all(node["outcome"] == "skipped" for node in nodes):
        kinds["no node was contacted, because all are powered down or not responding:"] = hosts_with(nodes, "skipped")
    return [f"{text} {fold(hosts)}" for text, hosts in kinds.items() if hosts]


def _warnings(run: Run) -> list[str]:
    summaries = run.summaries.all().items()
    hosts = [name for name, each in summaries if not isinstance(each, Fault) and each["residue_summary"]["remove_ipc"]]
    warning = "logind removes a running job's shared memory when its owner logs out; set RemoveIPC=no in logind.conf"
    return [f"warning: on {shorten(fold(hosts), 200)}, {warning}"] if hosts else []


def _own_commands(findings: list[Finding]) -> list[str]:
    """Tell an ordinary user how to end their processes that no job claims, and that the run has left."""
    pids: dict[str, list[str]] = {}
    for finding in findings:
        if finding["outcome"] == "reported" and (finding["verdict"] == STRAY or finding["rule"] == TOO_YOUNG):
            pids.setdefault(finding["host"], []).extend(str(each["pid"]) for each in finding["processes"])
    return [f"to end what no job claims: ssh {host} kill {' '.join(each)}" for host, each in pids.items()]


def _timestamp(seconds: float) -> str:
    return time.strftime(TIME_FORMAT, time.gmtime(seconds))
