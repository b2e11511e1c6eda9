"""Sweeps a generated history with the real parser, triage and assessor, and compares the result with the truth."""

import functools
import time
from collections import Counter
from typing import NamedTuple

from plugins.module_utils._assess import node_facts
from plugins.module_utils._assess.assessor import Assessor
from plugins.module_utils._assess.job_index import JobIndex
from plugins.module_utils._judge.rules.table import TABLE
from plugins.module_utils._judge.snapshot import TICKS, Snapshot
from plugins.module_utils._judge.verdicts import KILLABLE, LEFTOVER
from plugins.module_utils._policy import policy_from
from plugins.module_utils._scan import summaries
from plugins.module_utils._schedulers.base import Job, JobList
from plugins.module_utils._schedulers.slurm import Slurm
from plugins.plugin_utils._run import triage
from plugins.plugin_utils._settings.table import Settings
from tests.unit.scenes import NO_RESIDUE, Given

from .histories import ALICE, BOB, NOW, History

SETTINGS = Settings(scheduler="slurm", stray_min_age=0, kill_strays=True)
NODES = [{"name": name, "hostname": name, "address": name} for name in ("n1", "n2")]
NAMES = {0: "root", ALICE: "alice", BOB: "bob"}
ANSWERED_AT = -2


class Result(NamedTuple):
    wrong: list  # of (process, verdict)
    killed: int
    missed: Counter  # leftovers that were not condemned, by the reason
    overlooked: bool  # the node was taken for clean, though judging finds something to kill


class Answers:
    """squeue and scontrol, from a slurmctld whose clock differs from this host's."""

    def __init__(self, history):
        now = int(time.time()) - history.clock_error
        self._config = (
            f"Configuration data as of {now}\nClusterName = lab\nPrivateData = none\nSlurmUser = root(0)\n"
            "SLURM_VERSION = 24.11.7\n"
        )
        self._jobs = "".join(
            f"{job}|{job}|N/A|{state}|{NAMES[uid]}|{uid}|{restarts}|"
            f"{int(now + ANSWERED_AT - began)}|N/A|{','.join(nodes)}|\n"
            for job, state, uid, restarts, began, nodes in history.listing
        )

    def run(self, program, *arguments):
        return self._config if program == "scontrol" else self._jobs


@functools.cache
def reader_for(is_pbs, has_rule):
    changes = {"scheduler": "torque" if is_pbs else "slurm", "spare": ["command == 'precious'"] * has_rule}
    return Given(policy_from({**SETTINGS._asdict(), **changes}))


def snapshot_of(history, processes, job_files):
    uid = ALICE if history.is_users_run else 0
    shown = {each.pid: each for each in processes if uid in (0, each.uid)}
    return Snapshot(shown, NOW, job_files, own_uid=uid, hidden={each.pid for each in processes} - shown.keys() - {1})


def summary_of(snapshot, policy):
    users = {str(uid): name for uid, name in NAMES.items()}
    about = {"uptime": NOW, "boot_id": "", "uid": snapshot.own_uid, "users": users, "uids": {}}
    return {**summaries.summarize(snapshot, policy), **about, "residue_summary": NO_RESIDUE}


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
        for job, state, uid, restarts, began, nodes in history.listing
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
    other = summary_of(snapshot_of(history, history.on_n2, history.job_files_on_n2), reader.policy)
    index = JobIndex(job_list(history), triage.witnessed_jobs([summary, other], SETTINGS))
    facts = triage.facts_for(summary, index, {"n1"}, SETTINGS)
    gets_a_look = bool(history.saved) or triage.needs_a_look(summary, facts, SETTINGS)
    return Scene(assessor, snapshot, triage.Places(NODES).add_to(facts, summary, index), gets_a_look)


def sweep(history, table=TABLE):
    scene = scene_of(history, table)
    verdicts = scene.assessor.judge(scene.snapshot, scene.facts, history.saved)
    condemned = {pid for pid, verdict in verdicts.items() if verdict.verdict in KILLABLE}
    leftovers = history.leftovers
    if history.epilog_of:  # it is not meant to find more than its own job's, so what it misses is not counted
        condemned = {pid for pid in condemned if verdicts[pid][:2] == (LEFTOVER, history.epilog_of.job)}
        leftovers = set()
    missed = [verdicts[pid] for pid in leftovers - condemned if pid in verdicts]
    was_there = any(history.processes[pid].start <= NOW * TICKS for pid in condemned & leftovers)
    return Result(
        wrong=[(history.processes[pid], verdicts[pid]) for pid in condemned & history.innocent],
        killed=len(condemned & leftovers),
        missed=Counter(each.veto if each.proof else "no proof" for each in missed),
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
        counts.update(f"reached: {mechanism}" for mechanism in history.reached)
        wrong += [seed] * bool(result.wrong)
    return counts, wrong
