"""Real jobs that start, leak, share and end on the lab's Slurm, while the collection cleans up around them."""

import contextlib
import itertools
import random
import time
from collections import Counter

from tests.lab.hosts import wait_for
from tests.lab.slurm import HOOKED

QUIETLY = ">/dev/null 2>&1 </dev/null"
MASTER = "ssh -o ControlMaster=auto -o ControlPath=/tmp/master-%r-%h -o ControlPersist=20"
# Each job runs "$WORK" in several ways. It notes any signal, and says when it has come to its own end.
WORK = """#!/bin/bash
trap 'echo $1 $2 >> ~/signalled' TERM CONT
for _ in $(seq $3); do sleep 0.5 || echo $1 $2 >> ~/signalled; done
echo $2 >> ~/done-$1
"""
HEALTH_CHECK = "#!/bin/sh\nexec /usr/local/sbin/hpcops-reaper cleanup --detach\n"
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


class Jobs:
    def __init__(self, lab, **variables):
        self._lab, self._chance, self._ids = lab, random.Random(1), []
        lab.head.write(f"{lab.directory}/bin/work", WORK, 0o755)
        lab.variables.update(reaper_kill_strays=True, reaper_stray_min_age=0, reaper_ssh_tagging=True, **variables)
        assert lab.play("setup").status == 0

    def keep_coming(self):
        if len(self._lab.head.run("squeue -h").stdout.splitlines()) < 6:
            user = self._chance.choice(("alice", "bob"))
            self._ids.append(self._lab.submit(script(self._chance), "-w", "n1,n2", "-N2", user=user))
        time.sleep(1)

    def wait(self):
        wait_for(lambda: not self._lab.head.run("squeue -h").stdout, "the jobs to end", 120)

    def left(self):
        names = ("sleep 7001", "misfit deaf")
        return [each for host in self._lab.nodes for name in names for each in host.matching(name)]

    def counts(self):
        lab = self._lab
        states = lab.head.run("squeue -h -t all -o %T").stdout.split()
        signalled = "".join(path.read_text() for path in (lab.directory / "home").glob("*/signalled"))
        print(signalled, end="")
        return {
            "jobs": len(self._ids),
            "failed jobs": len(self._ids) - states.count("COMPLETED"),
            "wrong signals": signalled.count("\n"),
            "killed": sum(host.syslog.count(": SIGTERM pid=") for host in lab.nodes),
            "missed leftovers": len(self.left()),
            "drained": len(lab.drained()),
        }


def churn(lab, seconds):
    """Sweep, and return the counts. The hooks are on for the second half."""
    jobs, counts, began, hooked = Jobs(lab), Counter(), time.monotonic(), False
    for fanout in itertools.cycle(("ansible", "clustershell")):
        if time.monotonic() - began > seconds:
            break
        if not hooked and time.monotonic() - began > seconds / 2:
            jobs.wait()  # no prolog has seen these
            lab.configure(**HOOKED)
            hooked = True
        sweep, _ = lab.play_in_background("cleanup", reaper_fanout=fanout)
        while sweep.poll() is None:
            jobs.keep_coming()
        counts.update({"sweeps": 1, "failed sweeps": sweep.communicate() and sweep.returncode != 0})
    jobs.wait()
    assert lab.play("cleanup").status == 0
    return {**counts, **jobs.counts()}


def churn_alone(lab, seconds):
    """The same with no sweep and no epilog: each node cleans itself, as Slurm's HealthCheckProgram."""
    jobs = Jobs(lab, reaper_clock_margin=2)  # with less caution, more is killed while its owner's next jobs run
    for host in lab.nodes:
        host.write("/etc/slurm/health-check", HEALTH_CHECK, 0o755)
    lab.configure(HealthCheckProgram="/etc/slurm/health-check", HealthCheckInterval=3)
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        jobs.keep_coming()
    jobs.wait()
    with contextlib.suppress(TimeoutError):  # they are counted as missed
        wait_for(lambda: not jobs.left(), "the last leftovers to go", 90)
    return jobs.counts()
