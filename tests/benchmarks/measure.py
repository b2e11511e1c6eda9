"""Measures commands on lab hosts, in turns, and prints medians as ratios to their baselines."""

import itertools
import re
import statistics
import time
from typing import NamedTuple

_cgroups = itertools.count()


class Cost(NamedTuple):
    cpu: float
    wall: float
    output: str


def cost(host, command, env=None):
    """CPU time is a cgroup's, so it includes ssh's control masters, which are nobody's children."""
    cgroup = f"/sys/fs/cgroup/unified/measure-{next(_cgroups)}"
    host.path(cgroup).mkdir()
    script = (
        f"echo 0 > {cgroup}/cgroup.procs; begin=$EPOCHREALTIME; {command} || exit; echo; echo $begin $EPOCHREALTIME"
    )
    output, _, times = host.run(script, env=env).stdout.rstrip().rpartition("\n")
    cpu = int(re.match(r"usage_usec (\d+)", host.path(f"{cgroup}/cpu.stat").read_text())[1]) / 1e6
    host.path(f"{cgroup}/cgroup.kill").write_text("1")  # the next sweep starts cold, as one five minutes later does
    time.sleep(0.1)
    begin, end = map(float, times.split())
    return Cost(cpu, end - begin, output)


def medians(rounds, **candidates):
    """Each candidate returns a number. They take turns, so that a slow minute hits them alike."""
    samples = [{name: candidate() for name, candidate in candidates.items()} for _ in range(rounds)]
    return {name: statistics.median(sample[name] for sample in samples) for name in candidates}


class Table:
    def __init__(self):
        self.missed = []
        print("| Work | Measured | Baseline | Ratio | Target |\n|---|---|---|---|---|", flush=True)

    def row(self, work, measured, baseline, against, target=None, unit="s"):
        ratio = measured / baseline
        verdict = "" if target is None else f"at most {target:g}" + (" MISSED" if ratio > target else "")
        if target is not None and ratio > target:
            self.missed.append(work)
        print(
            f"| {work} | {measured:.3g} {unit} | {against}: {baseline:.3g} {unit} | {ratio:.2f} | {verdict} |",
            flush=True,
        )
