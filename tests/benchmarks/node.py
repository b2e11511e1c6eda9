"""What a scan, a kill and the epilog cost on one node."""

import subprocess
from pathlib import Path

from plugins.plugin_utils import _bundle
from plugins.plugin_utils._run import setup
from plugins.plugin_utils._settings import table as _settings
from tests.lab.cluster import Cluster
from tests.lab.hosts import wait_for
from tests.lab.kit import NEWEST
from tests.lab.programs import install_code

from .measure import cost, least_of

PYTHON = "/usr/bin/python3"
# 8 kB, with the job's id in the middle.
ENVIRONMENT = {f"VARIABLE_{number}": "x" * 66 for number in range(50)}
ENVIRONMENT |= {"SLURM_JOB_ID": 900, "SLURM_JOBID": 900} | {f"SLURM_OTHER_{n}": "x" * 63 for n in range(50)}
TIMED = """
import os, resource, signal, time
from hpcops_reaper._entry import scan
from hpcops_reaper._policy import Policy
from hpcops_reaper._scan import connections, proc
from hpcops_reaper._scan.scanner import Scanner

def cpu():
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))

def kill():
    from hpcops_reaper._entry.kill import kill
    kill({"scheduler": "slurm", "job_ids": ["900"]})

def bare_kill():
    for pid in pids:
        os.kill(pid, signal.SIGTERM)
    for pid in pids:
        while os.path.exists("/proc/%d" % pid):
            time.sleep(0.001)

work = {
    "scan": lambda: scan.info({"scheduler": "slurm", "summary_only": True}),
    "records": lambda: scan.info({}),
    "kill": kill,
    "bare": bare_kill,
    "connections": lambda: connections.read(snapshot, 5, set()),
}[sys.argv[1]]
pids = [pid for pid in proc.pids() if os.stat("/proc/%d" % pid).st_uid == 2001] if work is bare_kill else []
snapshot = Scanner(Policy("slurm")).scan() if sys.argv[1] == "connections" else None
used, began = cpu(), time.monotonic()
work()
memory = sum(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
print(cpu() - used, time.monotonic() - began, memory * 1024 / 1e6)
"""
PLAY = "- {hosts: all, gather_facts: false, tasks: [{%s, register: result}]}"
READY = """
from ansible.plugins.action import ActionBase
from ansible_collections.hpcops.reaper.plugins.module_utils._entry.trimming import ABOUT_A_UNIT
from ansible_collections.hpcops.reaper.plugins.module_utils._judge.record import SAMPLE

class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        record = {field: value for field, value in SAMPLE.items() if field not in ABOUT_A_UNIT}
        return {"processes": [dict(record, pid=pid, gpus=[], details={}) for pid in range(self._task.args["count"])]}
"""
PSUTIL = "import psutil; [p.info for p in psutil.process_iter(['ppid', 'uids', 'create_time', 'environ'])]"


def build_crowd(lab):
    program = lab.directory / "bin/crowd"
    subprocess.run(["cc", "-O2", "-o", program, Path(__file__).with_name("crowd.c")], check=True)
    return program


class Node(Cluster):
    def __init__(self, kit):
        super().__init__(kit, {})

    def _build(self):
        super()._build()
        build_crowd(self)
        self.head.write("/tmp/timed.py", _bundle.program(_bundle.core("_entry.remote"), TIMED))

    def spawn(self, count, option=""):
        self.head.run(f"crowd spawn {count} {option}", "alice", ENVIRONMENT)

    def timed(self, work):
        """Return the CPU time, wall time and megabytes of one call, without Python's start."""
        return [float(each) for each in self.head.run(f"{PYTHON} /tmp/timed.py {work}").stdout.split()]

    def count(self):
        return int(self.head.run("pgrep -cu alice", check=False).stdout)


def scan(kit, table, rounds):
    with Node(kit) as node:
        node.spawn(10_000, "connected")
        ansible = f"ansible -i localhost, -c local all -e ansible_python_interpreter={PYTHON} -m"

        def cpu(command):
            return lambda: cost(node.head, f"{command} >/dev/null", node.ansible_env()).cpu

        took = least_of(
            rounds * 5,
            c=cpu("crowd read"),
            scan=lambda: node.timed("scan")[0],
            connections=lambda: node.timed("connections")[0],
            ping=cpu(f"{ansible} ping"),
            module=cpu(f"{ansible} hpcops.reaper.job_process_info -a 'scheduler=slurm summary_only=true'"),
        )
        table.row("Scan of 10,000 processes, CPU", took["scan"], took["c"], "C loop", 1.5)
        table.row("Its peak memory, with its reader's", node.timed("scan")[2], 60, "limit", 1, "MB")
        table.row("Their connections, CPU", took["connections"], took["scan"], "one scan", 2)
        table.row("The module, CPU above a `ping`", took["module"] - took["ping"], took["c"], "C loop", 3)
        took = least_of(
            rounds, c=cpu("crowd read"), psutil=cpu(f'{NEWEST}/bin/python -c "{PSUTIL}"'), ps=cpu("ps axeww")
        )
        table.row("psutil, CPU", took["psutil"], took["c"], "C loop")
        table.row("`ps axeww`, CPU", took["ps"], took["c"], "C loop")


def records(kit, table, rounds):
    """Each is a task whose result is registered. ``ready`` does no work, and only hands Ansible as many records."""
    with Node(kit) as node:
        node.spawn(10_000)
        node.head.write("/tmp/action_plugins/ready.py", READY)
        tasks = {
            "ping": "ping: {}",
            "every": "hpcops.reaper.job_process_info: {}",
            "few": "hpcops.reaper.job_process_info: {fields: [pid, user, job]}",
            "nothing": "ready: {count: 0}",
            "ready": "ready: {count: 10000}",
        }

        def cpu(name):
            node.head.write(f"/tmp/{name}.yml", PLAY % tasks[name])
            command = f"ansible-playbook -i localhost, -c local /tmp/{name}.yml >/dev/null"
            return lambda: cost(node.head, command, node.ansible_env()).cpu

        took = least_of(
            rounds * 2 - 1,
            c=lambda: cost(node.head, "crowd read").cpu,
            own=lambda: node.timed("records")[0],
            **{name: cpu(name) for name in tasks},
        )
        every, ansible = took["every"] - took["ping"], took["ready"] - took["nothing"]
        table.row("Every record of them, CPU above a `ping`", every, took["c"], "C loop", 5, least=ansible)
        table.row("Ansible's part of that, for a task that does no work", ansible, took["c"], "C loop")
        table.row("The node's part: reading, judging and describing", took["own"], took["c"], "C loop", 5)
        table.row("Three `fields` of each, CPU above a `ping`", took["few"] - took["ping"], took["c"], "C loop")


def kill(kit, table, rounds):
    with Node(kit) as node:

        def wall(work):
            def measure():
                node.spawn(5000 - node.count())
                took = node.timed(work)[1]
                wait_for(lambda: work == "scan" or node.count() == 0, "all to be gone")
                return took

            return measure

        took = least_of(rounds * 2 - 1, scan=wall("scan"), bare=wall("bare"), kill=wall("kill"))
        table.row(
            "Kill and verify 5,000, wall", took["kill"], took["bare"] + 2 * took["scan"], "bare loop and two scans", 5
        )


def epilog(kit, table, rounds):
    with Node(kit) as node:
        node.spawn(1000)
        install_code(node.head, _settings.parse({}))
        node.head.write(
            "/tmp/epilog",
            f"#!{PYTHON} -IS\nHOOK = {{'role': 'epilog', 'report_only': False}}\n"
            + setup.program(_settings.parse({}), "slurm"),
            0o700,
        )
        took = least_of(
            rounds * 7,
            python=lambda: cost(node.head, f"{PYTHON} -c pass").wall,
            scan=lambda: node.timed("scan")[1],
            epilog=lambda: cost(node.head, "/tmp/epilog", {"SLURM_JOB_ID": 901}).wall,
        )
        assert "hpcops.reaper" not in node.head.syslog, node.head.syslog
        table.row(
            "Epilog, clean node of 1,000, wall",
            took["epilog"],
            took["python"] + took["scan"],
            "Python's start and one scan",
            2,
        )
