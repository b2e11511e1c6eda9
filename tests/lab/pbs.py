"""Real hosts, processes and ssh, with a PBS server that is played back from recordings. Debian packages none."""

import json
import shutil
from pathlib import Path

from .cluster import Cluster

RECORDINGS = Path(__file__).parents[1] / "recordings"
SERVER = "pb-head.cluster.example"
HOMES = {"torque": "/var/spool/torque", "openpbs": "/var/spool/pbs"}


class PbsCluster(Cluster):
    head_name = "pb-head"
    inventory = "/etc/cluster.pbs.yml"

    def __init__(self, kit, scheduler):
        super().__init__(kit, {"pb-head": "pb-head", "pb-n2": "pb-n2"})
        self.scheduler = scheduler
        self.mom_priv = f"{HOMES[scheduler]}/mom_priv"

    @property
    def n2(self):
        return self.hosts["pb-n2"]

    def etc(self):
        return {**super().etc(), "cluster.pbs.yml": "plugin: hpcops.reaper.pbs\n"}

    def _build(self):
        super()._build()
        shutil.copytree(RECORDINGS / self.scheduler, self.directory / "recordings")
        for name in ("qstat", "pbsnodes", "qmgr"):
            shutil.copy(Path(__file__).with_name("replay.py"), self.directory / "bin" / name)
        for log in ("played", "unrecorded"):
            (self.directory / log).touch()
        self.replay()

    def start_scheduler(self, host):
        host.path(f"{self.mom_priv}/jobs").mkdir(parents=True)
        host.run("mount --bind /dev/null /usr/bin/squeue")  # so that PBS is what is detected

    def replay(self, *cases, then=None, cached=False):
        """Later cases outrank earlier ones, and all outrank an idle cluster's. ``cached`` keeps the old times."""
        jobs = "01-empty/qstat-x-t" if self.scheduler == "torque" else "01-empty/qstat-json-t"
        idle = ["01-empty/version", "14-reaper/idle-server", "14-reaper/idle-nodes", jobs]
        (self.directory / "tape.json").write_text(
            json.dumps({"cases": [*idle, *cases], "then": then or {}, "cached": cached})
        )
        (self.directory / "played").write_text("")

    @property
    def played(self):
        assert (self.directory / "unrecorded").read_text() == ""
        return (self.directory / "played").read_text().splitlines()

    def of_job(self, job_id, command="sleep 7801", host=None, user="alice"):
        return (host or self.n2).start(f"exec {command}", user, PBS_JOBID=job_id)

    def witness(self, job_id, **where):
        return self.of_job(job_id, "misfit witness " + job_id.translate(str.maketrans("[]", "__")), **where)
