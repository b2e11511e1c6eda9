"""``make scorecard``: real programs, ended in several ways, under the collection and under Slurm's own means."""

import argparse
import contextlib
import io
import json
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from tests.lab.kit import CHECKOUT, Kit, missing

from .play import Round
from .programs import PROGRAMS, SERVICES
from .scenes import USED, WAYS, scenes_of
from .sites import COLUMNS, HOSTS
from .table import details, tables

OUTPUT = CHECKOUT / ".dev/scorecard"
USUAL_WAYS = {"collection": (*WAYS, USED), "cgroup": WAYS, "adopt": WAYS, "clustershell": [USED], "epilog": [USED]}
NAMES = list({**PROGRAMS, **SERVICES})

parser = argparse.ArgumentParser(prog="make scorecard")
parser.add_argument("--programs", nargs="+", choices=NAMES, default=NAMES)
parser.add_argument("--ways", nargs="+", choices=(*WAYS, USED), help="default: those that each column has in the docs")
parser.add_argument("--hosts", nargs="+", choices=HOSTS, default=list(HOSTS))
parser.add_argument("--columns", nargs="+", choices=COLUMNS, default=list(COLUMNS))
parser.add_argument("--clusters", type=int, default=3, help="how many run at once; each takes up to 5 GB")
parser.add_argument("--no-accounting", action="store_true", help="no slurmdbd, and ended jobs stay in the job list")
parser.add_argument("--hurry", action="store_true", help="for debugging: short waits, and so not the default settings")
arguments = parser.parse_args()
if missing():
    sys.exit(missing())


def play(kit, hosts, column, scenes):
    # Ray's workers give a lost head 60 s.
    settle = 3 if arguments.hurry or all(scene.way == USED for scene in scenes) else 70
    users = {scene.user: scene.uid for scene in scenes}
    directory = OUTPUT / f"{hosts}-{column}"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    with HOSTS[hosts](kit, COLUMNS[column], users, accounting=not arguments.no_accounting) as lab:
        if arguments.hurry:
            lab.variables.update(reaper_clock_margin=2, reaper_grace=2, reaper_settle=5)
        played = Round(COLUMNS[column], scenes, settle).play(lab)
        for job in (job for scene in scenes for job in (scene.ended, scene.live) if job):
            (directory / f"{job.name}.log").write_text(job.read("log"))
        for host in lab.nodes:
            (directory / f"{host}.syslog").write_text(host.syslog)
    for name, run in played.runs.items():
        (directory / f"{name}.json").write_text(json.dumps(run.report, indent=1))
        (directory / f"{name}.txt").write_text(run.output)
    (directory / "processes.txt").write_text(details(played, everything=True) + "\n")
    print(f"== {hosts}, {column}: see {directory}\n{details(played)}\n", file=sys.stderr, flush=True)
    return played


started = time.monotonic()
plan = {
    (hosts, column): scenes
    for column in arguments.columns
    for hosts in arguments.hosts
    if (scenes := scenes_of(arguments.programs, arguments.ways or USUAL_WAYS[column]))
}
if not plan:
    sys.exit("none of these programs runs in these ways")
with (
    tempfile.TemporaryDirectory(prefix="reaper-kit-", dir="/var/tmp") as temporary,
    contextlib.redirect_stdout(io.StringIO()),
    ThreadPoolExecutor(arguments.clusters) as pool,
):
    kit = Kit(temporary).keep_compiled_code()
    _ = kit.key, kit.misfit  # built before the clusters can race for them
    futures = {key: pool.submit(play, kit, *key, scenes) for key, scenes in plan.items()}
    rounds = {key: future.result() for key, future in futures.items()}
print(tables(rounds))
faulty = [
    f"{hosts}/{column}/{name}"
    for (hosts, column), played in rounds.items()
    for name in [
        *played.drained,
        *(each.user for each in played.scenes if each.broken or (played.column.sweeps and each.faults())),
    ]
]
print(f"It took {time.monotonic() - started:.0f} s.", flush=True)
sys.exit(f"Faults in: {' '.join(faulty)}" if faulty else 0)
