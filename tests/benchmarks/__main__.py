"""``make bench``, or ``make bench ARGS="scan kill"``. It fails if a figure misses its target."""

import argparse
import sys
import tempfile

from tests.lab.kit import Kit, missing

from . import controller, history, node, residue
from .measure import Table

BENCHMARKS = {
    each.__name__: each
    for each in (
        node.scan,
        node.records,
        node.kill,
        node.epilog,
        residue.residue,
        controller.inventory,
        controller.judging,
        controller.sweep,
        history.history,
    )
}

parser = argparse.ArgumentParser(prog="make bench")
parser.add_argument("names", nargs="*", metavar="|".join(BENCHMARKS))
parser.add_argument("--rounds", type=int, default=3, help="of the slowest benchmark; the quicker ones take more")
arguments = parser.parse_args()
if set(arguments.names) - set(BENCHMARKS):
    parser.error(f"the benchmarks are {', '.join(BENCHMARKS)}")
if missing():
    sys.exit(missing())
with tempfile.TemporaryDirectory(prefix="reaper-kit-", dir="/var/tmp") as directory:
    kit, table = Kit(directory), Table()
    for name in arguments.names or BENCHMARKS:
        BENCHMARKS[name](kit, table, arguments.rounds)
sys.exit(f"missed: {'; '.join(table.missed)}" if table.missed else 0)
