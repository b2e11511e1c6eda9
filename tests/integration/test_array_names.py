"""The names by which users know array tasks and heterogeneous jobs, from a real Slurm to the report and the history."""

import json

from tests.lab.hosts import wait_for
from tests.lab.slurm import HOOKED


def test_tasks_and_parts_are_named_whoever_kills_them(slurm):
    n1, n2, n3 = slurm.nodes
    bystander = slurm.bystander(n1, "bob")
    assert slurm.play("setup", "--limit", "n1").status == 0
    for node in (n2, n3):
        for hook in ("epilog", "prolog"):
            node.write(f"/etc/slurm/{hook}.d/site", "#!/bin/sh\n", 0o755)
    slurm.configure(**HOOKED)

    two = "setsid -f sleep 7001; setsid -f sleep 7001; sleep 0.2"
    by_epilog = slurm.finished(two, "-w", "n1", "--array=4")
    listed = slurm.finished(two, "-w", "n2", "--array=5")
    script = "srun --het-group=1 sh -c 'setsid -f sleep 7002 >/dev/null 2>&1 </dev/null; sleep 0.2'"
    leader = slurm.submit(f"#SBATCH -w n1\n#SBATCH hetjob\n#SBATCH -w cn3\n{script}; {two}")
    part = n3.find("sleep 7002")
    purged = n2.start("exec sleep 7003", SLURM_JOB_ID=903, SLURM_ARRAY_JOB_ID=900, SLURM_ARRAY_TASK_ID=2)
    over_ssh = n3.start("exec sleep 7003", SLURM_JOB_ID=903)
    wait_for(lambda: slurm.head.run("squeue -h -u alice").stdout == "", "the jobs to end")
    assert n1.matching("sleep 7001") == []

    result = slurm.play("cleanup")

    assert [result.finding(each)["alias"] for each in (part, purged, over_ssh)] == [f"{leader}+1", "900_2", "900_2"]
    assert {each["alias"] for each in result.report["findings"] if each["job"] == listed} == {f"{listed}_5"}
    answer = slurm.play("history", reaper_job_ids=f"{by_epilog}_4,{listed},{leader},900_2")
    events = json.loads((answer.report_dir / "history.json").read_text())["events"]
    assert sorted((each["node"], each["source"], each["alias"]) for each in events) == sorted(
        [
            ("cn3", "sweep", f"{leader}+1"),
            ("cn3", "sweep", "900_2"),
            *[("n1", "epilog", f"{by_epilog}_4")] * 2,
            *[("n1", "epilog", f"{leader}+0")] * 2,
            *[("n2", "sweep", f"{listed}_5")] * 2,
            ("n2", "sweep", "900_2"),
        ]
    )
    slurm.assert_untouched(bystander)
