"""What Torque and OpenPBS have in common."""

import fnmatch
import os
import re
from typing import Callable, Iterable, List, Mapping, Optional, Sequence, Set, Tuple

from .._errors import ReaperError
from .._site_files import SiteFiles
from .._text import printable
from .base import HookOptions, Job, JobList, Node, caller_is_root, caller_name
from .commands import Commands

ID_FORM = r"[0-9]+(?:\[[0-9]*\])?(?:\.[A-Za-z0-9_.-]+)?"
_WAITING_STATES = ("Q", "H", "W")
_REPORT_LAG = 120  # seconds: pbs_mom reports the walltime that a job has used at least this often
_SILENT = frozenset(("down", "state-unknown", "unknown", "sleep", "provisioning", "unresolvable"))


def has_client(commands: Commands) -> bool:
    """Slurm ships a qstat too, for users who come from Torque."""
    return commands.has("qstat") and not commands.has("squeue")


def is_openpbs(commands: Commands) -> bool:
    return "pbs_version" in commands.run("qstat", "--version")


def hook_directory(files: SiteFiles, options: HookOptions, role: str, usual: str) -> str:
    if usual and not options.epilog_dir and not os.path.isdir(files.at(usual + "/")) and options.present:
        raise ReaperError(f"there is no {files.at(usual)}; set reaper_epilog_dir to pbs_mom's mom_priv")
    return (options.prolog_dir if role == "prolog" else "") or options.epilog_dir or usual


def check_grant(
    for_image: bool, ask_server: Callable[[], Tuple[str, Mapping[str, str]]], cleans_itself: bool = False
) -> List[str]:
    """The text names no node, so that all nodes that lack the grant share one line of the advice."""
    host = "".join(("NODE", *max(_own_names(), key=len).partition(".")[1:]))
    remedy = f"on the server, run for each NODE: qmgr -c 'set server operators += root@{host}'"
    if for_image:
        return [f"an image cannot show whether its hooks may take a node offline; if need be, {remedy}"]
    try:
        server, settings = ask_server()
    except ReaperError as error:
        return [f"its hooks cannot {'clean it or ' * cleans_itself}take it offline: {error}"]
    is_blind = cleans_itself and not job_list([], server, settings).sees_all
    lacking = f"its hooks cannot {'clean it or ' * is_blind}take it offline; {remedy}"
    return [] if _is_privileged(server, settings) else [lacking]


def job(job_id: str, attributes: Mapping[str, str], ended: bool, runs: str, age: Optional[float]) -> Job:
    """``runs`` is how often the job has been started."""
    state = attributes.get("job_state", "?")
    is_array = "[]" in job_id  # it never runs anywhere itself, and its members are listed
    waiting = state in _WAITING_STATES or is_array
    hosts = {part.split("/")[0].split(":")[0] for part in attributes.get("exec_host", "").split("+")}
    known_hosts = all(re.fullmatch(r"[A-Za-z0-9_.-]+", host) for host in hosts)
    # OpenPBS forgets the runs of an array member that waits again. If it has processes, it has run before.
    is_waiting_member = waiting and re.search(r"\[[0-9]+\]", job_id) is not None
    restarts = max(int(runs) - (0 if waiting else 1), 0) if runs.isdigit() else int(is_waiting_member)
    return Job(
        id=job_id,
        state=printable(state),
        ended=ended,
        # A job may run under another name than the one that submitted it, and euser is shown only to operators.
        user=printable(attributes.get("euser") or ("" if "User_List" in attributes else _owner(attributes))),
        nodes="" if waiting else ",".join(sorted(hosts)) if known_hosts else None,
        waiting=waiting,
        restarts=0 if is_array else restarts,
        age=None if waiting or age is None or age < 0 else age,
        asks_for=",".join(_named_hosts(attributes)) if waiting else "",
    )


def with_times(ended: Job, start: Optional[float], end: Optional[float], now: float) -> Job:
    """Give an ended job the times of its run, by the server's clock. After a rerun, they may span two runs."""
    if start is None or end is None or ended.restarts or not ended.nodes:
        return ended
    return ended._replace(age=now - start, ended_ago=now - end)


def check_clock(server: str, settings: Mapping[str, str]) -> None:
    """No client tells the server's time, and an ended job's times mean nothing without it."""
    if not is_the_server(server, settings):
        raise ReaperError(f"on PBS, ended jobs' times are read only on the server's host, {printable(server)}")


def age(by_this_clock: float, attributes: Mapping[str, str], on_the_server: bool) -> float:
    """Return an age that is not too low, even if this host's clock is behind the server's."""
    used = seconds(attributes.get("resources_used.walltime", "")) or 0
    return by_this_clock if on_the_server else max(by_this_clock, used + _REPORT_LAG)


def seconds(duration: str) -> Optional[int]:
    match = re.fullmatch(r"([0-9]+):([0-9]+):([0-9]+)", duration)
    return int(match.group(1)) * 3600 + int(match.group(2)) * 60 + int(match.group(3)) if match else None


def is_the_server(server: str, settings: Mapping[str, str]) -> bool:
    return settings.get("server_host", server).lower() in _own_names()


def job_list(jobs: List[Job], server: str, settings: Mapping[str, str], now: Optional[float] = None) -> JobList:
    """Both servers answer "no jobs", with exit status 0, to a caller who may not see them."""
    sees_all = settings.get("query_other_jobs", "").lower() == "true" or _is_privileged(server, settings)
    because = f"query_other_jobs is off, and the caller is neither a manager nor an operator of {printable(server)}"
    listing = JobList(jobs, caller_name(), sees_all, "" if sees_all else because, server=server, id_form=ID_FORM)
    clock = now if is_the_server(server, settings) else None
    return listing._replace(server_alias=settings.get("job_suffix_alias", ""), clock=clock)


def why_cannot_drain(server: str, settings: Mapping[str, str]) -> str:
    """The server may know the caller's host by another name, so only a user whom no entry names is sure to fail."""
    user = caller_name()
    entries = ",".join(settings.get(role, "") for role in ("managers", "operators")).split(",")
    if user in ("root", *(entry.strip().lstrip("+").partition("@")[0] for entry in entries)):
        return ""
    return f"{user} is neither a manager nor an operator of {printable(server)}"


def node(name: str, host: str, state: str, note: str, queues: Sequence[str], features: Sequence[str]) -> Node:
    states = [word.strip().lower() for word in state.split(",") if word.strip()]
    return Node(
        name=name,
        hostname=host,
        address=host,
        states=states,
        reason=printable(note),
        drained="offline" in states,
        down=bool(_SILENT.intersection(states)) or "maintenance" in states,
        responding=not _SILENT.intersection(states),
        partitions=queues,
        features=features,
    )


def _named_hosts(attributes: Mapping[str, str]) -> List[str]:
    """As in ``nodes=n1:ppn=2+n2`` and ``select=1:host=n1+1:vnode=n2[0]``."""
    request = "+".join(attributes.get(f"Resource_List.{name}", "") for name in ("nodes", "select", "host"))
    return re.findall(r"(?:^|\+|host=|vnode=)([A-Za-z][A-Za-z0-9_.-]{0,254})(?=$|[:+\[])", request)


def _owner(attributes: Mapping[str, str]) -> str:
    return attributes.get("Job_Owner", "").partition("@")[0]


def _own_names() -> Set[str]:
    import socket  # slow to import, and every scan imports this file

    return {socket.gethostname().lower(), socket.getfqdn().lower()}


def _is_privileged(server: str, settings: Mapping[str, str]) -> bool:
    if caller_is_root() and is_the_server(server, settings):
        return True
    user = caller_name()
    if user == "root" and not caller_is_root():
        return False
    return any(_admits(settings.get(role, "").split(","), user, _own_names()) for role in ("managers", "operators"))


def _admits(acl: Iterable[str], user: str, hosts: Iterable[str]) -> bool:
    """Any entry that denies the caller is taken to win, whatever its place."""
    matches = []
    for entry in map(str.strip, acl):
        name, _, pattern = entry.lstrip("+-").partition("@")
        if name == user and any(fnmatch.fnmatchcase(host, pattern.lower() or "*") for host in hosts):
            matches.append(not entry.startswith("-"))
    return bool(matches) and all(matches)
