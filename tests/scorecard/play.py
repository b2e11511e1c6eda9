"""Plays all scenes at once in one cluster, with one sweep for all."""

import contextlib
import time
from dataclasses import dataclass, field

from tests.lab.hosts import wait_for

from .census import census
from .scenes import RIGHT_RESULT, Scene

DEFAULT_CLOCK_MARGIN = 60
SPARE_WORKERS = ("ray::IDLE", "python default_worker.py")  # Ray ends those that it has no task for


@dataclass
class Round:
    column: object
    scenes: list
    settle: float = 0  # seconds in which what notices its job's end may go by itself
    patience: float = 240
    runs: dict = field(default_factory=dict)  # each playbook's result
    drained: dict = field(default_factory=dict)

    def play(self, lab):
        self.lab = lab
        if self.column.hooks:
            setup = lab.play("setup")
            assert setup.status == 0, setup
        self._start_jobs()
        self._end_jobs()
        time.sleep(self.settle)
        self._count("left")
        if self.column.sweeps and not self.column.hooks:
            self._sweep("first")
        if self.column.hooks:
            self._sweep("first", "audit")
        self._count("stayed")
        if self.column.sweeps:
            self._read_what_remains(self.runs["first"])
        self._finish_live_jobs()
        if self.column.sweeps:
            self._sweep("last")
        self._count("stayed_for_good", of_live_jobs_too=True)
        if self.column.sweeps and any(scene.is_a_persons for scene in self.scenes):
            self._sweep("audit", "audit", reaper_stray_min_age=0)  # as it is once they are five minutes old
        self.drained = lab.drained()
        return self

    def _wait(self, condition):
        with contextlib.suppress(TimeoutError):
            wait_for(lambda: time.sleep(0.5) or condition(), "", self.patience)

    def _queued(self, states="RUNNING,COMPLETING"):
        """Return the id of each job in these states, by its name."""
        return dict(line.split() for line in self.lab.head.run(f"squeue -h -t {states} -o '%j %A'").stdout.splitlines())

    def _start(self, scenes, start):
        """Ray gives up on a machine that is too busy, so each starts alone, and after the others."""
        rays = [[scene] for scene in scenes if scene.program == "ray"]
        for group in ([scene for scene in scenes if scene.program != "ray"], *rays):
            self._wait_until_ready([(scene, start(scene, self.lab)) for scene in group])

    def _wait_until_ready(self, jobs):
        self._wait(lambda: all(job.ready or job.over for _, job in jobs))
        for scene, job in jobs:
            if not job.ready:
                scene.broken = f"{job.name} did not start:\n{job.read('log')[-1500:]}"

    def _start_jobs(self):
        self._start(self.scenes, Scene.start)
        later = [scene for scene in self.scenes if scene.has_live_job]
        if later:
            time.sleep(self.lab.variables.get("reaper_clock_margin", DEFAULT_CLOCK_MARGIN) + 2)
        before = census(self.lab)
        self._start(later, Scene.start_live_job)
        time.sleep(1)  # a person's ssh, and a server's launcher, are just ending
        after = census(self.lab)
        for scene in later:
            scene.of_live_job = after[scene.uid] - before[scene.uid]

    def _end_jobs(self):
        lab, ids = self.lab, self._queued()
        for scene in self.scenes:
            job = ids.get(scene.ended.name)
            if not job:
                scene.broken = scene.broken or f"its job ended early:\n{scene.ended.read('log')[-1500:]}"
            elif scene.way == "timeout":
                lab.head.run(f"scontrol update JobId={job} TimeLimit=1")
            elif scene.way != "crashed":
                lab.head.run(f"scancel {job}")
        if any(scene.way == "crashed" for scene in self.scenes):
            lab.ip("link set n3.1 down")  # a machine that loses power closes no connection
            lab.n3.crash()
            lab.update("n3", "noresp")  # these two are what SlurmdTimeout would do
            lab.update("n3", "down", "Not responding")
        self._wait_until_forgotten({scene.ended.name for scene in self.scenes})

    def _wait_until_forgotten(self, names):
        """A job whose first node crashed is requeued, and stays in the list."""
        states = "all" if self.lab.config["MinJobAge"] == 2 else "RUNNING,COMPLETING"
        wait_for(
            lambda: time.sleep(1) or not names & (self._queued(states).keys() - self._queued("PENDING").keys()),
            "the jobs to end",
            self.patience,
        )

    def _count(self, attribute, of_live_jobs_too=False):
        now = census(self.lab)
        for scene in self.scenes:
            live = set() if of_live_jobs_too else {each.process for each in scene.of_live_job}
            setattr(scene, attribute, {each for each in now[scene.uid] if not live & {each.process, each.parent}})

    def _read_what_remains(self, run):
        """All scenes share the run, so it is not enough that its last line is no bare OK."""
        users = {each["user"] for node in run.report["nodes"] for each in node["remaining"]}
        for scene in self.scenes:
            scene.said_to_remain = scene.user in users and "OK" not in run.output.splitlines()

    def _finish_live_jobs(self):
        scenes = [scene for scene in self.scenes if scene.live]
        for scene in scenes:
            needed = [each for each in scene.of_live_job if not each.command.startswith(SPARE_WORKERS)]
            if lost := [str(each) for each in needed if not each.process.alive]:
                scene.harm.append(f"the live job lost {', '.join(lost)}")
            scene.live.release()
        unharmed = {scene.live.name for scene in scenes if not scene.harm}
        deadline = time.monotonic() + self.patience / 4
        self._wait(lambda: time.monotonic() > deadline or not unharmed & self._queued().keys())
        for scene in scenes:
            if (result := scene.live.read("result")) != RIGHT_RESULT:
                scene.harm.append(f"the live job's result was {result!r}")
            self.lab.head.run(f"scancel --name={scene.live.name}")
        self._wait_until_forgotten({scene.live.name for scene in scenes})

    def _sweep(self, name, playbook="cleanup", **variables):
        self.runs[name] = result = self.lab.play(playbook, **variables)
        assert result.report, result
        now = census(self.lab)
        for scene in self.scenes:
            for each in now[scene.uid]:
                if finding := result.finding(each.process):
                    words = (finding[key] for key in ("verdict", "proof", "veto", "rule", "evidence", "outcome"))
                    scene.reasons[name, each] = "; ".join(filter(None, words))
