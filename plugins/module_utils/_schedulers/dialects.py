"""The traces that each scheduler leaves on a node. This is data: the code that uses it names no scheduler."""

import os
import re
from typing import Dict, List, NamedTuple, Optional, Sequence, Tuple


class Dialect(NamedTuple):
    variables: Tuple[str, ...]  # hold the job's id
    id_form: str  # a value of another form is no job id
    run_variable: str  # differs between two runs of one job
    cgroups: Tuple[str, ...]  # patterns over a cgroup's path; group 1 is the job
    daemon: str  # the name of root's process from which jobs descend
    clients: Tuple[str, ...]  # commands that may hold a job which runs elsewhere
    step_clients: Tuple[str, ...] = ()  # those of them that, inside a job, work for that job
    daemon_title: str = ""  # a pattern over the daemon's command line; group 1 is the job
    cluster_variable: str = ""
    owner_variable: str = ""  # the uid of the job's owner
    array_variables: Tuple[str, ...] = ()  # joined by "_", they give the name by which users know an array task
    hook_variables: Tuple[str, ...] = ()  # name the job to a hook; without them, its first argument does
    ssh_run_variable: str = ""  # the run variable, if it is no secret and ssh may pass it on
    home: str = ""  # holds mom_priv/jobs, with a file for each job on the node


_SLURM = Dialect(
    variables=("SLURM_JOB_ID", "SLURM_JOBID"),
    id_form=r"[1-9][0-9]{0,9}",
    run_variable="SLURM_RESTART_COUNT",
    cgroups=(
        r"/slurm(?:_[^/]+)?/uid_[0-9]+/job_([0-9]+)(?:/|$)",
        r"slurmstepd\.scope/job_([0-9]+)(?:/|$)",
        # A SLUID, or a form that no job list will know, which makes the process unknown.
        r"slurmstepd\.scope/(?!system(?:/|$))([^/]+)",
    ),
    daemon="slurmstepd",
    daemon_title=r"slurmstepd: \[([0-9A-Za-z]+)\.",
    clients=("salloc", "srun", "sbatch", "sattach"),
    step_clients=("srun",),
    cluster_variable="SLURM_CLUSTER_NAME",
    owner_variable="SLURM_JOB_UID",
    array_variables=("SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID"),
    hook_variables=("SLURM_JOB_ID", "SLURM_JOB_SLUID"),
    ssh_run_variable="SLURM_RESTART_COUNT",
)
_TORQUE = Dialect(
    variables=("PBS_JOBID",),
    id_form=r"[0-9]{1,20}(?:\[[0-9]{0,10}\])?(?:\.[A-Za-z0-9_.-]+)?",
    run_variable="PBS_JOBCOOKIE",
    cgroups=(r"^/torque/([0-9][^/]*)",),
    daemon="pbs_mom",
    clients=("qsub",),
    home="/var/spool/torque",
)
_OPENPBS = _TORQUE._replace(
    cgroups=(
        r"\.service/jobid/([0-9][^/]*?)(?:\.orphan)?(?:/|$)",
        r"/pbspro-([0-9][^/]*)\.slice(?:/|$)",
        r"^/pbspro/([0-9][^/]*)",
    ),
    home="/var/spool/pbs",
)
DIALECTS: Dict[str, Dialect] = {"slurm": _SLURM, "torque": _TORQUE, "openpbs": _OPENPBS}

# What a site's own variable may hold when no scheduler says more.
ANY_ID = r"[A-Za-z0-9][A-Za-z0-9_.+@\[\]-]*"


def dialects_of(scheduler: str, tag_variables: Sequence[str]) -> List[Dialect]:
    """With no scheduler, use those whose variables the site asked for, or all."""
    if scheduler != "none":
        return [DIALECTS[scheduler]]
    return [each for each in DIALECTS.values() if not tag_variables or set(each.variables) & set(tag_variables)]


def mom_directory(dialect: Dialect) -> str:
    home: Optional[str] = _pbs_conf("PBS_MOM_HOME") or _pbs_conf("PBS_HOME") if dialect is _OPENPBS else None
    return os.path.join(home or dialect.home, "mom_priv")


def job_files(dialect: Dialect) -> List[str]:
    """Return the jobs that the node's own daemon keeps a file for."""
    if not dialect.home:
        return []
    try:
        names = [name[:-3] for name in os.listdir(os.path.join(mom_directory(dialect), "jobs")) if name.endswith(".JB")]
    except FileNotFoundError:
        return []
    except PermissionError:  # an ordinary user can at least see the jobs' node files
        node_files = os.path.join(os.path.dirname(mom_directory(dialect)), "aux")
        names = os.listdir(node_files) if os.access(node_files, os.R_OK) else []
    # Torque writes array member 8[1] as 8-1.
    jobs = [re.sub(r"^([0-9]+)-([0-9]+)", r"\1[\2]", name) for name in names]
    return [job for job in jobs if re.fullmatch(dialect.id_form, job)]


def _pbs_conf(key: str) -> Optional[str]:
    try:
        with open(os.environ.get("PBS_CONF_FILE", "/etc/pbs.conf"), encoding="utf-8", errors="replace") as conf:
            values = re.findall(rf"^{key}=(\S+)", conf.read(), re.MULTILINE)
    except OSError:
        return None
    return str(values[-1]) if values else None
