"""Generated histories of a node, in which it is known which job each process really works for."""

from hypothesis import given, settings
from hypothesis import strategies as st

from plugins.module_utils._judge.snapshot import digest_of_run
from plugins.module_utils._judge.verdicts import KILLABLE
from plugins.plugin_utils._run.triage import needs_a_look
from tests.unit.scenes import ALICE, BOB, Node, job, process

WAYS_TO_START = ("child", "env -i", "old id", "detach", "ssh", "tagged ssh", "tmux", "sudo", "blocked", "exit")


class History:
    def __init__(self, random):
        self.random = random
        self.processes, self.jobs, self.live_work = {}, [], set()
        self._pids = iter(random.sample(range(2, 5000), 1000))
        self._tmux = {}
        self._cgroups = random.random() < 0.3
        self._ended = []
        start = 100_000
        for number in range(1, random.randint(2, 7)):
            start -= random.choice([1, 30, 100, 5000])
            self._add_job(str(number), random.choice([ALICE, BOB]), start)

    def _add_job(self, job_id, uid, age):
        random = self.random
        if random.random() < 0.5:
            self._run(job_id, uid, age, live=False)
            self._ended.append(job_id)
            if random.random() < 0.5:  # not purged yet
                self.jobs.append(job(job_id, "COMPLETED", uid=uid, age=age, ended_ago=age - 0.5))
            return
        restarts = random.choice([0, 0, 1])
        if restarts:
            self._run(job_id, uid, age + random.choice([10, 1000]), live=False)
        self._run(job_id, uid, age, live=True, run=digest_of_run(1) if restarts and random.random() < 0.5 else 0)
        state = random.choice(["RUNNING", "SUSPENDED", "COMPLETING"])
        self.jobs.append(job(job_id, state, uid=uid, age=age - random.choice([0, 50]), restarts=restarts))  # clock skew

    def _spawn(self, parent, live, **changes):
        child = parent._replace(**{"pid": next(self._pids), "ppid": parent.pid, "daemon_job": None, **changes})
        self.processes[child.pid] = child
        if live:
            self.live_work.add(child.pid)
        return child

    def _run(self, job_id, uid, age, live, run=0):
        random, tags = self.random, (("JOB", job_id),)
        daemon = process(next(self._pids), age=age, uid=0, name="slurmstepd", daemon_job=job_id)
        fresh = {"name": "work", "command": "work", "start": daemon.start, "unreadable": "", "uid": uid}
        cgroups = (job_id,) if self._cgroups else ()
        members = [self._spawn(daemon, live, **fresh, tags=tags, cgroup_jobs=cgroups, job_owner=uid, run=run)]
        if live:
            self.processes[daemon.pid] = daemon
        for way in random.choices(WAYS_TO_START, k=random.randint(0, 10)):
            parent = random.choice(members)
            true_tags = parent.tags == tags
            if way == "exit":
                if parent is not members[0] and parent.uid == uid and self._may_be_orphaned(parent, tags):
                    self.processes.pop(parent.pid, None)
                continue
            if way in ("ssh", "tagged ssh"):
                sshd = process(next(self._pids), age=age, uid=uid, name="sshd", audit_session=next(self._pids))
                self.processes[sshd.pid] = sshd
                parent = sshd
            elif way == "tmux":
                if uid not in self._tmux:
                    server = {**fresh, "name": "tmux", "command": "tmux", "ppid": 1, "session": next(self._pids)}
                    self._tmux[uid] = self._spawn(members[0], live, **server)
                parent = self._tmux[uid]
            if parent.pid not in self.processes or (way in ("detach", "ssh") and parent.uid != uid):
                continue
            changes = {
                "env -i": {"tags": ()},
                # With no evidence of the live job above it, such a process cannot be told from a leftover.
                "old id": {"tags": (("JOB", random.choice(self._ended)),)} if self._ended and true_tags else {},
                "detach": {"ppid": 1, "session": next(self._pids)} if true_tags or not parent.tags else {},
                "ssh": {"session": next(self._pids)},
                "tagged ssh": {"session": next(self._pids), "tags": tags},
                "tmux": {"session": next(self._pids), "terminal": True, "multiplexed": True},
                "sudo": {"uid": 100999} if true_tags else {},
                "blocked": {"tags": (), "unreadable": "blocked"},
            }.get(way, {})
            members.append(self._spawn(parent, live, **{**fresh, "uid": parent.uid, **changes}))

    def _may_be_orphaned(self, parent, tags):
        """Whether its descendants keep some tie to their job without it."""
        below = [each for each in self.processes.values() if each.ppid == parent.pid]
        return all(each.uid == parent.uid and (each.tags == tags or self._is_plain(each)) for each in below)

    def _is_plain(self, top):
        below = [each for each in self.processes.values() if each.ppid == top.pid]
        return not top.tags and all(map(self._is_plain, below))


histories = st.randoms(use_true_random=True).map(History)


@settings(max_examples=2000)
@given(histories)
def test_no_live_jobs_process_or_ancestor_of_one_is_judged_killable(history):
    node = Node(history.processes.values(), history.jobs, reaper_stray_min_age=0)
    for worker in history.live_work:
        pid = worker
        while pid in history.processes:
            assert node.words.get(pid) not in KILLABLE, (history.processes[pid], node.verdicts[pid])
            pid = history.processes[pid].ppid


@given(histories)
def test_every_tagged_process_is_a_leftover_once_all_jobs_have_ended(history):
    processes = [each for each in history.processes.values() if each.daemon_job is None and not each.unreadable]
    node = Node(processes)
    assert {node.words[each.pid] for each in processes if each.tags} <= {"leftover"}


@settings(max_examples=1000)
@given(histories)
def test_node_that_gets_no_closer_look_has_nothing_to_kill(history):
    node = Node(history.processes.values(), history.jobs)
    assert needs_a_look(node.summary, node.facts, node.settings) or not set(KILLABLE) & set(node.words.values())
