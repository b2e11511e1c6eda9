"""Sweeps a generated history with the real parser, triage and assessor, and compares the result with the truth."""

import functools
from collections import Counter
from typing import NamedTuple

from plugins.module_utils._assess import node_facts
from plugins.module_utils._assess.assessor import Assessor
from plugins.module_utils._assess.job_index import JobIndex
from plugins.module_utils._assess.tracer import Tracer, unexplained_here
from plugins.module_utils._errors import ReaperError
from plugins.module_utils._judge.rules.table import TABLE
from plugins.module_utils._judge.snapshot import TICKS, Snapshot
from plugins.module_utils._judge.verdicts import KILLABLE, LEFTOVER
from plugins.module_utils._policy import policy_from
from plugins.module_utils._schedulers.base import Job, JobList
from plugins.module_utils._schedulers.slurm import Slurm
from plugins.plugin_utils._run import triage
from plugins.plugin_utils._settings.table import Settings
from tests.unit.scenes import CLOCK, NAMES, NODES, Given, summary_of

from .histories import ALICE, BOB, NOW, SECOND_ADDRESS, History

SETTINGS = Settings(scheduler="slurm", stray_min_age=0, kill_strays=True)
ANSWERED_AT = -2


class Result(NamedTuple):
    wrong: list  # of (process, verdict)
    killed: int
    missed: Counter  # leftovers that were not condemned, by the reason
    of_idle_owners: Counter  # the leftovers whose owner has no live job at all, by whether they were condemned
    overlooked: bool  # the node was taken for clean, though judging finds something to kill


class Answers:
    """squeue, scontrol and sacct, from a slurmctld whose clock may differ from the nodes'."""

    def __init__(self, history):
        def at(age):
            return "N/A" if age is None else int(CLOCK - history.clock_error - age)

        config = f"Configuration data as of {at(ANSWERED_AT)}\nClusterName = lab\nPrivateData = none\n"
        self._outputs = {"scontrol": config + "SlurmUser = root(0)\nSLURM_VERSION = 24.11.7\n"}
        self._outputs["squeue"] = "".join(
            f"{job}|{job}|N/A|{state}|{NAMES[uid]}|{uid}|{restarts}|{at(began)}|{at(ended)}|{','.join(nodes)}|\n"
            for job, state, uid, restarts, began, ended, nodes in history.listing
        )
        if history.has_accounting:
            self._outputs["sacct"] = "".join(
                f"{run.job}|{run.job}|{run.uid}|FAILED|{at(run.began)}|{at(run.ended)}|{','.join(run.nodes)}\n"
                for run in history.ended_runs
            )

    def run(self, program, *arguments):
        if program not in self._outputs:
            raise ReaperError("Slurm accounting storage is disabled")
        return self._outputs[program]


@functools.cache
def reader_for(is_pbs, has_rule):
    changes = {"scheduler": "torque" if is_pbs else "slurm", "spare": ["command == 'precious'"] * has_rule}
    return Given(policy_from({**SETTINGS._asdict(), **changes}))


def snapshot_of(history, processes, job_files):
    uid = ALICE if history.is_users_run else 0
    shown = {each.pid: each for each in processes if uid in (0, each.uid)}
    hidden = {each.pid for each in processes} - shown.keys() - {1}
    return Snapshot(shown, NOW, job_files, 0, uid, (), hidden, history.logins, history.has_audit)


def job_list(history):
    if not history.is_pbs:
        return Slurm(Answers(history)).jobs()
    jobs = [
        Job(
            job,
            state,
            state in ("COMPLETED", "FAILED"),
            NAMES[uid],
            None,
            ",".join(nodes),
            False,
            restarts,
            began - ANSWERED_AT,
        )
        for job, state, uid, restarts, began, _, nodes in history.listing
    ]
    return JobList(jobs, "root", True, id_form="[0-9]+")


class Scene(NamedTuple):
    """All that the assessor is given."""

    assessor: Assessor
    snapshot: Snapshot
    facts: object
    gets_a_look: bool


def scene_of(history, table=TABLE):
    reader = reader_for(history.is_pbs, "site rule" in history.reached)
    reader.parts.update(connections=history.connections, units=history.units)
    assessor, processes = Assessor(reader, table), list(history.processes.values())
    snapshot = snapshot_of(history, processes, [job for job, _ in history.job_files])
    scanned = [each for each in processes if each.start <= NOW * TICKS]
    first = snapshot_of(history, scanned, [job for job, began in history.job_files if began >= 0])
    if history.epilog_of:
        facts = node_facts.in_epilog(first, [history.epilog_of.job], "", history.noted_owners)
        return Scene(assessor, snapshot, facts, True)
    summary = summary_of(first, reader.policy)
    other = summary_of(
        snapshot_of(history, history.on_n2, history.job_files_on_n2), reader.policy, "n2", [SECOND_ADDRESS]
    )
    index = JobIndex(job_list(history), triage.witnessed_jobs([summary, other], SETTINGS))
    node = triage.scanned(summary, index, {"n1"}, SETTINGS)
    tracer = Tracer(index, NODES, {"n1": summary, "n2": other}, -ANSWERED_AT)
    is_suspect = (
        history.saved or triage.needs_a_look(node, SETTINGS) or (unexplained_here(node) and tracer.candidates(node))
    )
    facts = tracer.complete({"n1": node}, Slurm(Answers(history)).ended_runs)["n1"]
    return Scene(assessor, snapshot, facts, bool(is_suspect))


def sweep(history, table=TABLE):
    scene = scene_of(history, table)
    verdicts = scene.assessor.judge(scene.snapshot, scene.facts, history.saved)
    condemned = {pid for pid, verdict in verdicts.items() if verdict.verdict in KILLABLE}
    leftovers = history.leftovers
    if history.epilog_of:  # it is not meant to find more than its own job's, so what it misses is not counted
        condemned = {pid for pid in condemned if verdicts[pid][:2] == (LEFTOVER, history.epilog_of.job)}
        leftovers = set()
    missed = [verdicts[pid] for pid in leftovers - condemned if pid in verdicts]
    idle = {ALICE, BOB} - history.busy
    was_there = any(history.processes[pid].start <= NOW * TICKS for pid in condemned & leftovers)
    wrong = (condemned & history.innocent) | {
        pid for pid in condemned & history.persons if verdicts[pid].verdict == LEFTOVER
    }
    return Result(
        wrong=[(history.processes[pid], verdicts[pid]) for pid in wrong],
        killed=len(condemned & leftovers),
        missed=Counter(each.veto if each.proof else "no proof" for each in missed),
        of_idle_owners=Counter(
            pid in condemned for pid in leftovers & verdicts.keys() if history.processes[pid].uid in idle
        ),
        overlooked=was_there and not scene.gets_a_look,
    )


def tally(seeds):
    """Return counts for these histories, and the seeds of those with a wrong signal."""
    counts, wrong = Counter(), []
    for seed in seeds:
        history = History(seed)
        result = sweep(history)
        counts.update({"killed": result.killed, "wrong": len(result.wrong), "overlooked": result.overlooked})
        counts.update({f"missed: {reason}": number for reason, number in result.missed.items()})
        counts.update(
            {"owner idle, killed": result.of_idle_owners[True], "owner idle, missed": result.of_idle_owners[False]}
        )
        counts.update(f"reached: {mechanism}" for mechanism in history.reached)
        wrong += [seed] * bool(result.wrong)
    return counts, wrong
