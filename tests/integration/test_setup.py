"""The hooks on a real Slurm cluster."""

import pytest

from tests.lab.hosts import wait_for
from tests.lab.roots import MACHINES_VERSION, VERSIONS

HOOKED = {"Epilog": "/etc/slurm/epilog.d/*", "Prolog": "/etc/slurm/prolog.d/*"}
EPILOG = "/etc/slurm/epilog.d/50-reaper-epilog"
QUIETLY = ">/dev/null 2>&1 </dev/null"


def files_of(host):
    """Return what differs in a host's /etc from the machine's."""
    return {path: path.is_file() and path.read_bytes() for path in (host.directory / "etc").rglob("*")}


@pytest.mark.parametrize(
    ("version", "old"), [*((each, False) for each in VERSIONS), (MACHINES_VERSION, True)], ids=[*VERSIONS, "python36"]
)
def test_what_a_job_started_over_ssh_is_gone_when_it_ends(build, request, old):
    lab = build(ProctrackType="proctrack/cgroup", PrologFlags="Alloc")
    variables = {"reaper_ssh_tagging": True, "reaper_spare": "contains(command, 'precious')"}
    if old:
        python = request.getfixturevalue("python36")
        variables.update(core=request.getfixturevalue("oldest"), ansible_python_interpreter=str(python))
    result = lab.play("setup", **variables)
    assert result.status == 0
    assert "Epilog=/etc/slurm/epilog.d/*" in result.output
    lab.configure(**HOOKED)

    lab.running(f"ssh n2 'nohup misfit witness other-job {QUIETLY} &'; sleep 600", "-w", "n1,n2", "-N2")
    witnesses = [lab.n2.find("misfit witness other-job")]
    sisters = f"nohup misfit deaf {QUIETLY} & nohup misfit witness precious {QUIETLY} & tmux new -d sleep 7701"
    job = lab.running(f"ssh n2 '{sisters}'; until [ -e ~/finish ]; do sleep 0.1; done", "-w", "n1,n2", "-N2")
    leftover = lab.n2.find("misfit deaf")
    witnesses += [lab.n2.find("misfit witness precious"), lab.n2.find("sleep 7701")]
    for host in lab.nodes:  # the epilog must not ask the controller
        host.run("for each in squeue sinfo scontrol; do mount --bind /bin/false /usr/bin/$each; done")
    lab.head.run("touch finish", "alice")
    lab.wait_until(job, "COMPLETED")

    assert not leftover.alive
    assert f"SIGKILL pid={leftover.pid} uid=2001 job={job}" in lab.n2.syslog
    assert "failed" not in "".join(line for line in lab.n2.syslog.splitlines() if "hpcops.reaper[" in line)
    assert lab.drained() == {}
    lab.assert_untouched(*witnesses)


def test_epilog_of_a_heterogeneous_jobs_leader_leaves_a_running_component_alone(slurm):
    assert slurm.play("setup", "--limit", "n1").status == 0
    orphan = f"setsid -f misfit witness component {QUIETLY}; sleep 600"
    leader = slurm.submit(f"#SBATCH -w n2\n#SBATCH hetjob\n#SBATCH -w n1\nsrun --het-group=1 sh -c '{orphan}'")
    component = slurm.n1.find("misfit witness component")

    slurm.n1.run(f"env -i SLURM_JOB_ID={leader} {EPILOG}")

    assert "hpcops.reaper[" not in slurm.n1.syslog
    slurm.assert_untouched(component)


@pytest.mark.every_slurm
def test_survivor_drains_its_node_and_turns_the_next_job_away_until_it_is_gone(build):
    lab = build(SchedulerParameters="batch_sched_delay=0,sched_interval=1,nohold_on_prolog_fail")
    assert lab.play("setup").status == 0
    lab.configure(**HOOKED)
    bystander = lab.bystander(lab.n3, "bob")
    job = lab.running(f"setsid -f sleep 7702 {QUIETLY}; until [ -e ~/finish ]; do sleep 0.1; done", "-w", "cn3")
    frozen = lab.n3.find("sleep 7702")
    lab.n3.freeze(frozen)
    lab.head.run("touch finish", "alice")
    lab.wait_until(job, "COMPLETED")
    ours = {"cn3": f"reaper: job {job}: 1 process survived SIGKILL [v1]"}
    assert lab.drained() == ours

    lab.update("cn3", "resume")
    turned_away = lab.submit("touch ~/started", "-w", "cn3")
    wait_for(lab.drained, "the prolog")
    lab.wait_until(turned_away, "PENDING")
    assert lab.drained() == ours
    assert not lab.head.path("/home/alice/started").exists()

    lab.n3.thaw()
    assert lab.play("cleanup").status == 0
    lab.refresh()
    lab.head.run(f"scontrol update JobId={turned_away} StartTime=now")
    lab.wait_until(turned_away, "COMPLETED")
    assert lab.drained() == {}
    lab.assert_untouched(bystander)


def test_hook_drains_nothing_on_a_fault_or_when_its_budget_is_shorter_than_the_settle_time(slurm):
    assert slurm.play("setup", reaper_epilog_timeout=3, reaper_settle=600, reaper_grace=600).status == 0
    slurm.configure(**HOOKED)
    bystander = slurm.bystander(slurm.n1, "bob")
    slurm.n2.write("/run/hpcops-reaper/1:1.json", "not JSON")
    slurm.n2.path("/run/hpcops-reaper").chmod(0o700)
    script = f"srun sh -c 'setsid -f sleep 7703 {QUIETLY}'; until [ -e ~/finish ]; do sleep 0.1; done"
    job = slurm.running(script, "-w", "n1,n2", "-N2")
    slurm.n2.find("sleep 7703")
    slurm.n1.freeze(slurm.n1.find("sleep 7703"))
    slurm.head.run("touch finish", "alice")

    slurm.wait_until(job, "COMPLETED")

    assert "SIGKILL pid=" in slurm.n1.syslog
    assert "the epilog failed, and changed no node's state: ReaperError: /run/hpcops-reaper/1:1.json" in slurm.n2.syslog
    assert slurm.drained() == {}
    slurm.assert_untouched(bystander)


def test_setup_is_idempotent_keeps_the_sites_files_and_removes_all_of_its_own(slurm):
    slurm.n1.write("/etc/slurm/epilog.d/10-site", "#!/bin/sh\n", 0o755)
    for host in slurm.nodes:
        host.run("touch /etc/ssh/ssh_config.d /etc/ssh/sshd_config.d")
    slurm.n2.run("sed -i /^Include/d /etc/ssh/sshd_config")
    before = {host: files_of(host) for host in slurm.nodes}

    assert "changed=1" in slurm.play("setup", "--check", reaper_ssh_tagging=True).output
    assert {host: files_of(host) for host in slurm.nodes} == before

    first = slurm.play("setup", reaper_ssh_tagging=True)
    assert "n2: /etc/ssh/sshd_config includes no drop-ins" in first.output
    assert "cn3,n[1-2]: add to slurm.conf, and run scontrol reconfigure: Prolog=/etc/slurm/prolog.d/*" in first.output
    slurm.configure(**HOOKED)
    second = slurm.play("setup", reaper_ssh_tagging=True)
    assert "changed=1" not in second.output
    assert "Prolog=" not in second.output

    # Slurm would drain a node on which its pattern matched nothing.
    assert "remove Prolog=/etc/slurm/prolog.d/* from slurm.conf" in slurm.play("setup", reaper_hooks="absent").output
    slurm.finished("srun true", "-N3")
    assert slurm.drained() == {}
    for host in slurm.hosts.values():
        host.run("sed -i '/^Epilog=/d; /^Prolog=/d' /etc/slurm/slurm.conf")
    slurm.configure()
    assert slurm.play("setup", reaper_hooks="absent").status == 0
    assert {host: files_of(host) for host in slurm.nodes} == before


def test_sites_own_file_and_a_broken_sshd_config_fail_their_nodes_only(slurm):
    slurm.n1.write(EPILOG, "#!/bin/sh\necho mine\n", 0o755)
    slurm.n2.write("/etc/ssh/sshd_config.d/10-typo.conf", "NoSuchOption yes\n")

    result = slurm.play("setup", reaper_ssh_tagging=True)

    assert result.status != 0
    assert f"n1: FAILED: {EPILOG} is the site's own file" in result.output
    assert "n2: FAILED: sshd rejects its configuration" in result.output
    assert slurm.n1.path(EPILOG).read_text() == "#!/bin/sh\necho mine\n"
    assert not slurm.n2.path("/etc/ssh/sshd_config.d/50-hpcops-reaper.conf").exists()
    assert slurm.head.run("SLURM_JOB_ID=5 ssh -o SendEnv=SLURM_JOB_ID n3 'echo $SLURM_JOB_ID'").stdout == "5\n"
    slurm.head.run("ssh n2 true")
