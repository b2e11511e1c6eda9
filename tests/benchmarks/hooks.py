"""What a node with nothing to do pays for its hooks, its own cleanup and a sweep's call."""

import json

from plugins.module_utils._entry.hooks import COMMAND
from tests.lab.programs import COUNTING_PYTHON
from tests.lab.slurm import SlurmCluster

from .node import ENVIRONMENT, PYTHON, build_crowd

# A cgroup's count would include the shell around each command, which costs as much as the prolog.
IN_TURNS = """
import json, os, sys
commands, least = json.loads(sys.argv[2]), {}
for _ in range(int(sys.argv[1])):
    for name, argv in commands.items():
        output = [(os.POSIX_SPAWN_OPEN, 1, "/tmp/" + name, os.O_WRONLY | os.O_CREAT, 0o600)]
        pid = os.posix_spawn(argv[0], argv, {"SLURM_JOB_ID": "901", "SLURM_JOB_UID": "2002"}, file_actions=output)
        _, status, used = os.wait4(pid, 0)
        assert status == 0, argv
        least[name] = min(least.get(name, 1e9), (used.ru_utime + used.ru_stime) * 1000)
print(json.dumps(least))
"""


def hooks(kit, table, rounds):
    with SlurmCluster(kit, {"n1": "n1"}) as lab:
        node, crowd = lab.n1, build_crowd(lab)
        lab.head.run(lab.playbook_command("setup")[0], env=lab.ansible_env())
        padding = " ".join(f"{name}={value}" for name, value in ENVIRONMENT.items() if name.startswith("VARIABLE"))
        others = sum(each.name.isdigit() for each in node.path("/proc").iterdir()) + 3
        lab.running(f"env {padding} crowd spawn {300 - others}; exec sleep 7000")
        node.find("sleep 7000")
        node.write("/tmp/asked", "")
        node.write("/tmp/client", "#!/bin/sh\necho >> /tmp/asked; exit 1\n", 0o755)
        node.run("for each in squeue sinfo scontrol sacct; do mount --bind /tmp/client /usr/bin/$each; done")
        commands = {
            "python": [PYTHON, "-IS", "-c", "pass"],
            "c": [str(crowd), "read"],
            "prolog": ["/etc/slurm/prolog.d/50-reaper-prolog"],
            "epilog": ["/etc/slurm/epilog.d/50-reaper-epilog"],
            "cleanup": [COMMAND, "cleanup"],
        }
        took = json.loads(node.run(f"{PYTHON} - {rounds * 50} '{json.dumps(commands)}'", stdin=IN_TURNS).stdout)
        assert "hpcops.reaper[" not in node.syslog, node.syslog
        assert "nothing looks left over" in node.path("/tmp/cleanup").read_text()
        assert node.path("/tmp/asked").read_text() == ""
        both, against = took["python"] + took["c"], "Python's start and the C loop"
        table.row(
            "Prolog, node of 300 processes, CPU", took["prolog"], took["python"], "`python3 -IS -c pass`", 1, "ms"
        )
        table.row("Its epilog, CPU", took["epilog"], both, against, 2.5, "ms", aim=2)
        table.row("Its `hpcops-reaper cleanup`, with no query, CPU", took["cleanup"], both, against, 2.5, "ms")

        def sent():
            node.write("/tmp/received", "")
            variables = {"reaper_fanout": "clustershell", "ansible_python_interpreter": "/tmp/counting"}
            output = lab.head.run(lab.playbook_command("cleanup", **variables)[0], env=lab.ansible_env()).stdout
            assert "1 clean" in output, output
            return len(node.path("/tmp/received").read_bytes()) / 1000

        node.write("/tmp/counting", COUNTING_PYTHON, 0o755)
        table.row("A clean sweep's input to it, under ClusterShell", sent(), 2, "limit", 1, "kB")
        node.run("rm -r /etc/hpcops-reaper")
        table.row("The same, to a node without the hooks", sent(), 76, "limit", 1, "kB")
