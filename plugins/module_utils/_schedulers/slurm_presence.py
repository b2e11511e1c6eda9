"""Slurm on a node."""

from .._judge.traces import Traces
from .presence import Presence

EPILOG_DIR = "/etc/slurm/epilog.d"


class SlurmPresence(Presence):
    name = "slurm"
    hooks_may_wait = True
    usual_epilogs = (f"{EPILOG_DIR}/50-reaper-epilog",)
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
        how_to_drop="end its slurmstepd",
        hook_variables=("SLURM_JOB_ID", "SLURM_JOB_SLUID"),
        ssh_variables=("SLURM_JOB_ID", "SLURM_CLUSTER_NAME", "SLURM_JOB_UID", "SLURM_RESTART_COUNT"),
    )
