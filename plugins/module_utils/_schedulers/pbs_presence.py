"""OpenPBS and Torque on a node."""

import os
import re
from typing import Callable, Dict

from .._judge.traces import Traces
from .presence import Presence

_TRACES = Traces(
    variables=("PBS_JOBID",),
    id_form=r"[0-9]{1,20}(?:\[[0-9]{0,10}\])?(?:\.[A-Za-z0-9_.-]+)?",
    daemon="pbs_mom",
    clients=("qsub",),
    services=("pbs_server", "pbs_server.bin", "pbs_sched", "pbs_comm", "pbs_ds_monitor", "trqauthd", "maui", "moab"),
    units=("pbs", "pbs_mom"),
    run_variable="PBS_JOBCOOKIE",
    ssh_variables=("PBS_JOBID",),
)
TORQUE_HOME = "/var/spool/torque"


class OpenPBSPresence(Presence):
    name = "openpbs"
    usual_epilogs = ("/var/spool/pbs/mom_priv/reaper-epilog",)  # of earlier releases
    traces = _TRACES._replace(
        services=(*_TRACES.services, "postgres"),  # the server's database runs in the same unit as pbs_mom
        cgroups=(
            r"\.service/jobid/([0-9][^/]*?)(?:\.orphan)?(?:/|$)",
            r"/pbspro-([0-9][^/]*)\.slice(?:/|$)",
            r"^/pbspro/([0-9][^/]*)",
        ),
        cgroup_directories=("*.service/jobid/*", "pbspro.slice/pbspro-*.slice", "pbspro/*"),
        how_to_drop="restart pbs_mom once the node is idle",
    )

    @classmethod
    def job_files(cls) -> Dict[str, str]:
        return _job_files(mom_home())


class TorquePresence(Presence):
    name = "torque"
    usual_epilogs = (f"{TORQUE_HOME}/mom_priv/epilogue", f"{TORQUE_HOME}/mom_priv/epilogue.reaper")
    traces = _TRACES._replace(
        cgroups=(r"^/torque/([0-9][^/]*)",), cgroup_directories=("torque/*",), how_to_drop="run momctl -h NODE -c JOB"
    )

    @classmethod
    def job_files(cls) -> Dict[str, str]:
        return _job_files(TORQUE_HOME)


def mom_home(place_of: Callable[[str], str] = str) -> str:
    path = os.environ.get("PBS_CONF_FILE", "/etc/pbs.conf")
    try:
        with open(place_of(path), encoding="utf-8", errors="replace") as file:
            conf: Dict[str, str] = dict(re.findall(r"^(\w+)=(\S+)", file.read(), re.MULTILINE))
    except OSError:
        conf = {}
    return conf.get("PBS_MOM_HOME") or conf.get("PBS_HOME") or "/var/spool/pbs"


def _job_files(home: str) -> Dict[str, str]:
    directory, suffix = f"{home}/mom_priv/jobs", ".JB"
    try:
        names = os.listdir(directory)
    except FileNotFoundError:
        return {}
    except PermissionError:  # an ordinary user can at least see the jobs' node files
        directory, suffix = f"{home}/aux", ""
        names = os.listdir(directory) if os.access(directory, os.R_OK) else []
    stamps = {}
    for name in (each for each in names if each.endswith(suffix)):
        # Torque writes array member 8[1] as 8-1.
        job_id = re.sub(r"^([0-9]+)-([0-9]+)", r"\1[\2]", name[: len(name) - len(suffix)])
        if re.fullmatch(_TRACES.id_form, job_id):
            stamps[job_id] = _stamp(f"{directory}/{name}")
    return stamps


def _stamp(path: str) -> str:
    try:
        status = os.stat(path)
    except FileNotFoundError:  # it has only just gone, or is being replaced
        return ""
    return f"{status.st_ino}:{status.st_ctime_ns}"
