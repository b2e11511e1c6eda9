"""The ``reaper_`` variables. docs/variables.md, and the roles' defaults and argument specs, are made from this file."""

import difflib
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, NamedTuple, Optional, get_type_hints

from ...module_utils._errors import ReaperError
from ...module_utils._judge.overrule import VETOES
from ...module_utils._judge.traces import ANY_ID
from ...module_utils._policy import KINDS, SCRATCH, VARIABLE_NAME, Policy
from ...module_utils._schedulers.known import NAMES, NONE
from . import values as v

PREFIX = "reaper_"
STAGES = ("scan", "judge", "kill", "drain", "report")
DRAIN_CAUSES = ("survivors", "kill_failed", "unreachable", "scan_failed", "gpu_held")
# Set by the inventory plugins and the roles, passed on by an AWX workflow, or meant for the role awx.
OTHER_VARIABLES = ("node_name", "run", "step", "answer", "suspects", "report", "summary", "awx")


class About(NamedTuple):
    parse: v.Parser
    meaning: str
    shown_default: str = ""  # for the docs, where the value alone would not tell
    per_host: bool = False
    until: str = "scan"  # the last stage at which it can still be given
    is_secret: bool = False
    section: str = ""  # starts a new section of the docs


def _causes(value: object) -> tuple[str, ...]:
    return tuple(cause for cause in v.words(v.one_of(*DRAIN_CAUSES, "none"))(value) if cause != "none")


def _kinds(value: object) -> tuple[str, ...]:
    named = v.words(v.one_of(*KINDS, "all", "none"))(value)
    return tuple(kind for kind in KINDS if kind in named or "all" in named)


def _vetoes(value: object) -> tuple[str, ...]:
    """``-e`` splits at spaces, so the names have underscores. Those in a report have spaces, and serve too."""
    items = value if isinstance(value, (list, tuple)) else [value]
    joined = [re.sub("(in|shared)[ -](use|server)", r"\1_\2", v.text(each).lower()) for each in items]
    names = v.one_of(*(each.replace(" ", "_") for each in VETOES), "none")
    named = [name for each in joined for name in v.words(names)(each)]
    return tuple(each for each in VETOES if each.replace(" ", "_") in named)


_POLICY = Policy()
_job_ids = v.words(v.shaped(f"(?=.{{1,200}}$){ANY_ID}", "a job's id"))
Words = tuple[str, ...]


class Settings(NamedTuple):
    """One host's values."""

    mode: Annotated[
        Optional[str],
        About(
            v.one_of("audit", "cleanup"),
            "What the role `sweep` does: `audit` or `cleanup`. "
            "In any play, a host with `audit` gets no signal and is neither drained nor returned.",
            "`audit`",
            per_host=True,
            until="drain",
            section="The run",
        ),
    ] = None
    scheduler: Annotated[
        Optional[str],
        About(
            v.one_of(*NAMES, NONE),
            f"{', '.join(f'`{name}`' for name in NAMES)}, or `none`: "
            "the jobs in `reaper_job_ids` are then treated as ended, and nothing is drained.",
            "from the inventory, else detected",
            section="The scheduler",
        ),
    ] = None
    scheduler_host: Annotated[
        str,
        About(
            v.host,
            "Where the scheduler's commands run.",
            "from the inventory, else the controller",
        ),
    ] = "localhost"
    scheduler_path: Annotated[
        Words,
        About(
            v.words(v.absolute_path), "Directories to search for those commands, before `PATH` and the usual places."
        ),
    ] = ()
    scheduler_become: Annotated[
        Optional[bool],
        About(
            v.boolean, "Whether to become root for those commands.", "as `reaper_become`, but false on the controller"
        ),
    ] = None
    scheduler_timeout: Annotated[float, About(v.timeout, "The longest wait for each of those commands.")] = 60
    limit: Annotated[
        str,
        About(
            v.hostlist,
            "Only these hosts, as a hostlist such as the summary prints: `n[01-04],gpu7`. Give it with `-e`.",
            "all",
            section="Narrowing a run",
        ),
    ] = ""
    job_ids: Annotated[
        Words,
        About(
            _job_ids,
            "Only these jobs. A live one stops the run. Quote an array task in YAML, which reads 18_1 as 181.",
            "all",
        ),
    ] = ()
    users: Annotated[
        Words,
        About(
            v.names(v.shaped(r"[\w.@$\\ -]+", "a user's name or uid")),
            "Only these owners, by name or uid. All their processes are listed, live ones too. "
            "Write a name with a space as an item of a list, or in quotes.",
            "all",
            per_host=True,
            until="kill",
        ),
    ] = ()
    match: Annotated[
        str,
        About(
            v.pattern,
            "Only processes in whose command line this regular expression is found.",
            "all",
            per_host=True,
            until="kill",
        ),
    ] = ""
    only_approved: Annotated[
        bool,
        About(
            v.boolean, "Only the jobs in `reaper_summary.jobs`, which an audit earlier in an AWX workflow published."
        ),
    ] = False
    tag_variables: Annotated[
        Words,
        About(
            v.words(v.shaped(VARIABLE_NAME, "the name of a variable")),
            "Variables that name a job. They add to the scheduler's own; with `none` they replace every scheduler's.",
            "the scheduler's",
            per_host=True,
            section="Verdicts",
        ),
    ] = ()
    spare: Annotated[
        Words,
        About(
            v.lines(v.jmespath),
            "JMESPath expressions over a process record. A match is spared, with its children. "
            "An item may also be `{rule: EXPRESSION, until: DATE, reason: TEXT}`. "
            "Those that a later stage gives are added to the earlier ones.",
            per_host=True,
            until="kill",
        ),
    ] = ()
    min_uid: Annotated[int, About(v.count, "Lower uids, and 65534, are never killed.", per_host=True)] = _POLICY.min_uid
    kill_strays: Annotated[bool, About(v.boolean, "Kill strays too.", per_host=True, until="kill")] = False
    overrule: Annotated[
        Words,
        About(
            _vetoes,
            "[Vetoes that do not count](remaining.md#ending-a-spared-service), out of `in_use`, `shared_server` and "
            "`login`. It needs `reaper_job_ids` or `reaper_overrule_after`. The hooks never overrule.",
        ),
    ] = ()
    overrule_after: Annotated[
        Optional[float], About(v.timeout, "Overrule only for jobs that are known to have ended so long ago.", "none")
    ] = None
    stop_root_containers: Annotated[
        bool, About(v.boolean, "Also stop an ended job's containers that run as root.", per_host=True, until="judge")
    ] = _POLICY.stop_root_containers
    kill_by_allocation: Annotated[
        bool,
        About(
            v.boolean,
            "Kill what began during an ended job, from that job's side, though it has no job variables. If false, such "
            "a process is a stray.",
            per_host=True,
        ),
    ] = _POLICY.kill_by_allocation
    stray_min_age: Annotated[
        float,
        About(
            v.seconds,
            "A younger process is no stray. One that came from a compute node is reported at once, but not killed.",
            per_host=True,
        ),
    ] = _POLICY.stray_min_age
    clock_margin: Annotated[
        float,
        About(v.seconds, "By how much a process must be older than a job's run to count as older.", per_host=True),
    ] = _POLICY.clock_margin
    shared_servers: Annotated[
        Words,
        About(
            v.lines(v.pattern),
            "Regular expressions over the command lines of servers that later jobs reuse.",
            "tmux, screen, ssh-agent and others",
            per_host=True,
            until="kill",
        ),
    ] = tuple(_POLICY.shared_servers)
    gpu_devices: Annotated[
        Words, About(v.words(v.shaped("/.*", "an absolute path")), "Glob patterns of GPU device files.", per_host=True)
    ] = tuple(_POLICY.gpu_devices)
    stuck_after: Annotated[
        float, About(v.seconds, "A job that has been completing for longer is reported as stuck.")
    ] = 600
    grace: Annotated[
        float,
        About(
            v.seconds,
            "The longest wait from SIGTERM to SIGKILL.",
            per_host=True,
            until="kill",
            section="Killing and draining",
        ),
    ] = _POLICY.grace
    settle: Annotated[
        float,
        About(
            v.seconds,
            "The longest wait after SIGKILL before a process counts as a survivor.",
            per_host=True,
            until="kill",
        ),
    ] = _POLICY.settle
    drain_on: Annotated[
        Words,
        About(
            _causes,
            "What drains a node. It may also hold `unreachable`, `scan_failed` and `gpu_held`, or be empty or `none`.",
            per_host=True,
            until="drain",
        ),
    ] = ("survivors", "kill_failed")
    max_drains: Annotated[
        str,
        About(
            v.cap,
            "How many nodes the sweeps and the hooks may have drained in all: "
            "a number, or a share of the cluster, which comes to at least 2.",
            until="drain",
        ),
    ] = "10%"
    return_kill_task_failed: Annotated[
        bool, About(v.boolean, 'Also return clean nodes that Slurm drained with "Kill task failed".', until="drain")
    ] = False
    return_check: Annotated[
        str,
        About(
            v.text,
            "A shell command that must pass on a node, as root, before the node is returned.",
            per_host=True,
            until="drain",
        ),
    ] = ""
    return_check_timeout: Annotated[
        float, About(v.timeout, "A return check that takes longer is killed, and fails.", per_host=True, until="drain")
    ] = 120
    reboot: Annotated[
        bool,
        About(
            v.boolean,
            "Reboot a node that was drained for survivors, once its jobs have ended. At most once a day.",
            per_host=True,
            until="drain",
        ),
    ] = False
    reboot_after: Annotated[
        float,
        About(
            v.seconds, "How long after their first SIGKILL survivors lead to a reboot.", per_host=True, until="drain"
        ),
    ] = 1800
    reboot_command: Annotated[
        str,
        About(
            v.command,
            "On PBS, the command that reboots a node. It runs on the scheduler's host, with no shell, "
            "and with the node's name in place of `{node}`.",
            until="drain",
        ),
    ] = ""
    remove_residue: Annotated[
        Words,
        About(
            _kinds,
            "The kinds of [residue](residue.md) to remove: `shm`, `sysv`, `scratch`, `cgroups`, or `all`.",
            per_host=True,
            until="judge",
            section="Residue",
        ),
    ] = ()
    scratch_dirs: Annotated[
        Words,
        About(
            v.words(v.scratch_template),
            "Templates of the local paths that belong to a job, such as `/scratch/{job}` or `/local/{user}/{job}`.",
            per_host=True,
        ),
    ] = ()
    keep_residue: Annotated[
        Words,
        About(
            v.lines(v.residue_rule),
            "JMESPath expressions over a residue record. A match stays. An item may have `until` and `reason` too. "
            "Those that a later stage gives are added to the earlier ones.",
            per_host=True,
            until="kill",
        ),
    ] = ()
    residue_min_age: Annotated[
        float, About(v.seconds, "Residue that was changed more recently stays.", per_host=True, until="kill")
    ] = _POLICY.residue_min_age
    residue_timeout: Annotated[
        float,
        About(
            v.timeout, "A node's time for looking into its trees, and again for removing.", per_host=True, until="kill"
        ),
    ] = _POLICY.residue_timeout
    become: Annotated[
        bool,
        About(
            v.boolean,
            "False: an ordinary user's run, on their own processes, with no drains.",
            section="Reaching the nodes",
        ),
    ] = True
    fanout: Annotated[str, About(v.one_of("ansible", "clustershell"), "`ansible` or `clustershell`.")] = "ansible"
    topology: Annotated[str, About(v.text, "A ClusterShell `topology.conf`, for tree mode.")] = ""
    window: Annotated[
        int,
        About(v.window, "How many nodes ClusterShell contacts at once, from the controller or from each gateway."),
    ] = 64
    node_timeout: Annotated[
        float,
        About(
            v.timeout, "The longest wait for a node's answer, on top of the grace and the settle time.", until="kill"
        ),
    ] = 60
    read_timeout: Annotated[
        float, About(v.timeout, "The longest wait for reads of `/proc` that block.", per_host=True, until="kill")
    ] = _POLICY.read_timeout
    report_dir: Annotated[
        str,
        About(
            v.text,
            "Receives `report.json`, `report.html` and `reaper.prom`, on the controller. "
            "The playbook `history` writes its own files there.",
            until="report",
            section="Reports",
        ),
    ] = ""
    history: Annotated[
        str,
        About(
            v.history_file,
            "The SQLite file in which `cleanup` records what was done, or `none`.",
            "`hpcops-reaper/history.db` in the XDG state directory",
            section="History and notices",
        ),
    ] = ""
    history_host: Annotated[
        str, About(v.host, "Where that file is. It belongs to the user who logs in there.", "the controller")
    ] = "localhost"
    history_days: Annotated[int, About(v.days, "Older events are forgotten.")] = 400
    notify: Annotated[
        Words,
        About(v.urls(), "Apprise URLs that are told when a person is needed, and when that ends.", is_secret=True),
    ] = ()
    notify_owners: Annotated[
        Words,
        About(
            v.urls("{user}"),
            "Apprise URLs with `{user}` in them. Each user is told what was removed, at most once a day.",
            is_secret=True,
        ),
    ] = ()
    notify_timeout: Annotated[float, About(v.timeout, "The longest wait for all of a run's notices.")] = 30
    hooks: Annotated[
        Optional[str],
        About(
            v.one_of("present", "report", "absent"),
            "With `report` the hooks only log what they would do, until you set `present`. "
            "`absent` removes all that `setup` installed.",
            "`present`",
            per_host=True,
            section="The `setup` playbook",
        ),
    ] = None
    image_root: Annotated[
        str,
        About(
            v.absolute_path,
            "For nodes that boot from an image: its top directory on the scheduler's host. "
            "`setup` writes there, and does not contact the nodes.",
            per_host=True,
        ),
    ] = ""
    epilog_dir: Annotated[
        str,
        About(
            v.absolute_path,
            "Where the epilog goes. Unless this is set, it stays where it is.",
            "the scheduler's usual place",
            per_host=True,
        ),
    ] = ""
    prolog_dir: Annotated[
        str,
        About(
            v.absolute_path,
            "Where the prolog check goes.",
            "`prolog.d` beside Slurm's epilog directory; on PBS, with the epilog",
            per_host=True,
        ),
    ] = ""
    epilog_timeout: Annotated[
        float, About(v.timeout, "The time budget of each hook. It is cut to fit Slurm's own timeouts.", per_host=True)
    ] = 180
    ssh_tagging: Annotated[
        Optional[bool],
        About(
            v.boolean,
            "Make ssh pass the job's id along. Unless this is set, a node that has ssh tagging keeps it.",
            "`false`",
            per_host=True,
        ),
    ] = None
    since: Annotated[
        str,
        About(
            v.moment,
            "Only events since so long ago (`12h`, `30d`), or since a date (`2026-03-01`, `2026-03-01 14:30`) in UTC.",
            section="The `history` playbook",
        ),
    ] = "7d"
    until: Annotated[str, About(v.moment, "The same for the end. A date alone includes that day.", "now")] = ""
    pids: Annotated[
        Words,
        About(v.words(v.shaped("[1-9][0-9]{0,8}", "a pid")), "Only these pids. A sweep refuses this.", "all"),
    ] = ()

    @property
    def keeps_history(self) -> bool:
        return self.history != "none"

    @property
    def may_change_nodes(self) -> bool:
        return self.mode != "audit"

    @property
    def may_drain(self) -> bool:
        return self.may_change_nodes and self.become and bool(self.drain_on)

    @property
    def is_narrowed(self) -> bool:
        return bool(self.job_ids or self.users or self.match or self.only_approved)


ABOUT: dict[str, About] = {
    name: hint.__metadata__[0] for name, hint in get_type_hints(Settings, include_extras=True).items()
}


def parse(variables: Mapping[str, object]) -> Settings:
    """``variables`` holds those with the prefix."""
    settings = Settings(**parse_each(variables))
    if settings.remove_residue == (SCRATCH,) and not settings.scratch_dirs:
        raise ReaperError("reaper_remove_residue is scratch, so reaper_scratch_dirs must say where that is")
    if settings.scheduler == NONE and not settings.job_ids:
        raise ReaperError("reaper_scheduler is none, so reaper_job_ids must name the jobs that have ended")
    if settings.overrule and not (settings.job_ids or settings.overrule_after):
        raise ReaperError("reaper_overrule can break live jobs; narrow it with reaper_job_ids or reaper_overrule_after")
    if settings.overrule_after and not settings.overrule:
        raise ReaperError("reaper_overrule_after is set, so reaper_overrule must name the vetoes that do not count")
    if settings.pids:
        raise ReaperError("reaper_pids narrows only the playbook history; narrow a sweep by job, user or reaper_match")
    if (settings.notify or settings.notify_owners) and not settings.keeps_history:
        raise ReaperError("reaper_history is none, but notices need the history to remember who was told what")
    return settings


def parse_each(variables: Mapping[str, object]) -> dict[str, Any]:
    """Return the values by their fields in Settings. A blank, as an unanswered survey question gives, is left out."""
    parsed: dict[str, object] = {}
    for variable, value in variables.items():
        name = field_of(variable)
        if isinstance(value, str) and not value.strip():
            value = [] if name == "drain_on" else None  # noqa: PLW2901
        if value is not None:
            try:
                parsed[name] = ABOUT[name].parse(value)
            except ReaperError as error:
                raise ReaperError(f"{variable}: {error}") from None
    return parsed


def field_of(variable: str) -> str:
    name = variable.removeprefix(PREFIX)
    if name not in ABOUT:
        close = difflib.get_close_matches(name.lower(), ABOUT, 1)
        hint = f"did you mean {PREFIX}{close[0]}?" if close else "see docs/variables.md"
        raise ReaperError(f"{variable} is not a variable of hpcops.reaper; {hint}")
    return name


def among(variables: Iterable[str]) -> list[str]:
    """Return the names that are settings, or look like one."""
    return [
        str(each) for each in variables if each.startswith(PREFIX) and each.removeprefix(PREFIX) not in OTHER_VARIABLES
    ]


def check_agreement(by_host: Mapping[str, Settings]) -> None:
    (reference, first), *others = {settings: host for host, settings in reversed(list(by_host.items()))}.items()
    for settings, host in others:
        for name, ours, theirs in zip(Settings._fields, settings, reference):
            if ours != theirs and not ABOUT[name].per_host:
                raise ReaperError(
                    f"{PREFIX}{name} is {ours!r} on {host} and {theirs!r} on {first}, "
                    "but a run has one value of it; use --limit"
                )


def approved_jobs(summary: object) -> Words:
    if not isinstance(summary, Mapping) or "jobs" not in summary:
        raise ReaperError("reaper_only_approved is set, but no audit has passed on a reaper_summary")
    return _job_ids(summary["jobs"])
