"""What a job starts without its variables: over ssh, or with a wiped environment. All settings are the defaults."""

import time

import pytest

from tests.lab.hosts import wait_for
from tests.lab.slurm import HOOKED
from tests.lab.systemd import SystemdCluster

QUIETLY = ">/dev/null 2>&1 </dev/null"
FOUR = {name: name for name in ("n1", "n2", "n3", "n4")}
WIPED = f"env -i setsid -f sleep 7002 {QUIETLY}"


def detach(lab, source, target, command, user="alice"):
    """Start a command over ssh from outside any job, and return it once its connection has gone."""
    source.run(f"ssh {target.name} 'setsid -f {command} {QUIETLY}'", user)
    return target.find(command)


def cancel(lab, job):
    lab.head.run(f"scancel {job}")
    wait_for(lambda: lab.job_state(job) in ("CANCELLED", ""), "the job to end")


@pytest.mark.every_slurm
def test_ended_jobs_ssh_work_goes_and_all_that_looks_like_it_stays(build, fanout):
    lab = build(nodes=FOUR)
    lab.n1.ip("addr add 10.72.0.1/16 dev eth0")
    lab.n2.ip("addr add 10.72.0.2/16 dev eth0")
    before = detach(lab, lab.n1, lab.n2, "misfit witness before")
    lab.running("ssh n4 misfit witness elsewhere", "-N2", "-w", "n3,n4")
    time.sleep(1)  # Slurm counts whole seconds
    job = lab.running(f"{WIPED}; ssh 10.72.0.2 sleep 7003 & ssh n2 sleep 7001", "-N2", "-w", "n1,n2")
    left = [lab.n2.find("sleep 7001"), lab.n1.find("sleep 7002"), lab.n2.find("sleep 7003")]
    from_outside = detach(lab, lab.head, lab.n2, "misfit witness from-outside")
    anothers = detach(lab, lab.n1, lab.n2, "misfit witness anothers", "bob")
    lab.head.start("sleep 600 | ssh -tt n1 ssh n2 misfit witness connected")
    kept = [lab.n4.find("misfit witness elsewhere"), lab.n2.find("misfit witness connected")]
    cancel(lab, job)
    time.sleep(1.1)
    after = detach(lab, lab.n1, lab.n2, "misfit witness after")

    result = lab.play("cleanup", reaper_fanout=fanout)

    assert [each for each in left if each.alive] == []
    assert {(result.finding(each)["proof"], result.finding(each)["job"]) for each in left} == {("allocation", job)}
    lab.assert_untouched(before, from_outside, anothers, after, *kept)
    assert [result.verdict(each) for each in (before, anothers, after, from_outside)] == ["stray"] * 3 + [None]


def test_wiped_login_and_a_private_sshd_go_and_a_persons_work_in_the_jobs_tmux_stays(build):
    lab = build(SystemdCluster, adopt=False, ProctrackType="proctrack/linuxproc", nodes={"n1": "n1", "n2": "n2"})
    bystander = lab.bystander(lab.n2, "bob")
    script = f"ssh n2 'setsid -f env -i sleep 7001 {QUIETLY}'\n"
    script += "/usr/sbin/sshd -f /dev/null -p 7777 -h ~/.ssh/id_ed25519 -o PidFile=/tmp/sshd\n"
    job = lab.running(script + "tmux new -d sleep 7002; sleep 600", "-N2", "-w", "n1,n2")
    left = [lab.n2.find("sleep 7001"), lab.n1.find("sleep 7002")]
    left.append(lab.n1.process(int(wait_for(lambda: lab.n1.run("cat /tmp/sshd", check=False).stdout, "sshd"))))
    typed = "tmux new -d 'setsid -f nohup sleep 7003 >/dev/null; exec sleep 7004'; exec sleep 7005"
    lab.head.start(f'sleep 600 | ssh -tt n1 "{typed}"', TERM="xterm")
    persons = [lab.n1.find(f"sleep {number}") for number in (7003, 7004, 7005)]
    cancel(lab, job)

    result = lab.play("cleanup")

    assert [each for each in left if each.alive] == [], result
    assert [each.alive for each in persons] == [True] * 3, result
    lab.assert_untouched(bystander)


def test_purged_job_is_looked_up_in_accounting_and_the_run_goes_on_without_it(build):
    lab = build(version="24.11", accounting=True, MinJobAge=2, nodes={"n1": "n1", "n2": "n2"})
    lab.head.write("/tmp/spy/sacct", '#!/bin/sh\necho >>/tmp/asked\nexec /usr/bin/sacct "$@"\n', 0o755)
    lab.variables["reaper_scheduler_path"] = ["/tmp/spy"]
    bystander = lab.bystander(lab.n2, "bob")
    job = lab.running("ssh n2 sleep 7001", "-N2", "-w", "n1,n2")
    left = lab.n2.find("sleep 7001")
    assert lab.play("cleanup").outcomes == {"n1": "clean", "n2": "clean"}
    assert not lab.head.path("/tmp/asked").exists()
    cancel(lab, job)
    lab.accounting.wait_until(job, "CANCELLED")
    lab.wait_until_purged(job)

    lab.accounting.freeze()
    slow = lab.play("cleanup", reaper_scheduler_timeout=4)
    lab.accounting.thaw()
    turned_off = lab.play("cleanup", reaper_kill_by_allocation=False)
    assert (slow.status, slow.outcomes["n2"], turned_off.verdict(left), left.alive) == (0, "noted", "stray", True)
    assert "accounting would tell its job, but sacct gave no answer" in slow.finding(left)["evidence"]

    assert lab.play("cleanup").finding(left)["job"] == job
    assert (left.alive, lab.head.path("/tmp/asked").read_text()) == (False, "\n\n")
    lab.assert_untouched(bystander)


@pytest.mark.every_slurm
def test_epilog_waits_for_the_last_job_that_could_have_started_it(build):
    lab = build()
    assert lab.play("setup", reaper_hooks="present").status == 0
    lab.configure(**HOOKED)
    bystander = lab.bystander(lab.n2, "bob")
    first = lab.running(f"{WIPED}; ssh n2 sleep 7001", "-N2", "-w", "n1,n2")
    left = [lab.n2.find("sleep 7001"), lab.n1.find("sleep 7002")]
    time.sleep(2)
    twin = lab.running("ssh n2 sleep 7003", "-N2", "-w", "n1,n2")
    left.append(lab.n2.find("sleep 7003"))

    cancel(lab, first)
    assert all(each.alive for each in left)
    cancel(lab, twin)

    assert [each for each in left if each.alive] == [], lab.n1.syslog + lab.n2.syslog

    # The node cn3 is the host n3.
    from_cn3 = lab.running("srun -N1 -w cn3 ssh n2 sleep 7004", "-N2", "-w", "n2,cn3")
    last = lab.n2.find("sleep 7004")
    cancel(lab, from_cn3)
    assert not last.alive, lab.n2.syslog
    lab.assert_untouched(bystander)
