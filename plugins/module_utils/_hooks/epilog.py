"""The epilog: it kills what its own job has left on this node.

A clean node is the usual case, and the next job is waiting, so all but the scan is imported only when it is needed.
"""

import os
from typing import Sequence

from .._judge.job_ids import same_job
from .._judge.snapshot import Snapshot
from .._scan import job_notes
from .steps import Hook


def run(hook: Hook) -> int:
    job_ids = hook.job_ids()
    if not job_ids:
        raise ValueError("it was not told which job has ended")
    noted_at = job_notes.written_at(job_ids[0])
    job_notes.remove(job_ids[0])
    snapshot = hook.scanner.scan(brief=True)
    residue = None
    if hook.policy.remove_residue:
        from .own_residue import OwnResidue

        residue = OwnResidue(hook.policy, hook.scheduler, job_ids, snapshot, hook.config["scheduler_path"])
    has_traces = _has_traces(hook, snapshot, job_ids)
    has_untagged = hook.policy.kill_by_allocation and _owner_has_untagged_processes(hook, snapshot)
    if not (has_traces or has_untagged or (residue and residue.is_present)) or _is_borrowed(snapshot, job_ids):
        return 0
    from .._assess import node_facts
    from .._history.aliases import with_name_of_part
    from .._kill.targets import KillOrder

    cluster = os.environ.get(hook.traces.cluster_variable, "")
    facts = node_facts.in_epilog(snapshot, job_ids, cluster, job_notes.owners().values())
    facts = with_name_of_part(facts, job_ids[0], os.environ.get(hook.traces.leader_variable, ""))
    if has_untagged:
        from .own_allocation import with_allocation

        facts = with_allocation(hook, snapshot, facts, job_ids[0], noted_at)
    # The facts come first: whatever starts once the hook has returned is newer than they are.
    if not (hook.may_wait or hook.detach()):
        return 0
    if residue and not hook.config["report_only"]:
        residue.look(facts)
    order = KillOrder(jobs=[job_ids[0], *(each.job for each in facts.allocations)], judged_at=snapshot.uptime)
    results = []
    if has_traces or facts.allocations:
        from .own_services import with_remote_use

        results = hook.kill(with_remote_use(hook, facts, job_ids[0]), order)
    hook.drain(results, hook.config["max_drains"])
    if residue and hook.config["report_only"]:
        residue.preview(facts, results, hook.record(), hook.deadline)
    elif residue:
        residue.remove(hook.scanner, results, hook.record(), hook.deadline)
    return 0  # anything else would have Slurm drain the node with a reason that no sweep lifts


def _has_traces(hook: Hook, snapshot: Snapshot, job_ids: Sequence[str]) -> bool:
    users = [each for each in snapshot.processes.values() if each.unit or not hook.policy.is_system(each.uid)]
    seen = {job for process in users for _, job in process.tags}.union(*(process.cgroup_jobs for process in users))
    seen.update(filter(None, (snapshot.processes[p.ppid].daemon_job for p in users if p.ppid in snapshot.processes)))
    return any(same_job(each, job_id) for each in seen for job_id in job_ids)


def _owner_has_untagged_processes(hook: Hook, snapshot: Snapshot) -> bool:
    owner = os.environ.get(hook.traces.owner_variable)
    return any(str(each.uid) == owner and not (each.tags or each.cgroup_jobs) for each in snapshot.processes.values())


def _is_borrowed(snapshot: Snapshot, job_ids: Sequence[str]) -> bool:
    """Whether another job's tasks carry this id, as those of a heterogeneous job carry its leader's."""
    others = {pid for pid, each in snapshot.processes.items() if each.daemon_job and each.daemon_job not in job_ids}
    return any(job in job_ids for each in snapshot.processes.values() if each.ppid in others for _, job in each.tags)
