"""What residue costs on one node."""

import json
import time

from plugins.plugin_utils import _bundle
from tests.lab.slurm import SlurmCluster

from .measure import cost, least_of
from .node import PYTHON, Node

TIMED = """
import json, resource, time
from hpcops_reaper._entry import residue, scan
from hpcops_reaper._scan.residue import listing

options = {"scheduler": "slurm", "scratch_dirs": ["/tmp/scratch/{job}"]}
work = {
    "scan": lambda: scan.info(dict(options, summary_only=True)),
    "without": lambda: scan.info(dict(options, summary_only=True)),
    "report": lambda: residue.info(dict(options, job_ids=["900"], idle_users=["alice"])),
}[sys.argv[1]]
if sys.argv[1] == "without":
    listing._sources, listing.mounts.read, listing.logind.removes_ipc = lambda *_: {}, dict, bool
began = time.monotonic()
answer = json.dumps(work())
took = time.monotonic() - began
memory = sum(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
print(json.dumps({"wall": took, "megabytes": memory * 1024 / 1e6, "bytes": len(answer)}))
"""
SHAPES = {
    "in /dev/shm": ("/dev/shm", "cd /dev/shm; seq {count} | xargs touch"),
    "in one scratch tree": (
        "/tmp/scratch",
        "cd /tmp/scratch; for n in $(seq $(({count} / 100))); do mkdir -p 900/$n; touch 900/$n/{{1..99}}; done",
    ),
}


def residue(kit, table, rounds):
    with Node(kit) as node:
        host = node.head
        sources = {**_bundle.core("_entry.scan"), **_bundle.core("_entry.residue")}
        host.write("/tmp/residue.py", _bundle.program(sources, TIMED))
        host.run("install -d -m 1777 /tmp/scratch")

        def timed(work):
            return json.loads(host.run(f"{PYTHON} /tmp/residue.py {work}").stdout)

        for where, (top, make) in SHAPES.items():
            host.run(make.format(count=10_000), "alice")
            tenth = {
                name: least_of(3, only=lambda name=name: timed("report")[name])["only"]
                for name in ("wall", "megabytes")
            }
            host.run(make.format(count=100_000), "alice")
            took = least_of(
                rounds * 5,
                find=lambda top=top: cost(host, f"find {top} -printf '%U %m %C@ %b %i %p\\n' >/dev/null").wall,
                report=lambda: timed("report")["wall"],
            )
            whole = timed("report")
            table.row(f"Report of 100,000 files {where}, wall", took["report"], took["find"], "`find -printf`", 3)
            table.row("The same", took["report"], tenth["wall"], "10,000 files", 10)
            table.row("Its peak memory", whole["megabytes"], tenth["megabytes"], "10,000 files", 10, "MB")
            table.row("Its size", whole["bytes"] / 1000, 40, "limit", 1, "kB")
            host.run(f"find {top} -mindepth 1 -delete")

        node.spawn(1000)
        took = least_of(rounds * 21, scan=lambda: timed("scan")["wall"], without=lambda: timed("without")["wall"])
        work = "Scan of 1,000 processes and no residue, wall"
        table.row(work, took["scan"], took["without"], "without the search for it", 1.1)


def scratch(kit, table, rounds):
    """The whole playbook, with the default time limits. Each directory is a purged job's, and holds one file."""
    settings = {"reaper_remove_residue": "scratch", "reaper_scratch_dirs": "/tmp/scratch/{job}"}
    with SlurmCluster(kit, {"n1": "n1"}) as lab:
        host, lab.patience = lab.n1, 900
        host.run("install -d -m 1777 /tmp/scratch")
        command, _ = lab.playbook_command("cleanup", reaper_residue_min_age=0, **settings)

        def removal(count, remove):
            host.run(f"cd /tmp/scratch; seq {count} | xargs mkdir; seq -f %.0f/file {count} | xargs touch", "alice")
            began = time.monotonic()
            remove()
            took = time.monotonic() - began
            assert not any(host.path("/tmp/scratch").iterdir()), "one run did not remove them all"
            return took

        def sweep():
            lab.head.run(command, env=lab.ansible_env())

        took = least_of(
            rounds,
            whole=lambda: removal(100_000, sweep),
            half=lambda: removal(50_000, sweep),
            find=lambda: removal(100_000, lambda: host.run("find /tmp/scratch -mindepth 1 -delete")),
        )
    table.row("Cleanup of 100,000 scratch directories, wall", took["whole"], took["half"], "50,000", 2.2)
    table.row("The same", took["whole"], took["find"], "`find -delete`")
