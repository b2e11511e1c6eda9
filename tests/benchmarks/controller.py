"""What a sweep, an inventory and a report cost on the controller."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.generated import sweep as generated_sweep
from tests.lab.cluster import Cluster
from tests.lab.kit import CHECKOUT, NEWEST
from tests.lab.slurm import SlurmCluster

from .measure import cost, least_of

HOSTS, FORKS = 200, 50
DIRTY, GRACE = 100, 30
GATEWAYS = ["gw1", "gw2", "gw3", "gw4"]


def _cluster(kit, size, others=()):
    return SlurmCluster(kit, {f"n{number}": f"n{number}" for number in range(1, size + 1)}, others, MessageTimeout=30)


def _counting_queries(lab):
    """Return a function that gives the number of the scheduler's commands since it was last called."""
    for name in ("squeue", "sinfo", "scontrol"):
        lab.head.write(f"/tmp/bin/{name}", f'#!/bin/sh\necho >> /tmp/queries\nexec /usr/bin/{name} "$@"\n', 0o755)
    lab.variables["reaper_scheduler_path"] = "/tmp/bin"

    def count():
        number = len(lab.head.path("/tmp/queries").read_text())
        lab.head.write("/tmp/queries", "")
        return number

    return count


def real_hosts(kit, table, rounds):
    with _cluster(kit, HOSTS, GATEWAYS) as lab:
        lab.head.write("/tmp/topology.conf", f"[routes]\nhead: gw[1-4]\ngw[1-4]: n[1-{HOSTS}]\n")
        for gateway in GATEWAYS:
            lab.hosts[gateway].write("/root/.bashrc", f"PATH={NEWEST}/bin:$PATH\n")
        # All hosts share this machine's cores, so they are slow to answer.
        env = {**lab.ansible_env(), "ANSIBLE_TIMEOUT": 120}
        lab.variables["reaper_node_timeout"] = lab.patience = 900

        def cleanup(forks=FORKS, outcome=f"of {HOSTS} nodes: {HOSTS} clean", **variables):
            took = cost(lab.head, lab.playbook_command("cleanup", f"-f{forks}", **variables)[0], env)
            assert outcome in took.output, took.output[-3000:]
            return took

        if table.wants("clustershell"):
            took = least_of(
                rounds,
                clush=lambda: cost(lab.head, f"clush -S -t 120 -w n[1-{HOSTS}] true", env).cpu,
                flat=lambda: cleanup(reaper_fanout="clustershell").cpu,
            )
            work = f"Clean sweep of {HOSTS} real hosts through ClusterShell, controller CPU"
            table.row(work, took["flat"], took["clush"], "`clush true`", 1.5)
        if table.wants("sweep"):
            ping = cost(lab.head, f"ansible -i {lab.inventory} all -f{FORKS} -m ping", env).cpu
            tree = cleanup(reaper_fanout="clustershell", reaper_topology="/tmp/topology.conf").cpu
            queries = _counting_queries(lab)
            table.row(
                f"Clean sweep of {HOSTS} real hosts, controller CPU", cleanup().cpu, ping, "`ansible -m ping`", 1.6
            )
            table.row("The same through four gateways", tree, ping, "`ansible -m ping`", 0.25)
            many = queries()
            cleanup(outcome="of 3 nodes: 3 clean", reaper_limit="n[1-3]")
            table.row(f"Scheduler queries for {HOSTS} nodes", many, queries(), "for 3 nodes", 1, "queries")
        if table.wants("grace"):

            def wall(leftover):
                for host in lab.nodes[:DIRTY]:
                    host.start(leftover, SLURM_JOB_ID=900)
                return cleanup(5, f"{DIRTY} cleaned", reaper_limit=f"n[1-{DIRTY}]", reaper_grace=GRACE).wall

            obeying, ignoring = least_of(
                rounds, obeying=lambda: wall("exec sleep 7001"), ignoring=lambda: wall("trap '' TERM; exec sleep 7001")
            ).values()
            work = f"{DIRTY} real hosts wait out the grace, 5 forks, wall above the {obeying:.0f} s that SIGTERM takes"
            table.row(work, ignoring - obeying, GRACE, "one grace", 2)


def inventory(kit, table, rounds):
    nodes = {f"n{n:05}": (f"p{n % 8}", f"f{n % 5}", "idle" if n % 3 else "mixed") for n in range(10_000)}
    listing = "".join(
        f"{n}\x1f{n}\x1f{n}\x1f{state}\x1f{part}\x1f{feature}\x1fnone\x1f\x1e\n"
        for n, (part, feature, state) in nodes.items()
    )
    groups = {}
    for name, words in nodes.items():
        for prefix, word in zip(("partition", "feature", "state"), words):
            groups.setdefault(f"{prefix}_{word}", []).append(name)
    with Cluster(kit, {}) as lab:
        lab.head.write("/tmp/listing", listing)
        lab.head.write("/tmp/bin/sinfo", "#!/bin/sh\nexec cat /tmp/listing\n", 0o755)
        records = (f"NodeName={n} Arch=x86_64\n{'   Key=value' * 50}\n   Partitions=p\n\n" for n in nodes)
        lab.head.write("/tmp/records", "".join(records))
        lab.head.write("/tmp/bin/scontrol", "#!/bin/sh\nexec cat /tmp/records\n", 0o755)
        lab.head.write("/tmp/big.slurm.yml", "plugin: hpcops.reaper.slurm\nscheduler_path: /tmp/bin\n")
        lab.head.write(
            "/tmp/static.ini", "".join(f"[{group}]\n" + "\n".join(names) + "\n" for group, names in groups.items())
        )

        def load(path):
            took = cost(lab.head, f"ansible -i {path} partition_p0 --list-hosts", lab.ansible_env())
            assert "hosts (1250)" in took.output
            return took.cpu

        took = least_of(rounds, static=lambda: load("/tmp/static.ini"), plugin=lambda: load("/tmp/big.slurm.yml"))
        table.row("Inventory of 10,000 nodes, CPU", took["plugin"], took["static"], "static INI, same groups", 1.5)


def judging(kit, table, rounds):
    def measure(size):
        argv = [sys.executable, "-m", __name__, str(size)]
        return [
            float(each) for each in subprocess.run(argv, cwd=CHECKOUT, capture_output=True, check=True).stdout.split()
        ]

    turns = [(measure(1000), measure(10_000)) for _ in range(rounds)]
    small, large = ([min(column) for column in zip(*samples)] for samples in zip(*turns))
    table.row("Judge and report 10,000 nodes, 100,000 jobs, CPU", large[0], small[0], "a tenth of that", 12)
    table.row("Its memory, above the imports'", large[1], small[1], "a tenth of that", 12, "MB")


def peak():
    """Not getrusage's, which starts from the parent's."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


if __name__ == "__main__":
    from plugins.plugin_utils._report import files, terminal

    with tempfile.TemporaryDirectory() as directory:
        before, began = peak(), time.process_time()
        report = generated_sweep(Path(directory, "store"), int(sys.argv[1]))
        terminal.render(report)
        files.write(report, directory)
        print(time.process_time() - began, peak() - before)
