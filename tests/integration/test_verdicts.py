"""The right verdict on every process, and kills that always finish."""

import json
import re
import shutil
import time

import pytest

from tests.lab.hosts import wait_for

QUIETLY = ">/dev/null 2>&1 </dev/null"
STRAYS_TOO = {"reaper_kill_strays": True, "reaper_stray_min_age": 0}


def processes_of(host, uid):
    status = {entry.name: entry / "status" for entry in host.path("/proc").iterdir() if entry.name.isdigit()}
    found = []
    for pid, path in status.items():
        try:
            if f"\nUid:\t{uid}\t".encode() in path.read_bytes():
                found.append(host.process(int(pid)))
        except OSError:
            continue
    return [each for each in found if each.alive]


def test_every_kind_of_leftover_is_killed(lab):
    host = lab.n1
    bystanders = [lab.bystander(host, "bob"), lab.bystander(lab.n2)]
    job = lab.finished(
        f"""
        exec {QUIETLY}
        setsid -f sleep 7101
        ( ( sleep 7102 & ) & )
        setsid -f bash -c 'env -i /bin/sleep 7103 & perl -e "\\$0 = q(retitled) . q( ) x 9000; sleep 600" & wait'
        setsid -f misfit undumpable
        setsid -f sleep 7104
        setsid -f misfit deaf
        setsid -f bash -c 'trap "" TERM; while true; do env -i /usr/bin/setsid -w /bin/sleep 7105; done' supervisor
        setsid -f bash -c 'trap "env -i /bin/sleep 7106 & exit" TERM; sleep 7107 & wait'
        setsid -f misfit headless
        setsid -f unshare --user --pid --fork sleep 7108
        sleep 1
        """,
        *("-w", "n1"),
    )
    host.signal(host.find("sleep 7104"), "STOP")
    cgroups = (
        f"freezer/slurm/uid_2001/job_{job}/step_0",
        f"freezer/slurm_n1/uid_2001/job_{job}/step_batch",
        f"unified/system.slice/slurmstepd.scope/job_{job}/step_0/user/task_0",
        f"unified/hpc.slice/n1_slurmstepd.scope/job_{job}/step_extern",
    )
    untagged = [host.start("exec sleep 7109") for _ in cgroups]
    for process, cgroup in zip(untagged, cgroups):
        host.move(process, cgroup)
    retitled, child = host.find("retitled"), host.find("sleep 7103")
    assert b"SLURM_JOB_ID" not in host.path(f"/proc/{retitled.pid}/environ").read_bytes()
    assert [each.state for each in processes_of(host, 2001)].count("Z") == 1
    assert len(processes_of(host, 2001)) == 19

    result = lab.play("cleanup")

    assert result.status == 0
    assert processes_of(host, 2001) == []
    assert {(each["job"], each["verdict"]) for each in result.report["findings"]} == {(job, "leftover")}
    assert result.finding(retitled) is result.finding(child)
    assert len(result.finding(child)["processes"]) == 3
    assert result.finding(child)["evidence"] == f"SLURM_JOB_ID={job}; the job is COMPLETED"
    assert all(result.finding(each)["evidence"].startswith(f"in the cgroup of job {job}") for each in untagged)
    lab.assert_untouched(*bystanders)


def test_child_that_is_born_after_a_quiet_part_of_the_grace_is_noted_before_its_parent_goes(build):
    lab = build(nodes={"n1": "n1"})
    bystander = lab.bystander(lab.n1, "bob")
    tidying = "sleep 4; env -i setsid sleep 7102 & sleep 4; exit"
    lab.n1.start(f"trap '{tidying}' TERM; sleep 7101 & wait", SLURM_JOB_ID=900)
    lab.n1.find("sleep 7101")

    assert lab.play("cleanup", reaper_grace=60).outcomes == {"n1": "cleaned"}

    assert ("command=sleep 7102" in lab.n1.syslog, processes_of(lab.n1, 2001)) == (True, [])
    lab.assert_untouched(bystander)


def test_process_that_keeps_forking_and_exiting_is_killed(lab):
    bystanders = [lab.bystander(lab.n1), lab.bystander(lab.n2)]
    hoppers = {lab.n1: "misfit hopper", lab.n2: "misfit hopper setsid"}
    for host, hopper in hoppers.items():
        # Every generation inherits the lock, so it is free only when the last is gone.
        host.start(f"exec 9>/tmp/lock; flock 9; exec {hopper}", SLURM_JOB_ID=900)
        wait_for(lambda host=host: host.run("flock -n /tmp/lock true", "alice", check=False).returncode, "the hopper")

    result = lab.play("cleanup")

    assert result.outcomes == {"n1": "cleaned", "n2": "cleaned", "cn3": "clean"}
    for host in hoppers:
        assert host.run("flock -n /tmp/lock true", "alice", check=False).returncode == 0
    lab.assert_untouched(*bystanders)


def test_mpi_ranks_and_their_proxy_go_after_a_crash_and_the_next_run_of_the_job_stays(lab):
    shutil.copy(lab.kit.ranks, lab.directory / "bin")
    script = f"""
        [ -n "$SLURM_RESTART_COUNT" ] && exec srun sh -c 'setsid -f misfit witness second-run {QUIETLY}; sleep 600'
        mpiexec.mpich -launcher ssh -hosts n1,n2 -n 4 ranks
    """
    job = lab.running(script, "-w", "n1,n2", "-N2", "--requeue")
    wait_for(lambda: lab.n2.run("pgrep -cx met", check=False).stdout == "2\n", "the ranks to meet")
    ranks, proxy = lab.n2.matching("ranks"), lab.n2.find("hydra_pmi_proxy")
    assert b"SLURM_JOB_ID" not in lab.n2.path(f"/proc/{proxy.pid}/environ").read_bytes()
    # A machine that loses power closes no connection, now or once it is back.
    lab.n2.run(f"nft 'add table inet dead; add chain inet dead in {{ type filter hook input priority 0; }}; "
               f"add rule inet dead in ip saddr {lab.n1.address} tcp flags rst drop'")  # fmt: skip
    lab.ip("link set n1.1 down")
    lab.n1.crash()
    lab.update("n1", "down", "crashed")
    lab.wait_until(job, "PENDING")
    lab.boot(lab.n1)
    lab.update("n1", "resume")
    time.sleep(8)  # the earlier run must be older by the clock margin and the time from a scan to the answer
    lab.head.run(f"scontrol update JobId={job} StartTime=now")
    second_run = [host.find("misfit witness second-run") for host in (lab.n1, lab.n2)]
    assert all(each.alive for each in (*ranks, proxy))

    result = lab.play("cleanup", reaper_clock_margin=1)

    assert result.status == 0
    assert not any(each.alive for each in (*ranks, proxy)), result
    assert {result.verdict(each) for each in (*ranks, proxy)} == {"leftover"}
    assert "the requeued job has run again" in result.finding(proxy)["evidence"]
    assert lab.job_state(job) == "RUNNING"
    lab.assert_untouched(*second_run)


@pytest.mark.every_slurm
def test_innocents_get_no_signal_even_when_strays_are_killed(lab):
    host = lab.n1
    old = lab.finished(f"tmux new -d -s work sleep 7201; setsid -f sleep 7202 {QUIETLY}; sleep 0.2", "-w", "n1")
    live = lab.running(
        f"""
        tmux new-window -d -t work: 'exec misfit witness in-tmux'
        ssh n2 'setsid -f misfit witness over-ssh {QUIETLY}'
        ssh n2 'SLURM_JOB_ID={old} sleep 7203 & exec misfit witness above-old-id' &
        env -i $(which setsid) -f $(which misfit) witness env-i {QUIETLY}
        SLURM_JOB_ID={old} SLURM_JOBID={old} misfit witness old-id &
        ( SLURM_JOB_ID={old} SLURM_JOBID={old} misfit witness orphan-with-old-id & )
        sleep 600
        """,
        *("-w", "n1,n2", "-N2"),
    )
    lab.n3.start("exec salloc -w n2 misfit witness under-salloc", user="bob")
    lab.n3.start("exec salloc --begin=now+1hour true", user="bob", SLURM_JOB_ID=old)
    lab.head.start("sleep 600 | ssh -tt n3 'exec misfit witness login'")
    lab.head.start("sleep 600 | ssh -tt localhost 'srun -w n2 --pty misfit witness pty'", user="bob")
    daemon = host.start("exec misfit witness daemon", user="root", SLURM_JOB_ID=old)
    lookalike = host.start("exec misfit witness lookalike", NOTE=f"SLURM_JOB_ID={old}", MY_SLURM_JOB_ID=old)
    foreign = lab.n3.start("exec misfit witness foreign", SLURM_JOB_ID=old, SLURM_CLUSTER_NAME="other")
    sluid = lab.n3.start("exec misfit witness sluid")
    # A Slurm that has SLUIDs lists them, so there a made-up one would be a purged job's.
    has_sluids = lab.version == "26.05"
    directory = lab.sluid(live) if has_sluids else "sEKNKTV3WPV500"
    lab.n3.move(sluid, f"unified/system.slice/slurmstepd.scope/{directory}/step_0")
    service = lab.n3.start("exec misfit witness service")
    lab.n3.move(service, "unified/system.slice/exporter.service")
    places = {
        **dict.fromkeys(("in-tmux", "env-i", "old-id", "orphan-with-old-id"), host),
        **dict.fromkeys(("over-ssh", "above-old-id", "pty"), lab.n2),
        **dict.fromkeys(("under-salloc", "login"), lab.n3),
    }
    witnesses = {name: where.find(f"misfit witness {name}") for name, where in places.items()}
    sallocs, leftover = lab.n3.matching("salloc"), host.find("sleep 7202")
    assert len(sallocs) == 2
    assert f"SLURM_JOB_ID={old}".encode() in host.path(f"/proc/{witnesses['in-tmux'].pid}/environ").read_bytes()

    result = lab.play("cleanup", **STRAYS_TOO)

    assert result.status == 0
    assert not leftover.alive
    lab.assert_untouched(*witnesses.values(), *sallocs, daemon, lookalike, foreign, sluid, service)
    assert result.finding(witnesses["in-tmux"])["rule"] == "shared server tmux: server"
    assert result.finding(daemon)["rule"] == "system account"
    assert (result.verdict(foreign), result.verdict(sluid)) == ("unknown", None if has_sluids else "unknown")


def test_strays_live_by_default_and_die_on_request(lab):
    lab.finished(f"ssh n2 'setsid -f sleep 7301 {QUIETLY}'", "-w", "n1,n2", "-N2")
    over_ssh = lab.n2.find("sleep 7301")
    time.sleep(10)  # it must be older than the next job by the clock margin and the time from a scan to the answer
    bystander = lab.bystander(lab.n2)
    live = lab.head.run("squeue -h -o %A").stdout.strip()
    borrower = lab.n2.start("exec sleep 7302", user="bob", SLURM_JOB_ID=live)
    elsewhere = lab.head.start("exec misfit witness on-the-head", user="bob")
    lab.head.write("/tmp/hosts", "head\nn2\n")
    variables = {"inventory": "/tmp/hosts", "reaper_stray_min_age": 0, "reaper_clock_margin": 1}
    variables["reaper_kill_by_allocation"] = False  # or the first would be the ended job's leftover

    default = lab.play("cleanup", **variables)
    assert (default.status, default.outcomes) == (0, {"head": "clean", "n2": "noted"})
    assert [default.verdict(each) for each in (over_ssh, borrower)] == ["stray", "stray"]
    assert (over_ssh.alive, borrower.alive) == (True, True)

    assert lab.play("cleanup", reaper_kill_strays="yes", **variables).status == 0
    assert (over_ssh.alive, borrower.alive) == (False, False)
    lab.assert_untouched(bystander, elsewhere)


def test_blocked_read_leaves_the_node_unconfirmed_and_the_rest_of_it_clean(lab, tarpit):
    host = lab.n1
    bystander = lab.bystander(host, "bob")
    _, (leftover,) = lab.leave_behind(host)
    server = tarpit(host)
    blocked = [host.start(f"exec misfit blocker /tmp/tarpit/{name}", SLURM_JOB_ID=900) for name in "abc"]
    for each in blocked:
        command = f"timeout -s KILL 0.3 cat /proc/{each.pid}/environ"
        wait_for(lambda command=command: host.run(command, check=False).returncode, "the read to block")

    result = lab.play("cleanup", reaper_read_timeout=1, **STRAYS_TOO)

    assert result.status != 0
    assert result.outcomes["n1"] == "unconfirmed"
    assert {result.verdict(each) for each in blocked} == {"unknown"}
    assert not leftover.alive
    assert lab.drained() == {}
    host.signal(server, "KILL")
    lab.assert_untouched(bystander, *blocked)


def test_process_stuck_in_exit_is_a_survivor(lab, tarpit):
    bystander = lab.bystander(lab.n1, "bob")
    stuck = {}
    for host in (lab.n1, lab.n2):
        tarpit(host)
        stuck[host] = host.start("exec misfit clinging /tmp/tarpit/file", SLURM_JOB_ID=900)
        wait_for(lambda host=host: host.run("pgrep -x clinging", check=False).stdout, "the file to open")
    lab.n2.signal(stuck[lab.n2], "KILL")  # this one loses its environment before any sweep has seen it

    result = lab.play("cleanup")

    assert result.status != 0
    for host, process in stuck.items():
        assert host.run(f"cat /proc/{process.pid}/environ", check=False).stdout == ""
        (record,) = result.finding(process)["processes"]
        assert record["outcome"] == "survived"
        assert re.match("state D, waiting in .*(fuse|request)", record["detail"])
    assert lab.drained() == {
        "n1": "reaper: unkillable: job 900, 1 process [v1]",
        "n2": "reaper: unkillable: no job, 1 process [v1]",
    }
    lab.assert_untouched(bystander)


def test_zombies_gpu_holders_second_witness_and_reaper_spare(lab):
    host = lab.n1
    lab.running("exec misfit negligent live", "-w", "n1", user="bob")
    live_parent = host.find("misfit negligent live")
    dead_parent = host.start("exec misfit negligent", SLURM_JOB_ID=900)
    host.run("mknod -m 666 /dev/nvidia3 c 1 3; mkdir /dev/dri; mknod -m 666 /dev/dri/renderD128 c 1 3")
    on_gpu = host.start("exec sleep 7401 3</dev/nvidia3 4</dev/dri/renderD128", SLURM_JOB_ID=900)
    lab.n2.run("mknod -m 666 /dev/nvidia0 c 1 3")
    container = lab.n2.start("exec misfit witness container 3</dev/nvidia0", user="root")
    precious = host.start("exec misfit witness precious", SLURM_JOB_ID=900)
    # A controller that has lost its state no longer lists a job whose step daemon runs on.
    lost = lab.running(f"setsid -f misfit witness lost {QUIETLY}; sleep 600", "-w", "cn3")
    lost_process = lab.n3.find("misfit witness lost")
    lab.head.write("/tmp/bin/squeue", f"#!/bin/sh\n/usr/bin/squeue \"$@\" | grep -v '^{lost}|'\n", 0o755)
    variables = {"reaper_scheduler_path": "/tmp/bin", **STRAYS_TOO}

    failing = lab.play("cleanup", reaper_spare="name == 'sleep' && abs(command)", **variables)
    assert failing.status != 0
    assert "reaper_spare" in failing.report["problems"][0]
    assert (dead_parent.alive, on_gpu.alive) == (True, True)

    result = lab.play("cleanup", reaper_spare="contains(command, 'precious')", **variables)

    assert result.status == 0
    zombies = {
        each["evidence"].rpartition(" ")[2]: each for each in result.report["findings"] if each["verdict"] == "zombie"
    }
    assert {parent: len(each["processes"]) for parent, each in zombies.items()} == {"live": 3, "leftover": 3}
    assert f"its parent {live_parent.pid} (misfit)" in zombies["live"]["evidence"]
    assert [host.stat(each["pid"]) for each in zombies["leftover"]["processes"]] == [None] * 3
    assert result.finding(on_gpu)["gpus"] == ["/dev/dri/renderD128", "/dev/nvidia3"]
    assert result.report["totals"]["won_back"]["gpus"] == 2
    assert (result.verdict(container), result.finding(container)["gpus"]) == ("spared", ["/dev/nvidia0"])
    assert result.finding(precious)["rule"] == "reaper_spare: contains(command, 'precious')"
    assert result.verdict(lost_process) == "unknown"
    assert (dead_parent.alive, on_gpu.alive) == (False, False)
    lab.assert_untouched(live_parent, container, precious, lost_process)


def test_hostile_text_stays_text_and_secrets_stay_on_the_node(lab, oldest):
    bystander = lab.bystander(lab.n1)
    nasty = "{{ 7*7 }} </script><img src=x> \\x1b[31m \\xff\\xfe $(touch /tmp/pwned)"
    launch = f"""
import os
os.symlink("/bin/sleep", b"/tmp/a) R \\n\\xff{{{{7*7}}}}")
environment = {{"SLURM_JOB_ID": "900", "TOKEN": "hunter2-secret", b"ODD": b"\\xff"}}
if os.fork():
    os.execve(b"/tmp/a) R \\n\\xff{{{{7*7}}}}", [b"{nasty}", "7501"], environment)
os.execve("/bin/sh", ["huge", "-c", "sleep 7502; :", *["x" * 100000] * 20], environment)
"""
    for core in ({}, {"core": oldest}):
        lab.n1.write("/tmp/launch.py", launch)
        odd = lab.n1.start("rm -f /tmp/a*; ulimit -s unlimited; exec python3 /tmp/launch.py")
        huge = lab.n1.find("huge")

        result = lab.play("cleanup", "-vvv", reaper_users="alice", **core)

        assert result.status == 0
        assert (odd.alive, huge.alive) == (False, False)
        assert result.finding(odd)["command"] == f"{nasty} 7501"
        assert result.finding(odd)["processes"][0]["name"] == "a) R \\n\\xff{{7*7}}"
        assert len(result.finding(huge)["processes"][1]["command"]) == 4096
        outputs = {path.name: path.read_text() for path in result.report_dir.iterdir()}
        assert "{{ 7*7 }} </script>" in result.output.partition("PLAY RECAP")[2]
        assert "<img" not in outputs["report.html"]
        assert "7*7" not in outputs["reaper.prom"]
        for text in (result.output, lab.n1.syslog, *outputs.values()):
            assert "hunter2" not in text
            assert "\x1b" not in text
        assert json.loads(outputs["report.json"]) == result.report
    assert not any(host.path("/tmp/pwned").exists() for host in lab.hosts.values())
    lab.assert_untouched(bystander)
