"""Held nodes, the return check and reboots."""

from tests.integration.test_drains import reason, survivor
from tests.lab.hosts import wait_for
from tests.lab.slurm import REBOOT_PROGRAM

AT_ONCE = {"reaper_reboot": True, "reaper_reboot_after": 0}


def entry(result, host):
    return next(node for node in result.report["nodes"] if node["host"] == host)


def was_told_to_reboot(host):
    return host.path("/run/reboot-requested").exists()


def test_frozen_leftover_ends_in_a_reboot_a_check_and_a_return_with_nobodys_help(build):
    lab = build(RebootProgram=REBOOT_PROGRAM)
    lab.variables.update(AT_ONCE, reaper_return_check="echo GPU 0 is well on $(hostname) for $(id -un)")
    bystander = lab.bystander(lab.n2, "bob")
    neighbour = lab.running("until [ -e ~/finish ]; do sleep 0.1; done", "-w", "n1", user="bob")
    job, (frozen,) = lab.leave_behind(lab.n1)
    lab.n1.freeze(frozen)

    young = lab.play("cleanup", reaper_reboot_after="1h")
    assert (young.status, lab.drained()) == (0, {"n1": reason(job)})
    assert "not yet" in entry(young, "n1")["reboot"]["detail"]
    busy = lab.play("cleanup")
    assert (busy.status, entry(busy, "n1")["reboot"]) == (
        0,
        {"outcome": "waiting", "detail": "its jobs have not ended"},
    )

    lab.head.run("touch finish", "bob")
    lab.wait_until(neighbour, "COMPLETED")
    idle = lab.play("cleanup", reaper_reboot_after=1)
    assert (idle.status, entry(idle, "n1")["reboot"]["outcome"]) == (0, "requested")
    assert lab.drained()["n1"].startswith(f"reaper: rebooting: job {job}, 1 process, boot ")
    lab.obey_reboot(lab.n1)
    assert list(lab.drained()) == ["n1"]

    back = lab.play("cleanup")
    assert (back.status, entry(back, "n1")["return_check"]["output"]) == (0, "GPU 0 is well on n1 for root")
    lab.refresh()
    lab.finished("true", "-w", "n1")

    survivor(lab.n1)
    again = lab.play("cleanup")
    assert (again.status != 0, was_told_to_reboot(lab.n1)) == (True, False)
    assert "one reboot a day" in entry(again, "n1")["reboot"]["detail"]
    lab.assert_untouched(bystander)


def test_nothing_is_rebooted_past_the_cap_for_a_person_or_under_a_job(build):
    lab = build(RebootProgram=REBOOT_PROGRAM)
    lab.variables.update(AT_ONCE)
    bystander = lab.bystander(lab.n3)
    lab.head.run("scontrol suspend $(squeue -ho %A)")
    lab.update("n2", "drain", "bad DIMM")
    for host in lab.nodes:
        survivor(host)

    capped = lab.play("cleanup", reaper_max_drains=1)
    assert [entry(capped, name)["reboot"] for name in ("n1", "n2")] == [None, None]
    assert entry(capped, "cn3")["reboot"]["outcome"] == "refused"
    preview = lab.play("cleanup", "--check")
    assert entry(preview, "n1")["reboot"]["outcome"] == "requested"
    answer = lab.module(lab.head, "node_reboot", boot_ids=dict.fromkeys(("n1", "n2", "cn3"), "x"))
    assert [answer["nodes"][name]["outcome"] for name in ("n1", "n2", "cn3")] == ["refused", "refused", "waiting"]
    assert "reaper_reboot_command is for PBS" in lab.play("cleanup", reaper_reboot_command="cycle {node}").output

    assert not any("reboot" in state for state, _ in lab.states().values())
    assert bystander.alive


def test_node_awaits_its_reboot_and_returns_though_it_booted_too_slowly_for_slurm(build):
    lab = build(RebootProgram=REBOOT_PROGRAM, ResumeTimeout=1)
    lab.variables.update(AT_ONCE)
    lab.update("n2", "drain", f"reaper: rebooting: job 9, 1 process, boot {boot_of(lab.n2)} [v1]")
    survivor(lab.n1)

    first = lab.play("cleanup")
    assert entry(first, "n2")["reboot"]["outcome"] == "refused", "clean, but a reboot that nobody recorded may yet come"
    wait_for(lambda: "timed out" in lab.states()["n1"][1], "Slurm to give up", 90)
    lab.obey_reboot(lab.n1)
    assert lab.states()["n1"][0].startswith("down")

    assert lab.play("cleanup").report["problems"] == ["a reboot cannot mend n2"]
    assert (lab.states()["n1"][0][:4], list(lab.drained())) == ("idle", ["n2"])


def boot_of(host):
    return host.run("cat /proc/sys/kernel/random/boot_id").stdout[:8]


def test_trouble_on_a_node_that_a_person_holds_is_reported_and_fails_no_run(slurm):
    bystander = slurm.bystander(slurm.n3, "bob")
    survivor(slurm.n1)
    leftover = slurm.n1.start("exec sleep 7603", SLURM_JOB_ID=901)
    slurm.n2.signal(slurm.sshd(slurm.n2), "KILL")
    slurm.update("n1", "drain", "bad DIMM")
    slurm.update("n2", "down", "no ssh")

    held = slurm.play("cleanup")
    assert (held.status, leftover.alive) == (0, False)
    assert held.outcomes == {"n1": "survivors", "n2": "unconfirmed", "cn3": "clean"}
    assert [node["host"] for node in held.report["nodes"] if node["held"]] == ["n1", "n2"]

    slurm.update("n1", "drain", "Kill task failed")
    assert slurm.play("cleanup", "--limit", "!n2").report["problems"] == ["processes survived SIGKILL on n1"]
    slurm.assert_untouched(bystander)


def test_return_check_has_the_last_word_and_a_deadline(lab):
    for name in ("n1", "n2", "cn3"):
        lab.update(name, "drain", reason())
    lab.n1.write("/tmp/nhc", "printf 'GPU 0 is lost \\033[2J{{ 7*7 }}\\377\\n' >&2; exit 3")
    lab.n2.write("/tmp/nhc", "echo waiting; sleep 7604")
    lab.n3.write("/tmp/nhc", "true")

    result = lab.play("cleanup", reaper_return_check="sh /tmp/nhc", reaper_return_check_timeout=2, reaper_max_drains=3)

    assert result.report["problems"] == ["reaper_return_check failed on n[1-2]"]
    assert [list(entry(result, name)["return_check"].values()) for name in ("n1", "n2")] == [
        [False, "exit status 3", "GPU 0 is lost \\x1b[2J{{ 7*7 }}\\xff"],
        [False, "it did not end within 2 s", "waiting"],
    ]
    assert (sorted(lab.drained()), lab.n2.matching("sleep 7604")) == (["n1", "n2"], [])
