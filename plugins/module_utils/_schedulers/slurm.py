"""Slurm, through squeue, sinfo and scontrol. Not their --json forms: those exit 0 when the controller is down."""

import os
import re
import time
from typing import Collection, Dict, List, Optional, Sequence, Set, Tuple

from .._errors import ReaperError
from .._judge.traces import Traces
from .._site_files import SiteFiles
from .._text import printable, shorten
from . import reasons, sacct, slurm_hooks
from .base import EndedRuns, HookOptions, Job, JobList, Node, Scheduler, caller_is_root, caller_name, short_name
from .commands import Commands

# Any other word, and new ones appear, is a live job's.
FINAL_STATES = frozenset(
    ("COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY")
)
_WAITING_STATES = frozenset(("PENDING", "REQUEUE_HOLD", "SPECIAL_EXIT"))
# squeue prints a flag in place of the state. These may cover a job that waits, or one that still has its nodes.
_WAITING_WITHOUT_NODES = frozenset(("RESV_DEL_HOLD", "REQUEUED", "REQUEUE_FED", "EXPEDITING"))
# Such a job has left all its nodes, or runs on a sibling cluster. Any other job without nodes may be anywhere.
_NOWHERE_WITHOUT_NODES = frozenset(("COMPLETING", "STAGE_OUT", "REVOKED"))
# No field here holds text that a user chose.
_JOB_FIELDS = (
    "JobID",
    "JobArrayID",
    "HetJobID",
    "State",
    "UserName",
    "UserID",
    "RestartCnt",
    "StartTime",
    "EndTime",
    "NodeList",
    "ReqNodes",
)
_NODE_FIELDS = ("NodeList", "NodeHost", "NodeAddr", "StateComplete", "PartitionName", "Features", "Reason")
_FIELD, _RECORD = "\x1f", "\x1e"  # a reason may hold "|" and newlines
_SLUID = r"s[0-9A-Z]{13}"
_CLOCK_SLACK = 5
_TIME_TO_POWER_UP = 20  # seconds; slurmctld sees to power saving every 10
_NO_SUCH_NODE = "reaper-checks-its-right-to-drain"
_ONLY_ADMINS = "only root and SlurmUser are known to see past it"
_CLOCK = "Configuration data as of"
# Without --local, squeue in a federation exits 0 if only a sibling cluster has answered.
# Without --array, a requeued array task is folded into its array's pending row, and loses its id.
_SQUEUE = ("squeue", "--noheader", "--all", "--local", "--array")

_SUFFIXES = {
    "*": "not_responding",
    "~": "powered_down",
    "#": "powering_up",
    "!": "power_down",
    "%": "powering_down",
    "$": "maintenance",
    "@": "reboot_requested",
    "^": "reboot_issued",
    "-": "planned",
}
_SYNONYMS = {"drained": "drain", "draining": "drain", "failing": "fail"}
_SILENT = frozenset(("not_responding", "powered_down", "powering_down", "powering_up", "reboot_issued", "future"))


class Slurm(Scheduler):
    name = "slurm"
    usual_epilogs = (f"{slurm_hooks.EPILOG_DIR}/50-reaper-epilog",)
    _downed: Sequence[str] = ()  # as ``nodes`` last read them
    traces = Traces(
        variables=("SLURM_JOB_ID", "SLURM_JOBID"),
        id_form=r"[1-9][0-9]{0,9}",
        daemon="slurmstepd",
        daemon_title=r"slurmstepd: \[([0-9A-Za-z]+)[.:]",
        cgroups=(
            r"/slurm(?:_[^/]+)?/uid_[0-9]+/job_([0-9]+)(?:/|$)",
            r"slurmstepd\.scope/job_([0-9]+)(?:/|$)",
            # A SLUID, or a form that no job list will know, which makes the process unknown.
            r"slurmstepd\.scope/(?!system(?:/|$))([^/]+)",
        ),
        cgroup_directories=("slurm*/uid_*/job_*", "*.slice/*slurmstepd.scope/*"),
        clients=("salloc", "srun", "sbatch", "sattach"),
        services=("slurmctld", "slurmd", "slurmdbd", "slurmrestd", "slurmscriptd", "sackd", "munged"),
        units=("slurmd", "slurmstepd"),
        run_variable="SLURM_RESTART_COUNT",
        launch_variable="SLURM_TASK_PID",
        cluster_variable="SLURM_CLUSTER_NAME",
        owner_variable="SLURM_JOB_UID",
        nodes_variables=("SLURM_JOB_NODELIST", "SLURM_NODELIST"),
        start_variable="SLURM_JOB_START_TIME",
        array_variables=("SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID"),
        leader_variable="SLURM_HET_JOB_ID",
        hook_variables=("SLURM_JOB_ID", "SLURM_JOB_SLUID"),
        ssh_variables=("SLURM_JOB_ID", "SLURM_CLUSTER_NAME", "SLURM_JOB_UID", "SLURM_RESTART_COUNT"),
    )

    hooks_may_wait = True
    has_launchers = True
    filters_by_user = True
    refusal_drains = True

    @classmethod
    def is_installed(cls, commands: Commands) -> bool:
        return commands.has("squeue")

    def config(self) -> Dict[str, str]:
        text = self._commands.run("scontrol", "show", "config")
        config = {key: value.strip() for key, value in re.findall(r"^(\S+) *= (.*)$", text, re.MULTILINE)}
        config[_CLOCK] = "".join(re.findall(f"^{_CLOCK} ([0-9]+)$", text, re.MULTILINE)[:1])
        missing = sorted({"ClusterName", "PrivateData", "SlurmUser", "SLURM_VERSION"} - set(config))
        if missing:
            raise ReaperError(f"scontrol show config does not give {', '.join(missing)}")
        return config

    def jobs(self) -> JobList:
        return self._jobs()

    def jobs_of(self, uid: int) -> JobList:
        return self._jobs(f"--user={uid}")

    def ended_runs(self, question: EndedRuns) -> JobList:
        now = time.time()  # any clock will do: the ages are turned back into the times that sacct gave
        return JobList(sacct.ended_runs(self._commands, question, now), caller_name(), True, clock=now)

    def _jobs(self, *filters: str) -> JobList:
        asked = time.monotonic()
        config = self.config()
        version = [int(part) for part in re.findall("[0-9]+", config["SLURM_VERSION"])[:2]]
        layout = ",".join(f"{field}:|" for field in _JOB_FIELDS)
        # Before 22.05, "all" leaves out stopped, signalling and resizing jobs, which the default listing has.
        selections = [(), ("--states=all",)] if version < [22, 5] else [("--states=all",)]
        listing = "".join(
            _whole(self._commands.run(*_SQUEUE, *each, *filters, "--Format", layout)) for each in selections
        )
        # Start times are by slurmctld's clock, so ages must be too. Its second may be nearly over.
        now = int(config[_CLOCK]) + 1 + time.monotonic() - asked if config[_CLOCK] else None
        jobs, id_form = parse_jobs(listing, now), "[0-9]+"
        sluids = self._sluids(filters) if version >= [25, 11] else None
        if sluids is not None:
            jobs, id_form = add_sluids(jobs, sluids), f"{id_form}|{_SLUID}"
        has_token = bool(os.environ.get("SLURM_JWT"))  # it may be any user's
        is_admin = caller_is_root() or (os.geteuid() != 0 and config["SlurmUser"].endswith(f"({os.geteuid()})"))
        sees_all = (is_admin and not has_token) or "jobs" not in config["PrivateData"].lower()
        because = "SLURM_JWT may name another user; unset it" if has_token else _ONLY_ADMINS
        return JobList(
            jobs,
            caller_name(),
            sees_all,
            hidden_because="" if sees_all else f"PrivateData=jobs is set, and {because}",
            sees_own=sees_all or not has_token,
            cluster=config["ClusterName"],
            id_form=id_form,
            clock=now,
        )

    def live_jobs_of(self, uids: Collection[int]) -> JobList:
        """One request, which the controller answers without going through the other users' jobs."""
        layout, users = ",".join(f"{field}:|" for field in _JOB_FIELDS), ",".join(map(str, sorted(uids)))
        text = self._commands.run(*_SQUEUE, "--user", users, "--Format", f"{layout}{_FIELD},WorkDir:{_RECORD}")
        parts = re.split(f"{_FIELD}([^{_RECORD}]*){_RECORD}", text)  # a directory's name may hold "|" and newlines
        has_token = bool(os.environ.get("SLURM_JWT"))
        jobs, because = parse_jobs("".join(parts[::2]), None), "SLURM_JWT is set" * has_token
        return JobList(jobs, caller_name(), not has_token, because, directories=parts[1::2])

    def _sluids(self, filters: Sequence[str]) -> Optional[str]:
        """Return None from a client that is older than slurmctld. Processes in a SLUID's cgroup are then unknown."""
        try:
            return self._commands.run(*_SQUEUE, "--states=all", *filters, "-o", "%A|%s|")
        except ReaperError as error:
            if "Invalid job format specification" not in str(error):
                raise
            return None

    def nodes(self) -> List[Node]:
        nodes = self._nodes_in_partitions()
        listed = {node.name for node in nodes}
        records = self._commands.run("scontrol", "--all", "--local", "show", "nodes")
        nodes += [node for node in parse_nodes_in_no_partition(records) if node.name not in listed]
        restarted = _restarted_since_their_reason(records)
        downed = [node for node in nodes if _is_down_by_itself(node, node.name in restarted)]
        self._downed = [node.name for node in downed]
        # Slurm drops the drain of a node that outlasts ResumeTimeout. It is still we who keep it out.
        ours = {node.name for node in downed if reasons.cause_of(node.reason)}
        return [node._replace(drained=True) if node.name in ours else node for node in nodes]

    def _nodes_in_partitions(self) -> List[Node]:
        try:
            return self._nodes(_NODE_FIELDS)
        except ReaperError as error:
            if "StateComplete" not in str(error):
                raise
        return self._nodes([field.replace("StateComplete", "StateLong") for field in _NODE_FIELDS])  # before 21.08

    def _nodes(self, fields: Sequence[str]) -> List[Node]:
        layout = ",".join(f"{field}:{_FIELD}" for field in fields) + _RECORD
        return parse_nodes(self._commands.run("sinfo", "--noheader", "--all", "--local", "--Node", "--Format", layout))

    def drain(self, names: Sequence[str], reason: str) -> None:
        self._commands.run("scontrol", "update", "NodeName=" + ",".join(names), "State=DRAIN", f"Reason={reason}")

    def undrain(self, names: Sequence[str], note: str) -> None:
        # RESUME also clears DOWN and cancels a pending reboot. It is only for a DOWN that no person has set.
        for state, is_downed in (("UNDRAIN", False), ("RESUME", True)):
            chosen = [name for name in names if (name in self._downed) == is_downed]
            if chosen:
                self._commands.run("scontrol", "update", "NodeName=" + ",".join(chosen), f"State={state}")

    @classmethod
    def check_reboot_command(cls, command: Sequence[str]) -> None:
        if command:
            raise ReaperError("reaper_reboot_command is for PBS; Slurm runs the RebootProgram of slurm.conf")

    def check_reboot(self, command: Sequence[str]) -> None:
        super().check_reboot(command)
        if self.config().get("RebootProgram") == "(null)":
            raise ReaperError("slurm.conf has no RebootProgram; add one, or unset reaper_reboot")

    def reboot(self, name: str, command: Sequence[str]) -> None:
        # With ASAP or a nextstate, Slurm would lift the drain before anything has checked the node.
        self._commands.run("scontrol", "reboot", name)

    def power_up(self, nodes: Sequence[Node]) -> None:
        """Slurm 22.05 erases a node's reason when the power-up begins, so this waits, and writes it again."""
        waiting, deadline = {node.name: node.reason for node in nodes}, time.monotonic() + _TIME_TO_POWER_UP
        self._commands.run("scontrol", "update", "NodeName=" + ",".join(waiting), "State=POWER_UP")
        while waiting and time.monotonic() < deadline:
            time.sleep(1)
            for node in self.nodes():
                if node.name in waiting and "powered_down" not in node.states:
                    reason = waiting.pop(node.name)
                    if node.drained and not node.reason:
                        self.drain([node.name], reason)

    def why_cannot_drain(self) -> str:
        if caller_is_root():
            return ""
        try:  # slurmctld checks the caller's right before it looks for the node
            self._commands.run("scontrol", "update", f"NodeName={_NO_SUCH_NODE}", "State=UNDRAIN")
        except ReaperError as error:
            if re.search("Invalid user id|Access/permission denied", str(error)):
                return f"{caller_name()} is not root, SlurmUser or a Slurm administrator"
        return ""

    @classmethod
    def shows_every_job(cls) -> bool:
        """Only a flag in slurm.conf itself counts, and none in an Include."""
        try:
            with open(os.environ.get("SLURM_CONF", "/etc/slurm/slurm.conf"), encoding="latin-1") as file:
                flags = "".join(re.findall(r"(?im)^\s*PrologFlags\s*=\s*([\w,]*)", file.read())[-1:]).lower()
        except OSError:
            return False
        return "contain" in flags

    def is_starting(self, job: str) -> bool:
        """Without PrologFlags=Alloc, a node's prolog runs at the job's first step there, which may be hours in."""
        if "alloc" in self.config().get("PrologFlags", "").lower():
            return True
        listing = self._commands.run(*_SQUEUE, "--jobs", job, "--Format", "BatchFlag:|,BatchHost:|")
        return ["1", self.local_node()] in _rows(listing, 2)

    @classmethod
    def local_names(cls) -> List[str]:
        return [*super().local_names(), short_name(os.environ.get("SLURMD_NODENAME", ""))]

    def local_node(self) -> str:
        return os.environ.get("SLURMD_NODENAME") or super().local_node()

    def manage_hooks(self, files: SiteFiles, options: HookOptions) -> List[str]:
        return slurm_hooks.manage(self.config(), files, options)


def parse_jobs(listing: str, now: Optional[float]) -> List[Job]:
    jobs = []
    # The pending tasks of an array share one id, and differ only in their names.
    names: Dict[Tuple[str, ...], List[str]] = {}
    for job_id, alias, *rest in _rows(listing, len(_JOB_FIELDS)):
        names.setdefault((job_id, *rest), []).append(alias)
    for fields, aliases in names.items():
        job_id, group, state, user, uid, restarts, start, end, nodes, asks_for = fields
        if not (job_id.isdigit() and re.fullmatch("-?[0-9]+", uid) and restarts.isdigit() and state):
            raise _unexpected("|".join(fields))
        ended = state in FINAL_STATES
        waiting = state in _WAITING_STATES or (state in _WAITING_WITHOUT_NODES and not nodes)
        jobs.append(
            Job(
                id=job_id,
                state=printable(state),
                ended=ended,
                user=printable(user),
                uid=int(uid) % 2**32,  # some versions print it as a signed number
                nodes="" if waiting else nodes or ("" if state in _NOWHERE_WITHOUT_NODES else None),
                waiting=waiting,
                restarts=int(restarts),
                age=None if waiting else _since(start, now),
                ended_ago=_since(end, now) if ended or state == "COMPLETING" else None,
                aliases=[alias for alias in dict.fromkeys(aliases) if alias != job_id and "[" not in alias],
                group=group if group.isdigit() and group != "0" else "",
                asks_for=asks_for if waiting else "",
            )
        )
    return jobs


def add_sluids(jobs: List[Job], listing: str) -> List[Job]:
    sluids: Dict[str, List[str]] = {}
    for job_id, sluid in _rows(listing, 2):
        if re.fullmatch(_SLUID, sluid):
            sluids.setdefault(job_id, []).append(sluid)
    # Without its SLUID, a running job's cgroup would look like that of a purged job.
    if any(not (job.ended or job.nodes == "" or job.id in sluids) for job in jobs):
        raise ReaperError("squeue gave no SLUID for a running job")
    return [job._replace(aliases=[*job.aliases, *dict.fromkeys(sluids.get(job.id, ()))]) for job in jobs]


def parse_nodes(listing: str) -> List[Node]:
    *records, rest = listing.split(_RECORD + "\n")
    if rest.strip():
        raise ReaperError(f"sinfo's output is cut off or unexpected: {shorten(printable(rest), 100)}")
    nodes: Dict[str, Node] = {}
    for record in records:
        fields = record.split(_FIELD, len(_NODE_FIELDS) - 1)
        if len(fields) != len(_NODE_FIELDS):
            raise ReaperError(f"sinfo printed an unexpected line: {shorten(printable(record), 100)}")
        name, hostname, address, state, partition, features, reason = (field.strip(" " + _FIELD) for field in fields)
        if name not in nodes:  # it is repeated for each of its partitions
            nodes[name] = _node(name, hostname, address, state, features, reason)
        nodes[name] = nodes[name]._replace(partitions=[*nodes[name].partitions, partition.rstrip("*")])
    return list(nodes.values())


def parse_nodes_in_no_partition(listing: str) -> List[Node]:
    """Read ``scontrol show nodes`` for those that sinfo leaves out."""
    nodes = []
    for record in ("\n" + listing).split("\nNodeName=")[1:]:
        if "\n   Partitions=" in record:
            continue
        name = record.partition(" ")[0]
        fields = dict(reversed(re.findall(r" (NodeHostName|NodeAddr|State|AvailableFeatures)=(\S+)", record)))
        if "State" not in fields or not record.endswith("\n"):
            raise ReaperError(f"scontrol's record of the node {shorten(printable(name), 60)} is cut off or unexpected")
        # Who set the reason, and when, follows its first line. Its other lines are indented.
        reason = re.search(r"\n   Reason=(.*?)(?: \[[^\s\[]+@[^\s\]]+\])?$((?:\n {10}.*)*)", record, re.MULTILINE)
        text = "".join(reason.groups()).replace("\n" + " " * 10, "\n") if reason else ""
        hostname, address = fields.get("NodeHostName", name), fields.get("NodeAddr", name)
        nodes.append(_node(name, hostname, address, fields["State"], fields.get("AvailableFeatures", ""), text))
    return nodes


def _node(name: str, hostname: str, address: str, state: str, features: str, reason: str) -> Node:
    states = _states(state)
    return Node(
        name=name,
        hostname=hostname,
        address=address,
        states=states,
        reason="" if reason == "none" else printable(reason),
        drained="drain" in states,
        down="down" in states or "fail" in states,
        responding=not _SILENT.intersection(states),
        features=[] if features in ("", "(null)") else features.split(","),
    )


def _restarted_since_their_reason(listing: str) -> Set[str]:
    names = set()
    for record in ("\n" + listing).split("\nNodeName=")[1:]:
        times = re.search(r" SlurmdStartTime=([0-9]+)\b.*?\n   Reason=[^\n]*@([0-9]+)\]\n", record, re.DOTALL)
        if times and int(times.group(1)) > int(times.group(2)):
            names.add(record.partition(" ")[0])
    return names


def _is_down_by_itself(node: Node, has_restarted: bool) -> bool:
    """Slurm downs a node that is silent, slow to boot or unexpectedly rebooted, and does not always append why.

    A person's DOWN replaces the reason, except that ``scontrol reboot nextstate=DOWN`` appends "reboot complete".
    """
    if "down" not in node.states or {"reboot_requested", "reboot_issued"}.intersection(node.states):
        return False
    says_why = bool(re.search(" : (Not responding|reboot timed out|ResumeTimeout reached)$", node.reason))
    is_a_persons = reasons.is_a_persons(node.reason) or " : reboot complete" in node.reason
    return not is_a_persons and (says_why or has_restarted)


def _states(text: str) -> List[str]:
    words = [_SYNONYMS.get(word, word) for word in re.findall("[a-z_]+", text.lower())]
    return words + [state for suffix, state in _SUFFIXES.items() if suffix in text and state not in words]


def _whole(listing: str) -> str:
    if listing and not listing.endswith("\n"):
        raise ReaperError("squeue's output is cut off")
    return listing


def _rows(listing: str, width: int) -> List[List[str]]:
    rows = []
    for line in _whole(listing).splitlines():
        *fields, rest = (field.strip() for field in line.split("|"))
        if len(fields) != width or rest:
            raise _unexpected(line)
        rows.append(fields)
    return rows


def _unexpected(line: str) -> ReaperError:
    return ReaperError(f"squeue printed an unexpected line: {shorten(printable(line), 100)}")


def _since(timestamp: str, now: Optional[float]) -> Optional[float]:
    """A time in the future means that slurmctld's clock has been set back, so the age is not known."""
    if now is None or not timestamp.isdigit() or int(timestamp) > now + _CLOCK_SLACK:
        return None
    return max(now - int(timestamp), 0)
