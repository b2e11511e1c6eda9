"""Runs the real remover on made-up histories. Only the kernel, the clock and the scheduler are stood in for.

The history goes on at every step of a sweep or an epilog, up to the last look before a removal. What docs/residue.md
lists under "What cannot be seen" does not happen in it.
"""

import contextlib
from collections import Counter
from types import SimpleNamespace
from unittest import mock

from plugins.module_utils._assess import node_facts
from plugins.module_utils._assess import residue as assess
from plugins.module_utils._assess.job_index import JobIndex
from plugins.module_utils._errors import ReaperError
from plugins.module_utils._hooks import detach, own_residue
from plugins.module_utils._judge.item import Uses
from plugins.module_utils._kill.targets import KILLED
from plugins.module_utils._policy import KINDS, Policy
from plugins.module_utils._residue import answers, cleaner, inspector, removal
from plugins.module_utils._scan import summaries
from plugins.module_utils._scan.residue import listing
from plugins.module_utils._scan.residue.survey import Survey
from plugins.module_utils._schedulers.slurm import Slurm

from .residue_histories import COMPLETING, RUNNING, USERS, History

POLICY = Policy("slurm", remove_residue=KINDS, residue_timeout=600)
LOST = "residue: items that a job needed"


class Node:
    """What the remover sees of one history after another, and does to it."""

    def __init__(self):
        self.counts, self.history, self.environ = Counter(), None, {}

    def sweep(self):
        history = self.history
        seen = {"jobs": summaries.jobs_seen(self.scan()), "job_files": [], "idle_job_files": {}, "origins": []}
        summary = {
            **seen,
            "uptime": history.now,
            "boot_id": "",
            "users": {str(uid): name for uid, name in USERS.items()},
        }
        summary["residue_summary"] = listing.summarize(self.list_all())
        history.step(3)
        facts = node_facts.from_answer(summary, JobIndex(history.job_list()), {"n1"} if history.is_node else None)
        self._go_on(10)
        remover = cleaner.Cleaner(POLICY, facts, inspector.Scope(), self.scan())
        remover.clean(self, None, self._kill(history.leftovers))

    def epilog(self, job):
        history = self.history
        history.complete(job)
        self.environ["SLURM_JOB_UID"], snapshot = str(job.uid), self.scan()
        own = own_residue.OwnResidue(POLICY, self._scheduler(), [job.id], snapshot, ())
        own.look(node_facts.in_epilog(snapshot, [job.id], "", [uid for uid, _ in history.notes.values()]))
        killed = self._kill([pid for pid in history.leftovers if history.processes[pid].tags[0][1] == job.id])
        results = [SimpleNamespace(process=SimpleNamespace(pid=pid), outcome=KILLED) for pid in killed]
        own.remove(self, results, None, history.now + 160)

    def scan(self):
        self.history.step(0.1, unseen=False, requeues=False)
        return self.history.snapshot()

    def list_all(self, *_):
        return listing.Listing([thing.item for thing in self.history.things.values()], {}, {})

    def survey(self, listed, policy, snapshot, doomed):
        seen = self.with_uses(Survey(listed.items, USERS, Uses(), {}, {}), policy, snapshot)
        self._go_on(2)
        return seen

    def with_uses(self, seen, _policy, snapshot):
        things = [self.history.things[item.path] for item in seen.items]
        pids = snapshot.processes.keys()
        return seen._replace(
            items=[item._replace(holders=tuple(each.holders & pids)) for item, each in zip(seen.items, things)],
            uses=Uses(
                {each.item.path: min(each.namers & pids) for each in things if each.namers & pids},
                {each.item.path: "mounted" for each in things if each.mounters & pids},
            ),
        )

    def probe_some(self, items, _until, _held):
        """A lease misses a working directory, so here it finds no holder at all."""
        results = [(removal.KEPT if self._has_changed(item) else removal.WOULD_REMOVE, "") for item in items]
        self._go_on(5)
        return results

    def remove_some(self, items, _until):
        """A change in a large tree is found only when a part of it has gone."""
        results = []
        for item in items:
            goes = item.files > removal.SMALL or not self._has_changed(item)
            results.append((removal.REMOVED if goes else removal.KEPT, ""))
            if goes:
                self.counts[LOST if self.history.needing(item.path) else f"residue: removed by {self.remover}"] += 1
                del self.history.things[item.path]
        return results

    def sleep(self, seconds):
        self.history.step(seconds)
        for job in self.history.jobs:
            if job.state == COMPLETING and self.history.chance(0.6):
                self.history.end(job)

    def _has_changed(self, item):
        return self.history.things[item.path].item.changed > item.changed

    def _go_on(self, seconds):
        self.history.step(seconds, unseen=self.history.has_client)

    def _kill(self, pids):
        pids = list(pids)
        self._go_on(30 if pids else 2)
        self.history.kill(pids)
        return pids

    def _scheduler(self):
        return _Scheduler if self.history.has_client else _NoClient

    def for_a_sweep(self, _name):
        return answers.Answers(_Scheduler) if self.history.has_client else None

    @contextlib.contextmanager
    def standing_in(self):
        def now():
            return self.history.now

        def notes(since):
            return {job: uid for job, (uid, at) in self.history.notes.items() if at >= since}

        clock = SimpleNamespace(time=now, monotonic=now, sleep=self.sleep)
        stand_ins = [
            (cleaner, {"time": clock, "list_all": self.list_all, "with_uses": self.with_uses}),
            (inspector, {"time": clock, "list_all": self.list_all, "survey": self.survey}),
            (cleaner, {"log": lambda *_: None, "turns": SimpleNamespace(taken=lambda *_: contextlib.nullcontext())}),
            (removal, {"probe_some": self.probe_some, "remove_some": self.remove_some}),
            (assess, {"time": clock, "proc": SimpleNamespace(uptime=now), "job_notes": SimpleNamespace(owners=notes)}),
            (answers, {"time": clock, "for_a_sweep": self.for_a_sweep}),
            (own_residue, {"time": clock, "list_all": self.list_all, "os": SimpleNamespace(environ=self.environ)}),
            (own_residue, {"_log_what_stays": lambda _: None}),
            (listing, {"time": clock, "logind": SimpleNamespace(removes_ipc=bool)}),
            (detach, {"detach": lambda: True}),
            (_Scheduler, {"node": self}),
        ]
        with contextlib.ExitStack() as stack:
            for target, names in stand_ins:
                stack.enter_context(mock.patch.multiple(target, **names))
            yield self


class _Scheduler(Slurm):
    node = None

    @classmethod
    def shows_every_job(cls):
        return False

    @classmethod
    def local_names(cls):
        return ["n1"]

    def live_jobs_of(self, uids):
        if self.node.history.chance(0.03):
            raise ReaperError("the controller is down")
        listed = self.node.history.job_list(uids)
        return listed._replace(jobs=[job._replace(age=None) for job in listed.jobs if not job.ended])


class _NoClient(_Scheduler):
    def live_jobs_of(self, uids):
        raise ReaperError("there is no squeue")


def tally(seeds):
    """Return the counts, and the seeds of the histories in which a job lost an item."""
    wrong = []
    with Node().standing_in() as node:
        for seed in seeds:
            history, before = History(seed), node.counts[LOST]
            ending = [job for job in history.jobs if job.state == RUNNING and job.is_here]
            node.history, node.remover = (
                history,
                "an epilog" if ending and history.is_node and seed % 4 == 0 else "a sweep",
            )
            if node.remover == "a sweep":
                node.sweep()
            else:
                node.epilog(ending[0])
            node.counts[LOST] += 0
            node.counts["residue: kept for a job"] += sum(bool(history.needing(path)) for path in history.things)
            wrong += [seed] * (node.counts[LOST] > before)
    return node.counts, wrong
