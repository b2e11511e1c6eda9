"""Whole sweeps of 10,000 nodes. Stand-ins for ssh and the scheduler's commands replay what one real node gave."""

import base64
import functools
import json
import subprocess
import sys
import time
import uuid
import zlib
from pathlib import Path

from tests.lab.slurm import SlurmCluster

from .measure import cost

GATEWAYS, DIRTY_EVERY = 10, 10
RECORDER = '#!/bin/sh\nssh "$@" | tee -a /tmp/recorded\n'
SCONTROL = '#!/bin/sh\ncase "$*" in *config) exec /usr/bin/scontrol "$@";; esac\nexec cat /tmp/{size}/scontrol.out\n'


def large(kit, table, rounds):
    size = table.nodes
    with SlurmCluster(kit, {"n1": "n1"}) as lab:
        lab.patience = 3600
        sweeps = _Sweeps(lab, (size, size // 10))
        sweep, clush = functools.cache(sweeps.sweep), functools.cache(sweeps.clush)
        if table.wants("large"):
            work = f"Clean sweep of {size:,} nodes, stand-in ssh, controller CPU"
            table.row(work, sweep(size).cpu, clush(size).cpu, "`clush`", 1.5)
            table.row("The same", sweep(size).cpu, sweep(size // 10).cpu, f"{size // 10:,} nodes", 10)
            listing = sweeps.list_hosts(size)
            table.row("Its peak memory", sweep(size).memory, listing.memory, "`ansible --list-hosts`", 2, "MB")
        if table.wants("gateways"):
            tree = sweep(size, reaper_topology=f"/tmp/{size}/topology.conf")
            table.row(
                f"{size:,} nodes through {GATEWAYS} gateways, controller CPU", tree.cpu, clush(size).cpu, "`clush`", 0.5
            )
        if table.wants("dirty"):
            dirty = sweep(size, "dirty")
            table.row(f"{size:,} nodes, one in ten dirty, controller CPU", dirty.cpu, sweep(size).cpu, "all clean", 2)


class _Sweeps:
    def __init__(self, lab, sizes):
        self._lab, self._head = lab, lab.head
        source = Path(__file__).with_name("stand_in.c")
        subprocess.run(["cc", "-O2", "-o", lab.directory / "bin/stand-in", source], check=True)
        self._write_answers(max(sizes))
        for size in sizes:
            self._write_cluster(size)

    def sweep(self, size, answers="clean", **variables):
        command, _ = self._lab.playbook_command(
            "cleanup",
            inventory=f"/tmp/{size}/cluster.slurm.yml",
            reaper_fanout="clustershell",
            ansible_ssh_executable="stand-in",
            **variables,
        )
        took = self._cost(command, answers)
        dirty = size // DIRTY_EVERY if answers == "dirty" else 0
        outcomes = f"{dirty} cleaned, " * bool(dirty) + f"{size - dirty} clean"
        assert f"of {size} nodes: {outcomes}" in took.output.replace(",000", "000"), took.output[-3000:]
        return took

    def clush(self, size):
        took = self._cost(f"clush -n -S -O ssh_path=stand-in -w {_hostlist(size)} true > /tmp/clush.out")
        assert len(self._head.path("/tmp/clush.out").read_bytes().splitlines()) == size
        return took

    def list_hosts(self, size):
        took = self._cost(f"ansible -i /tmp/{size}/cluster.slurm.yml all --list-hosts")
        assert f"hosts ({size})" in took.output
        return took

    def _cost(self, command, answers="clean"):
        env = {**self._lab.ansible_env(), "ANSWERS": f"/tmp/{answers}"}
        env["XDG_STATE_HOME"] = f"/tmp/history-{uuid.uuid4()}"
        env["CLUSTERSHELL_GW_PYTHON_EXECUTABLE"] = sys.executable
        return cost(self._head, command, env, with_memory=True)

    def _record(self):
        """Return the real node's answers in one cleanup."""
        self._head.write("/tmp/recorded", "")
        self._head.write("/tmp/recorder", RECORDER, 0o755)
        variables = {"reaper_fanout": "clustershell", "ansible_ssh_executable": "/tmp/recorder"}
        self._head.run(self._lab.playbook_command("cleanup", **variables)[0], env=self._lab.ansible_env())
        lines = [line for line in self._head.path("/tmp/recorded").read_text().split() if ":" in line]
        return [zlib.decompress(base64.b64decode(line.partition(":")[2])).decode() for line in lines]

    def _write_answers(self, size):
        """Each node has a running job. No two answers are alike, or a gateway would send them as one."""
        node, running, ended = self._lab.n1, "7000001", "7000002"
        for command in ("exec misfit witness running", "exec sleep 7000"):
            node.start(command, SLURM_JOB_ID=running)
        self._head.write("/tmp/recording/squeue", f"#!/bin/sh\necho '{_job(running, 'n1')}'\n", 0o755)
        self._lab.variables["reaper_scheduler_path"] = "/tmp/recording"
        clean = self._record()[0]
        node.start("sleep 7001 & sleep 7002 & wait", SLURM_JOB_ID=ended)
        node.find("sleep 7002")
        dirty = self._record()
        del self._lab.variables["reaper_scheduler_path"]
        for number, name in enumerate(_names(size)):
            answers = {"clean/scan": clean, "dirty/scan": clean}
            if number % DIRTY_EVERY == 0:
                answers.update({"dirty/scan": dirty[0], "dirty/judge": dirty[-2], "dirty/kill": dirty[-1]})
            own = {'"n1"': f'"{name}"', running: str(1_000_000 + number), ended: str(2_000_000 + number // 40)}
            own[json.loads(clean)["boot_id"]] = str(uuid.uuid4())
            for kind, answer in answers.items():
                text = functools.reduce(lambda text, pair: text.replace(*pair), own.items(), answer)
                self._head.write(f"/tmp/{kind}/{name}", base64.b64encode(zlib.compress(text.encode())).decode() + "\n")

    def _write_cluster(self, size):
        names = _names(size)
        files = {
            "cluster.slurm.yml": f"plugin: hpcops.reaper.slurm\nscheduler_path: /tmp/{size}\n",
            "topology.conf": f"[routes]\nhead: gw[1-{GATEWAYS}]\ngw[1-{GATEWAYS}]: {_hostlist(size)}\n",
            "sinfo.out": "".join(
                "\x1f".join((name, name, name, "mixed", f"p{at % 8}", f"f{at % 5}", "none", "\x1e\n"))
                for at, name in enumerate(names)
            ),
            "scontrol.out": "".join(
                f"NodeName={n} Arch=x86_64\n{'   Key=value' * 50}\n   Partitions=p\n\n" for n in names
            ),
            "squeue.out": "".join(_job(1_000_000 + at, name) + "\n" for at, name in enumerate(names)),
            "scontrol": SCONTROL.format(size=size),
            **{name: f"#!/bin/sh\nexec cat /tmp/{size}/{name}.out\n" for name in ("sinfo", "squeue")},
        }
        for name, content in files.items():
            self._head.write(f"/tmp/{size}/{name}", content, 0o755 if content.startswith("#!") else 0o644)


def _names(size):
    return [f"n{number:05}" for number in range(size)]


def _hostlist(size):
    return f"n[00000-{size - 1:05}]"


def _job(number, node):
    now = int(time.time())
    return f"{number}|{number}|N/A|RUNNING|alice|2001|0|{now - 600}|{now + 86400}|{node}||"
