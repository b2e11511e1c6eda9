"""Real jobs that start, leak, share and end on the lab's Slurm, while sweeps and epilogs clean up around them."""

import itertools
import random
import time
from collections import Counter

from tests.lab.hosts import wait_for
from tests.lab.slurm import HOOKED, SlurmCluster

QUIETLY = ">/dev/null 2>&1 </dev/null"
MASTER = "ssh -o ControlMaster=auto -o ControlPath=/tmp/master-%r-%h -o ControlPersist=20"
# Each job runs "$WORK" in several ways. It notes any signal, and says when it has come to its own end.
WORK = """#!/bin/bash
trap 'echo $1 $2 >> ~/signalled' TERM CONT
for _ in $(seq $3); do sleep 0.5 || echo $1 $2 >> ~/signalled; done
echo $2 >> ~/done-$1
"""
WAYS = {
    "child": "$WORK &",
    "detached": "setsid -f $WORK",
    "env-i": "setsid -f env -i HOME=$HOME PATH=$PATH $WORK",
    "stale": "SLURM_JOB_ID=$((JOB > 9 ? JOB - 9 : JOB)) SLURM_JOBID=$((JOB > 9 ? JOB - 9 : JOB)) $WORK &",
    "step": "srun --overlap -N1 -n1 $WORK &",
    "untagged-ssh": f'{MASTER} $SISTER "env -u SLURM_JOB_ID setsid -f $WORK {QUIETLY}"',
    "tagged-ssh": f"{MASTER} $SISTER $WORK &",
    "tmux": "tmux new -d $WORK",
}
LEAKS = (
    "setsid -f sleep 7001",
    "setsid -f misfit deaf",
    f'ssh $SISTER "setsid -f sleep 7001 {QUIETLY}"',
    "setsid -f bash -c 'env -i /bin/sleep 7001 & wait'",
    "tmux new -d sleep 7001",
)


def script(chance):
    ways = chance.sample(sorted(WAYS), 3)
    lines = [f"exec {QUIETLY}", "JOB=$SLURM_JOB_ID; SISTER=n2", *chance.sample(LEAKS, 2)]
    lines += [f'WORK="work $JOB {way} {chance.randint(4, 30)}"; {WAYS[way]}' for way in ways]
    lines += [f"for _ in $(seq 300); do [ $(wc -l < ~/done-$JOB) = {len(ways)} ] && exit 0; sleep 0.2; done", "exit 1"]
    return "\n".join(lines)


def churn(kit, seconds):
    """Return the counts. The hooks are on for the second half."""
    chance, counts, jobs = random.Random(1), Counter(), []
    with SlurmCluster(kit, PrologFlags="Alloc", MinJobAge=3600) as lab:
        lab.head.write(f"{lab.directory}/bin/work", WORK, 0o755)
        lab.variables.update(reaper_kill_strays=True, reaper_stray_min_age=0, reaper_ssh_tagging=True)
        assert lab.play("setup").status == 0
        began, hooked = time.monotonic(), False
        for fanout in itertools.cycle(("ansible", "clustershell")):
            if time.monotonic() - began > seconds:
                break
            if not hooked and time.monotonic() - began > seconds / 2:
                wait_for(lambda: not lab.head.run("squeue -h").stdout, "the jobs that no prolog has seen", 120)
                lab.configure(**HOOKED)
                hooked = True
            sweep, _ = lab.play_in_background("cleanup", reaper_fanout=fanout)
            while sweep.poll() is None:
                if len(lab.head.run("squeue -h").stdout.splitlines()) < 6:
                    jobs.append(lab.submit(script(chance), "-w", "n1,n2", "-N2", user=chance.choice(("alice", "bob"))))
                time.sleep(1)
            counts.update({"sweeps": 1, "failed sweeps": sweep.communicate() and sweep.returncode != 0})
        wait_for(lambda: not lab.head.run("squeue -h").stdout, "the last jobs", 120)
        assert lab.play("cleanup").status == 0
        states = lab.head.run("squeue -h -t all -o %T").stdout.split()
        signalled = [path.read_text() for path in (lab.directory / "home").glob("*/signalled")]
        left = [each for host in lab.nodes for name in ("sleep 7001", "misfit deaf") for each in host.matching(name)]
        print("".join(signalled), end="")
        return {
            **counts,
            "jobs": len(jobs),
            "failed jobs": len(jobs) - states.count("COMPLETED"),
            "wrong signals": "".join(signalled).count("\n"),
            "killed": sum(host.syslog.count(": SIGTERM pid=") for host in lab.nodes),
            "missed leftovers": len(left),
            "drained": len(lab.drained()),
        }
