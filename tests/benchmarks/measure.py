"""Measures commands on lab hosts, in turns, and prints their least costs as ratios to their baselines."""

import contextlib
import itertools
import re
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple

_cgroups = itertools.count()


class Cost(NamedTuple):
    cpu: float
    wall: float
    output: str
    memory: float = 0  # MB


def cost(host, command, env=None, with_memory=False):
    """CPU time is a cgroup's, so it includes ssh's control masters, which are nobody's children."""
    cgroup = f"/sys/fs/cgroup/unified/measure-{next(_cgroups)}"
    host.path(cgroup).mkdir()
    script = (
        f"echo 0 > {cgroup}/cgroup.procs; begin=$EPOCHREALTIME; {command} || exit; echo; echo $begin $EPOCHREALTIME"
    )
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(host.run, script, env=env)
        memory = _peak_memory(host.path(f"{cgroup}/cgroup.procs"), run) if with_memory else 0
    output, _, times = run.result().stdout.rstrip().rpartition("\n")
    cpu = int(re.match(r"usage_usec (\d+)", host.path(f"{cgroup}/cpu.stat").read_text())[1]) / 1e6
    host.path(f"{cgroup}/cgroup.kill").write_text("1")  # the next sweep starts cold, as one five minutes later does
    time.sleep(0.1)
    begin, end = map(float, times.split())
    return Cost(cpu, end - begin, output, memory)


def _peak_memory(processes, run):
    """Sample the sum of the proportional set sizes, so that what forked processes share counts once."""
    peak, before = 0, set()
    while wait([run], 0.05).not_done:
        now, total = set(processes.read_text().split()), 0
        for pid in now & before:  # until its exec, a new process may show all of its parent's memory as its own
            with contextlib.suppress(OSError, IndexError):
                total += int(Path(f"/proc/{pid}/smaps_rollup").read_text().partition("Pss:")[2].split()[0])
        peak, before = max(peak, total), now
    return peak * 1024 / 1e6


def least_of(rounds, **candidates):
    """Each candidate returns a cost, to which other work can only add. They take turns, so each gets a quiet one."""
    samples = [{name: candidate() for name, candidate in candidates.items()} for _ in range(rounds)]
    return {name: min(sample[name] for sample in samples) for name in candidates}


class Table:
    def __init__(self, names, nodes):
        """``names`` are those of the benchmarks that were asked for, and ``nodes`` is the size of the large cluster."""
        self._names, self.nodes = names, nodes
        self.missed = []
        print("| Work | Measured | Baseline | Ratio | Target |\n|---|---|---|---|---|", flush=True)

    def wants(self, name):
        return name in self._names

    def row(self, work, measured, baseline, against, target=None, unit="s", least=0, aim=None):
        """``least`` is what the work was measured to cost without the collection. A target below that fails no run."""
        ratio = measured / baseline
        verdict = "" if target is None else f"{aim:g}, and at most {target:g}" if aim else f"at most {target:g}"
        if target is not None and ratio > target:
            verdict += " MISSED"
            if least / baseline > target:
                verdict += ", out of reach"
            else:
                self.missed.append(work)
        print(
            f"| {work} | {measured:.3g} {unit} | {against}: {baseline:.3g} {unit} | {ratio:.2f} | {verdict} |",
            flush=True,
        )
