"""Generates the history of a two-node cluster, in which it is known whom each process of the node n1 really works for.

The truth is a by-product of making it. Whoever starts a process, or connects to one, notes that it needs the other. A
signal is wrong if it reaches a live job's process, a person's, the site's, or anything that one of those needs.

Times are ages: seconds before the scan. A negative age is after it. The generator makes only such live work as leaves
some evidence on a node; docs/verdicts.md lists the cases that leave none.
"""

from __future__ import annotations

import random
from dataclasses import dataclass, field

from plugins.module_utils._judge.saved import SavedVerdict
from plugins.module_utils._judge.snapshot import TICKS, Connections, Description, Login, Process, RemoteLink

NOW = 1_000_000
ALICE, BOB = 2001, 2002
JUDGED_AT = -20
SECOND_ADDRESS = "10.1.0.2"  # of n2
OUTSIDE = "192.0.2.1"
MECHANISMS = (
    "env -i",
    "detached",
    "another uid",
    "blocked read",
    "stale variables",
    "untagged ssh",
    "tagged ssh",
    "ssh to a node outside the job",
    "shared ssh master",
    "shared server",
    "ssh from an old job's tmux",
    "ssh from an old job's server that has no panes",
    "client of a leftover",
    "pipe to a leftover",
    "container of a leftover",
    "leftover that is a live job's client",
    "submitter",
    "login with a job's variables",
    "requeue before the scan",
    "requeue between scan and answer",
    "requeue after the answer",
    "stale list",
    "incomplete list",
    "wrong clock",
    "hidden parent",
    "leftover that forks",
    "exec in a leftover container",
    "client of a manager",
    "leftover container",
    "site's container",
    "silent manager",
    "site's service",
    "site rule",
    "saved verdict",
    "epilog",
    "PBS",
    "client on another node",
    "client that connects during the grace",
    "service that nobody uses",
    "peer that does not answer",
    "wiped environment",
    "ssh through a third node",
    "second address",
    "accounting",
    "logind",
    "no audit sessions",
    "left by a person",
    "person who came by way of a node",
    "person attached to tmux",
    "server of another user's daemon",
    "launcher of an ended job",
)


@dataclass
class Run:
    """One run of a job."""

    job: str
    uid: int
    began: float
    ended: float | None  # None while it is live
    nodes: tuple
    restarts: int = 0
    is_news: bool = False  # the scheduler's answer does not have this run
    members: list = field(default_factory=list)

    @property
    def is_live(self):
        return self.ended is None


class History:
    def __init__(self, seed):
        self.random = chance = random.Random(seed)
        self.reached = set()
        self.processes = {1: Process(1, 0, 0, 0, "init", session=1)}
        self.on_n2 = []
        self.listing = []  # of (job, state, uid, restarts, began, ended, nodes)
        self.innocent, self.leftovers, self._needs = set(), set(), {}
        self.persons = set()  # what a person has left. It may be a stray, but it is no job's leftover.
        self.logins = {}
        self.remote, self.late_remote = {}, {}  # by pid, on either node; the second are made during the grace
        self.has_a_service, self.n2_answers = False, True
        self.saved, self.job_files, self.job_files_on_n2 = {}, [], []
        self.uses, self.holders, self.units = {}, {}, {}
        self._gone, self._masters, self._tmux, self._runs = set(), {}, {}, []
        self._borrowed = []  # of (process, its login, the live run, the run whose id it has)
        self._pid = 10
        self._cgroups = chance.random() < 0.25
        self.is_pbs = chance.random() < 0.2
        self.is_users_run = chance.random() < 0.1 and not self.is_pbs
        self.clock_error = 0 if self.is_pbs else chance.choice((0, 0, 0, -90, 90, -3600))
        self.has_accounting = chance.random() < 0.8 and not self.is_pbs
        self._has_systemd, self.has_audit = chance.random() < 0.6, chance.random() < 0.9
        kinds = {"PBS": self.is_pbs, "accounting": self.has_accounting, "logind": self._has_systemd}
        self.reached.update(kind for kind, holds in {**kinds, "no audit sessions": not self.has_audit}.items() if holds)
        daemon = {"name": "pbs_mom", "daemon_job": ""} if self.is_pbs else {"name": "slurmd"}
        self._daemon = self._spawn(self.processes[1], None, NOW, session=0, home=self._home("batch.service"), **daemon)
        self._sshd = self._spawn(self.processes[1], None, NOW, session=0, name="sshd", home=self._home("ssh.service"))
        if self.clock_error:
            self.reached.add("wrong clock")
        for number, began in enumerate(sorted((self._some_age() for _ in range(chance.randint(2, 4))), reverse=True)):
            self._add_job(str(number + 1), chance.choice((ALICE, ALICE, ALICE, BOB)), began)
        for run in self._runs:
            self._act(run)
        for run in self._runs:
            self._relate(run)
        for run in self._runs:
            self._leave_a_container(run)
        for run in self._runs:
            self._add_the_sites_own(run)
        if chance.random() < 0.5 and not self.is_users_run:
            self._leave_a_service()
        self._add_a_person(chance.choice(self._runs))
        self._finish()
        self._remember()
        # Slurm starts a job's next run only after its epilog.
        ended = [run for run in self._runs if "n1" in run.nodes and self._is_over(run.job)]
        self.epilog_of = chance.choice(ended) if ended and not self.is_users_run and chance.random() < 0.2 else None
        if self.epilog_of:
            self.reached.add("epilog")
        else:
            self._wipe_pane_variables()

    @property
    def connections(self):
        return Connections(self.uses, self.holders, (), self.remote)

    @property
    def noted_owners(self):
        """The owners of the live jobs whose prolog has run on n1."""
        return [run.uid for run in self._runs if run.is_live and "n1" in run.nodes and run.began >= 0]

    @property
    def connections_in_the_grace(self):
        pids = {*self.remote, *self.late_remote}
        return self.connections._replace(
            remote={pid: self.remote.get(pid, []) + self.late_remote.get(pid, []) for pid in pids}
        )

    @property
    def busy(self):
        return {run.uid for run in self._runs if run.is_live}

    @property
    def ended_runs(self):
        return [run for run in self._runs if not run.is_live]

    def _is_over(self, job):
        return not any(run.is_live for run in self._runs if run.job == job)

    def _wipe_pane_variables(self):
        """A login after the old job's end needs no other sign, if the scheduler still knows when that was."""
        listed = {row[0] for row in self.listing}
        for work, login, run, old in self._borrowed:
            is_known = not self.is_pbs and (self.has_accounting or old.job in listed) and run.job in listed
            if is_known and (NOW - old.ended + 5) * TICKS < login.start <= work.start <= NOW * TICKS:
                self.processes[work.pid] = self.processes[work.pid]._replace(multiplexed=False)
                self.reached.add("ssh from an old job's server that has no panes")

    def _home(self, unit):
        return f"/{unit}" if self._has_systemd else "/"

    def _log_in(self, uid, peer, age):
        """Return the user's sshd."""
        session = self._pid if self.has_audit else -1
        fields = {"uid": uid, "name": "sshd", "session": 0, "audit_session": session}
        sshd = self._spawn(self._sshd, None, age, home=self._home(f"session-{self._pid}.scope"), **fields)
        if self._has_systemd:
            self.logins[str(self._pid - 1)] = Login(peer, sshd.start)
        return sshd

    def _log_in_on_n2(self, uid, peer, age, **fields):
        self._pid += 2
        start, session = int((NOW - age) * TICKS), self._pid
        sshd = Process(session - 1, start, 1, uid, "sshd", audit_session=session)
        self.on_n2 += [
            sshd,
            sshd._replace(pid=session, ppid=sshd.pid, session=session, name="ssh", ssh_peer=peer, **fields),
        ]

    def _some_age(self):
        return self.random.choice((30, 100, 400, 5000)) * (1 + self.random.random())

    def _add_job(self, job, uid, began):
        chance = self.random
        nodes = chance.choice((("n1",), ("n1", "n2"), ("n2", "n1"), ("n2",)))
        ended = chance.uniform(2, began)
        kind = chance.choices(("ended", "live", "requeued"), (4, 4, 2))[0]
        if kind == "live":
            nodes = ("n3",) if chance.random() < 0.1 else nodes
            self._runs.append(Run(job, uid, began, None, nodes))
            if chance.random() < 0.15 and not self.is_users_run and nodes != ("n3",):
                self.reached.add("incomplete list")
            else:
                self.listing.append((job, chance.choice(("RUNNING", "SUSPENDED")), uid, 0, began, None, nodes))
            return
        self._runs.append(Run(job, uid, began, ended, nodes))
        if kind == "ended":
            if chance.random() < 0.5:  # not purged yet
                self.listing.append((job, "COMPLETED", uid, 0, began, ended, nodes))
            return
        moment, again = chance.choice(
            (
                ("requeue before the scan", chance.uniform(0, ended)),
                ("requeue between scan and answer", -1),
                ("requeue after the answer", -10),
                ("stale list", chance.uniform(0, ended)),
            )[: 3 if self.is_pbs else 4]  # PBS's list carries its time, so a stale one is refused
        )
        self.reached.add(moment)
        is_news = moment in ("requeue after the answer", "stale list")
        next_nodes = chance.choice((nodes, ("n2", "n1")))
        self._runs.append(Run(job, uid, again, None, next_nodes, 1, is_news))
        self.listing.append(
            (job, "FAILED", uid, 0, began, ended, nodes)
            if is_news
            else (job, "RUNNING", uid, 1, again, None, next_nodes)
        )

    def _spawn(self, parent, run, age, /, **changes):
        self._pid += 1
        fields = {"pid": self._pid, "ppid": parent.pid, "start": max(int((NOW - age) * TICKS), parent.start)}
        process = parent._replace(**{**fields, "name": "work", "command": "work", "daemon_job": None, **changes})
        if changes.get("session") == 0:
            process = process._replace(session=process.pid)
        self.processes[process.pid] = process
        self._need(process, self.processes.get(process.ppid))  # for its output, its terminal or its PDEATHSIG
        if run:
            (self.innocent if run.is_live else self.leftovers).add(process.pid)
        return process

    def _need(self, process, other):
        if other:
            self._needs.setdefault(process.pid, []).append(other.pid)

    def _evidence(self, run, may_lack_count=True):
        if self.is_pbs:
            return {"tags": (("JOB", run.job),), "run": 100 * int(run.job) + run.restarts, "family": self._pid}
        # A later step may lack the count. In a list that is stale, the count is the only sign of the new run.
        lacks = may_lack_count and not (run.is_news and run.began >= 0) and self.random.random() < 0.3
        return {"tags": (("JOB", run.job),), "restarts": 0 if lacks else run.restarts, "family": self._pid}

    def _act(self, run):
        chance = self.random
        daemon = {"uid": 0, "name": "slurmstepd", "daemon_job": run.job, "session": 100_000 + self._pid}
        if self.is_pbs and run.is_live:
            self.job_files += [(run.job, run.began)] * ("n1" in run.nodes)
            self.job_files_on_n2 += [run.job] * ("n2" in run.nodes and run.began >= 0)
        if run.nodes[0] == "n2" and run.is_live and run.began >= 0:
            self._pid += 2
            start = int((NOW - run.began) * TICKS)
            self.on_n2 += [
                Process(self._pid - 1, start, 1, 0, "slurmstepd", daemon_job=run.job),
                Process(self._pid, start, self._pid - 1, run.uid, "work", tags=(("JOB", run.job),)),
            ]
        if run.nodes[0] == "n1" or ("n1" in run.nodes and chance.random() < 0.5):
            stepd = self._daemon if self.is_pbs else self._spawn(self._daemon, None, run.began, ppid=1, **daemon)
            cgroups = (run.job,) if self._cgroups else ()
            fields = {"uid": run.uid, "cgroup_jobs": cgroups, "session": 0 if self.is_pbs else stepd.session}
            run.members.append(self._spawn(stepd, run, run.began, **fields, **self._evidence(run)))
            if not run.is_live:
                self._gone.update([run.members[0].pid, *([] if self.is_pbs else [stepd.pid])])
        span = (run.began, JUDGED_AT if run.is_live else run.ended)
        for age in sorted((chance.uniform(*span) for _ in range(chance.randint(1, 5))), reverse=True):
            if not run.members or chance.random() < 0.3:
                self._ssh(run, age)
            else:
                self._fork(run, age)

    def _ssh(self, run, age):
        chance, source = self.random, run.nodes[0]
        if run.nodes == ("n3",):  # it stays connected to n2, by way of which it comes
            source = "n2"
            self._log_in_on_n2(run.uid, "n3", run.began)
            self._note(run, "ssh through a third node")
        if source == "n2" and chance.random() < 0.2:
            source = SECOND_ADDRESS
            self.reached.add("second address")
        tagged = run.is_news or chance.random() < 0.5
        shared = chance.random() < 0.5
        sshd = self._masters.get((run.uid, source)) if shared else None
        reused = sshd is not None and sshd.start <= (NOW - age) * TICKS
        if not reused:
            sshd = self._log_in(run.uid, source, age)
            if shared:
                self._masters[run.uid, source] = sshd
            elif not run.is_live or chance.random() < 0.5:
                self._gone.add(sshd.pid)
        over = [each for each in self._runs if each.uid == run.uid and self._is_over(each.job)]
        if tagged and over and run.is_live and not run.is_news:
            # An earlier release's ssh tagging passes on no sign of the pane. Only the connection shows it then.
            has_a_sign = sshd.pid in self._gone or "n1" not in run.nodes or run.began < 0 or chance.random() < 0.5
            old = chance.choice(over)
            fields = {"ssh_peer": source, "multiplexed": has_a_sign, **self._evidence(old)}
            work = self._spawn(sshd, run, age, session=0, **fields)
            self._borrowed.append((work, sshd, run, old))
            self.reached.add("ssh from an old job's tmux")
        evidence = self._evidence(run, may_lack_count=False) if tagged else {}
        run.members.append(self._spawn(sshd, run, age, session=0, ssh_peer=source, **evidence))
        self._note(run, "tagged ssh" if tagged else "untagged ssh")
        if reused:
            self._note(run, "shared ssh master")
        if "n1" not in run.nodes:
            self._note(run, "ssh to a node outside the job")

    def _fork(self, run, age):
        chance = self.random
        parent = chance.choice(run.members)
        is_true = parent.tags == (("JOB", run.job),) and parent.uid == run.uid
        over = [each.job for each in self._runs if not each.is_live and each.job != run.job]
        way = chance.choice(("child", "env -i", "detached", "another uid", "blocked read", "stale variables"))
        way = "wiped environment" if chance.random() < 0.1 else way
        way = "tmux" if chance.random() < 0.3 else way
        if way == "tmux" and is_true and "n1" in run.nodes and not run.is_news:
            self._use_tmux(run, parent, age)
            return
        # Away from its own nodes, or in a run that the list lacks, a job's untagged orphan has no evidence at all.
        may_detach = is_true or (not parent.tags and parent.uid == run.uid and "n1" in run.nodes and not run.is_news)
        changes = {
            "env -i": {"tags": (), "restarts": 0, "run": 0, "ssh_peer": ""},
            "detached": may_detach and {"ppid": 1, "session": 0},
            "wiped environment": "n1" in run.nodes
            and parent.uid == run.uid
            and not run.is_news
            and {
                "ppid": 1,
                "session": 0,
                "tags": (),
                "restarts": 0,
                "run": 0,
                "ssh_peer": "",
            },
            "another uid": is_true and {"uid": 100999, "tags": ()},
            "blocked read": run.is_live and {"tags": (), "restarts": 0, "run": 0, "unreadable": "blocked"},
            "stale variables": is_true and over and {"tags": (("JOB", chance.choice(over)),), "restarts": 0},
        }.get(way)
        child = self._spawn(parent, run, age, **{"unreadable": "", **(changes or {})})
        if changes:
            self._note(run, way)
        if way == "stale variables" and changes and parent is run.members[0] and not parent.ssh_peer:
            if chance.random() < 0.5:
                self.processes[child.pid], self._needs[child.pid] = child._replace(ppid=1), []
        else:
            run.members.append(child)

    def _use_tmux(self, run, parent, age):
        server = self._tmux.get(run.uid)
        if server is None:
            fields = {"name": "tmux: server", "command": "tmux new -d", "ppid": 1, "session": 0}
            server = self._tmux[run.uid] = self._spawn(parent, run, age, **fields)
        elif server.pid in self.leftovers:
            self._note(run, "shared server")
        pane = self._spawn(server, run, age, session=0, terminal=True, multiplexed=True)
        self._link(pane, server, (f"/dev/pts/{pane.pid}", "master"))

    def _relate(self, run):
        """Tie a live run to what ended ones have left."""
        chance = self.random
        old = [each for each in self._runs if not each.is_live and each.members and each.members[0].tags]
        if not old:
            return
        theirs = chance.choice(old)
        way = chance.choice(("client", "pipe", "container", "server", "submitter", "login", "forks"))
        if way == "login" and not run.is_live:
            shell = self._spawn(
                self._log_in(theirs.uid, OUTSIDE, 900), None, 900, session=0, terminal=True, ssh_peer=OUTSIDE
            )
            self.innocent.add(self._spawn(shell, None, 1, tags=(("JOB", theirs.job),)).pid)
            self.reached.add("login with a job's variables")
        if way == "forks" and not run.is_live:
            self._spawn(self._leave(theirs), theirs, -5, ppid=1, session=0)
            self.reached.add("leftover that forks")
        if chance.random() < 0.4 and run.is_live and "n1" in run.nodes and theirs.uid != run.uid and not run.is_news:
            self._serve(run, theirs)
        if chance.random() < 0.2 and not run.is_live and "n1" in run.nodes:
            self._launch(run)
        if way == "submitter" and run.is_live and not run.is_news and theirs.uid == run.uid:
            srun = self._leave(theirs, name="qsub" if self.is_pbs else "srun")
            self.innocent.add(srun.pid)
            self._connect(srun, self._leave(theirs), "pipe")
            self.reached.add("submitter")
        if not (run.is_live and run.members and way in ("client", "pipe", "container", "server")):
            return
        work, other = chance.choice(run.members), self._leave(theirs)
        if self.is_users_run and work.uid != other.uid:
            return
        if way == "server":
            self._link(other, work, ("socket", str(other.pid)))
            self.reached.add("leftover that is a live job's client")
            return
        self._connect(work, other, way)
        self._need(other, self._spawn(other, theirs, theirs.ended))  # its worker
        if chance.random() < 0.5:
            self._connect(other, self._leave(theirs), chance.choice(("client", "pipe")))
        self.reached.add({"client": "client of", "pipe": "pipe to", "container": "container of"}[way] + " a leftover")

    def _serve(self, run, theirs):
        """As MPS's daemon does, it starts a server for each user, who need not be connected to it."""
        if not self.is_users_run and run.began > 0:
            self._spawn(self._leave(theirs), run, self.random.uniform(run.began, 0), uid=run.uid, session=0)
            self.reached.add("server of another user's daemon")

    def _launch(self, run):
        """An untagged proxy, with a tagged rank at the other end of its pipe."""
        sshd = self._log_in(run.uid, run.nodes[0], run.began)
        self._gone.add(sshd.pid)
        proxy = self._spawn(sshd, run, run.began, session=0, ssh_peer=run.nodes[0])
        self._connect(proxy, self._spawn(proxy, run, run.began, session=0, **self._evidence(run)), "pipe")
        self.reached.add("launcher of an ended job")

    def _leave_a_service(self):
        """A server and its workers, on both nodes. A live job may be its client, from either of them."""
        chance = self.random
        ended = [each for each in self.ended_runs if each.members and each.members[0].tags]
        if not ended:
            return
        theirs, self.has_a_service = chance.choice(ended), True
        server, *workers = (self._start_on(chance.choice(("n1", "n2")), theirs, theirs.ended) for _ in range(4))
        for worker in workers:
            self._dial(worker, server, self.remote)
            self._need(server, worker)
        others = chance.choice(ended)
        self._dial(self._start_on("n2", others, others.ended), server, self.remote)
        listed = {job for job, state, *_ in self.listing if state in ("RUNNING", "SUSPENDED")}
        live = [
            each
            for each in self._runs
            if each.is_live and each.job in listed and each.began > 0 and each.nodes != ("n3",)
        ]
        if not live or chance.random() < 0.1:
            self.reached.add("service that nobody uses")
            return
        run = chance.choice(live)
        client = self._start_on(chance.choice(run.nodes), run, 0)
        is_remote = self._node_of(client) != self._node_of(server)
        if is_remote and chance.random() < 0.5:  # nothing can save the workers on other nodes then
            self._dial(client, server, self.late_remote)
            self._needs[server.pid] = [each.pid for each in workers if self._node_of(each) == self._node_of(server)]
            self.reached.add("client that connects during the grace")
        else:
            self._dial(client, server, self.remote)
            self.reached.update(["client on another node"] * is_remote)
        if chance.random() < 0.4 and all(job in listed for job in {each.job for each in self._runs if each.is_live}):
            self.n2_answers = False
            self.reached.add("peer that does not answer")
        self._need(client, server)

    def _start_on(self, node, run, age):
        process = self._spawn(
            self._daemon, run, age, ppid=1, session=0, uid=run.uid, **self._evidence(run, may_lack_count=False)
        )
        if node == "n2":
            self.on_n2.append(self.processes.pop(process.pid))
        return process

    def _node_of(self, process):
        return "n1" if process.pid in self.processes else "n2"

    def _dial(self, client, server, remote):
        if self._node_of(client) == self._node_of(server):
            self._link(client, server, (f"tcp:{client.pid}", "far"))
            return
        digest = self.random.getrandbits(64)
        remote.setdefault(client.pid, []).append(RemoteLink(digest, self._node_of(server), False))
        remote.setdefault(server.pid, []).append(RemoteLink(digest, self._node_of(client), True))

    def _add_a_person(self, run):
        """The owner of a job logs in, often while that job has the node."""
        chance = self.random
        age = chance.uniform(run.began, run.ended or 0) if run.began > 0 else 100
        way = chance.choice(("left by a person", "person who came by way of a node", "person attached to tmux", ""))
        server = self._tmux.get(run.uid)
        if not way or self.is_users_run or (way == "person attached to tmux" and not server):
            return
        self.reached.add(way)
        peer = "n2" if way == "person who came by way of a node" else OUTSIDE
        sshd = self._log_in(run.uid, peer, age)
        has_terminal = way == "person attached to tmux" or (peer == "n2" and chance.random() < 0.5)
        shell = self._spawn(sshd, None, age, session=0, ssh_peer=peer, terminal=has_terminal)
        if way == "left by a person":
            self._gone.update((sshd.pid, shell.pid))
            left = self._spawn(shell, None, age, session=0, ppid=1, ssh_peer=chance.choice((peer, "")))
            self.persons.update((left.pid, self._spawn(left, None, age, session=0, terminal=True).pid))
            return
        self.innocent.add(shell.pid)
        if peer == "n2" and chance.random() < 0.3:  # from a pane of the job's tmux there
            self.processes[shell.pid] = shell._replace(multiplexed=True, **self._evidence(run))
        if peer == "n2":
            self._log_in_on_n2(run.uid, OUTSIDE, age + 10, terminal=True)
            return
        for pid in (shell.pid, server.pid):
            self.uses.setdefault(pid, []).append((f"/dev/pts/{shell.pid}", "master"))
        self._need(shell, server)
        for pane in (each for each in self.processes.values() if each.ppid == server.pid):
            self._need(shell, pane)

    def _leave_a_container(self, run):
        """A live job may go on to use it. What that job starts in it has the ended job's variables, or none."""
        chance = self.random
        if run.is_live or not (run.members and run.members[0].tags) or self.is_users_run or chance.random() < 0.4:
            return
        users = [each for each in self._runs if each.is_live and each.members and each.members[0].tags]
        users = [each for each in users if "n1" in each.nodes and not each.is_news and each.began < run.ended]
        key, name = f"docker/0/{self._pid:064x}", f"box{self._pid}"
        shim = self._spawn(self.processes[1], None, run.ended, name="containerd-shim", service="containerd.service")
        fields = {"unit": key, "uid": run.uid, "service": "", "session": 0, **self._evidence(run)}
        main = self._spawn(shim, run, run.ended, **fields)
        jobs = [job for _, job in main.tags]
        self.units[key] = Description(name, "image", is_managed=True, is_running=True, jobs=jobs)
        members = [main, self._spawn(main, run, run.ended, tags=())]
        if not users:
            self.reached.add("leftover container")
            return
        user = chance.choice(users)
        age = chance.uniform(user.began, JUDGED_AT)
        if chance.random() < 0.5:
            tags = chance.choice((main.tags, ()))
            self._spawn(chance.choice((shim, main)), user, age, **{**fields, "tags": tags})
            self.reached.add("exec in a leftover container")
        else:
            self._spawn(user.members[0], user, age, name="docker", command=f"docker logs -f {name}")
            self.reached.add("client of a manager")
        self._need(self.processes[self._pid], main)
        self._need(main, members[1])

    def _add_the_sites_own(self, run):
        """An admin has started these from inside a job that has ended since, or has written a rule for them."""
        chance = self.random
        if run.is_live or not (run.members and run.members[0].tags) or self.is_users_run or chance.random() < 0.5:
            return
        way = chance.choice(("site's service", "site rule", "site's container", "silent manager"))
        key = f"docker/0/{self._pid:064x}"
        fields = {
            "site's service": chance.choice(({"service": "exporter.service"}, {"uid": 0})),
            "site rule": {"command": "precious"},
        }.get(way, {"unit": key})
        own = self._leave(run, **{**fields, "cgroup_jobs": ()})
        self.innocent.add(own.pid)
        self.reached.add(way)
        if way == "site rule":
            self._connect(own, self._leave(run), "pipe")
        elif own.unit:  # the job's id is in its image
            silent = Description(fault="docker gave no answer in time")
            self.units[key] = silent if way == "silent manager" else Description("site", "image", is_managed=True)

    def _remember(self):
        """An earlier kill has written down some leftovers. They have stalled in exit since, or their pid is reused."""
        chance = self.random
        for run in self._runs if chance.random() < 0.2 else ():
            for process in (self.processes.get(each.pid) for each in run.members):
                if not process or process.start > NOW * TICKS or process.unit:
                    continue
                if process.pid in self.leftovers:
                    self.processes[process.pid] = process._replace(tags=(), restarts=0, run=0, ssh_peer="")
                    self.saved[process.id] = SavedVerdict("leftover", run.job, "saved", chance.choice((None, NOW - 1)))
                    self.reached.add("saved verdict")
                else:
                    self.saved[f"{process.pid}:{process.start - 1}"] = SavedVerdict("leftover", "99", "saved")

    def _leave(self, run, /, **changes):
        return self._spawn(run.members[0], run, run.ended, ppid=1, session=0, **changes)

    def _connect(self, user, used, way):
        channel = f"{way}:{used.pid}"
        self._link(user, used, (channel, "far"))
        if way != "client":
            self._link(used, user, (channel, "near"))
        self._need(user, used)

    def _link(self, user, used, end):
        self.uses.setdefault(user.pid, []).append(end)
        self.holders.setdefault(end, []).append(used.pid)

    def _note(self, run, mechanism):
        if run.is_live:
            self.reached.add(mechanism)

    def _finish(self):
        for pid in self._gone:
            del self.processes[pid]
        homes = {each.home for each in self.processes.values()}
        self.logins = {name: login for name, login in self.logins.items() if f"/session-{name}.scope" in homes}
        for pid, process in self.processes.items():
            if process.ppid and process.ppid not in self.processes:
                self.processes[pid] = process._replace(ppid=1)
        running = {*self.processes, *(each.pid for each in self.on_n2)}
        wanted = list(self.innocent & running)
        for pid in wanted:  # grows while it is walked
            wanted += [each for each in self._needs.get(pid, ()) if each in running and each not in wanted]
        self.innocent = set(wanted)
        self.leftovers = (self.leftovers & running) - self.innocent
        if self.is_users_run and any(each.daemon_job for each in self.processes.values()):
            self.reached.add("hidden parent")
