"""The hooks on a real Slurm cluster."""

import shlex
import time

import pytest

from tests.lab.hosts import wait_for
from tests.lab.roots import MACHINES_VERSION, VERSIONS

HOOKED = {"Epilog": "/etc/slurm/epilog.d/*", "Prolog": "/etc/slurm/prolog.d/*"}
EPILOG = "/etc/slurm/epilog.d/50-reaper-epilog"
QUIETLY = ">/dev/null 2>&1 </dev/null"
SLOW_SYSLOG = """import socket, time
log = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
log.bind("/dev/log")
while log.recv(9999):
    time.sleep(0.3)
"""


def files_of(host):
    """Return what differs in a host's /etc from the machine's."""
    return {path: path.is_file() and path.read_bytes() for path in (host.directory / "etc").rglob("*")}


@pytest.mark.parametrize(
    ("version", "old"), [*((each, False) for each in VERSIONS), (MACHINES_VERSION, True)], ids=[*VERSIONS, "python36"]
)
def test_what_a_job_started_over_ssh_is_gone_when_it_ends(build, request, old):
    lab = build(ProctrackType="proctrack/cgroup", PrologFlags="Alloc")
    rules = [{"rule": "contains(command, 'precious')", "until": "2999-01-01"}, {"rule": "pid", "until": "2020-01-01"}]
    variables = {"reaper_ssh_tagging": True, "reaper_spare": rules}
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
    ours = {"cn3": f"reaper: unkillable: job {job}, 1 process [v1]"}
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


def test_running_job_whose_first_step_reaches_a_node_with_a_survivor_is_not_refused(slurm):
    assert slurm.play("setup").status == 0
    slurm.configure(**HOOKED)
    running = slurm.running(
        "until [ -e ~/step ]; do sleep 0.1; done; srun -w n2 -N1 true", "-w", "n1,n2", "-N2", user="bob"
    )
    bystander, frozen = slurm.bystander(slurm.n2, "bob"), slurm.n2.start("exec sleep 7704", SLURM_JOB_ID=900)
    slurm.n2.freeze(frozen)
    assert slurm.play("cleanup").outcomes["n2"] == "survivors"

    slurm.head.run("touch step", "bob")

    slurm.wait_until(running, "COMPLETED")
    assert list(slurm.drained()) == ["n2"]
    slurm.assert_untouched(bystander)


def test_removal_leaves_a_hook_that_only_the_nodes_own_slurm_conf_still_names(slurm):
    assert slurm.play("setup").status == 0
    slurm.configure(**HOOKED)
    slurm.head.run("sed -i '/^Epilog=/d; /^Prolog=/d' /etc/slurm/slurm.conf; scontrol reconfigure")

    assert slurm.play("setup", reaper_hooks="absent").status == 0

    slurm.finished("srun true", "-N3")
    assert slurm.drained() == {}
    assert "cannot go with --limit" in slurm.play("setup", "--limit=n1", reaper_image_root="/tmp/image").output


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


def test_advice_keeps_the_sites_values_and_removal_breaks_no_caller(build):
    lab = build(PrologFlags="Serial", PrologEpilogTimeout=8)
    for host in lab.nodes:
        host.write("/etc/slurm/epilog", '#!/bin/sh\nd=/etc/slurm/epilog.d\nexec "$d"/50-reaper-epilog\n', 0o755)
    lab.configure(Epilog="/etc/slurm/epilog")

    advice = lab.play("setup", reaper_grace=600, reaper_settle=600).output
    assert f"SchedulerParameters={lab.config['SchedulerParameters']},nohold_on_prolog_fail" in advice
    assert "PrologFlags=Serial,Alloc" in advice
    assert "PrologEpilogTimeout=8, so the epilog gets 6 s" in advice
    bystander = lab.bystander(lab.n1, "bob")
    lab.finished(f"setsid -f misfit deaf {QUIETLY}; sleep 0.3", "-w", "n1")
    assert (lab.n1.matching("misfit deaf"), lab.drained()) == ([], {})

    assert "delete it once nothing calls it" in lab.play("setup", reaper_hooks="absent").output
    lab.finished("srun true", "-N3")
    assert lab.drained() == {}
    lab.assert_untouched(bystander)


def test_setup_refuses_to_be_narrowed_shows_its_files_and_keeps_what_it_installed(slurm):
    for variable, value in (("reaper_users", "alice"), ("reaper_mode", "audit")):
        refused = slurm.play("setup", **{variable: value})
        assert (refused.status != 0, f"{variable} is" in refused.output) == (True, True)
    elsewhere = {"reaper_epilog_dir": "/etc/slurm/site.d", "reaper_ssh_tagging": True}
    preview = slurm.play("setup", "--check", "--diff", "--limit", "n1", **elsewhere).output
    assert "+++ after: /etc/slurm/site.d/50-reaper-epilog" in preview
    assert "+AcceptEnv SLURM_JOB_ID" in preview
    assert len(preview.splitlines()) < 300
    assert not slurm.n1.path("/etc/hpcops-reaper").exists()

    slurm.n1.run("printf 'Match LocalPort 2222\\n  X11Forwarding no\\n' >> /etc/ssh/sshd_config")
    # As OpenSSH 10.4 prints it.
    slurm.n1.run("cp /usr/bin/ssh /tmp/ssh")
    slurm.n1.write("/tmp/mixed", '#!/bin/sh\n/tmp/ssh "$@" | sed s/^sendenv/SendEnv/\n', 0o755)
    slurm.n1.run("mount --bind /tmp/mixed /usr/bin/ssh")
    first = slurm.play("setup", "--limit", "n1", **elsewhere)
    assert (first.status, "drop-ins" in first.output, "by hand" in first.output) == (0, False, False)
    installed = files_of(slurm.n1)
    assert slurm.play("setup", "--limit", "n1").status == 0
    assert files_of(slurm.n1) == installed

    last = slurm.play("setup", "--limit", "n1", reaper_ssh_tagging=False, reaper_grace=7)
    assert "reaper_grace changes from 1.0 to 7.0" in last.output
    assert not slurm.n1.path("/etc/ssh/ssh_config.d/50-hpcops-reaper.conf").exists()


def test_slow_syslog_delays_neither_the_epilog_nor_a_sweep(slurm):
    assert slurm.play("setup", "--limit", "n1", reaper_epilog_timeout=20).status == 0
    bystander = slurm.bystander(slurm.n1, "bob")
    slurm.n1.run("rm /dev/log; echo 10 > /proc/sys/net/unix/max_dgram_qlen")
    slurm.n1.start(f"exec python3 -c {shlex.quote(SLOW_SYSLOG)}", "root")
    wait_for(slurm.n1.path("/dev/log").exists, "the slow syslog")
    for job in (900, 901):
        slurm.n1.run(f"for n in $(seq 150); do setsid -f sleep 7{job} {QUIETLY}; done", "alice", {"SLURM_JOB_ID": job})

    began = time.monotonic()
    slurm.n1.run(f"env -i SLURM_JOB_ID=900 {EPILOG}")
    assert (time.monotonic() - began < 15, slurm.n1.matching("sleep 7900")) == (True, [])
    assert slurm.play("cleanup", "--limit", "n1", reaper_node_timeout=20).outcomes == {"n1": "cleaned"}
    assert slurm.drained() == {}
    slurm.assert_untouched(bystander)


def test_shrinking_a_job_cleans_the_node_that_it_gave_up_and_no_other(build):
    lab = build(PrologFlags="Alloc")
    assert lab.play("setup", reaper_ssh_tagging=True).status == 0
    lab.configure(**HOOKED)
    job = lab.running(f"ssh n2 'nohup sleep 7707 {QUIETLY} &'; exec misfit witness kept", "-w", "n1,n2", "-N2")
    freed, kept = lab.n2.find("sleep 7707"), lab.n1.find("misfit witness kept")

    lab.head.run(f"scontrol update JobId={job} NodeList=n1", "alice")

    wait_for(lambda: not freed.alive, "the epilog")
    assert (lab.job_state(job), lab.drained()) == ("RUNNING", {})
    lab.assert_untouched(kept)
