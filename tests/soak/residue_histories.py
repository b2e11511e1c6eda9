"""Makes up one node's life: jobs that wait, start, write, end and are requeued. It knows nothing of the rules.

Each job has a list of the items that it needs, which is filled in as the job is made. That list is the truth.
"""

import random

from plugins.module_utils._judge.item import FILE, TREE, Item
from plugins.module_utils._judge.snapshot import TICKS, Process, Snapshot
from plugins.module_utils._schedulers.base import Job as Listed
from plugins.module_utils._schedulers.base import JobList

USERS = {2001: "alice", 2002: "bob"}
WAITING, RUNNING, COMPLETING, ENDED = "PENDING", "RUNNING", "COMPLETING", "COMPLETED"
MIN_JOB_AGE = 300
_INIT = Process(1, 0, 0, 0, "init")


class Job:
    def __init__(self, number, uid, array=""):
        self.id, self.uid, self.array = number, uid, array
        self.state, self.since, self.restarts = WAITING, 0, 0
        self.is_here = self.asks_for_the_node = False
        self.needs, self.appends_to, self.pids = [], [], []


class Thing:
    """An item, with what the kernel knows of it."""

    def __init__(self, item):
        self.item, self.holders, self.namers, self.mounters = item, set(), set(), set()

    def touch(self, now):
        self.item = self.item._replace(changed=now)


class History:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.now = 100_000.0
        self.jobs, self.things, self.processes, self.notes = [], {}, {1: _INIT}, {}
        self.leftovers = set()
        self.is_node = self.chance(0.95)  # otherwise its jobs are another cluster's
        self.has_client = self.chance(0.8)
        self._pid, self._is_being_cleaned = 1, False
        for _ in range(self.random.randint(3, 12)):
            self.step(self.random.choice((5, 100, 400, 2000)))
        if self.chance(0.4):  # the node falls idle, which is when the most is removed
            for job in self.jobs:
                if job.state == RUNNING and job.is_here:
                    self.end(job)
            self.now += self.random.choice((5, 700))
        self._is_being_cleaned = True

    def chance(self, probability):
        return self.random.random() < probability

    def step(self, seconds, unseen=True, requeues=True):
        """``unseen`` allows what only the scheduler can know of, and ``requeues`` one such thing."""
        self.now += seconds
        dice = self.random.random()
        if dice < 0.4:
            self._start(self._submit(), must_show=not unseen)
        elif dice < 0.75:
            self._some(RUNNING, self.end)
        elif dice < 0.83 and requeues:
            self._some(ENDED if self.chance(0.8) else RUNNING, self._requeue)
        elif dice < 0.9 and unseen:
            self._stage(self._submit())
        elif dice > 0.9:
            self._some(WAITING, lambda job: self._start(job, must_show=not unseen))
        for job in self.jobs:
            for thing in job.appends_to:
                if job.since == self.now or self.now - thing.item.changed > 60 or self.chance(0.2):
                    thing.touch(self.now)

    def needing(self, path):
        return [job.id for job in self.jobs if job.state != ENDED and path in job.needs]

    def snapshot(self):
        return Snapshot(dict(self.processes), self.now)

    def job_list(self, uids=USERS):
        jobs = [job for job in self.jobs if self.is_node and job.uid in uids and self._is_listed(job)]
        return JobList(list(map(self._listed, jobs)), "root", True, id_form="[0-9]+")

    def complete(self, job):
        """Its tasks end, and its epilogs begin. The site's own may copy its scratch out."""
        job.state, job.appends_to = COMPLETING, []
        self.notes.pop(job.id, None)
        self.kill(job.pids)
        job.pids = []
        own = [self.things[path] for path in job.needs if path in self.things]
        if job.is_here and own and self.chance(0.5):
            pid = self._spawn(job)
            self.leftovers.add(pid)
            self.random.choice(own).holders.add(pid)

    def end(self, job):
        if job.state == RUNNING:
            self.complete(job)
        job.state, job.since = ENDED, self.now

    def kill(self, pids):
        for pid in list(pids):
            self.processes.pop(pid, None)
            self.leftovers.discard(pid)
            for thing in self.things.values():
                for users in (thing.holders, thing.namers, thing.mounters):
                    users.discard(pid)

    def _some(self, state, act):
        jobs = [job for job in self.jobs if job.state == state and self._is_listed(job)]
        if jobs:
            act(self.random.choice(jobs))

    def _is_listed(self, job):
        parts = [each for each in self.jobs if each.array == job.array] if job.array else [job]
        return any(each.state != ENDED or self.now - each.since < MIN_JOB_AGE for each in parts)

    def _listed(self, job):
        waits, age = job.state == WAITING, self.now - job.since
        nodes, asks_for = "" if waits else "n1" if job.is_here else "n2", "n1" * (waits and job.asks_for_the_node)
        names = [f"{job.array}_{job.id}"] if job.array else []
        who = (USERS[job.uid], job.uid)
        return Listed(
            job.id, job.state, job.state == ENDED, *who, nodes, waits, job.restarts, age, None, names, "", asks_for
        )

    def _submit(self):
        job = Job(str(len(self.jobs) + 1), self.random.choice((2001, 2001, 2002)))
        arrays = [each for each in self.jobs if each.array == each.id and each.state != ENDED]
        if arrays and self.chance(0.5):
            job.uid, job.array = arrays[0].uid, arrays[0].array
        elif self.chance(0.2):
            job.array = job.id
        job.needs.append(f"/scratch/{job.array or job.id}")
        self.jobs.append(job)
        return job

    def _requeue(self, job):
        self.end(job)
        job.state, job.restarts = WAITING, job.restarts + 1
        del job.needs[1:]  # its checkpoint

    def _stage(self, job):
        """It waits for this node, where its input is."""
        job.asks_for_the_node = True
        own = [path for path, thing in self.things.items() if thing.item.uid == job.uid]
        job.needs.append(self.random.choice(own) if own and self.chance(0.6) else self._make(job).item.path)

    def _start(self, job, must_show):
        job.state, job.since, job.is_here = RUNNING, self.now, job.asks_for_the_node or self.chance(0.85)
        if not job.is_here:
            return
        if self.chance(0.5):
            self.notes[job.id] = (job.uid, self.now)
        earlier = list(self.things.values())
        if job.needs[0] not in self.things:
            self._make(job, job.array or job.id)
        if self.chance(0.5):
            job.needs.append(self._make(job).item.path)
        shows = must_show or self.chance(0.6)  # otherwise it is between steps
        job.pids += [self._spawn(job)] if shows else []
        if earlier and self.chance(0.7):
            self._use(job, self.random.choice(earlier), shows)
        if job.asks_for_the_node:  # it takes hold of its input
            job.pids.append(self._spawn(job))
            for path in filter(self.things.__contains__, job.needs[1:2]):
                self.things[path].holders.add(job.pids[-1])

    def _use(self, job, thing, shows):
        item, how = thing.item, self.random.choice(("holds", "names", "mounts", "appends", "reads"))
        if item.uid != job.uid and (not item.is_shared or (self._is_being_cleaned and not shows)):
            return
        if how == "reads" and not item.job:
            # With relatime, only the first read is noted. An ended job's scratch is not promised to a reader.
            if item.form == FILE and not item.is_input:
                thing.item = item._replace(is_input=True, changed=self.now)
        elif how == "appends" and shows and (item.uid == job.uid or item.is_open):
            job.appends_to.append(thing)
        elif how in ("holds", "names", "mounts") and shows:
            job.pids.append(self._spawn(job, is_tagged=self.chance(0.5)))
            {"holds": thing.holders, "names": thing.namers, "mounts": thing.mounters}[how].add(job.pids[-1])
        else:
            return
        job.needs.append(item.path)

    def _make(self, job, number=""):
        form, mode = TREE if number or self.chance(0.2) else FILE, self.random.choice((0o700, 0o700, 0o755, 0o777))
        path = f"/scratch/{number}" if number else f"/dev/shm/{len(self.jobs)}-{self.now}"
        files = self.random.choice((5, 5, 300_000)) if form == TREE else 1
        item = Item("scratch" if number else "shm", form, path, job.uid, mode, self.now, mount=1, job=number)
        self.things[path] = Thing(item._replace(files=files, is_open=mode == 0o777))
        return self.things[path]

    def _spawn(self, job, is_tagged=True):
        self._pid += 1
        tags = (("SLURM_JOB_ID", job.id),) * is_tagged
        process = Process(self._pid, int(self.now * TICKS), 1, job.uid, "work", tags=tags, restarts=job.restarts)
        self.processes[self._pid] = process
        return self._pid
