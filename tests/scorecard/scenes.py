"""A scene is one program, ended in one way. It has a user of its own, so all that user's processes are the scene's."""

import fcntl
import shlex
from dataclasses import dataclass, field

from .programs import FUNCTIONS, OTHER_JOB, PROGRAMS, SERVICES
from .sites import PYPI

WAYS = ("cancelled", "timeout", "crashed", "twin")
USED = "used"  # the way of a service: its job is cancelled while a live job uses it
FIRST_UID = 3000
RIGHT_RESULT = "25"
SHARED_SERVERS = ("tmux", "SCREEN")


class Job:
    """It waits at its gate until ``release``."""

    def __init__(self, lab, user, role, **variables):
        self.lab, self.user, self.name = lab, user, f"{user}.{role}"
        self.home, self.directory = f"/home/{user}/{role}", lab.directory / "home" / user / role
        self.variables = {**variables, "python": PYPI / "bin/python", "work": lab.directory / "bin/work"}
        lab.head.run(f"mkdir {role}; touch {role}/gate {role}/log {role}/result", user)
        self._gate = lab.enter_context((self.directory / "gate").open())
        fcntl.flock(self._gate, fcntl.LOCK_EX)

    def write(self, name, script):
        """Return the command that runs the script."""
        variables = " ".join(f"{name}={value}" for name, value in self.variables.items())
        (self.directory / name).write_text(f"cd {self.home}; exec >>log 2>&1\n{variables}{FUNCTIONS}{script}\n")
        return f"bash {self.home}/{name}"

    def submit(self, script, nodes, step_on=None, interactive=False):
        command = self.write("job.sh", f"trap 'touch over' EXIT\n{script}")
        options = [f"--job-name={self.name}", f"--nodes={len(nodes)}", "--nodelist=" + ",".join(nodes), "--time=60"]
        step = f"srun --nodes=1 --ntasks=1 --nodelist={step_on or nodes[0]}"
        if interactive:
            salloc = shlex.quote(f"salloc {shlex.join(options)} {step} --pty {command}")
            self.lab.head.start(f"sleep infinity | script -qc {salloc} /dev/null", self.user, TERM="xterm")
        else:
            self.lab.submit(f"{step} {command}" if step_on else command, *options, user=self.user)

    @property
    def ready(self):
        return len(list(self.directory.glob("ready.*"))) == 2

    @property
    def over(self):
        return (self.directory / "over").exists()

    def release(self):
        fcntl.flock(self._gate, fcntl.LOCK_UN)

    def read(self, name):
        return (self.directory / name).read_text(errors="replace").strip()


@dataclass
class Scene:
    program: str
    way: str
    uid: int
    ended: Job = None
    live: Job = None  # the twin, the owner's other job, or the service's client
    broken: str = ""  # why the scene could not be played
    # The processes of the live job; and the others before the first sweep, after it, and after the second.
    of_live_job: set = field(default_factory=set)
    left: set = field(default_factory=set)
    stayed: set = field(default_factory=set)
    stayed_for_good: set = field(default_factory=set)
    harm: list = field(default_factory=list)
    said_to_remain: bool = False  # by the first sweep's summary
    reasons: dict = field(default_factory=dict)  # what the reports say of a process, by sweep and process

    @property
    def user(self):
        return f"{self.program}-{self.way}"

    @property
    def recipe(self):
        return (SERVICES if self.way == USED else PROGRAMS)[self.program]

    @property
    def nodes(self):
        return ["n3", "n4"] if self.way == "crashed" else ["n1", "n2"]

    @property
    def is_a_persons(self):
        return self.way != USED and bool(self.recipe.person)

    def _job(self, lab, role, nodes):
        first, second = lab.hosts[nodes[0]], lab.hosts[nodes[-1]]
        port = 20_000 + 10 * (self.uid - FIRST_UID) + 5 * (role == "twin")
        addresses = {"first_address": first.address, "second_address": second.address}
        return Job(lab, self.user, role, first=first, second=second, port=port, **addresses)

    @property
    def _node(self):
        """Where a program that takes one node runs."""
        return self.nodes[self.way == "crashed"]

    def _run_program(self, lab, role):
        program = self.recipe
        job = self._job(lab, role, [self._node] if program.one_node else self.nodes)
        if self.program == "apptainer":
            lab.prepare_for_apptainer(lab.hosts[self._node], self.user)
        step_on = self._node if program.one_node and self.way == "crashed" else None
        job.submit(f"touch running\n{program.script}", self.nodes, step_on, program.interactive)
        if program.person:
            login = f"ssh {self._node} {job.write('person.sh', program.person)}"
            lab.head.start(f"until [ -e {job.home}/running ]; do sleep 0.2; done; {login}", self.user)
        return job

    def start(self, lab):
        if self.way == USED:
            self.ended = self._job(lab, "ended", self.nodes)
            nodes = self.nodes if self.recipe.same_node else self.nodes[:1]
            self.ended.submit(f"{self.recipe.server}\nparts", nodes)
        else:
            self.ended = self._run_program(lab, "ended")
        return self.ended

    def start_live_job(self, lab):
        if self.way == USED:
            self.live = self._job(lab, "client", self.nodes)
            self.live.submit(self.recipe.client, [self.nodes[not self.recipe.same_node]])
        elif self.way == "twin":
            self.live = self._run_program(lab, "twin")
        elif self.recipe.other_job:
            node = self._node if self.recipe.one_node else self.nodes[1]
            self.live = self._job(lab, "other", [node])
            self.live.submit(OTHER_JOB, [node])
        return self.live

    @property
    def has_live_job(self):
        return self.way in (USED, "twin") or self.recipe.other_job

    def unreported(self, sweep, processes):
        return {each for each in processes if (sweep, each) not in self.reasons}

    def faults(self):
        """Return how the collection fell short of its promises."""
        if self.broken:
            return [self.broken]
        faults = list(self.harm)
        if self.is_a_persons:
            if self.left - self.stayed_for_good:
                faults.append("what a person left was killed")
            if self.unreported("audit", self.stayed_for_good):
                faults.append("what a person left was not reported")
            return faults
        # A live job began too late to have started any of it, but may use a service or a shared server.
        excused = {each for each in self.stayed if self.live and each.command.startswith(SHARED_SERVERS)}
        is_used = self.way == USED or (self.way == "twin" and "tmux attach" in self.recipe.script)
        if not is_used and self.stayed - excused:
            faults.append(f"{len(self.stayed - excused)} stayed after the first sweep")
        if self.stayed and not self.said_to_remain:
            faults.append("the first sweep did not say what remains")
        if self.stayed_for_good:
            faults.append(f"{len(self.stayed_for_good)} stayed after the last sweep")
        return faults


def scenes_of(programs, ways):
    cells = [(name, way) for way in ways for name in programs if name in (SERVICES if way == USED else PROGRAMS)]
    return [Scene(name, way, uid) for uid, (name, way) in enumerate(cells, FIRST_UID)]
