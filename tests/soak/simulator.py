"""Sweeps a generated history with the real parser, triage and assessor, and compares the result with the truth."""

import functools
from collections import Counter
from typing import NamedTuple

from plugins.module_utils._assess import alone, node_facts
from plugins.module_utils._assess.assessor import Assessor
from plugins.module_utils._assess.clients import LinkedNode, Matching
from plugins.module_utils._assess.job_index import JobIndex
from plugins.module_utils._assess.links import as_text
from plugins.module_utils._assess.tracer import Tracer
from plugins.module_utils._errors import ReaperError
from plugins.module_utils._judge.facts import RemoteUse
from plugins.module_utils._judge.rules.table import TABLE
from plugins.module_utils._judge.snapshot import TICKS, Snapshot
from plugins.module_utils._judge.verdicts import KILLABLE, LEFTOVER
from plugins.module_utils._policy import policy_from
from plugins.module_utils._scan import peers
from plugins.module_utils._schedulers.base import Job, JobList
from plugins.module_utils._schedulers.slurm import Slurm
from plugins.plugin_utils._run import triage
from plugins.plugin_utils._settings.table import Settings
from tests.unit.scenes import CLOCK, NAMES, NODES, Given, summary_of

from .histories import ALICE, NOW, SECOND_ADDRESS, History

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
            f"{job}|{job}|N/A|{state}|{NAMES[uid]}|{uid}|{restarts}|{at(began)}|{at(ended)}|{','.join(nodes)}||\n"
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
    """All that the assessor is given on a node."""

    assessor: Assessor
    snapshot: Snapshot
    facts: object
    gets_a_look: bool = True

    def judge(self, history, remote_use):
        return self.assessor.judge(self.snapshot, self.facts._replace(remote_use=remote_use), history.saved)


def scenes_of(history, table=TABLE):
    """Return the scenes by node, and what is known of the other hosts. n2 has one only if it may have a service."""
    reader = reader_for(history.is_pbs, "site rule" in history.reached)
    reader.parts.update(connections=history.connections, units=history.units)
    processes = list(history.processes.values())
    snapshots = {
        "n1": snapshot_of(history, processes, [job for job, _ in history.job_files]),
        "n2": snapshot_of(history, history.on_n2, history.job_files_on_n2),
    }
    scanned = [each for each in processes if each.start <= NOW * TICKS]
    first = snapshot_of(history, scanned, [job for job, began in history.job_files if began >= 0])
    if history.epilog_of:
        facts = node_facts.in_epilog(first, [history.epilog_of.job], "", history.noted_owners)
        return {"n1": Scene(Assessor(reader, table), snapshots["n1"], facts)}, None
    summaries = {
        "n1": summary_of(first, reader.policy),
        "n2": summary_of(snapshots["n2"], reader.policy, "n2", [SECOND_ADDRESS]),
    }
    index = JobIndex(job_list(history), triage.witnessed_jobs(summaries.values(), SETTINGS))
    tracer = Tracer(index, NODES, summaries, -ANSWERED_AT)
    names = ["n1", "n2"] if history.has_a_service and history.n2_answers else ["n1"]
    nodes = {name: triage.scanned(summaries[name], index, {name}, SETTINGS) for name in names}
    scenes = {}
    for name, facts in tracer.complete(nodes, Slurm(Answers(history)).ended_runs).items():
        node = nodes[name]
        is_suspect = history.saved or triage.needs_a_look(node, SETTINGS) or tracer.candidates(node)
        scenes[name] = Scene(Assessor(reader, table), snapshots[name], facts, bool(is_suspect))
    return scenes, tracer.places


def scene_of(history, table=TABLE):
    return scenes_of(history, table)[0]["n1"]


def remote_uses(history, scenes, places):
    """Judge once to find the services, match them, and ask n2 or n1 about the clients that are left."""
    linked = []
    for name, scene in scenes.items():
        scene.judge(history, None)
        linked += [LinkedNode(name, links, scene.facts) for links in [scene.assessor.links()] if links]
    if history.epilog_of:
        listing = job_list(history)
        return {each.name: alone.by_job_list(each.links, each.facts, listing, NODES, NAMES) for each in linked}
    matching = Matching(linked, places.surroundings()._replace(unjudged={"n1", "n2"} - scenes.keys()))
    answers = {}
    for name, digests in matching.questions().items():
        if name in scenes:
            snapshot, site = scenes[name].snapshot, scenes[name].assessor.site
            clients = peers.clients(snapshot, history.connections, as_text(digests).split(), site)
            answers[name] = {"clients": clients, "uptime": NOW, "has_other_networks": False, "polled": {}}
    return matching.conclude(answers)


def sweep(history, table=TABLE):
    scenes, places = scenes_of(history, table)
    uses = remote_uses(history, scenes, places) if history.has_a_service else {}
    scenes["n1"].assessor.reader.parts.update(connections=history.connections_in_the_grace)
    verdicts, processes = {}, {}
    for name, scene in scenes.items():
        verdicts.update(scene.judge(history, uses.get(name, RemoteUse())))
        processes.update(scene.snapshot.processes)
    condemned = {pid for pid, verdict in verdicts.items() if verdict.verdict in KILLABLE}
    leftovers = history.leftovers & verdicts.keys()
    if history.epilog_of:  # it is not meant to find more than its own job's, so what it misses is not counted
        condemned = {pid for pid in condemned if verdicts[pid][:2] == (LEFTOVER, history.epilog_of.job)}
        leftovers = set()
    of_persons = {pid for pid in condemned & history.persons if verdicts[pid].verdict == LEFTOVER}
    was_there = any(processes[pid].start <= NOW * TICKS for pid in condemned & leftovers & history.processes.keys())
    return Result(
        wrong=[(processes[pid], verdicts[pid]) for pid in condemned & history.innocent | of_persons],
        killed=len(condemned & leftovers),
        missed=Counter(verdicts[pid].veto if verdicts[pid].proof else "no proof" for pid in leftovers - condemned),
        of_idle_owners=Counter(pid in condemned for pid in leftovers if processes[pid].uid not in history.busy),
        overlooked=was_there and not scenes["n1"].gets_a_look,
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
