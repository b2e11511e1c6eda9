"""The clusters that the scorecard compares."""

import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from tests.lab.cluster import PAM
from tests.lab.kit import CHECKOUT
from tests.lab.slurm import HOOKED, SlurmCluster
from tests.lab.systemd import ADOPT, SystemdCluster

PYPI, CONDA = (CHECKOUT / ".dev/programs").resolve(), (CHECKOUT / ".dev/apptainer").resolve()
COMMANDS = (PYPI / "bin/dask", PYPI / "bin/jupyter-server", PYPI / "bin/ray", CONDA / "bin/apptainer")
NODES = {name: name for name in ("n1", "n2", "n3", "n4")}
# Ray and Dask look up the route to this address, even when they are given their own. The lab's switch stands in for it.
LANDMARK = "8.8.8.8"
# An idle Dask would spend most of a core on watching itself.
QUIET_DASK = """distributed:
  admin: {tick: {interval: 10s, cycle: 60s, limit: 1h}, system-monitor: {interval: 60s}}
  comm: {timeouts: {connect: 240s}}
  worker: {profile: {enabled: false}, memory: {monitor-interval: 60s}}
"""
LEAKY = {"ProctrackType": "proctrack/linuxproc", "PrologFlags": ""}
CGROUP = {"ProctrackType": "proctrack/cgroup", "PrologFlags": "Contain"}


@dataclass(frozen=True)
class Column:
    title: str
    config: dict
    adopt: bool = False
    sweeps: bool = False
    hooks: bool = False  # the epilog then takes the first sweep's place
    variables: dict = field(default_factory=dict)


COLUMNS = {
    "collection": Column("The collection", LEAKY, sweeps=True),
    "cgroup": Column("proctrack/cgroup", CGROUP),
    "adopt": Column("With pam_slurm_adopt", CGROUP, adopt=True),
    "clustershell": Column("ClusterShell", LEAKY, sweeps=True, variables={"reaper_fanout": "clustershell"}),
    "epilog": Column("The epilog", {**LEAKY, **HOOKED, "PrologFlags": "Alloc"}, sweeps=True, hooks=True),
}


class Site:
    """Four nodes with room for every scene, and a Slurm that soon leaves an ended job to accounting."""

    cpus = 256

    def __init__(self, kit, column, users, root="scorecard", accounting=True):
        config = {key: value for key, value in column.config.items() if value}
        super().__init__(
            kit,
            nodes=NODES,
            version="24.11",
            root=root,
            keep=[path for path in (PYPI, CONDA) if path.exists()],
            accounting=accounting,
            MinJobAge=2 if accounting else 3600,
            MessageTimeout=30,
            **config,
        )
        if "PrologFlags" not in config:
            self.config.pop("PrologFlags", None)
        self.adopt, self.users, self.variables = column.adopt, users, dict(column.variables)
        self.patience = 600

    def etc(self):
        return {**super().etc(), "dask/dask.yaml": QUIET_DASK}

    def _build(self):
        super()._build()
        work = self.directory / "bin/work"
        work.write_text("#!/usr/bin/python3\n" + Path(__file__).with_name("work.py").read_text())
        shutil.copymode(self.kit.misfit, work)
        for command in COMMANDS:
            (self.directory / "bin" / command.name).symlink_to(command)
        self.ip(f"addr add {LANDMARK}/32 dev br0")
        for host in self.nodes:
            subprocess.run(
                ["nsenter", f"-t{host.pid}", "-n", "ip", "route", "add", LANDMARK, "dev", "eth0"], check=True
            )
            host.run("install -d -m 1777 /run/screen")


class Plain(Site, SlurmCluster):
    title = "Hosts without systemd"

    def etc(self):
        return {name: content for name, content in super().etc().items() if name != "pam.d/sshd"}

    def etc_of(self, host):
        return {**super().etc_of(host), "pam.d/sshd": PAM + (ADOPT if self.adopt and host.node_name else "")}

    def prepare_for_apptainer(self, host, user):
        """It needs nothing here."""


class Systemd(Site, SystemdCluster):
    title = "Hosts with systemd"

    def etc(self):
        """logind would otherwise remove a live job's shared memory when its owner's last login ends."""
        return {**super().etc(), "systemd/logind.conf.d/jobs.conf": "[Login]\nRemoveIPC=no\n"}

    def prepare_for_apptainer(self, host, user):
        """An instance gets a scope from the user's manager, and a proc only if the host has one that nothing covers."""
        host.run("mkdir -pm 700 /run/whole; mkdir -p /run/whole/proc; mount -t proc proc /run/whole/proc")
        host.run(f"loginctl enable-linger {user} && systemctl start user@{self.users[user]}")


HOSTS = {"plain": Plain, "systemd": Systemd}
