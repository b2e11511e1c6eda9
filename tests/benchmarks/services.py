"""An ended job of 1,000 nodes whose ranks are connected to one another, in a cluster of 10,000. All is generated."""

import functools
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

from plugins.module_utils._assess.links import pack
from plugins.module_utils._judge.services import Service
from plugins.module_utils._judge.snapshot import RemoteLink
from plugins.plugin_utils._report import files, terminal
from tests import generated
from tests.lab.kit import CHECKOUT
from tests.unit.scenes import process

from .controller import peak

NODES, RANKS, LINKS = 1000, 64, 100
JOB, UID = "8000000", 3000
ITS_NODES = range(100, 100 + NODES)  # some of the first are powered down
DISTANCES = random.Random(0).sample(range(RANKS, NODES * RANKS // 2), LINKS // 2)


def services(kit, table, rounds):
    """The nodes' replies are made first, by another process, so only the controller's work is measured."""

    def run(*arguments):
        argv = [sys.executable, "-m", __name__, *arguments]
        return list(map(float, subprocess.run(argv, cwd=CHECKOUT, capture_output=True, check=True).stdout.split()))

    with tempfile.TemporaryDirectory() as replies:
        run("prepare", replies)
        turns = [(run("without", replies), run("with", replies)) for _ in range(rounds)]
    without, connected = ([statistics.median(column) for column in zip(*samples)] for samples in zip(*turns))
    work = f"An ended job of {NODES:,} nodes, {RANKS} ranks each and {LINKS} connections a rank, among 10,000, CPU"
    table.row(work, connected[0], without[0], "without the connections", 2)
    table.row("Its memory, above the imports'", connected[1], without[1], "without the connections", 2, "MB")


def _ranks():
    return [process(1000 + rank, uid=UID, job=JOB, name="solver") for rank in range(RANKS)]


def _links(place):
    ranks, total, found = _ranks(), NODES * RANKS, []
    for rank, each in enumerate(ranks, place * RANKS):
        links = []
        for distance in DISTANCES:
            for client, other in ((rank, (rank + distance) % total), ((rank - distance) % total,) * 2):
                digest = hash((client, distance, 0.5)) % 2**64
                links.append(RemoteLink(digest, generated.address_of(ITS_NODES[other // RANKS]), client != rank))
        found.append(Service(JOB, UID, links, [each.pid], [each.pid], 1000, "", False, False, False))
    return pack(found, {each.pid: each for each in ranks}, {}, set())


def _changed(mode, directory, module, name, options):
    """Give the job's nodes the ranks, and their replies the connections."""
    number, path = int(name[1:]), directory / name
    reply = generated.reply_of(module, name, options, _ranks() * (number in ITS_NODES), always_answers=True)
    if mode == "with" and number in ITS_NODES and module.name == "job_process_info" and "facts" in options:
        reply["links"] = json.loads(zlib.decompress(path.read_bytes()))
    return reply


if __name__ == "__main__":
    mode, replies = sys.argv[1], Path(sys.argv[2])
    if mode == "prepare":
        for place, number in enumerate(ITS_NODES):
            (replies / f"n{number:05}").write_bytes(zlib.compress(json.dumps(_links(place)).encode(), 1))
        sys.exit()
    with tempfile.TemporaryDirectory() as directory:
        before, began = peak(), time.process_time()
        report = generated.sweep(Path(directory, "store"), 10_000, functools.partial(_changed, mode, replies))
        terminal.render(report)
        files.write(report, directory)
        print(time.process_time() - began, peak() - before)
    assert sum(each["job"] == JOB and each["verdict"] == "leftover" for each in report["findings"]) == NODES * RANKS
