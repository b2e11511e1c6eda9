"""``make lab``: a shell on the head of a Slurm cluster, with leftovers waiting. Leaving it takes the cluster down."""

import subprocess
import sys
import tempfile

from .kit import Kit, missing
from .slurm import SlurmCluster

WELCOME = """
This is the head of a Slurm cluster with the nodes n1, n2 and cn3. Ended jobs of alice and bob have left processes
on them, and each user has a job running. Try:

    squeue
    ansible-playbook -i /etc/cluster.slurm.yml hpcops.reaper.audit
    ansible-playbook -i /etc/cluster.slurm.yml hpcops.reaper.cleanup -e reaper_grace=3
"""

if missing():
    sys.exit(missing())
with (
    tempfile.TemporaryDirectory(prefix="reaper-kit-", dir="/var/tmp") as directory,
    SlurmCluster(Kit(directory)) as lab,
):
    lab.leave_behind(lab.n1, lab.n2, command="sleep 86400")
    lab.leave_behind(lab.n3, user="bob", command="misfit deaf")
    lab.bystander(lab.n1)
    lab.bystander(lab.n3, "bob")
    print(WELCOME, flush=True)
    subprocess.run(lab.head.argv("PS1='head# ' exec bash --norc", env={**lab.ansible_env(), "TERM": "xterm"}))
