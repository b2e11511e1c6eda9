"""Builds processes and job lists as plain data, and judges them the way a sweep does."""

from plugins.module_utils._assess.assessor import Assessor
from plugins.module_utils._assess.job_index import JobIndex
from plugins.module_utils._assess.reader import Reader
from plugins.module_utils._judge.record import bare_record
from plugins.module_utils._judge.rules.table import TABLE
from plugins.module_utils._judge.snapshot import TICKS, Connections, Process, Snapshot
from plugins.module_utils._policy import policy_from
from plugins.module_utils._scan import summaries
from plugins.module_utils._schedulers.base import Job, JobList
from plugins.plugin_utils._run import triage
from plugins.plugin_utils._settings import table

NO_RESIDUE = {"owners": {}, "jobs": [], "unread": {}, "remove_ipc": False}
NOW = 1_000_000
ALICE, BOB = 2001, 2002
NAMES = {0: "root", ALICE: "alice", BOB: "bob"}
# Each node's address is its name.
NODES = [{"name": name, "hostname": name, "address": name} for name in ("n1", "n2", "n3")]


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
        **variables,
    ):
        """``seen`` is more evidence, and ``facts`` changes the scheduler's answer."""
        processes = list(processes)
        init = process(1, 0, age=NOW, uid=0, name="init")
        self.snapshot = Snapshot({each.pid: each for each in (init, *processes)}, NOW, job_files)
        self.settings = table.parse({"reaper_scheduler": "slurm", **variables})
        policy = policy_from(self.settings._asdict())
        users = {str(uid): name for uid, name in NAMES.items()}
        self.summary = {
            **summaries.summarize(self.snapshot, policy),
            "residue_summary": NO_RESIDUE,
            "uptime": NOW,
            "boot_id": "",
            "users": users,
            "uids": {},
            "uid": 0,
        }
        index = JobIndex(listing or JobList(list(jobs), "root", True, cluster="lab", id_form="[0-9]+"))
        self.facts = triage.facts_for(self.summary, index, {"n1"} if listed else None, self.settings)
        self.facts = triage.Places(NODES).add_to(self.facts, self.summary, index)._replace(**facts or {})
        parts = dict(seen or {})
        self.snapshot = self.snapshot._replace(**{key: parts.pop(key) for key in ("hidden", "own_pid") if key in parts})
        self.assessor = Assessor(Given(policy, **parts), rules)
        self.verdicts = self.assessor.judge(self.snapshot, self.facts, saved or {})

    @property
    def words(self):
        return {pid: verdict.verdict for pid, verdict in self.verdicts.items()}
