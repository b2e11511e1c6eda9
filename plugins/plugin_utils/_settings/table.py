"""The ``reaper_`` variables. The roles' argument specs and docs/variables.md are generated from this table."""

from __future__ import annotations

import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...module_utils._errors import ReaperError
from ...module_utils._policy import VARIABLE_NAME, Policy
from ...module_utils._schedulers.dialects import ANY_ID
from . import values as v

PREFIX = "reaper_"
DRAIN_CAUSES = ("survivors", "kill_failed", "unreachable", "scan_failed")
# Set by the inventory plugins and the roles, or passed on by an AWX workflow.
OTHER_VARIABLES = ("node_name", "run", "step", "answer", "suspects", "report", "summary")

Settings = dict[str, Any]


@dataclass(frozen=True)
class Setting:
    name: str
    parse: v.Parser
    default: Any
    meaning: str
    shown_default: str = ""  # for the docs, where the value alone would not tell
    per_host: bool = False


def _causes(value: Any) -> list[str]:
    causes: list[str] = v.words(v.one_of(*DRAIN_CAUSES, "none"))(value)
    return [cause for cause in causes if cause != "none"]


_POLICY = Policy()
_job_ids = v.words(v.shaped(f"(?=.{{1,200}}$){ANY_ID}", "a job's id"))
_absolute_path = v.shaped(r"/[^\n\0*?\[]*", "an absolute path")

SECTIONS: dict[str, list[Setting]] = {
    "The scheduler": [
        Setting(
            "scheduler",
            v.one_of("slurm", "torque", "openpbs", "none"),
            None,
            "`slurm`, `torque`, `openpbs`, or `none`: "
            "the jobs in `reaper_job_ids` are taken as ended, and nothing is drained.",
            "from the inventory, else detected",
        ),
        Setting(
            "scheduler_host",
            v.shaped(r"\w[\w.@:-]*", "a host's name"),
            "localhost",
            "Where the scheduler's commands run.",
            "from the inventory, else the controller",
        ),
        Setting(
            "scheduler_path",
            v.words(_absolute_path),
            [],
            "Directories to search for those commands, before `PATH` and the usual places.",
        ),
        Setting(
            "scheduler_become",
            v.boolean,
            None,
            "Whether to become root for those commands.",
            "as `reaper_become`, but false on the controller",
        ),
        Setting("scheduler_timeout", v.timeout, 60, "The longest wait for each of those commands."),
    ],
    "Narrowing a run": [
        Setting(
            "job_ids",
            _job_ids,
            [],
            "Only these jobs. A live one stops the run. Quote an array task in YAML, which reads 18_1 as 181.",
            "all",
        ),
        Setting(
            "users",
            v.words(v.shaped(r"[\w.@$\\-]+", "a user's name or uid")),
            [],
            "Only these owners, by name or uid. All their processes are listed, live ones too.",
            "all",
        ),
        Setting(
            "match", v.pattern, "", "Only processes in whose command line this regular expression is found.", "all"
        ),
        Setting(
            "only_approved",
            v.boolean,
            False,
            "Only the jobs in `reaper_summary.jobs`, which an audit earlier in an AWX workflow published.",
        ),
    ],
    "Verdicts": [
        Setting(
            "tag_variables",
            v.words(v.shaped(VARIABLE_NAME, "the name of a variable")),
            [],
            "Variables that name a job. They add to the scheduler's own; with `none` they replace Slurm's and PBS's.",
            "the scheduler's",
            per_host=True,
        ),
        Setting(
            "spare",
            v.lines(v.jmespath),
            [],
            "JMESPath expressions over a process record. A match is spared, with its children.",
            per_host=True,
        ),
        Setting("min_uid", v.count, _POLICY.min_uid, "Lower uids, and 65534, are never killed.", per_host=True),
        Setting("kill_strays", v.boolean, False, "Kill strays too.", per_host=True),
        Setting("stray_min_age", v.seconds, _POLICY.stray_min_age, "A younger process is no stray.", per_host=True),
        Setting(
            "clock_margin",
            v.seconds,
            _POLICY.clock_margin,
            "By how much a process must be older than a job's run to count as older.",
            per_host=True,
        ),
        Setting(
            "shared_servers",
            v.lines(v.pattern),
            list(_POLICY.shared_servers),
            "Regular expressions over the command lines of servers that later jobs reuse.",
            "tmux, screen, ssh-agent and others",
            per_host=True,
        ),
        Setting(
            "gpu_devices",
            v.words(v.shaped("/.*", "an absolute path")),
            list(_POLICY.gpu_devices),
            "Glob patterns of GPU device files.",
            per_host=True,
        ),
        Setting("stuck_after", v.seconds, 600, "A job that has been completing for longer is reported as stuck."),
    ],
    "Killing and draining": [
        Setting("grace", v.seconds, _POLICY.grace, "The longest wait from SIGTERM to SIGKILL.", per_host=True),
        Setting(
            "settle",
            v.seconds,
            _POLICY.settle,
            "The longest wait after SIGKILL before a process counts as a survivor.",
            per_host=True,
        ),
        Setting(
            "drain_on",
            _causes,
            ["survivors", "kill_failed"],
            "What drains a node. It may also hold `unreachable` and `scan_failed`, or be empty or `none`.",
            per_host=True,
        ),
        Setting(
            "max_drains",
            v.cap,
            "10%",
            "How many nodes may have a `reaper:` drain in all: "
            "a number, or a share of the cluster, which comes to at least 2.",
        ),
        Setting(
            "return_kill_task_failed",
            v.boolean,
            False,
            'Also return clean nodes that Slurm drained with "Kill task failed".',
        ),
    ],
    "Reaching the nodes": [
        Setting("become", v.boolean, True, "False: an ordinary user's run, on their own processes, with no drains."),
        Setting("fanout", v.one_of("ansible", "clustershell"), "ansible", "`ansible` or `clustershell`."),
        Setting("topology", v.text, "", "A ClusterShell `topology.conf`, for tree mode."),
        Setting(
            "window",
            v.shaped("[1-9][0-9]{0,3}", "a number from 1 to 9999"),
            "64",
            "How many nodes ClusterShell contacts at once, from the controller or from each gateway.",
        ),
        Setting(
            "node_timeout",
            v.timeout,
            60,
            "The longest wait for a node's answer, on top of the grace and the settle time.",
        ),
        Setting(
            "read_timeout",
            v.timeout,
            _POLICY.read_timeout,
            "The longest wait for reads of `/proc` that block.",
            per_host=True,
        ),
    ],
    "Reports": [
        Setting(
            "report_dir", v.text, "", "Receives `report.json`, `report.html` and `reaper.prom`, on the controller."
        ),
    ],
    "The `setup` playbook": [
        Setting("hooks", v.one_of("present", "absent"), "present", "`absent` removes all that `setup` installed."),
        Setting(
            "epilog_dir", _absolute_path, "", "Where the epilog goes.", "the scheduler's usual place", per_host=True
        ),
        Setting(
            "prolog_dir",
            _absolute_path,
            "",
            "Where the prolog check goes.",
            "`prolog.d` beside Slurm's epilog directory; on PBS, with the epilog",
            per_host=True,
        ),
        Setting("epilog_timeout", v.timeout, 180, "The time budget of each hook.", per_host=True),
        Setting("ssh_tagging", v.boolean, False, "Make ssh pass the job's id along.", per_host=True),
    ],
}
SETTINGS = {setting.name: setting for section in SECTIONS.values() for setting in section}


def parse(variables: Mapping[str, Any]) -> Settings:
    """``variables`` holds those with the prefix. A blank, as a survey's unanswered question gives, is the default."""
    settings = {name: setting.default for name, setting in SETTINGS.items()}
    for variable, value in variables.items():
        name = variable.removeprefix(PREFIX)
        if name not in SETTINGS:
            close = difflib.get_close_matches(name.lower(), SETTINGS, 1)
            hint = f"did you mean {PREFIX}{close[0]}?" if close else "see docs/variables.md"
            raise ReaperError(f"{variable} is not a variable of hpcops.reaper; {hint}")
        if isinstance(value, str) and not value.strip():
            value = [] if name == "drain_on" else None  # noqa: PLW2901
        if value is not None:
            try:
                settings[name] = SETTINGS[name].parse(value)
            except ReaperError as error:
                raise ReaperError(f"{variable}: {error}") from None
    if settings["scheduler"] == "none" and not settings["job_ids"]:
        raise ReaperError("reaper_scheduler is none, so reaper_job_ids must name the jobs that have ended")
    if settings["scheduler_become"] is None:
        settings["scheduler_become"] = settings["become"] and settings["scheduler_host"] != "localhost"
    return settings


def is_setting(variable: str) -> bool:
    return variable.startswith(PREFIX) and variable.removeprefix(PREFIX) not in OTHER_VARIABLES


def check_agreement(profiles: Mapping[str, Settings]) -> None:
    """``profiles`` holds the settings of one host of each kind."""
    (first, reference), *others = profiles.items()
    for host, settings in others:
        for name, setting in SETTINGS.items():
            if not setting.per_host and settings[name] != reference[name]:
                raise ReaperError(
                    f"{PREFIX}{name} is {reference[name]!r} on {first} and {settings[name]!r} on {host}, "
                    "but a run has one value of it; use --limit"
                )


def approved_jobs(summary: Any) -> list[str]:
    if not isinstance(summary, Mapping) or "jobs" not in summary:
        raise ReaperError("reaper_only_approved is set, but no audit has passed on a reaper_summary")
    jobs: list[str] = _job_ids(summary["jobs"])
    return jobs


def is_narrowed(settings: Settings) -> bool:
    return bool(settings["job_ids"] or settings["users"] or settings["match"] or settings["only_approved"])


def scan_options(settings: Settings, scheduler: str) -> dict[str, Any]:
    """Return the options of job_process_info. Defaults are left out: every node would log them."""
    names = set(Policy._fields) - {"scheduler", "grace", "settle"}
    return {"scheduler": scheduler, **{n: settings[n] for n in sorted(names) if settings[n] != SETTINGS[n].default}}
