"""Judging: a pure function from a snapshot and the scheduler's facts to a verdict, with its reason, on each process."""

from typing import Dict, Mapping, NamedTuple, Optional, Set

from .._text import duration
from .claims import UNKNOWN, Claim, Claims, unreadable_because
from .facts import ENDED, LIVE, Facts
from .snapshot import Process, Snapshot
from .view import GATEWAYS, NodeView, Rules, SavedVerdict

LEFTOVER, STRAY, SPARED, ZOMBIE = "leftover", "stray", "spared", "zombie"
KILLABLE = (LEFTOVER, STRAY)


class Verdict(NamedTuple):
    verdict: str
    job: str
    why: str
    rule: str = ""  # what protects a spared process
    quiet: bool = False  # too ordinary to report unless every process is asked for
    dying: bool = False  # already killed or exiting, so a signal changes nothing and only waiting is left


def judge(snapshot: Snapshot, facts: Facts, rules: Rules, earlier: Mapping[str, SavedVerdict]) -> Dict[int, Verdict]:
    """Return verdicts by pid. Processes of system accounts get one only if they carry evidence of a job."""
    verdicts = Judge(NodeView(snapshot, facts, rules, earlier)).verdicts
    return {pid: verdict for pid, verdict in verdicts.items() if snapshot.is_in_reach(snapshot.processes[pid])}


class Judge:
    def __init__(self, view: NodeView) -> None:
        self._view = view
        self._claims = Claims(view)
        self._logins = self._find_logins()
        self._hosts: Set[int] = set()  # would be killed, but have a live job's process below them
        self.verdicts: Dict[int, Verdict] = {}
        for process in view.tree.top_down:
            verdict = self._first_verdict(process)
            if verdict:
                self.verdicts[process.pid] = verdict
        self._protect_ancestors()
        self._apply_rules()
        self._add_zombies()

    def _find_logins(self) -> Set[int]:
        logins = set()
        for process in self._view.tree.top_down:
            parent = self._view.tree.parent(process)
            if process.terminal or (parent and parent.pid in logins and parent.uid == process.uid):
                logins.add(process.pid)
        for pid in list(logins):
            for ancestor in self._view.tree.ancestors(self._view.snapshot.processes[pid]):
                if ancestor.pid in logins:
                    break
                logins.add(ancestor.pid)
        return logins

    def _first_verdict(self, process: Process) -> Optional[Verdict]:
        view = self._view
        saved = view.saved(process)
        claim = self._claims.by_pid.get(process.pid)
        if process.daemon_job is not None or (claim is None and view.policy.is_system(process.uid)):
            return None
        if saved and saved.killed_at is not None:
            return Verdict(saved.verdict, saved.job, saved.why, dying=True)
        if (not claim or claim.status == ENDED) and self._may_hold_a_job(process, claim):
            return Verdict(LIVE, "", f"{process.name} may hold one of its owner's live jobs")
        if claim:
            why = claim.why if claim.source.pid == process.pid else f"below process {claim.source.pid}: {claim.why}"
            return Verdict(LEFTOVER if claim.status == ENDED else claim.status, claim.job.id, why)
        if saved:
            return Verdict(saved.verdict, saved.job, saved.why)
        return self._unclaimed(process)

    def _may_hold_a_job(self, process: Process, claim: Optional[Claim]) -> bool:
        """A waiting ``salloc``, or an ``srun`` whose tasks run elsewhere, has no process of its job below it."""
        view = self._view
        if process.name not in view.rules.clients:
            return False
        if process.tags and claim and process.name in view.rules.step_clients and "--jobid" not in process.command:
            return False  # it works inside the job that it names
        return view.owner_may_be_busy(process) or view.age(process) < 0

    def _unclaimed(self, process: Process) -> Verdict:
        view = self._view
        parent = view.tree.parent(process)
        above = self.verdicts.get(parent.pid) if parent and parent.uid == process.uid else None
        why = "no job claims it"
        if process.name in view.rules.daemons or (above and above.rule == "scheduler's helper"):
            return Verdict(SPARED, "", why, "scheduler's helper", quiet=True)
        if process.pid in self._claims.launched:
            return Verdict(LIVE, "", "descends from the scheduler's daemon")
        if process.unreadable == "blocked" or (process.unreadable and process.name not in GATEWAYS):
            return Verdict(UNKNOWN, "", unreadable_because(process))
        if process.pid in self._logins:
            return Verdict(SPARED, "", why, "login with a terminal", quiet=True)
        if process.uid == 0:  # even with reaper_min_uid at 0, sshd and slurmd are no strays
            return Verdict(SPARED, "", why, "system account", quiet=True)
        if process.service:
            return Verdict(SPARED, "", why, f"system service {process.service}", quiet=True)
        if parent and above and above.verdict == STRAY and parent.name not in GATEWAYS:
            return above._replace(dying=False)
        if view.live_job_could_have_started(process):
            return Verdict(LIVE, "", f"{why}, but a live job of its owner could have started it")
        if not view.facts.compute_node:
            return Verdict(SPARED, "", why, "not a compute node", quiet=True)
        age = view.age(process)
        if process.exiting and process.state == "D" and age > 0:
            return Verdict(STRAY, "", "stuck while exiting, and its environment is gone", dying=True)
        if age < view.policy.stray_min_age:
            return Verdict(SPARED, "", why, "younger than reaper_stray_min_age", quiet=True)
        owner = "it is older than its owner's jobs here" if view.owner_has_job(process) else "its owner has no job here"
        return Verdict(STRAY, "", f"{why}; {duration(age)} old, and {owner}")

    def _protect_ancestors(self) -> None:
        """Killing a parent harms its children, so whatever is or may be live protects all above it."""
        tree, verdicts = self._view.tree, self.verdicts
        below: Dict[int, Process] = {}  # by pid: a descendant to protect, a live one for choice
        for process in reversed(tree.top_down):
            verdict, ward = verdicts.get(process.pid), below.get(process.pid)
            if verdict and ward and verdict.verdict in KILLABLE and not verdict.dying:
                theirs = verdicts[ward.pid]
                why = f"above process {ward.pid}, which is {theirs.verdict}: {theirs.why}"
                verdicts[process.pid] = Verdict(theirs.verdict, theirs.job, why)
                self._hosts.add(process.pid)
            elif verdict and (verdict.verdict == LIVE or (verdict.verdict == UNKNOWN and not ward)):
                ward = process
            parent = tree.parent(process)
            if ward and parent and (parent.pid not in below or verdicts[ward.pid].verdict == LIVE):
                below[parent.pid] = ward

    def _apply_rules(self) -> None:
        view, tree = self._view, self._view.tree
        servers = self._servers_in_use()
        self._add_detached_work(servers)
        above_spared = {each.ppid for each in tree.top_down if self._is(each, SPARED)}
        for process in tree.top_down:
            verdict = self.verdicts.get(process.pid)
            if verdict is None:
                continue
            if process.pid in view.this_run or (view.this_run and process.ppid == view.snapshot.own_pid):
                if verdict.verdict != LIVE:
                    self.verdicts[process.pid] = Verdict(SPARED, verdict.job, verdict.why, "this run", quiet=True)
                continue
            if verdict.verdict not in KILLABLE:
                continue
            rule = ""
            if view.policy.is_system(process.uid) or process.pid == 1:
                rule = "system account"
            elif verdict.dying:
                continue
            elif process.name in view.rules.daemons:
                rule = "scheduler's helper"
            elif process.pid in servers:
                rule = f"shared server {servers[process.pid].name}"
            elif process.name in GATEWAYS and (view.owner_has_job(process) or process.pid in above_spared):
                rule = "ssh connection that may be shared"
            if rule:
                self.verdicts[process.pid] = Verdict(SPARED, verdict.job, verdict.why, rule)

    def _is(self, process: Process, verdict: str) -> bool:
        return process.pid in self.verdicts and self.verdicts[process.pid].verdict == verdict

    def _servers_in_use(self) -> Dict[int, Process]:
        """Return, by pid, the shared server that a live job may be using at or above a process."""
        view = self._view
        servers: Dict[int, Process] = {}
        in_use = set()
        for process in view.tree.top_down:
            verdict = self.verdicts.get(process.pid)
            if verdict is None or (verdict.verdict == LIVE and process.pid not in self._hosts):
                continue
            parent = view.tree.parent(process)
            serves_live_job = process.pid in self._hosts and verdict.verdict == LIVE and process.name not in GATEWAYS
            if parent and parent.pid in servers:
                server = servers[process.pid] = servers[parent.pid]
            elif serves_live_job or view.rules.is_server(process):
                server = servers[process.pid] = process
            else:
                continue
            # A job that began after the scheduler was asked may have nothing else on this node.
            just_used = view.age(process) < 0 and process.uid in (view.facts.busy or ())
            if serves_live_job or just_used or view.owner_has_job(server):
                in_use.add(server.pid)
        return {pid: server for pid, server in servers.items() if server.pid in in_use}

    def _add_detached_work(self, servers: Dict[int, Process]) -> None:
        """What a live job starts in an old job's tmux keeps that job's evidence, even after it has left its pane."""
        view = self._view
        by_evidence = {
            (server.uid, trace): server for server in servers.values() for trace in (*server.tags, *server.cgroup_jobs)
        }
        for process in view.tree.top_down if servers else ():
            parent = view.tree.parent(process)
            if parent and parent.pid in servers:
                servers.setdefault(process.pid, servers[parent.pid])
            elif view.live_job_could_have_started(process) and (process.multiplexed or not process.tags):
                for trace in process.tags or process.cgroup_jobs:
                    if (process.uid, trace) in by_evidence:
                        servers[process.pid] = by_evidence[process.uid, trace]

    def _add_zombies(self) -> None:
        processes = self._view.snapshot.processes
        for process in processes.values():
            if process.state != "Z" or self._view.policy.is_system(process.uid):
                continue
            parent, theirs = processes.get(process.ppid), self.verdicts.get(process.ppid)
            why = f"has exited, and its parent {process.ppid} ({parent.name if parent else 'unseen'}) has not reaped it"
            if theirs:
                why += f"; the parent is {theirs.verdict}"
            # Any process is a zombie for a moment.
            fleeting = self._view.age(process) < 0
            self.verdicts[process.pid] = Verdict(ZOMBIE, theirs.job if theirs else "", why, quiet=fleeting)
