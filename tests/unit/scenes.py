"""Builds processes and job lists as plain data, and judges them the way a sweep does."""

from plugins.module_utils._assess.assessor import Assessor
from plugins.module_utils._assess.job_index import JobIndex
from plugins.module_utils._assess.reader import Reader
from plugins.module_utils._assess.tracer import Tracer
from plugins.module_utils._judge.record import bare_record
from plugins.module_utils._judge.rules.table import TABLE
from plugins.module_utils._judge.snapshot import TICKS, Connections, Process, Snapshot
from plugins.module_utils._policy import policy_from
from plugins.module_utils._scan import summaries
from plugins.module_utils._schedulers.base import Job, JobList
from plugins.plugin_utils._run import triage
from plugins.plugin_utils._settings import table

NO_RESIDUE = {"owners": {}, "jobs": [], "job_owners": [], "unread": {}, "remove_ipc": False}
NOW = 1_000_000
CLOCK = 1_800_000_000  # the same moment, in seconds since 1970
ALICE, BOB = 2001, 2002
NAMES = {0: "root", ALICE: "alice", BOB: "bob"}
# Each node's address is its name.
NODES = [{"name": name, "hostname": name, "address": name, "responding": True} for name in ("n1", "n2", "n3")]


def process(pid, ppid=1, *, age=1000, uid=ALICE, job=None, name="work", **fields):
    fields.setdefault("session", pid)
    fields.setdefault("command", name)
    return Process(pid, int((NOW - age) * TICKS), ppid, uid, name, tags=(("JOB", job),) if job else (), **fields)


def job(job_id, state="RUNNING", *, uid=ALICE, age=2000, nodes="n1", **fields):
    ended, waiting = state == "COMPLETED", state == "PENDING"
    return Job(job_id, state, ended, NAMES[uid], uid, "" if waiting else nodes, waiting, age=age, **fields)


class Given(Reader):
    """Reads nothing of this machine: the costly evidence is given as plain data."""

    def __init__(self, policy, **parts):
        super().__init__(policy)
        self.parts = {"peer_names": {}, "connections": Connections(), "units": {}, **parts}

    def peer_names(self, peers):
        return self.parts["peer_names"]

    def connections(self, snapshot):
        return self.parts["connections"]

    def may_have_remote_links(self, snapshot):
        found = self.parts["connections"]
        return not {*found.remote, *found.ports}.isdisjoint(snapshot.processes)

    def pipes_of(self, process):
        return self.parts.get("pipes", [])

    def units(self, snapshot, wanted):
        return self.parts["units"]

    def labels(self, snapshot, processes):
        return {}

    def try_rules(self, processes, verdicts, units):
        records = [bare_record(each, verdicts[each.pid], NAMES, NOW) for each in processes]
        rules = {each["pid"]: self.site_rules.protecting(each, ()) for each in records}
        return {pid: rule for pid, rule in rules.items() if rule}


def rules(policy):
    return Assessor(Given(policy)).site


def summary_of(snapshot, policy, name="n1", addresses=()):
    about = {"uptime": NOW, "time": CLOCK, "boot_id": "", "uid": snapshot.own_uid, "hostname": name, "uids": {}}
    about.update(users={str(uid): name for uid, name in NAMES.items()}, addresses=addresses, allocations=[])
    return {**summaries.summarize(snapshot, policy), **about, "residue_summary": NO_RESIDUE}


def without(veto):
    return [[rule for rule in stage if rule.name != veto] for stage in TABLE]


class Node:
    def __init__(
        self,
        processes,
        jobs=(),
        *,
        listed=True,
        job_files=(),
        saved=None,
        listing=None,
        seen=None,
        facts=None,
        rules=TABLE,
        accounting=None,
        **variables,
    ):
        """``seen`` is more evidence, and ``facts`` changes the scheduler's answer."""
        processes = list(processes)
        init = process(1, 0, age=NOW, uid=0, name="init")
        self.snapshot = Snapshot({each.pid: each for each in (init, *processes)}, NOW, job_files)
        self.settings = table.parse({"reaper_scheduler": "slurm", **variables})
        policy = policy_from(self.settings._asdict())
        parts = dict(seen or {})
        given = {key: parts.pop(key) for key in ("hidden", "own_pid", "logins", "has_pam_loginuid") if key in parts}
        self.snapshot = self.snapshot._replace(**given)
        self.summary = summary_of(self.snapshot, policy)
        listing = listing or JobList(list(jobs), "root", True, cluster="lab", id_form="[0-9]+", clock=CLOCK)
        index = JobIndex(listing._replace(sees_all=True))
        node = triage.scanned(self.summary, index, {"n1"} if listed else None, self.settings)
        summaries_by_node = {
            "n1": self.summary,
            **{name: summary_of(Snapshot({}, NOW), policy, name) for name in ("n2", "n3")},
        }
        self.facts = Tracer(index, NODES, summaries_by_node, 0).complete({"n1": node}, accounting)["n1"]
        self.facts = self.facts._replace(own_jobs_only=not listing.sees_all, **facts or {})
        self.assessor = Assessor(Given(policy, **parts), rules)
        self.verdicts = self.assessor.judge(self.snapshot, self.facts, saved or {})

    @property
    def words(self):
        return {pid: verdict.verdict for pid, verdict in self.verdicts.items()}
