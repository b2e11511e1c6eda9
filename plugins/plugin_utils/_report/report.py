"""Builds the report that every output is made from."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping

from ...module_utils._assess import witnesses
from ...module_utils._entry.outcome import PROCESS_OUTCOMES, Judged
from ...module_utils._history.aliases import only_aliases
from ...module_utils._judge.verdicts import STRAY, TOO_YOUNG
from ...module_utils._scan.summaries import aliases as aliases_from_variables
from ...module_utils._text import printable
from .._history import protections
from .._run.calls import Fault
from .._run.hook_status import hook_status
from .._run.narrowing import lists_holders
from .._run.outages import outages
from .._run.outcomes import outcomes
from .._run.service import has_kill_task_failed, is_held, is_proved_clean
from .._run.state import Run
from . import exemptions, limits, remaining, residue
from .findings import findings_of
from .holders import holders
from .layout import TIME_FORMAT, VERDICTS, VERSION, Finding, Holder, NodeEntry, RemainingEntry, Report, ResidueEntry
from .needs import needs_of, problems_of
from .totals import totals


def build(run: Run, playbook: str = "ansible-playbook") -> Report:
    """``playbook`` begins a command that runs a playbook on the same hosts."""
    # Each of these reads whole tables. They come first, so that a large cluster's are in memory only once.
    hooks, warnings, nodes_were_listed, found = hook_status(run), _warnings(run), bool(run.cluster.nodes), outcomes(run)
    plan, hosts, service = run.plan, run.hosts.all(), run.service_of(found)
    out_of_service = outages(run)
    summaries = run.summaries.all() if lists_holders(run) else {}
    nodes: list[NodeEntry] = []
    findings: list[Finding] = []
    left: list[ResidueEntry] = []
    # A purged task's name may be known on only one of its nodes. A heterogeneous job's differs from node to node.
    tasks = {job: alias for each in found.values() for job, alias in each.aliases.items() if "_" in alias}
    for name, outcome in sorted(found.items()):
        node, summary = hosts[name].node, summaries.get(name)
        entry: NodeEntry = {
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
            "outage": out_of_service.get(name),
            "hooks": hooks.get(name, ""),
            "return_check": service[name].check,
            "reboot": service[name].reboot,
            "holders": holders(summary, outcome.records) if summary and not isinstance(summary, Fault) else [],
            "remaining": [{**each, "alias": ""} for each in remaining.of_node(outcome)],
            "needs_person": {},
        }
        nodes.append({**entry, "needs_person": needs_of(entry)})
        own_findings = findings_of(name, outcome)
        own_residue: list[ResidueEntry] = [{**record, "host": name, "alias": ""} for record in outcome.residue]
        if summary and not isinstance(summary, Fault):  # a node that has only live jobs is not judged
            _name_jobs(entry["holders"], outcome.aliases, only_aliases(aliases_from_variables(summary["jobs"])))
        _name_jobs((*own_findings, *own_residue, *entry["remaining"]), outcome.aliases, tasks)
        findings += own_findings
        left += own_residue
    warnings += limits.of_verdicts(run, findings)
    remaining.add_commands(nodes, playbook, plan.settings.overrule)
    warnings += remaining.without_an_end(nodes) if plan.settings.overrule_after else []
    left.sort(key=lambda each: (residue.OUTCOMES.index(each["outcome"]), each["verdict"] == "live", -each["bytes"]))
    findings.sort(key=lambda each: (PROCESS_OUTCOMES.index(each["outcome"]), VERDICTS.index(each["verdict"])))
    stopped = printable(" ".join(run.status.stopped.split()))
    problems = [stopped] if stopped else problems_of(nodes)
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
        "advice": [*exemptions.advice(run, playbook), *warnings] if plan.settings.become else _own_commands(findings),
        "lost_protections": protections.lost(run),
        "totals": totals(nodes, findings, left),
        "stuck_jobs": list(run.cluster.stuck_jobs),
        "nodes": nodes,
        "findings": findings,
        "residue": left,
    }


def _name_jobs(
    rows: Iterable[Finding | Holder | RemainingEntry | ResidueEntry], best: Mapping[str, str], others: Mapping[str, str]
) -> None:
    for row in rows:
        row["alias"] = best.get(row["job"]) or others.get(row["job"], "")


def _warnings(run: Run) -> list[str]:
    summaries = {name: each for name, each in run.summaries.all().items() if not isinstance(each, Fault)}
    hosts = [name for name, each in summaries.items() if each["residue_summary"]["remove_ipc"]]
    warning = "logind removes a running job's shared memory when its owner logs out; set RemoveIPC=no in logind.conf"
    judged = {name: each.judged for name, each in run.triage.all().items() if each}
    outliving = {name: each.outliving for name, each in judged.items() if isinstance(each, Judged)}
    stale = [f"warning: {line}" for line in witnesses.warnings(outliving, run.status.scheduler or "")]
    return limits.warning(hosts, warning) + stale + limits.of_scans(summaries)


def _own_commands(findings: list[Finding]) -> list[str]:
    """Tell an ordinary user how to end their processes that no job claims, and that the run has left."""
    pids: dict[str, list[str]] = {}
    for finding in findings:
        if finding["outcome"] == "reported" and (finding["verdict"] == STRAY or finding["rule"] == TOO_YOUNG):
            pids.setdefault(finding["host"], []).extend(str(each["pid"]) for each in finding["processes"])
    return [f"to end what no job claims: ssh {host} kill {' '.join(each)}" for host, each in pids.items()]


def _timestamp(seconds: float) -> str:
    return time.strftime(TIME_FORMAT, time.gmtime(seconds))
