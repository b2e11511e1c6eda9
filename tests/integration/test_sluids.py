"""Slurm 26.05 names a job's v2 cgroup by its SLUID. The cgroups here are made by the test, with real jobs' SLUIDs."""

import pytest

SCOPE = "unified/system.slice/slurmstepd.scope"


@pytest.fixture
def version():
    return "26.05"


def squeue_without(job):
    return f"#!/bin/sh\n/usr/bin/squeue \"$@\" | sed '/^{job}|/d'\n"


def test_job_that_the_list_lacks_is_saved_by_its_step_daemon(slurm):
    host = slurm.n1
    job = slurm.running("sleep 600", "-w", "n1")
    sluid = slurm.sluid(job)
    untagged = host.start("exec misfit witness untagged")
    host.move(untagged, f"{SCOPE}/{sluid}/step_batch/user/task_0")
    host.move(host.find(f"slurmstepd: [{job}.batch"), f"{SCOPE}/{sluid}/step_batch/slurm")
    _, (leftover,) = slurm.leave_behind(host)
    slurm.head.write("/tmp/bin/squeue", squeue_without(job), 0o755)
    # The daemon that holds a job's namespaces needs Slurm's cgroup v2 plugin, so this one only has its name and title.
    host.run("cp /bin/cat /tmp/slurmstepd; mkfifo /tmp/never")
    host.start("exec -a 'slurmstepd: [900:namespace]' /tmp/slurmstepd <>/tmp/never", "root")
    host.find("slurmstepd: [900:namespace]")
    tagged = host.start("exec misfit witness tagged", SLURM_JOB_ID=900)

    result = slurm.play("cleanup", reaper_scheduler_path="/tmp/bin")

    slurm.assert_untouched(untagged, tagged)
    assert (result.verdict(untagged), result.verdict(tagged), leftover.alive) == ("unknown", "unknown", False)


def test_job_id_selects_and_names_what_is_left_in_its_sluids_cgroup_once_the_job_is_purged(slurm):
    bystander = slurm.bystander(slurm.n1, "bob")
    job, (leftover,) = slurm.leave_behind(slurm.n1)
    slurm.n1.move(leftover, f"{SCOPE}/{slurm.sluid(job)}/step_0/user/task_0")
    slurm.head.write("/tmp/bin/squeue", squeue_without(job), 0o755)

    result = slurm.play("cleanup", reaper_job_ids=job, reaper_scheduler_path="/tmp/bin")

    assert not leftover.alive
    assert result.finding(leftover)["job"] == job
    slurm.assert_untouched(bystander)
