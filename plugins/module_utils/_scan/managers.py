"""Asks Docker, podman and users' systemd about their units, and has them stop some.

A user's manager is only ever run as that user. Only ids go on a command line, never a container's name.
"""

import json
import os
import re
import time
from typing import (
    Any,
    Callable,
    Collection,
    Dict,
    Iterable,
    List,
    Mapping,
    NamedTuple,
    Optional,
    Sequence,
    Set,
    Tuple,
    TypeVar,
)

from .._judge.snapshot import Description, Process
from .._judge.units import CONMON, DOCKER, PODMAN, SYSTEMD, Unit, unit_of
from .._policy import Policy
from .._text import decode, shorten
from . import clients, guard, names, proc
from .clients import Answer, Call
from .scanner import HUNG_MANAGER

Units = Mapping[str, Sequence[Process]]  # members by key
_Tags = Collection[Tuple[str, str]]  # (variable, job)
_Value = TypeVar("_Value")

_PATIENCE = 3  # times reaper_read_timeout: a client is slower than a read of /proc
# What a conmon must pass on for podman to find its container again.
_PODMAN_OPTIONS = (
    *("--root", "--runroot", "--tmpdir", "--volumepath", "--db-backend", "--storage-driver", "--storage-opt"),
    *("--cgroup-manager", "--runtime", "--events-backend", "--network-backend", "--transient-store"),
)
_PODMAN_VARIABLES = ("HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "CONTAINERS_CONF", "CONTAINERS_STORAGE_CONF")
_ORCHESTRATORS = {"io.kubernetes.pod.uid": "Kubernetes", "com.docker.swarm.task.id": "Docker Swarm"}
_NAMESPACES = ("NetworkMode", "IpcMode", "PidMode", "UTSMode", "UsernsMode", "Cgroup")
_ID = "[0-9a-f]{64}"
_KILLED = 137  # the exit code after SIGKILL
_PROPERTIES = (
    "Id,LoadState,ActiveState,Environment,ExecStart,TriggeredBy,RequiredBy,BoundBy,ConsistsOf,"
    "NRestarts,InactiveEnterTimestampMonotonic"
)


class _Manager(NamedTuple):
    kind: str
    uid: int
    options: Tuple[str, ...] = ()
    variables: Tuple[Tuple[str, str], ...] = ()

    def __str__(self) -> str:
        return f"{self.kind} of uid {self.uid}" if self.uid else self.kind

    @property
    def id(self) -> str:
        return f"{HUNG_MANAGER}{self.kind}/{self.uid}"


class Managers:
    """A manager that has once missed its deadline is not waited for again."""

    def __init__(self, policy: Policy, blocked: Collection[str] = ()) -> None:
        self.timeout = _PATIENCE * policy.read_timeout
        self.hung: Set[str] = {each for each in blocked if each.startswith(HUNG_MANAGER)}
        self.described: Dict[str, Description] = {}
        self._read_timeout = policy.read_timeout
        self._managers: Dict[str, _Manager] = {}  # by unit
        self._jobs: Dict[str, Set[Tuple[str, str]]] = {}  # by unit, the job variables that its processes have
        self._images: Dict[str, str] = {}  # by container, its image's id

    def describe(self, units: Units) -> Dict[str, Description]:
        """Return all that is known by now. Each unit is asked about once."""
        new = {key: members for key, members in units.items() if key not in self.described}
        self._find_managers(new)
        self._jobs.update({key: {tag for each in members for tag in each.tags} for key, members in new.items()})
        self.described.update(self._without_images_jobs(self.look(new)))
        return dict(self.described)

    def _without_images_jobs(self, found: Mapping[str, Description]) -> Dict[str, Description]:
        """``commit`` copies a container's variables into the image. One that cannot be inspected may have any."""

        def command(_: _Manager, units: Sequence[Unit]) -> List[str]:
            return ["image", "inspect", *sorted({self._images[each.key] for each in units})]

        tagged = [key for key, each in found.items() if each.jobs and unit_of(key).is_container]
        checked = {key: found[key]._replace(jobs=()) for key in tagged}
        for manager, units, answer in self._ask([key for key in tagged if key in self._images], command, self.timeout):
            images = _inspected(answer, lambda each: _settings(each["Config"]))
            for key in (each.key for each in units):
                if answer.status is None:
                    checked[key] = checked[key]._replace(fault=self._silence(manager))
                elif self._images[key] in images:
                    baked = _jobs_in(images[self._images[key]], self._jobs[key])
                    checked[key] = found[key]._replace(jobs=[job for job in found[key].jobs if job not in baked])
        return {**found, **checked}

    def look(self, keys: Collection[str], timeout: Optional[float] = None) -> Dict[str, Description]:
        """Ask afresh about units that have been described."""
        found = dict.fromkeys(keys, Description())
        for manager, units, answer in self._ask(keys, _show_command, timeout or self.timeout):
            if answer.status is None:
                found.update({each.key: Description(fault=self._silence(manager)) for each in units})
            elif manager.kind == SYSTEMD:
                found.update(_user_units(manager, units, answer, self._jobs))
            else:
                found.update(_containers(manager, units, answer, self._jobs))
                images = _inspected(answer, lambda each: _bare(each["Image"]))
                self._images.update({u.key: images[u.id] for u in units if re.fullmatch(_ID, images.get(u.id, ""))})
        return found

    def stop(self, keys: Collection[str], grace: float, timeout: float) -> Dict[str, str]:
        """Return, by key, what each manager complained of. systemd is only told to begin."""

        def command(manager: _Manager, units: Sequence[Unit]) -> List[str]:
            ids = [each.id for each in units]
            if manager.kind != SYSTEMD:
                return ["stop", "-t", str(int(grace)), *ids]
            triggers = [name for each in units for name in self.described[each.key].triggers]
            return ["stop", "--no-block", "--", *triggers, *ids]

        deadline, complaints, blameless = time.monotonic() + timeout, {}, []
        for manager, units, answer in self._ask(keys, command, timeout):
            own = {each.key: _part_about(answer, (each.id, *self.described[each.key].triggers)) for each in units}
            if answer.status is None:
                complaints.update(dict.fromkeys(own, self._silence(manager)))
            elif answer.status != 0 and any(own.values()):
                complaints.update({key: words for key, words in own.items() if words})
                blameless += [key for key, words in own.items() if not words]
            elif answer.status != 0:
                complaints.update(dict.fromkeys(own, answer.complaint))
        # podman stops none if one of them is wrong.
        if blameless and time.monotonic() < deadline:
            complaints.update(self.stop(blameless, grace, deadline - time.monotonic()))
        return complaints

    @staticmethod
    def _silence(manager: _Manager) -> str:
        return f"{manager} gave no answer in time"

    def _ask(
        self, keys: Collection[str], command: Callable[[_Manager, Sequence[Unit]], List[str]], timeout: float
    ) -> List[Tuple[_Manager, List[Unit], Answer]]:
        groups: Dict[_Manager, List[Unit]] = {}
        for key in filter(self._managers.__contains__, keys):
            groups.setdefault(self._managers[key], []).append(unit_of(key))
        accounts = names.accounts((each.uid for each in groups if each.uid), self._read_timeout)
        accounts[0] = ("root", "/root", [0])
        answers = {each: Answer(None, "", "") for each in groups if each.id in self.hung}
        answers.update({each: Answer(1, "", "its owner has no account") for each in groups if each.uid not in accounts})
        asked = [each for each in groups if each not in answers]
        calls = [_call(each, command(each, groups[each]), accounts[each.uid]) for each in asked]
        answers.update(zip(asked, clients.run_all(calls, timeout)))
        self.hung.update(each.id for each, answer in answers.items() if answer.status is None)
        return [(each, units, answers[each]) for each, units in groups.items()]

    def _find_managers(self, units: Units) -> None:
        conmons = {
            key: members[0]
            for key, members in units.items()
            if unit_of(key).manager == PODMAN and members[0].name == CONMON and not members[0].unreadable
        }
        launches, _ = guard.read_all([each.pid for each in conmons.values()], proc.launch, self._read_timeout)
        for key in units:
            unit = unit_of(key)
            if unit.manager in (DOCKER, PODMAN, SYSTEMD):
                launch = launches.get(conmons[key].pid) if key in conmons else None
                is_trusted = launch and proc.is_running(*conmons[key][:2]) and conmons[key].uid == unit.uid
                self._managers[key] = _podman(unit.uid, *launch) if launch and is_trusted else _Manager(*unit[:2])


def _podman(uid: int, argv: Sequence[str], environ: Sequence[str], is_confined: bool) -> _Manager:
    """A job may keep its containers anywhere. conmon has the command by which podman finds them."""
    if uid == 0 and is_confined:  # root in a sandbox must not choose what the node's root runs
        return _Manager(PODMAN, uid)
    words = [word for flag, word in zip(argv, argv[1:]) if flag == "--exit-command-arg"]
    options = [f"{name}={value}" for name, value in zip(words, words[1:]) if name in _PODMAN_OPTIONS and value]
    options += [word for word in words if "=" in word and word.partition("=")[0] in _PODMAN_OPTIONS]
    variables = [(name, value) for name, _, value in (each.partition("=") for each in environ)]
    return _Manager(
        PODMAN, uid, tuple(options), tuple(sorted(v for v in variables if uid and v[0] in _PODMAN_VARIABLES))
    )


def _call(manager: _Manager, words: Sequence[str], account: names.Account) -> Call:
    name, home, groups = account
    runtime = f"/run/user/{manager.uid}"
    environment = {"HOME": home, "USER": name}
    if manager.kind == SYSTEMD:
        program, environment["XDG_RUNTIME_DIR"] = ["systemctl", "--user", "--no-pager"], runtime
    elif manager.kind == DOCKER:  # named, because a context could lead to another host's daemon
        program = ["docker", "--host", f"unix://{runtime if manager.uid else '/var/run'}/docker.sock"]
    else:
        program = ["podman", *manager.options]
    # An ordinary user asks a rootful manager with their own rights.
    uid = os.geteuid() or manager.uid
    return Call([*program, *words], uid, groups, {**environment, **dict(manager.variables)})


def _show_command(manager: _Manager, units: Sequence[Unit]) -> List[str]:
    words = ["show", f"--property={_PROPERTIES}", "--"] if manager.kind == SYSTEMD else ["container", "inspect"]
    return [*words, *(each.id for each in units)]


def _part_about(answer: Answer, ids: Sequence[str]) -> str:
    """Return what a client that was given several units has complained of for one of them."""
    pattern = rf"(?<![\w@.-])({'|'.join(map(re.escape, ids))})(?![\w@-])"
    lines = [line for line in answer.errors.splitlines() if re.search(pattern, line)]
    return answer._replace(errors=lines[0]).complaint if lines else ""


def _inspected(answer: Answer, read: Callable[[Mapping[str, Any]], _Value]) -> Dict[str, _Value]:
    try:
        return {_bare(each["Id"]): read(each) for each in json.loads(answer.output)}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return {}


def _bare(digest: str) -> str:
    return digest.rpartition(":")[2]


def _settings(config: Mapping[str, Any]) -> str:
    """Return all by which a container or an image can set a variable."""
    return json.dumps([(config or {}).get(each) for each in ("Env", "Entrypoint", "Cmd")])


def _jobs_in(settings: str, tags: _Tags) -> List[str]:
    return [job for name, job in tags if re.search(rf"\b{re.escape(name)}={re.escape(job)}[\s\"';]", settings)]


def _containers(
    manager: _Manager, units: Sequence[Unit], answer: Answer, tags: Mapping[str, _Tags]
) -> Dict[str, Description]:
    by_id = {each.id: tags[each.key] for each in units}
    listed = _inspected(answer, lambda each: _container(each, by_id.get(each["Id"], ())))
    # A podman that does not work cannot start anything again. Docker's daemon can, once it is back.
    is_whole = manager.kind == PODMAN or "no such " in answer.errors.lower().replace("no such file", "")
    missing = Description() if is_whole else Description(fault=f"{manager} failed: {answer.complaint}")
    return {each.key: listed.get(each.id, missing) for each in units}


def _container(inspected: Mapping[str, Any], tags: _Tags) -> Description:
    state, config = inspected["State"], inspected["Config"]
    return Description(
        name=names.label(inspected["Name"]),
        image=names.label(config["Image"]),
        is_managed=True,
        is_running=bool(state["Running"] or state.get("Restarting") or state.get("Paused")),
        is_attached=any(config.get(f"Attach{stream}") for stream in ("Stdin", "Stdout", "Stderr")),
        started_by_hand=not (state["FinishedAt"].startswith("0001-") or inspected.get("RestartCount")),
        orchestrator=next((name for label, name in _ORCHESTRATORS.items() if label in (config["Labels"] or ())), ""),
        started_at=str(state.get("StartedAt")),
        was_killed=state.get("ExitCode") == _KILLED,
        jobs=_jobs_in(_settings(config), tags),
        needs=list(filter(None, _needs(inspected))),
        pod=inspected.get("Pod") or "",
    )


def _needs(inspected: Mapping[str, Any]) -> Iterable[str]:
    host, notes = inspected.get("HostConfig") or {}, inspected["Config"].get("Annotations") or {}
    modes = (str(host.get(each)).partition(":") for each in _NAMESPACES)
    yield from (other.lstrip("/") for kind, _, other in modes if kind == "container")
    volumes = re.split("[,;]", notes.get("io.podman.annotations.volumes-from", ""))
    for each in (*(host.get("VolumesFrom") or ()), *volumes, *(host.get("Links") or ())):
        yield each.partition(":")[0].lstrip("/")
    yield from inspected.get("Dependencies") or ()


def _user_units(
    manager: _Manager, units: Sequence[Unit], answer: Answer, tags: Mapping[str, _Tags]
) -> Dict[str, Description]:
    blocks = [dict(line.partition("=")[::2] for line in block.split("\n")) for block in answer.output.split("\n\n")]
    if answer.status != 0 or len(blocks) != len(units):
        return {each.key: Description(fault=f"{manager} failed: {answer.complaint}") for each in units}
    return {each.key: _user_unit(each, block, tags[each.key]) for each, block in zip(units, blocks)}


def _user_unit(unit: Unit, shown: Mapping[str, str], tags: _Tags) -> Description:
    def listed(*properties: str) -> List[str]:
        # systemctl quotes a name that has a backslash, and doubles the backslash.
        words = (word for each in properties for word in shown.get(each, "").split())
        return [shorten(decode(word.strip('"').replace("\\\\", "\\").encode()), 256) for word in words]

    settings = f"{shown.get('Environment')} {shown.get('ExecStart')} "
    triggers = listed("TriggeredBy")
    has_stopped = shown.get("InactiveEnterTimestampMonotonic", "0") != "0"
    return Description(
        name=unit.id,
        is_managed=shown.get("LoadState") == "loaded" or shown.get("ActiveState") != "inactive",
        is_running=shown.get("ActiveState") not in ("inactive", "failed"),
        started_by_hand=has_stopped and shown.get("NRestarts", "0") == "0" and not triggers,
        jobs=_jobs_in(settings, tags),
        triggers=triggers,
        dependents=[each for each in listed("RequiredBy", "BoundBy", "ConsistsOf") if each not in triggers],
    )
