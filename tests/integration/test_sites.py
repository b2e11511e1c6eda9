"""What ordinary Slurm sites have: a shared /etc/slurm, directory users, Slurm's own drains, and power saving."""

import pytest

from tests.integration.test_drain_cycle import entry
from tests.integration.test_drains import reason, survivor
from tests.integration.test_rollout import hooks
from tests.integration.test_setup import EPILOG, QUIETLY
from tests.lab.hosts import wait_for
from tests.lab.roots import VERSIONS
from tests.lab.slurm import HOOKED, REBOOT_PROGRAM

oldest_and_newest = pytest.mark.parametrize("version", [VERSIONS[0], VERSIONS[-1]])


def share(lab, *directories):
    for host in lab.nodes:
        for directory in directories:
            host.run(f"mkdir -p /home/share{directory} {directory}; mount --bind /home/share{directory} {directory}")


def test_setup_of_one_node_changes_nothing_for_those_that_share_its_directories(slurm, released):
    share(slurm, "/etc/slurm/epilog.d", "/etc/slurm/prolog.d", "/usr/local/sbin")
    assert slurm.play("setup", env={"ANSIBLE_COLLECTIONS_PATH": released.collections}).status == 0
    slurm.configure(**HOOKED)
    bystander = slurm.bystander(slurm.n1, "bob")

    def after_setup(node, number, **variables):
        """Return the hosts on which a job's leftover then outlives it."""
        assert slurm.play("setup", "--limit", node, **variables).status == 0
        slurm.finished(f"srun sh -c 'setsid -f sleep {number} {QUIETLY}; sleep 0.2'", "-N3")
        return [host.name for host in slurm.nodes if host.matching(f"sleep {number}")]

    assert after_setup("n2", 7901, reaper_hooks="report", reaper_spare="user == 'bob'") == ["n2"]
    slurm.n1.run("mount -o remount,bind,ro /etc/slurm/epilog.d")
    assert after_setup("n1", 7902, reaper_hooks="present") == ["n2"]
    assert "user == 'bob'" in slurm.n2.path("/etc/hpcops-reaper/reaper-epilog").read_text()
    assert hooks(slurm.play("audit")) == {"n1": "present", "n2": "report", "cn3": "stale"}
    assert after_setup("n1", 7903, reaper_hooks="absent") == ["n1", "n2"], "cn3 still runs the released hook"
    statuses = [host.run("/usr/local/sbin/hpcops-reaper log", check=False).returncode for host in (slurm.n1, slurm.n2)]
    assert statuses == [3, 0]

    slurm.n2.run(f"rm {EPILOG}")
    refused = slurm.play("setup", "--limit", "n1")
    assert "n1: FAILED: /etc/slurm/epilog.d is read-only here" in refused.output
    assert ("set reaper_epilog_dir" in refused.output, "Errno" in refused.output) == (True, False)
    assert slurm.play("setup", reaper_hooks="absent").status == 0
    programs = slurm.n1.run("find /etc/hpcops-reaper /home/share -type f -size +10k", check=False).stdout
    assert (programs, slurm.drained()) == ("", {})
    slurm.assert_untouched(bystander)


@oldest_and_newest
def test_odd_users_and_held_jobs_stop_nothing_and_slurms_own_drains_hide_nothing(build):
    lab = build(RebootProgram=REBOOT_PROGRAM, Licenses="x:1")
    uid = 3_000_000_000
    for host in lab.hosts.values():
        host.run(f"echo 'ann lee:*:{uid}:2001::/tmp:/bin/sh' >> /etc/passwd")
    assert lab.play("setup").status == 0
    as_ann = f"cd /tmp; setpriv --reuid={uid} --regid=2001 --clear-groups sbatch --parsable --output=/dev/null"
    lab.head.run(f"{as_ann} -w n2 --wrap 'exec misfit witness ann'")
    bystander = lab.n2.find("misfit witness ann")
    lab.head.run("scontrol create Reservation=r StartTime=now+1days Duration=5 Users=alice Licenses=x:1 Nodes=n1")
    held = lab.submit("true", "--reservation=r")
    lab.configure(Epilog=HOOKED["Epilog"], Licenses="y:1")  # Slurm deletes the reservation
    lab.wait_until(held, "RESV_DEL_HOLD")
    lab.n3.run(f"chmod a-x {EPILOG}")
    lab.head.run(f"{as_ann} -w cn3 --wrap 'setsid -f sleep 7904; sleep 0.2'")
    wait_for(lab.drained, "the epilog to fail")
    leftover, stray = lab.n3.find("sleep 7904"), lab.n1.start("exec sleep 7905")
    survivor(lab.n1)
    survivor(lab.n2)
    lab.update("n2", "drain", "SlurmdSpoolDir is full")

    narrowed = lab.play("cleanup", reaper_users=["ann lee"])
    assert (narrowed.finding(leftover)["user"], leftover.alive, stray.alive) == ("ann lee", False, True)
    result = lab.play("cleanup", reaper_reboot=True, reaper_reboot_after=0, reaper_stray_min_age=0)

    assert (result.verdict(stray), entry(result, "n1")["reboot"]["outcome"]) == ("stray", "requested")
    assert result.report["problems"] == ["processes survived SIGKILL on n2", "no sweep can return cn3"]
    assert "by scheduler  n2  SlurmdSpoolDir is full" in result.output
    assert f"cn3  Epilog error: {EPILOG} is not executable" in result.output
    lab.update("n2", "drain", "Duplicate jobid")
    assert lab.play("cleanup", "--limit", "n2").report["problems"] == ["processes survived SIGKILL on n2"]
    lab.assert_untouched(bystander)


@oldest_and_newest
def test_drained_node_comes_back_after_a_slow_power_cycle_and_after_power_saving(build):
    power_saving = {"SuspendProgram": "/bin/true", "ResumeProgram": "/bin/true", "SuspendTimeout": 1, "SuspendTime": 1}
    power_saving["SlurmctldParameters"] = "power_save_interval=1"
    lab = build(RebootProgram=REBOOT_PROGRAM, SuspendExcNodes="n1,cn3", SlurmdTimeout=3, **power_saving)
    lab.update("n1", "drain", reason())
    lab.update("n2", "drain", reason())
    lab.n1.crash()
    wait_for(lambda: lab.states()["n1"][0].startswith("down"), "Slurm to give n1 up", 90)
    wait_for(lambda: "powered_down" in lab.states()["n2"][0], "power saving")
    lab.n2.crash()

    assert lab.play("cleanup").report["problems"] == ["no sweep can return n[1-2]"]

    lab.reboot(lab.n1)
    lab.head.run("sed -i s/^SuspendTime=1$/SuspendTime=9999/ /etc/slurm/slurm.conf; scontrol reconfigure")
    wait_for(lambda: lab.states()["n1"][0] == "down+drain", "n1 to answer")
    woken = lab.play("cleanup", reaper_reboot=True)
    assert (woken.status, entry(woken, "n2")["reboot"]["outcome"]) == (0, "requested")
    assert lab.states()["n1"][0].startswith("idle")

    assert "powering_up" in lab.states()["n2"][0]
    lab.reboot(lab.n2)
    back = lab.play("cleanup", reaper_reboot=True)
    assert (back.status, entry(back, "n2")["service"]["outcome"], lab.drained()) == (0, "returned", {})
