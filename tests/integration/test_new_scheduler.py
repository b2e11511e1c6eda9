"""A scheduler is one file and one line in known.py. This one keeps its jobs and drains in files."""

import shutil

from tests.lab.cluster import Cluster
from tests.lab.kit import CHECKOUT, Kit

TOY = """
from .._judge.traces import Traces
from .base import Job, JobList, Node, Scheduler


class Toy(Scheduler):
    name = "toy"
    traces = Traces(variables=("TOY_JOB",), id_form="t[0-9]+", daemon="toyd")

    @classmethod
    def is_installed(cls, commands):
        return commands.has("toyq")

    def jobs(self):
        jobs = [Job(each, "running", ended=False) for each in self._commands.run("toyq").split()]
        return JobList(jobs, "root", sees_all=True, id_form=self.traces.id_form)

    def nodes(self):
        reason = self._commands.run("cat", "/tmp/reason")
        return [Node("n1", "n1", "n1", [], reason, drained=bool(reason), down=False, responding=True)]

    def drain(self, names, reason):
        self._commands.run("tee", "/tmp/reason", stdin=reason)

    def undrain(self, names, note):
        self._commands.run("tee", "/tmp/reason", stdin=note)
"""


def test_toy_scheduler_is_detected_documented_and_swept_under_both_fanouts(build, kit):
    source = kit.directory / "toy/source"
    shutil.copytree(CHECKOUT, source, ignore=shutil.ignore_patterns(".*", "tests"))
    schedulers = source / "plugins/module_utils/_schedulers"
    (schedulers / "toy.py").write_text(TOY)
    known = (schedulers / "known.py").read_text()
    (schedulers / "known.py").write_text(known.replace("from .presence", "from .toy import Toy\nfrom .presence"))
    lab = build(Cluster, nodes={"n1": "n1"})
    lab.kit, lab.inventory = Kit(source.parent, source), "n1,"
    lab.head.run("mount --bind /dev/null /usr/bin/squeue; touch /tmp/reason")
    lab.head.write(f"{lab.directory}/bin/toyq", "#!/bin/sh\necho t2\n", 0o755)
    live = lab.n1.start("exec misfit witness live", TOY_JOB="t2")
    killed, frozen = (lab.n1.start("exec sleep 7001", TOY_JOB="t1") for _ in range(2))
    lab.n1.freeze(frozen)

    first = lab.play("cleanup")
    assert (first.report["scheduler"], first.outcomes, killed.alive) == ("toy", {"n1": "survivors"}, False)
    assert lab.head.path("/tmp/reason").read_text().startswith("reaper: unkillable: job t1, 1 process")
    lab.n1.thaw()
    assert lab.play("cleanup", reaper_scheduler="toy", reaper_fanout="clustershell").report["totals"]["returned"] == 1

    assert "toy" in lab.head.run("ansible-doc --json hpcops.reaper.job_info", env=lab.ansible_env()).stdout
    assert "there are no hooks for toy" in lab.play("setup").output
    lab.assert_untouched(live)
