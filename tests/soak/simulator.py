"""Sweeps a generated history with the real parser, triage and judge, and compares the result with the truth."""

import time
from collections import Counter
from typing import NamedTuple

from plugins.module_utils._assess.assessor import Assessor
from plugins.module_utils._assess.job_index import JobIndex
from plugins.module_utils._judge.snapshot import TICKS, Snapshot
from plugins.module_utils._judge.verdicts import KILLABLE, judge
from plugins.module_utils._judge.vetoes import VETOES
from plugins.module_utils._policy import policy_from
from plugins.module_utils._scan import summaries
from plugins.module_utils._schedulers.slurm import Slurm
from plugins.plugin_utils._run import triage
from plugins.plugin_utils._settings.table import Settings
from tests.unit.scenes import NO_RESIDUE

from .histories import ALICE, BOB, NOW, History

SETTINGS = Settings(scheduler="slurm", stray_min_age=0, kill_strays=True)
POLICY = policy_from(SETTINGS._asdict())
ASSESSOR = Assessor(POLICY)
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


def snapshot_of(history, processes):
    uid = ALICE if history.is_users_run else 0
    shown = {each.pid: each for each in processes if uid in (0, each.uid)}
    return Snapshot(shown, NOW, own_uid=uid, hidden={each.pid for each in processes} - shown.keys() - {1})


def summary_of(snapshot):
    users = {str(uid): name for uid, name in NAMES.items()}
    about = {"uptime": NOW, "boot_id": "", "uid": snapshot.own_uid, "users": users, "uids": {}}
    return {**summaries.summarize(snapshot, POLICY), **about, "residue_summary": NO_RESIDUE}


def sweep(history, vetoes=VETOES):
    processes = list(history.processes.values())
    summary = summary_of(snapshot_of(history, [each for each in processes if each.start <= NOW * TICKS]))
    witnessed = triage.witnessed_jobs([summary, summary_of(snapshot_of(history, history.on_n2))], SETTINGS)
    index = JobIndex(Slurm(Answers(history)).jobs(), witnessed)
    facts = triage.facts_for(summary, index, {"n1"}, SETTINGS)
    snapshot = snapshot_of(history, processes)
    snapshot = snapshot._replace(
        connections=history.connections, units=history.units, servers=ASSESSOR.servers_among(processes)
    )
    verdicts = judge(snapshot, triage.Places(NODES).add_to(facts, summary, index), ASSESSOR.site, {}, vetoes).verdicts
    condemned = {pid for pid, verdict in verdicts.items() if verdict.verdict in KILLABLE}
    missed = [verdicts[pid] for pid in history.leftovers - condemned if pid in verdicts]
    was_there = any(history.processes[pid].start <= NOW * TICKS for pid in condemned & history.leftovers)
    return Result(
        wrong=[(history.processes[pid], verdicts[pid]) for pid in condemned & history.innocent],
        killed=len(condemned & history.leftovers),
        missed=Counter(each.veto if each.proof else "no proof" for each in missed),
        overlooked=was_there and not triage.needs_a_look(summary, facts, SETTINGS),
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
