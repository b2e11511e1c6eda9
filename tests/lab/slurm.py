"""Debian's real slurmctld, slurmd and munge on the lab's hosts."""

import functools
import re
import secrets
import shlex
import time

from . import accounting as dbd
from .cluster import Cluster
from .hosts import wait_for
from .roots import MACHINES_VERSION, root_with

NODES = {"n1": "n1", "n2": "n2", "n3": "cn3"}  # the third's NodeName is not its host name
HOOKED = {"Epilog": "/etc/slurm/epilog.d/*", "Prolog": "/etc/slurm/prolog.d/*"}
REBOOT_PROGRAM = "/etc/slurm/reboot"  # it only leaves a request, for ``obey_reboot``
CONFIG = {
    "ClusterName": "lab",
    "SlurmUser": "root",
    "StateSaveLocation": "/var/spool/ctld",
    "SlurmdSpoolDir": "/var/spool/d",
    "SlurmctldPidFile": "/run/slurmctld.pid",
    "SlurmdPidFile": "/run/slurmd.pid",
    "SlurmctldLogFile": "/var/log/slurmctld",
    "SlurmdLogFile": "/var/log/slurmd",
    "SlurmdParameters": "config_overrides",
    "ProctrackType": "proctrack/linuxproc",  # the one that leaks
    "SelectType": "select/cons_tres",
    "SelectTypeParameters": "CR_CPU",
    "SchedulerParameters": "batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1",
    "MpiDefault": "none",
    "MailProg": "/bin/true",
    "KillWait": "2",
    "MessageTimeout": "5",
}


class SlurmCluster(Cluster):
    inventory = "/etc/cluster.slurm.yml"
    cpus = 16

    def __init__(
        self,
        kit,
        nodes=NODES,
        others=(),
        keep=(),
        version=MACHINES_VERSION,
        clients=None,
        controller=None,
        root=None,
        accounting=False,
        **config,
    ):
        """``controller`` names slurmctld's host. ``clients`` gives the head another version than the other hosts.

        ``root`` names another directory of .dev/roots to boot from. ``accounting`` adds a host with slurmdbd.
        """
        assert not accounting or version == dbd.VERSION, f"the lab's slurmdbd needs version={dbd.VERSION!r}"
        self.version = version
        self._root, self._heads_root = root_with(version, root), root_with(clients or version, root)
        self._controller_name = controller or ("ctl" if clients else self.head_name)
        super().__init__(kit, nodes, [*others, self._controller_name, *[dbd.HOST] * accounting], keep)
        self.config = {
            **CONFIG,
            "SlurmctldHost": self._controller_name,
            **(dbd.SLURM_CONFIG if accounting else {}),
            **config,
        }

    def root_of(self, name):
        return self._heads_root if name == self.head_name else self._root

    @property
    def accounting(self):
        return dbd.Accounting(self.hosts[dbd.HOST], self.config["SlurmUser"])

    @property
    def controller_host(self):
        return self.hosts[self._controller_name]

    def etc(self):
        nodes = [
            f"NodeName={name} NodeHostname={host} NodeAddr={self.hosts[host].address if host != name else host} "
            f"CPUs={self.cpus} Features={'gpu,ib' if host == 'n2' else 'ib'}"
            for host, name in self.node_names.items()
        ]
        partitions = [
            "PartitionName=main Nodes=ALL Default=YES",
            "PartitionName=debug Nodes=n1",
            "PartitionName=hid Nodes=ALL Hidden=YES",
        ]
        return {
            **super().etc(),
            "slurm/slurm.conf": "\n".join(
                [*(f"{key}={value}" for key, value in self.config.items()), *nodes, *partitions, ""]
            ),
            "slurm/reboot": "#!/bin/sh\n/bin/touch /run/reboot-requested\n",
            "slurm/cgroup.conf": "CgroupPlugin=cgroup/v1\n",
            "munge/lab.key": secrets.token_hex(32),
            "cluster.slurm.yml": "plugin: hpcops.reaper.slurm\n",
        }

    def boot(self, *hosts):
        first, database = self.controller_host, self.hosts.get(dbd.HOST)
        if database in hosts:  # a new slurmctld does not start without it
            super().boot(database)
            self.accounting.install()
        if first in hosts:  # a slurmd that finds no controller waits before it tries again
            super().boot(first)
            wait_for(lambda: first.run("scontrol ping", check=False).returncode == 0, "slurmctld")
        super().boot(*(host for host in hosts if host not in (first, database)))
        self.wait_until_responding()

    def start_scheduler(self, host):
        commands = ["mkdir -p /run/munge; munged -f --key-file /etc/munge/lab.key --log-file /var/log/munge"]
        if host is self.controller_host:
            commands.append("mkdir /var/spool/ctld; slurmctld")
        if host.node_name:
            commands.append("mkdir /var/spool/d")
        host.daemons("; ".join(commands))
        if host.node_name and host.boot_id:
            self._tell_of_reboot(host)
        elif host.node_name:
            host.daemons(f"slurmd -N {host.node_name}")

    def _tell_of_reboot(self, host):
        """The kernel's uptime is the machine's, so only slurmd's -b tells Slurm of a reboot.

        The boot time that it gives wavers by a second, and Slurm can take that for a second, unexpected reboot at any
        later registration, which sets the node DOWN. So a plain slurmd takes over after the first.
        """

        def has_just_booted():
            node = self.controller_host.run(f"SLURM_TIME_FORMAT=%s scontrol show node {host.node_name}").stdout
            return any(int(each) > crashed for each in re.findall(r"\bBootTime=(\d+)", node))

        crashed = int(time.time())
        wait_for(lambda: time.time() > crashed + 2, "a boot time that is later than Slurm's last word with the node")
        host.daemons(f"slurmd -N {host.node_name} -b")
        wait_for(has_just_booted, f"Slurm to hear of the reboot of {host}")
        slurmd = host.find("slurmd -N")
        host.signal(slurmd, "KILL")
        wait_for(lambda: not slurmd.alive, "slurmd to end")
        host.daemons(f"slurmd -N {host.node_name}")
        wait_for(lambda: not has_just_booted(), f"{host} to register again")

    def obey_reboot(self, host):
        wait_for(host.path("/run/reboot-requested").exists, f"Slurm to reboot {host}")
        self.reboot(host)
        wait_for(lambda: "reboot" not in self.states()[host.node_name][0], f"{host} to register")

    def wait_until_responding(self):
        def ready():
            states = self.states()
            return not any(
                word in states[node.node_name][0]
                for node in self.nodes
                if node.pid
                for word in ("unknown", "not_responding")
            )

        wait_for(ready, "the nodes to register")

    def configure(self, **config):
        for host in self.hosts.values():
            with host.path("/etc/slurm/slurm.conf").open("a") as conf:
                conf.writelines(f"{key}={value}\n" for key, value in config.items())
        self.refresh()

    @property
    def controller(self):
        host = self.controller_host
        return host.process(int(host.path(self.config["SlurmctldPidFile"]).read_text()))

    def states(self):
        """Return each node's state and reason."""
        lines = self.head.run("sinfo -Nh -p main -O 'NodeList:|,StateComplete:|,Reason:'").stdout.splitlines()
        return {name: (state, reason) for name, state, reason in (line.split("|", 2) for line in lines)}

    def drained(self):
        return {name: reason for name, (state, reason) in self.states().items() if "drain" in state}

    def update(self, node, state, reason=""):
        self.head.run(
            f"scontrol update NodeName={node} State={state} " + (shlex.quote(f"Reason={reason}") if reason else "")
        )
        if state in ("resume", "undrain"):
            self.refresh()

    def refresh(self):
        """Have every daemon read slurm.conf, and wait for that: scontrol does not, and a job could overtake it.

        Slurm also takes a node that it has just returned for silent until it next hears from it.
        """
        log = self.config["SlurmdLogFile"]
        nodes = [node for node in self.nodes if node.pid]

        def is_ready(node):
            """slurmd opens its log anew during a reconfiguration, and answers only after it."""
            has_a_log = node.path(log).exists()
            return node.run("scontrol show slurmd", check=False).returncode == 0 and has_a_log

        for node in nodes:
            wait_for(functools.partial(is_ready, node), f"slurmd on {node}")
            node.run(f"cat {log} >> {log}.1; rm {log}")
        self.head.run("scontrol reconfigure")
        for node in nodes:
            wait_for(functools.partial(is_ready, node), f"slurmd on {node} to read slurm.conf")
        self.wait_until_responding()

    def describe(self):
        log, controller = self.config["SlurmdLogFile"], self.controller_host
        commands = [
            (controller, "squeue -a -t all -o '%i %u %T %N %S %r'"),
            (controller, "sinfo -N -p main -O 'NodeList:10,StateComplete:40,Reason:100'"),
            (controller, f"grep -hvi mpi {self.config['SlurmctldLogFile']} | tail -n 25"),
            *((node, f"grep -hsvi mpi {log}.1 {log} | tail -n 10") for node in self.nodes),
        ]
        return "".join(host.transcript(command) for host, command in commands) + super().describe()

    def submit(self, script, *options, user="alice"):
        command = shlex.join(["sbatch", "--parsable", "--output=/dev/null", *options])
        return self.head.run(command, user, stdin=f"#!/bin/bash\n{script}\n").stdout.strip()

    def job_state(self, job):
        return self.head.run(f"squeue -ah -t all -j {job} -o %T", check=False).stdout.partition("\n")[0]

    def sluid(self, job):
        """Return the name that Slurm 26.05 gives a job's v2 cgroup."""
        return self.controller_host.run(f"squeue -ah -t all -j {job} -o %s").stdout.strip()

    def wait_until(self, job, state):
        wait_for(lambda: self.job_state(job) == state, f"job {job} to be {state}")

    def wait_until_purged(self, job):
        """Wait until only accounting knows a job. That takes ``MinJobAge=2``."""
        wait_for(lambda: not self.job_state(job), f"slurmctld to forget job {job}", 120)

    def finished(self, script, *options, user="alice"):
        job = self.submit(script, *options, user=user)
        self.wait_until(job, "COMPLETED")
        return job

    def running(self, script, *options, user="alice"):
        job = self.submit(script, *options, user=user)
        self.wait_until(job, "RUNNING")
        return job

    def bystander(self, host, user="alice"):
        """Start a job on a host, and return its process, which logs any signal."""
        name = f"bystander-{secrets.token_hex(3)}"
        self.submit(f"exec misfit witness {name}", "-w", host.node_name, user=user)
        return host.find(f"misfit witness {name}")

    def leave_behind(self, *hosts, user="alice", command="sleep 7001"):
        """Run a job that leaks one process on each host. Return the job and those processes."""

        def new_on(host):
            return [process for process in host.matching(command) if process not in before]

        names = ",".join(host.node_name for host in hosts)
        before = [process for host in hosts for process in host.matching(command)]
        # cat ends once the process has left the step's session.
        script = f"""srun sh -c 'setsid -f sh -c "exec {command} >/dev/null 2>&1" | cat'"""
        job = self.finished(script, "-w", names, f"-N{len(hosts)}", user=user)
        left = [process for host in hosts for process in wait_for(functools.partial(new_on, host), command)]
        assert len(left) == len(hosts)
        return job, left
