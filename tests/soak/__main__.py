"""``make soak``: simulated histories, and then real jobs. It fails on any wrong signal or removal."""

import argparse
import contextlib
import io
import sys
import tempfile
from collections import Counter
from multiprocessing import Pool

from tests.lab.kit import Kit, missing
from tests.lab.slurm import SlurmCluster

from . import residue_simulator
from .churn import churn, churn_alone
from .simulator import tally

CHUNK = 5000

parser = argparse.ArgumentParser(prog="make soak")
parser.add_argument("--histories", type=int, default=1_000_000)
parser.add_argument(
    "--minutes", type=float, default=10, help="of real jobs under sweeps, and as many under the nodes' own"
)
arguments = parser.parse_args()
if arguments.minutes and missing():
    sys.exit(missing())

counts, seeds, losses = Counter(histories=arguments.histories), [], []
with Pool() as pool:
    chunks = [range(at, min(at + CHUNK, arguments.histories)) for at in range(0, arguments.histories, CHUNK)]
    for some, wrong in pool.imap_unordered(tally, chunks):
        counts.update(some)
        seeds += wrong
    for some, wrong in pool.imap_unordered(residue_simulator.tally, chunks):
        counts.update(some)
        losses += wrong
for name, count in sorted(counts.items()):
    print(f"{count:>10,}  {name}", flush=True)
faults = [f"wrong signals in the histories {sorted(seeds)[:20]}"] if seeds else []
faults += [f"wrong removals in the residue histories {sorted(losses)[:20]}"] if losses else []

for scene in (churn, churn_alone) if arguments.minutes else ():
    with (
        tempfile.TemporaryDirectory(prefix="reaper-kit-", dir="/var/tmp") as directory,
        contextlib.redirect_stdout(io.StringIO()) as log,
        SlurmCluster(Kit(directory), PrologFlags="Alloc", MinJobAge=3600) as lab,
    ):
        real = scene(lab, arguments.minutes * 60)
    for name, count in real.items():
        print(f"{count:>10,}  {scene.__name__}: {name}")
    faults += [f"{name}\n{log.getvalue()}" for name in ("wrong signals", "failed jobs", "drained") if real[name]]
sys.exit("; ".join(faults) or 0)
