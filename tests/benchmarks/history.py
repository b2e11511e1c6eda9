"""What the history costs: a query as it grows, and a sweep that writes to it."""

import random
import shutil
import statistics
import time

from plugins.module_utils._history import database, updates
from tests.lab.slurm import SlurmCluster
from tests.unit.histories import ask, kill

from .measure import cost, least_of

SMALL, LARGE, WANTED = 100_000, 1_000_000, 500
NODES, LEFTOVERS = 10, 20
QUERIES = {"user": {"users": ["carol"]}, "job": {"job_ids": ["5"]}, "node": {"nodes": ["gpu1"]}}


def _fill(path, size):
    """All events are of the last six days, so the period narrows nothing. The wanted ones are spread among them."""
    chance = random.Random(size)

    def events():
        for number in range(size):
            user, job, node = chance.randrange(2000), 1000 + number // 8, f"n{chance.randrange(10_000)}"
            fields = {"user": f"user{user}", "uid": 3000 + user, "job": str(job)}
            if number % (size // WANTED) == 0:
                node, fields = "gpu1", {"user": "carol", "uid": 2003, "job": "5"}
            evidence = f"SLURM_JOB_ID={fields['job']}; the job is COMPLETED"
            yield node, kill(number + 1, 6 * 86400 * (1 - number / size), evidence=evidence, **fields)

    with database.writing(str(path)) as connection:
        connection.execute("PRAGMA cache_size = -400000")
        updates.add(connection, events())


def history(kit, table, rounds):
    small, large = kit.directory / "small.db", kit.directory / "large.db"
    _fill(small, SMALL)
    _fill(large, LARGE)

    def query(path, options):
        began = time.perf_counter()
        assert len(ask(path, **options)["events"]) == WANTED
        return time.perf_counter() - began

    for name, options in QUERIES.items():
        took = least_of(rounds * 7, small=lambda o=options: query(small, o), large=lambda o=options: query(large, o))
        table.row(f"History of a million events, query by {name}, wall", took["large"], took["small"], "of 100,000", 2)

    with SlurmCluster(kit, {f"n{number}": f"n{number}" for number in range(1, NODES + 1)}) as lab:
        shutil.move(large, lab.head.directory / "log/history.db")  # on a disk, as the head's /tmp is not

        def sweep(path):
            for node in lab.nodes:
                node.run(
                    f"for _ in {{1..{LEFTOVERS}}}; do setsid -f sleep 600 &>/dev/null; done",
                    "alice",
                    {"SLURM_JOB_ID": 900},
                )
            command, _ = lab.playbook_command("cleanup", f"-f{NODES}", reaper_history=path)
            took = cost(lab.head, command, lab.ansible_env())
            assert f"{NODES * LEFTOVERS} killed" in took.output, took.output[-3000:]
            assert "NOT RECORDED" not in took.output
            return took

        samples = [(sweep("/var/log/history.db"), sweep("none")) for _ in range(rounds * 2 - 1)]
        for name, field in (("controller CPU", "cpu"), ("wall", "wall")):
            recorded, plain = (statistics.median(getattr(each, field) for each in side) for side in zip(*samples))
            work = f"Sweep that records {NODES * LEFTOVERS} kills there, {name}"
            table.row(work, recorded, plain, "`reaper_history=none`", 1.1)
