"""What a summary says about who holds the node: it judges nothing, and asks no manager."""

from typing import Any, Dict, List, Mapping, Optional, Sequence, Tuple

from .._judge.snapshot import TICKS, Description, Process, Snapshot
from .._judge.tree import Tree
from .._judge.units import CONMON, DOCKER, PODMAN, main_process, members_by_unit, unit_of
from .._policy import Policy
from .._typing import TypedDict
from . import gpu_drivers, guard, names, proc, resources


class HolderRow(TypedDict):
    id: str
    uid: int
    name: str
    job: str  # as its own evidence or an ancestor's has it
    unit: str
    age: float
    memory: int
    gpus: List[str]  # those that it uses, or may use
    gpu_files: List[str]  # those of them that it is only known to have open


class ContainerRow(TypedDict):
    """A rootful container that carries no job's evidence. The totals are those of all its processes."""

    unit: str
    name: str
    image: str
    main: Tuple[int, int, int, int, str, str]  # the first fields of its main Process
    command: str
    cpu_seconds: float
    memory: int


def jobs_by_pid(tree: Tree) -> Dict[int, str]:
    """Return the job that each process's own evidence names, or an ancestor's."""
    seen = ((each.pid, (*each.cgroup_jobs, each.daemon_job, *(job for _, job in each.tags))) for each in tree.top_down)
    return tree.downwards({pid: job for pid, traces in seen for job in filter(None, reversed(traces))})


def holders(snapshot: Snapshot, policy: Policy) -> List[HolderRow]:
    """Return the processes that hold a GPU, and then those with the most memory."""
    tree = Tree({pid: each for pid, each in snapshot.processes.items() if each.state != "Z"})
    jobs = jobs_by_pid(tree)
    own = tree.downwards({snapshot.own_pid: True})
    processes = [each for each in tree.top_down if each.pid not in own and snapshot.is_in_reach(each)]
    gpus = resources.gpu_use(processes, policy, gpu_drivers.ask(policy.read_timeout))
    rows: List[HolderRow] = [
        {
            "id": each.id,
            "uid": each.uid,
            "name": each.name,
            "job": jobs.get(each.pid, ""),
            "unit": each.unit,
            "age": round(max(snapshot.uptime - each.start / TICKS, 0), 1),
            "memory": resources.usage(each)[1],
            "gpus": [*gpus[each.pid].used, *gpus[each.pid].files],
            "gpu_files": gpus[each.pid].files,
        }
        for each in processes
    ]
    return sorted(rows, key=lambda row: (not row["gpus"], -row["memory"]))


def unclaimed_units(snapshot: Snapshot) -> Dict[str, List[Process]]:
    """Return the members of each unit that is worth a word, though nothing ties it to a job or a system service."""
    return {
        key: members
        for key, members in members_by_unit(snapshot.processes.values()).items()
        if not unit_of(key).is_routine
        and not any(each.tags or each.cgroup_jobs or each.service for each in members)
        and all(map(snapshot.is_in_reach, members))
    }


def containers(units: Mapping[str, Sequence[Process]], policy: Policy) -> List[ContainerRow]:
    """A site's own container is on every node, so it is described here, and costs no closer look."""
    labels = labels_of(units, policy.read_timeout)
    mains = {key: main_process(members) for key, members in units.items()}
    commands, _ = guard.read_all([each.pid for each in mains.values()], proc.command, policy.read_timeout)
    rows: List[ContainerRow] = []
    for key, main in mains.items():
        usages = [resources.usage(each) for each in units[key]]
        rows.append(
            {
                "unit": key,
                "name": labels[key].name,
                "image": labels[key].image,
                "main": main[:6],
                "command": commands.get(main.pid, ""),
                "cpu_seconds": sum(seconds for seconds, _ in usages),
                "memory": sum(memory for _, memory in usages),
            }
        )
    return rows


def labels_of(units: Mapping[str, Sequence[Process]], timeout: float) -> Dict[str, Description]:
    """Read the names and images of rootful containers from their managers' files, where those can be found."""
    keys = list(units)

    def read(index: int) -> Optional[Tuple[str, str]]:
        unit, first = unit_of(keys[index]), units[keys[index]][0]
        try:
            if (unit.manager, unit.uid) == (DOCKER, 0):
                return _docker_label(unit.id)
            if (unit.manager, unit.uid, first.name) == (PODMAN, 0, CONMON):
                return _podman_label(unit.id, first.command)
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            pass
        return None

    found, _ = guard.read_all(range(len(keys)), read, timeout)
    return {key: Description(*found.get(index) or ()) for index, key in enumerate(keys)}


def _docker_label(container: str) -> Tuple[str, str]:
    try:
        root = _load("/etc/docker/daemon.json")["data-root"]
    except (FileNotFoundError, ValueError, KeyError):
        root = "/var/lib/docker"
    config = _load(f"{root}/containers/{container}/config.v2.json")
    return names.label(config["Name"]), names.label(config["Config"]["Image"])


def _podman_label(container: str, conmon_command: str) -> Tuple[str, str]:
    import json

    store = conmon_command.split(" -b ")[1].partition(f"/{container}/")[0]
    entry = {each["id"]: each for each in _load(f"{store}/containers.json")}[container]
    return names.label(entry["names"][0]), names.label(json.loads(entry["metadata"])["image-name"])


def _load(path: str) -> Any:
    import json

    with open(path, encoding="utf-8") as file:
        return json.load(file)
