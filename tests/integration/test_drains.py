"""Nodes that drain and come back by themselves."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab.hosts import wait_for
from tests.lab.slurm import REBOOT_PROGRAM


def survivor(host, job=900):
    process = host.start("exec sleep 7601", SLURM_JOB_ID=job)
    host.find("sleep 7601")
    host.freeze(process)
    return process


def reason(job=900):
    return f"reaper: unkillable: job {job}, 1 process [v1]"


@pytest.mark.every_slurm
def test_only_a_lasting_survivor_drains_and_its_release_returns_the_node(lab):
    bystander = lab.bystander(lab.n3)
    fleeting, lasting = survivor(lab.n1), survivor(lab.n3)
    release = threading.Thread(target=lambda: wait_for(lambda: "SIGKILL" in lab.n1.syslog, "SIGKILL") and lab.n1.thaw())
    release.start()

    first = lab.play("cleanup", reaper_settle=3)
    release.join()
    assert first.status != 0
    assert first.outcomes == {"n1": "cleaned", "n2": "clean", "cn3": "survivors"}
    assert (fleeting.alive, lasting.alive) == (False, True)
    assert lab.drained() == {"cn3": reason()}

    lab.n3.thaw()
    wait_for(lambda: not lasting.alive, "its death")
    assert lab.play("cleanup", reaper_users="bob").status == 0
    assert lab.drained() == {"cn3": reason()}, "a narrowed run proves nothing"

    last = lab.play("cleanup")
    assert last.status == 0
    assert last.report["totals"]["returned"] == 1
    assert lab.drained() == {}
    lab.assert_untouched(bystander)


def test_admins_reason_is_intact_whether_it_came_before_ours_or_after(lab):
    bystander = lab.bystander(lab.n1)
    lab.update("n1", "drain", "bad DIMM | {{ 7*7 }}")
    lab.update("cn3", "down", "fan")
    survivors = [survivor(host) for host in lab.nodes]

    lab.play("cleanup")
    assert lab.drained() == {"n1": "bad DIMM | {{ 7*7 }}", "n2": reason()}

    lab.update("n2", "drain", "mine now")
    for each in survivors:
        each.host.thaw()
    assert lab.play("cleanup").status == 0
    assert lab.drained() == {"n1": "bad DIMM | {{ 7*7 }}", "n2": "mine now"}
    assert lab.states()["cn3"] == ("down", "fan")
    lab.assert_untouched(bystander)


def test_cap_holds_over_concurrent_slices_and_a_second_run(lab):
    bystander = lab.bystander(lab.n1)
    for host in lab.nodes:
        survivor(host)

    slices = [lab.play_in_background("cleanup", "--limit", limit)[0] for limit in ("n1,n2", "n2,cn3")]
    outputs = [run.communicate()[0] for run in slices]
    assert all(run.returncode for run in slices), outputs
    drained = lab.drained()
    assert len(drained) == 2

    again = lab.play("cleanup")
    assert [len(list(host.path("/run/hpcops-reaper").iterdir())) for host in (lab.n1, lab.n3)] == [1, 1]
    (left_out,) = {"n1", "n2", "cn3"} - set(drained)
    assert again.status != 0
    assert f"common cause; not drained: {left_out}" in again.output
    assert lab.drained() == drained
    lab.assert_untouched(bystander)


def test_run_that_is_killed_in_mid_kill_is_finished_by_the_next(lab):
    bystander = lab.bystander(lab.n1, "bob")
    # Once its parent has obeyed SIGTERM, nothing but the node's memory ties this child to the job.
    parent = lab.n1.start("env -i $(which setsid) -w $(which misfit) deaf & wait", SLURM_JOB_ID=900)
    child = lab.n1.find("misfit deaf")

    run, controller = lab.play_in_background("cleanup", reaper_grace=600)
    wait_for(lambda: not parent.alive, "SIGTERM")
    lab.head.signal(controller, "KILL")
    for host in (lab.head, lab.n1):
        for process in host.matching("python"):
            if process.pid != 1:
                host.run(f"kill -KILL {process.pid}", check=False)
    run.communicate()
    assert child.alive

    result = lab.play("cleanup")
    assert (result.status, result.finding(child)["job"]) == (0, "900")
    assert not child.alive
    assert list(lab.n1.path("/run/hpcops-reaper").iterdir()) == []
    lab.assert_untouched(bystander)


def test_kill_that_is_cut_off_drains_its_node(lab):
    bystander = lab.bystander(lab.n1, "bob")
    # On SIGTERM it has root kill the reaper.
    lab.n1.start("trap 'touch /tmp/term' TERM; while true; do sleep 1; done", SLURM_JOB_ID=900)
    lab.n1.start(
        "until [ -e /tmp/term ]; do sleep 0.1; done; kill -KILL $(ls /run/hpcops-reaper | cut -d: -f1)", "root"
    )

    result = lab.play("cleanup", reaper_grace=60)

    assert result.status != 0
    assert result.outcomes["n1"] == "kill_failed"
    assert lab.drained()["n1"].startswith("reaper: kill failed: job 900, ")
    lab.assert_untouched(bystander)


def test_return_leaves_down_alone_and_slurms_own_drain_is_lifted_only_on_request(lab):
    lab.update("n1", "drain", "Kill task failed")
    lab.update("n2", "down", "hardware")
    lab.update("n2", "drain", reason())
    lab.update("cn3", "drain", reason())
    survivor(lab.n3)

    check = lab.play("cleanup", "--check")
    assert "would return  n2" in check.output
    assert 'clean now     n1  drained with "Kill task failed"' in check.output
    assert len(lab.drained()) == 3

    result = lab.play("cleanup", reaper_return_kill_task_failed=True)
    assert (result.report["totals"]["returned"], "n2  its drain is lifted, but it is still down" in result.output) == (
        1,
        True,
    )
    assert lab.drained() == {"cn3": reason()}
    assert lab.states()["n2"][0].startswith("down")


def test_nothing_changes_when_node_states_cannot_be_read(slurm):
    _, (leftover,) = slurm.leave_behind(slurm.n1, command="misfit witness leftover")
    slurm.update("n2", "drain", reason())
    slurm.head.write("/tmp/bin/sinfo", '#!/bin/sh\n/usr/bin/sinfo "$@" | head -c 50\n', 0o755)

    result = slurm.play("cleanup", inventory="n1,n2", reaper_scheduler_path="/tmp/bin")

    assert result.status != 0
    assert "sinfo's output is cut off" in result.output
    assert list(slurm.drained()) == ["n2"]
    slurm.assert_untouched(leftover)


def test_drain_that_a_person_asked_for_outlives_sweeps_and_leaves_them_the_whole_cap(slurm):
    bystander = slurm.bystander(slurm.n3)
    slurm.update("n2", "drain", reason())
    assert slurm.module(slurm.head, "node_state", name="n[1-2]", state="drained", reason="kernel patching")["changed"]
    survivor(slurm.n3)

    slurm.play("cleanup", reaper_max_drains=1)

    patching = "reaper: kernel patching [v1]"
    assert slurm.drained() == {"n1": patching, "n2": patching, "cn3": reason()}
    slurm.module(slurm.head, "node_state", name="n[1-2]", state="undrained")
    assert list(slurm.drained()) == ["cn3"]
    slurm.assert_untouched(bystander)


def test_node_that_reboots_between_the_judging_and_the_kill_is_not_drained(lab):
    bystander = lab.bystander(lab.n3)
    for host in (lab.n1, lab.n2):
        host.start("exec sleep 7602", SLURM_JOB_ID=900)
    roles = [
        {"import_role": {"name": f"hpcops.reaper.{name}"}} for name in ("scan", "judge", "kill", "drain", "report")
    ]
    pause = {"shell": "touch /tmp/judged; until [ -e /tmp/go ]; do sleep 0.1; done", "delegate_to": "localhost"}
    tasks = [*roles[:2], {**pause, "run_once": True}, *roles[2:]]
    lab.head.write("/tmp/play.yml", json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))

    with ThreadPoolExecutor() as pool:
        run = pool.submit(lab.play, "/tmp/play.yml")
        wait_for(lab.head.path("/tmp/judged").exists, "the judging")
        lab.reboot(lab.n1)
        lab.n2.signal(lab.sshd(lab.n2), "KILL")  # it is still on its way down
        for session in lab.n2.matching("sshd"):
            lab.n2.run(f"kill -KILL {session.pid}", check=False)
        lab.head.write("/tmp/go", "")

    assert run.result().outcomes == {"n1": "unconfirmed", "n2": "unconfirmed", "cn3": "clean"}
    assert "the node has rebooted" in run.result().output
    assert lab.drained() == {}
    lab.assert_untouched(bystander)


@pytest.mark.every_slurm
def test_node_returns_after_an_admins_scontrol_reboot(build):
    lab = build(RebootProgram=REBOOT_PROGRAM)
    lab.update("n1", "drain", "reaper: job 900: 1 process survived SIGKILL [v1]")
    lab.head.run("scontrol reboot n1")
    lab.obey_reboot(lab.n1)
    assert lab.drained()["n1"].endswith(" [v1] : reboot issued")

    assert lab.play("cleanup").status == 0

    assert lab.drained() == {}
