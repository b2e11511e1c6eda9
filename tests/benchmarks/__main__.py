"""``make bench``, or ``make bench ARGS="scan kill"``. It fails if a figure misses a target that is in reach."""

import argparse
import sys
import tempfile

from tests.lab.kit import Kit, missing

from . import controller, history, hooks, large, node, residue, services
from .measure import Table

# Those with one function share its cluster and its baselines.
BENCHMARKS = {
    **{each.__name__: each for each in (node.scan, node.records, node.kill, node.epilog, residue.residue)},
    **{each.__name__: each for each in (controller.inventory, controller.judging, services.services, history.history)},
    "hooks": hooks.hooks,
    "scratch": residue.scratch,
    **dict.fromkeys(("sweep", "clustershell", "grace"), controller.real_hosts),
    **dict.fromkeys(("large", "gateways", "dirty"), large.large),
}

parser = argparse.ArgumentParser(prog="make bench")
parser.add_argument("names", nargs="*", metavar="|".join(BENCHMARKS))
parser.add_argument("--rounds", type=int, default=3, help="the quickest benchmarks take more, and the slowest one")
parser.add_argument("--nodes", type=int, default=10_000, help="of the large cluster; a multiple of 100")
arguments = parser.parse_args()
if set(arguments.names) - set(BENCHMARKS):
    parser.error(f"the benchmarks are {', '.join(BENCHMARKS)}")
if missing():
    sys.exit(missing())
with tempfile.TemporaryDirectory(prefix="reaper-kit-", dir="/var/tmp") as directory:
    names = arguments.names or list(BENCHMARKS)
    kit, table = Kit(directory), Table(names, arguments.nodes)
    for benchmark in dict.fromkeys(BENCHMARKS[name] for name in names):
        benchmark(kit, table, arguments.rounds)
sys.exit(f"missed: {'; '.join(table.missed)}" if table.missed else 0)
