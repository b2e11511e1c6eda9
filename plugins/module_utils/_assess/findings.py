"""Judges a node's processes, and describes those that a run asks for."""

from typing import Collection, Dict, List, Mapping, Sequence

from .._errors import SiteRuleError
from .._judge.case import SERVICE
from .._judge.facts import LIVE, Facts
from .._judge.gpus import DOUBTFUL, UNCLAIMED, gpu_use, uses_by_others
from .._judge.record import Record
from .._judge.saved import SavedVerdict
from .._judge.snapshot import Process, Snapshot
from .._judge.tree import Tree
from .._judge.units import DOCKER
from .._judge.verdicts import KILLABLE, SPARED, Verdict
from .._judge.view import NodeView
from .assessor import Assessor
from .records import records

_OF_THE_SYSTEM = Verdict(SPARED, "", "no job claims it", "system account", "", SERVICE, quiet=True, vetoes=(SERVICE,))


def judged(
    assessor: Assessor,
    snapshot: Snapshot,
    facts: Facts,
    earlier: Mapping[str, SavedVerdict],
    gpu_holders: Collection[int],
    findings_only: bool,
    with_this_run: bool,
) -> List[Record]:
    """``gpu_holders`` carry no job's evidence. They are reported however ordinary they are otherwise."""
    verdicts = assessor.judge(snapshot, facts, earlier)
    if assessor.reader.site_rules.errors:
        raise SiteRuleError(assessor.reader.site_rules.errors[0])
    for pid in gpu_holders:
        verdict = verdicts.get(pid, _OF_THE_SYSTEM)
        if verdict.quiet:
            verdicts[pid] = verdict._replace(why=f"holds a GPU; {verdict.why}", quiet=False)
    of_all = verdicts
    if not with_this_run:
        verdicts = {pid: each for pid, each in verdicts.items() if not each.is_this_run}
    if findings_only:
        # A holder that a live job merely could have started must keep a node that is drained for it from returning.
        unclaimed = {pid for pid in gpu_holders if not of_all[pid].job}
        verdicts = {
            pid: each for pid, each in verdicts.items() if (not each.quiet and each.verdict != LIVE) or pid in unclaimed
        }
    processes = [each for each in Tree(snapshot.processes).top_down if each.pid in verdicts]
    policy, labels = assessor.policy, assessor.reader.labels(snapshot, processes)
    described = records(processes, verdicts, policy, units=labels)
    holders = [(process, record) for process, record in zip(processes, described) if record["gpus"]]
    if holders:
        view = NodeView(snapshot, facts, assessor.site, earlier)
        protected = assessor.reader.try_rules([each for each, _ in holders], verdicts, labels) if policy.spare else {}
        for process, record in holders:
            record["gpu_use"] = gpu_use(view, process, verdicts[process.pid], process.pid in protected)
        # A service's container that is younger than a job is the site's all the same.
        has_clients = any(each.service and each.name == DOCKER for each in view.running.values())
        idle = [
            process
            for process, record in holders
            if record["verdict"] not in KILLABLE
            and (record["gpu_use"] == UNCLAIMED or (record["gpu_use"] == DOUBTFUL and process.unit and has_clients))
        ]
        uses = _closer_look(assessor, view, idle, of_all) if idle else {}
        for process, record in holders:
            if process in idle:
                record["gpu_use"] = uses.get(process.pid, record["gpu_use"])
    return described


def _closer_look(
    assessor: Assessor, view: NodeView, holders: Sequence[Process], verdicts: Mapping[int, Verdict]
) -> Dict[int, str]:
    """These could drain the node, so it is worth finding out who uses them."""
    snapshot = view.snapshot._replace(
        units=assessor.reader.managers.describe({each.unit: view.units[each.unit] for each in holders if each.unit})
    )
    if view.has_a_job():
        snapshot = snapshot._replace(connections=assessor.reader.connections(snapshot))
    return uses_by_others(NodeView(snapshot, view.facts, assessor.site, {}), holders, verdicts)
