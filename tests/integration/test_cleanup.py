"""The main job on a real Slurm cluster: what ended jobs left goes, and nothing else is touched."""

import re
from signal import SIGTERM

import pytest

from tests.lab.hosts import wait_for
from tests.lab.kit import CHECKOUT, NEWEST


@pytest.mark.every_slurm
def test_ended_job_goes_and_running_job_of_the_same_user_finishes(lab):
    running = lab.running(
        "srun misfit witness running & while [ ! -e ~/finish ]; do sleep 0.2; done", "-w", "n1,cn3", "-N2"
    )
    witnesses = [host.find("misfit witness running") for host in (lab.n1, lab.n3)]
    ended, leftovers = lab.leave_behind(lab.n1, lab.n3)

    for dry in (lab.play("audit"), lab.play("cleanup", "--check")):
        assert dry.status == 0
        assert [dry.finding(each)["job"] for each in leftovers] == [ended, ended]
        assert all(f"sleep[{each.pid}]" in dry.output for each in leftovers)
        assert all(each.alive for each in leftovers)
        assert not lab.n1.path("/run/hpcops-reaper").exists()

    cleanup = lab.play("cleanup")
    assert cleanup.status == 0
    assert cleanup.outcomes == {"n1": "cleaned", "n2": "clean", "cn3": "cleaned"}
    assert re.search(rf"PLAY RECAP.*\ncn3,n1 +{ended} +alice +2: .* killed\n", cleanup.output, re.DOTALL)
    assert "changed=1" in cleanup.output
    assert not any(each.alive for each in leftovers)
    assert f"SIGTERM pid={leftovers[0].pid} uid=2001 job={ended}" in lab.n1.syslog

    again = lab.play("cleanup")
    assert set(again.outcomes.values()) == {"clean"}
    assert not re.search("changed=[1-9]", again.output)
    lab.assert_untouched(*witnesses)
    lab.head.run("touch finish", "alice")
    lab.wait_until(running, "COMPLETED")
    assert lab.drained() == {}


@pytest.mark.every_slurm
def test_jobs_that_are_easily_taken_for_ended_get_no_signal(lab):
    # Each witness is an orphan, so its job variable is its only evidence.
    def orphan(name):
        return f"setsid -f misfit witness {name} >/dev/null 2>&1"

    lab.n2.write(
        "/etc/slurm/epilog", "#!/bin/sh\nwhile [ -e /tmp/hold-$SLURM_JOB_ID ]; do /bin/sleep 0.2; done\n", 0o755
    )
    for host in (lab.n1, lab.n3):
        host.write("/etc/slurm/epilog", "#!/bin/sh\n", 0o755)
    lab.configure(Epilog="/etc/slurm/epilog")
    completing = lab.submit(f"touch /tmp/hold-$SLURM_JOB_ID; {orphan('completing')}; sleep 0.2", "-w", "n2")
    suspended = lab.running(f"{orphan('suspended')}; sleep 7002", "-w", "n1")
    lab.submit(f"{orphan('hidden')}; sleep 600", "-w", "n1", "-p", "hid", user="bob")
    het = f"srun --het-group=1 sh -c '{orphan('het')}; sleep 600'"
    lab.submit(f"#SBATCH -w n1\n#SBATCH hetjob\n#SBATCH -w cn3\n{het}")
    tasks = f"[ $SLURM_ARRAY_TASK_ID = 1 ] && {orphan('sibling')} && sleep 600; setsid -f sleep 7003; sleep 0.2"
    array = lab.submit(tasks, "-w", "cn3", "--array=1-2")  # the last task keeps the array's id
    places = {"completing": lab.n2, "suspended": lab.n1, "hidden": lab.n1, "het": lab.n3, "sibling": lab.n3}
    witnesses = [host.find(f"misfit witness {name}") for name, host in places.items()]
    stopped, leftover = lab.n1.find("sleep 7002"), lab.n3.find("sleep 7003")
    lab.head.run(f"scontrol suspend {suspended}")
    wait_for(lambda: stopped.state == "T", "the suspension")
    lab.wait_until(completing, "COMPLETING")
    lab.wait_until(f"{array}_2", "COMPLETED")

    result = lab.play("cleanup", reaper_kill_strays=True, reaper_stray_min_age=0, reaper_stuck_after=0)

    assert result.status == 0
    assert not leftover.alive
    lab.assert_untouched(*witnesses)
    assert stopped.state == "T"
    pending = re.search(r"ShdPnd:\s+(\w+)", lab.n1.path(f"/proc/{stopped.pid}/status").read_text())[1]
    assert not int(pending, 16) & 1 << SIGTERM - 1
    assert [job["job"] for job in result.report["stuck_jobs"]] == [completing]


@pytest.mark.parametrize(
    ("signal", "cause"), [("TERM", "Unable to contact slurm controller"), ("STOP", "Socket timed out")]
)
def test_controller_that_is_down_or_frozen_stops_the_run(slurm, signal, cause):
    _, (leftover,) = slurm.leave_behind(slurm.n1, command="misfit witness leftover")
    slurm.head.signal(slurm.controller, signal)

    result = slurm.play("cleanup", inventory="n1,n2,n3")

    assert result.status != 0
    assert cause in result.output
    assert cause in result.report["problems"][0]
    slurm.assert_untouched(leftover)


def test_controller_that_freezes_after_the_scan_stops_the_run(lab):
    _, (leftover,) = lab.leave_behind(lab.n1, command="misfit witness leftover")
    lab.update("n2", "drain", "reaper: job 1: 1 process survived SIGKILL [v1]")
    lab.head.write("/tmp/bin/squeue", f'#!/bin/sh\nkill -STOP {lab.controller.pid}\nexec /usr/bin/squeue "$@"\n', 0o755)

    result = lab.play("cleanup", reaper_scheduler_path="/tmp/bin", reaper_scheduler_timeout=2)

    lab.head.signal(lab.controller, "CONT")
    assert result.status != 0
    assert "squeue gave no answer within 2 s" in result.output
    assert set(result.outcomes.values()) == {"unconfirmed"}
    assert list(lab.drained()) == ["n2"]
    lab.assert_untouched(leftover)


def test_filters_in_the_callers_environment_change_nothing(slurm):
    slurm.running("setsid -f misfit witness orphan >/dev/null 2>&1; sleep 600", "-w", "n1")
    witness = slurm.n1.find("misfit witness orphan")
    _, leftovers = slurm.leave_behind(slurm.n1, slurm.n2)
    filters = (
        "SQUEUE_USERS",
        "SQUEUE_PARTITION",
        "SQUEUE_NAMES",
        "SQUEUE_ACCOUNT",
        "SINFO_PARTITION",
        "SLURM_CLUSTERS",
    )
    env = {**dict.fromkeys(filters, "bob"), "SQUEUE_STATES": "PD", "SLURM_TIME_FORMAT": "relative", "TZ": "Asia/Tokyo"}

    result = slurm.play("cleanup", env=env)

    assert result.outcomes == {"n1": "cleaned", "n2": "cleaned", "cn3": "clean"}
    assert result.verdict(witness) is None  # live, and not merely saved by its step daemon
    assert not any(each.alive for each in leftovers)
    slurm.assert_untouched(witness)


def test_unreachable_first_node_is_unconfirmed_and_the_others_are_cleaned(lab):
    _, (first, second, third) = lab.leave_behind(lab.n3, lab.n1, lab.n2)
    bystander = lab.bystander(lab.n1)
    lab.n3.signal(lab.sshd(lab.n3), "TERM")

    limited = lab.play("cleanup", "--limit", "n2")
    assert (limited.status, limited.outcomes) == (0, {"n2": "cleaned"})
    assert (second.alive, third.alive) == (True, False)

    result = lab.play("cleanup")
    assert result.status != 0
    assert result.outcomes == {"cn3": "unconfirmed", "n1": "cleaned", "n2": "clean"}
    assert re.search("UNCONFIRMED +cn3 .*Connection refused", result.output)
    assert (first.alive, second.alive) == (True, False)
    assert lab.drained() == {}

    alone = lab.play("cleanup", "--limit", "cn3", reaper_drain_on="unreachable")
    assert alone.outcomes == {"cn3": "unconfirmed"}
    assert lab.drained() == {"cn3": "reaper: unreachable [v1]"}
    lab.assert_untouched(bystander)


def test_hung_node_is_unconfirmed_and_the_others_are_cleaned(lab):
    _, (hung, other) = lab.leave_behind(lab.n1, lab.n2)
    bystander = lab.bystander(lab.n2)
    lab.n1.write("/root/.bashrc", "exec sleep 600\n")

    result = lab.play("cleanup", reaper_node_timeout=10, env={"ANSIBLE_PIPELINING": "false"})

    assert result.outcomes == {"n1": "unconfirmed", "n2": "cleaned", "cn3": "clean"}
    assert (hung.alive, other.alive) == (True, False)
    lab.assert_untouched(bystander)


def test_powered_down_node_is_listed_and_not_contacted(build, fanout):
    lab = build(SuspendProgram="/bin/true", ResumeProgram="/bin/true", SuspendTime="100000")
    lab.update("n2", "power_down_force")
    wait_for(lambda: re.search("power(ing|ed)_down", lab.states()["n2"][0]), "the power-down")

    result = lab.play("cleanup", reaper_fanout=fanout)

    assert (result.status, result.outcomes["n2"]) == (0, "skipped")
    assert re.search("not contacted +n2", result.output)
    assert "Accepted publickey" in lab.n1.syslog
    assert "Accepted publickey" not in lab.n2.syslog


def test_job_ids_narrow_the_run_and_a_live_one_is_refused(lab):
    chosen, (gone,) = lab.leave_behind(lab.n1)
    _, (other,) = lab.leave_behind(lab.n1, command="misfit witness other")
    array = lab.finished("setsid -f sleep 7004; sleep 0.2", "-w", "n2", "--array=7")
    task = lab.n2.find("sleep 7004")
    live = lab.running("sleep 600", "-w", "n1")

    refused = lab.play("cleanup", reaper_job_ids=f"{chosen},{live}")
    assert refused.status != 0
    assert f"job {live} is RUNNING" in refused.output
    assert gone.alive

    assert lab.play("cleanup", reaper_job_ids=f" {chosen}, {array}_7").status == 0
    assert (gone.alive, task.alive) == (False, False)
    lab.assert_untouched(other)


def test_oldest_ansible_cleans_a_node_with_python_36_and_no_psutil(lab, oldest, python36):
    assert lab.n1.run(f"{python36} -c 'import psutil'", check=False).returncode != 0
    _, (leftover,) = lab.leave_behind(lab.n1, command="misfit deaf")
    stray = lab.n2.start("exec misfit witness stray", user="bob")
    bystander = lab.bystander(lab.n1)

    survey = ("-e", "reaper_kill_strays=false reaper_stray_min_age=0 reaper_grace=1")
    result = lab.play("cleanup", *survey, core=oldest, ansible_python_interpreter=str(python36))

    assert result.status == 0
    assert result.finding(leftover)["processes"][0]["signal"] == "SIGKILL"
    assert result.verdict(stray) == "stray"
    assert re.search(r"PLAY RECAP.*\nNODE +JOB +USER +PROCESSES +OUTCOME\n", result.output, re.DOTALL)
    assert not leftover.alive
    lab.assert_untouched(bystander, stray)


def test_collection_installs_from_git_and_runs_with_ansibles_defaults(build):
    lab = build(keep=[CHECKOUT])
    _, (leftover,) = lab.leave_behind(lab.n1)
    bystander = lab.bystander(lab.n1)
    lab.head.run(
        f"git clone -q {CHECKOUT} /tmp/reaper && {NEWEST}/bin/ansible-galaxy collection install git+file:///tmp/reaper",
        env={"GIT_CONFIG_COUNT": 1, "GIT_CONFIG_KEY_0": "safe.directory", "GIT_CONFIG_VALUE_0": "*"},
    )

    output = lab.head.run(f"{NEWEST}/bin/ansible-playbook -i {lab.inventory} hpcops.reaper.cleanup").stdout

    assert "1 cleaned, 2 clean" in output
    assert not leftover.alive
    lab.assert_untouched(bystander)


def test_roles_work_in_a_sites_own_play_with_a_static_inventory_and_group_variables(slurm):
    _, (spared, killed) = slurm.leave_behind(slurm.n1, slurm.n3)
    bystander = slurm.bystander(slurm.n3)
    slurm.head.write(
        "/tmp/hosts", "[old]\nn1\n[new]\nn3.cluster.example\n[old:vars]\nreaper_spare=\"name == 'sleep'\"\n"
    )
    roles = ", ".join(f"hpcops.reaper.{role}" for role in ("scan", "judge", "kill", "drain", "report"))
    slurm.head.write(
        "/tmp/site.yml", f"- hosts: all\n  gather_facts: false\n  vars: {{reaper_users: alice}}\n  roles: [{roles}]\n"
    )

    result = slurm.play("/tmp/site.yml", inventory="/tmp/hosts")

    assert result.status == 0
    assert result.outcomes == {"n1": "noted", "n3.cluster.example": "cleaned"}
    assert [node["node_name"] for node in result.report["nodes"]] == ["n1", "cn3"]
    assert "reaper cleanup (narrowed) of 2 nodes" in result.output
    assert (spared.alive, killed.alive) == (True, False)
    slurm.assert_untouched(bystander)
