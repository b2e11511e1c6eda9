"""Nodes as sites run them: under systemd, with logind and pam_slurm_adopt."""

import json
import re

import pytest

from tests.lab import manual
from tests.lab.hosts import wait_for
from tests.lab.systemd import ADOPT, SystemdCluster

QUICK_START = "docs/quickstart.md"
QUIETLY = ">/dev/null 2>&1 </dev/null"
STRAYS_TOO = {"reaper_kill_strays": True, "reaper_stray_min_age": 0}


@pytest.fixture
def site(build):
    return build(SystemdCluster)


def cgroups_of(process):
    return process.host.path(f"/proc/{process.pid}/cgroup").read_text()


def test_labs_systemd_lacks_the_means_to_change_the_machine(site):
    mounts = [line.split() for line in site.n1.path("/proc/1/mounts").read_text().splitlines()]
    modes = {target: options[:2] for _, target, _, options, *_ in mounts}
    capabilities = int(re.search(r"CapBnd:\s+(\w+)", site.n1.path("/proc/1/status").read_text())[1], 16)
    forbidden = {"sys_module": 16, "sys_rawio": 17, "sys_boot": 22, "sys_time": 25, "mknod": 27}

    assert {modes[path] for path in ("/sys", "/proc/sys", str(site.kit.directory))} == {"ro"}
    assert [name for name, bit in forbidden.items() if capabilities >> bit & 1] == []
    assert site.n1.run("systemctl is-system-running").stdout == "running\n"


def test_example_timer_cleans_up_again_and_again(site):
    head = site.head
    sooner = "[Timer]\nOnActiveSec=1s\nOnUnitInactiveSec=1s\nAccuracySec=1ms\n"
    head.write("/etc/systemd/system/reaper.timer.d/sooner.conf", sooner)
    manual.clone(head, "/tmp/clone")
    manual.write_site(head, "/etc/reaper")
    bystanders = [site.bystander(site.n1), site.bystander(site.n3, "bob")]
    first = site.n1.start("exec sleep 7901", SLURM_JOB_ID=900)

    head.run(f"set -e; cd /tmp/clone\n{manual.block_with(QUICK_START, 'systemctl')}", env=manual.VIRTUALENV)

    wait_for(lambda: "\nOK\n" in head.journal("reaper.service"), "the first run", timeout=90)
    assert not first.alive, head.journal("reaper.service")
    second = site.n3.start("exec sleep 7902", SLURM_JOB_ID=901)
    wait_for(lambda: not second.alive, "a later run", timeout=90)
    head.run("systemctl stop reaper.timer")
    wait_for(lambda: head.unit_state("reaper.service") != "activating", "that run to end")
    assert head.unit_state("reaper.service") == "inactive", head.journal("reaper.service")
    assert head.journal("reaper.service").count("1 cleaned, 2 clean") == 2
    assert "n2" not in head.journal("reaper.service"), "a clean node adds no line"
    report = json.loads(head.path("/var/lib/reaper/report.json").read_text())
    assert [each["job"] for each in report["findings"]] == ["901"]
    site.assert_untouched(*bystanders)


def test_adopted_session_is_live_and_what_escaped_an_ended_jobs_session_is_killed(site):
    host = site.n1
    host.run("loginctl enable-linger alice")
    ended = site.running("until [ -e ~/finish ]; do sleep 0.1; done", "-w", "n1")
    # Slurm kills what stays in the job's cgroup. A user unit is outside it.
    site.head.run("ssh n1 systemd-run --user --setenv=SLURM_JOB_ID sleep 7903", "alice")
    escaped = host.find("sleep 7903")
    site.head.run("touch finish", "alice")
    site.wait_until(ended, "COMPLETED")
    wait_for(lambda: not host.matching("slurmstepd"), "the ended job's steps to go")
    bystander = site.bystander(host)
    # Each has a login of its own and no parent, so only its cgroup ties it to the running job.
    for name, variables in (("untagged", "-u SLURM_JOB_ID"), ("old-id", f"SLURM_JOB_ID={ended}")):
        site.head.run(f"ssh n1 'env {variables} setsid -f misfit witness {name} {QUIETLY}'", "alice")
    site.head.start("sleep 600 | ssh -tt n1 'exec misfit witness terminal'")
    adopted = [host.find(f"misfit witness {name}") for name in ("untagged", "old-id", "terminal")]
    assert all("step_extern" in cgroups_of(each) and "/session-" in cgroups_of(each) for each in adopted)
    assert escaped.alive

    result = site.play("cleanup", reaper_users="alice")

    assert result.status == 0
    assert [result.verdict(each) for each in adopted] == ["live"] * 3
    assert (result.finding(escaped)["job"], escaped.alive) == (ended, False)
    site.assert_untouched(bystander, *adopted)


def test_node_that_pam_slurm_adopt_closes_to_a_user_is_unconfirmed_and_the_run_spares_its_own_session(site):
    bystanders = [site.bystander(site.n1), site.bystander(site.n2, "bob")]
    near, far = (host.start("exec sleep 7904", SLURM_JOB_ID=900) for host in (site.n1, site.n2))
    site.head.write("/etc/ssh/ssh_config.d/talk.conf", "Host n2\n  LogLevel INFO\n")  # ssh's default

    result = site.play("cleanup", user="alice", reaper_become=False)

    assert result.status != 0
    assert result.outcomes == {"n1": "cleaned", "n2": "unconfirmed", "cn3": "unconfirmed"}
    assert "adopted into job" in site.n1.syslog
    assert "n2  pam_slurm_adopt refused the login" in result.output
    assert "cn3  ssh failed and gave no reason" in result.output
    assert (near.alive, far.alive) == (False, True)
    site.assert_untouched(*bystanders)


def left_over_ssh(site, command):
    """Leave a process of a user who has no job, in the scope of a login. Root's login passes pam_slurm_adopt."""
    site.head.run(f"ssh n1 'setsid -f setpriv --reuid=alice {command} >/dev/null 2>&1'")
    return site.n1.find(command)


def test_slurmctld_on_a_node_is_no_stray(build):
    site = build(SystemdCluster, controller="n1")
    controller, bystander = site.controller, site.bystander(site.n1, "bob")
    stray = left_over_ssh(site, "sleep 7905")

    result = site.play("cleanup", **STRAYS_TOO)

    site.assert_untouched(controller, bystander)
    assert (result.status, stray.alive) == (0, False)


def test_services_are_no_strays_whatever_their_name_or_slice(site):
    units = {"slurm-exporter": "system", "sshfs-data": "system", "pbs-mail": "system", "agent": "monitoring"}
    for unit, place in units.items():
        site.n1.run(f"systemd-run --uid=bob --unit={unit} --slice={place}.slice misfit witness {unit}")
    services = [site.n1.find(f"misfit witness {unit}") for unit in units]
    stray = left_over_ssh(site, "sleep 7906")

    result = site.play("cleanup", **STRAYS_TOO)

    site.assert_untouched(*services)
    assert (result.status, stray.alive) == (0, False)


def test_users_service_manager_and_its_spared_unit_outlive_a_kill_of_strays(build):
    site = build(SystemdCluster, adopt=False)
    site.n1.run("loginctl enable-linger alice")
    site.head.run("ssh n1 systemd-run --user misfit witness precious", "alice")
    precious, manager = site.n1.find("misfit witness precious"), site.n1.find("systemd --user")
    stray = left_over_ssh(site, "sleep 7907")

    result = site.play("cleanup", reaper_spare="contains(command, 'precious')", **STRAYS_TOO)

    site.assert_untouched(manager, precious)
    assert (result.status, stray.alive) == (0, False)


def test_lingering_user_adds_nothing_to_the_report(site):
    site.n1.run("loginctl enable-linger alice && systemctl start user@2001")

    result = site.play("audit", reaper_stray_min_age=0)

    assert result.report["findings"] == []
    assert result.outcomes["n1"] == "clean"


def test_admin_gets_past_pam_slurm_adopt_as_the_quick_start_says(site):
    exemption = manual.block_with(QUICK_START, "pam_succeed_if")
    for host in site.hosts.values():
        host.write("/etc/sudoers.d/bob", "bob ALL=(ALL) NOPASSWD: ALL\n", 0o440)
    for host in (site.n1, site.n2):
        host.run("echo hpcadmin:x:3000:bob >> /etc/group")
        host.write("/etc/pam.d/sshd", host.path("/etc/pam.d/sshd").read_text().replace(ADOPT, exemption + ADOPT))
    bystander = site.bystander(site.n1)
    leftover = site.n2.start("exec sleep 7905", SLURM_JOB_ID=900)

    result = site.play("cleanup", user="bob", reaper_scheduler_become=True)

    assert result.outcomes == {"n1": "clean", "n2": "cleaned", "cn3": "unconfirmed"}
    assert not leftover.alive
    assert site.head.run("ssh n2 true", "alice", check=False).returncode != 0
    site.assert_untouched(bystander)


def test_unit_that_a_job_left_condemns_none_of_its_owners_other_units(build):
    site = build(SystemdCluster, adopt=False)
    site.n1.run("loginctl enable-linger alice")
    units = "systemd-run --user misfit witness unrelated; systemd-run --user -E SLURM_JOB_ID=900 sleep 7908"
    site.head.run(f"ssh n1 '{units}'", "alice")
    unrelated, leftover = site.n1.find("misfit witness unrelated"), site.n1.find("sleep 7908")

    assert site.play("cleanup", **STRAYS_TOO).status == 0

    site.assert_untouched(unrelated, site.n1.find("systemd --user"))
    assert not leftover.alive
