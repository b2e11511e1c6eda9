"""Kills that go on by themselves, so that many dirty nodes share one grace."""

import re

from tests.lab.hosts import wait_for

STUBBORN = "trap '' TERM; exec sleep 7001"
ON_A_TERMINAL = "python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])'"


def test_more_dirty_nodes_than_forks_or_window_share_one_grace_and_a_terminal_sees_the_slow_ones(lab):
    bystanders = [lab.bystander(host) for host in (lab.n1, lab.n3)]
    leftovers = [host.start(STUBBORN, SLURM_JOB_ID=900) for host in lab.nodes]
    command, _ = lab.playbook_command("cleanup", "-f2", reaper_window=2, reaper_grace=600)
    output = lab.head.path("/tmp/output")
    run = lab.head.start(f"exec {ON_A_TERMINAL} {command} > /tmp/output", "root", **lab.ansible_env(), NO_COLOR=1)

    wait_for(lambda: all("SIGTERM pid" in host.syslog for host in lab.nodes), "the grace on all", timeout=120)
    progress = r"collect: 0 of 3 nodes done; slow: \S+ \(\d+ s\)"
    wait_for(lambda: re.search(progress, output.read_text()), "the progress", timeout=120)
    assert all(each.alive for each in leftovers)
    for each in leftovers:
        each.host.signal(each, "KILL")
    wait_for(lambda: not run.alive, "the run to end", timeout=120)

    assert re.search(r"3 nodes: 3 cleaned.* 900 +alice +3: .* killed", output.read_text(), re.DOTALL)
    assert [host.syslog.count("SIGTERM pid") for host in lab.nodes] == [1, 1, 1]
    lab.assert_untouched(*bystanders)


def test_ticket_kills_once_and_again_only_if_the_first_kill_has_died(build, oldest, python36):
    lab = build(nodes={"n1": "n1"})
    bystander, first = lab.bystander(lab.n1), lab.n1.start(STUBBORN, SLURM_JOB_ID=900)
    python = f"-eansible_python_interpreter={python36}"

    def kill(**options):
        return lab.module(lab.n1, "job_process_kill", python, core=oldest, job_ids="900", **options)

    assert kill(ticket="a", grace=1)["pending"]
    wait_for(lab.n1.path("/run/hpcops-reaper/tickets/a.json").exists, "the kill to end with nobody waiting", timeout=60)
    assert not first.alive
    second = lab.n1.start(STUBBORN, SLURM_JOB_ID=900)
    assert [(each["pid"], each["signal"]) for each in kill(ticket="a", wait=100)["processes"]] == [
        (first.pid, "SIGKILL")
    ]
    assert "ticket must be" in kill(ticket="../a")["msg"]
    assert second.alive

    assert kill(ticket="b", grace=600)["pending"]
    killer = wait_for(lambda: re.search(rf"\[(\d+)\]: SIGTERM pid={second.pid} ", lab.n1.syslog), "the grace")[1]
    lab.n1.run(f"kill -KILL {killer}")
    assert kill(ticket="b", grace=1, wait=100)["survivors"] == []
    assert not second.alive
    lab.assert_untouched(bystander)
