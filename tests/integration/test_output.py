"""What a run prints, and what it takes back from its own output."""

import re

import pytest

from tests.integration.test_history import DEFAULT, events
from tests.lab.hosts import wait_for

SUMMARY_ONLY = {"ANSIBLE_STDOUT_CALLBACK": "hpcops.reaper.summary", "ANSIBLE_PYTHON_INTERPRETER": "auto"}


def test_failure_is_laid_on_the_node_that_is_meant_and_the_summary_callback_prints_one_screen(slurm, core):
    bystander = slurm.bystander(slurm.n2)
    _, (frozen,) = slurm.leave_behind(slurm.n2)
    slurm.n2.freeze(frozen)

    result = slurm.play("cleanup", core=core)
    assert result.status != 0
    assert re.findall(r"^(\S+) +: ok=.* failed=[1-9]", result.output, re.MULTILINE) == ["n2"]
    assert "n2: 1 process survived SIGKILL" in result.output

    quiet = slurm.play("cleanup", core=core, env=SUMMARY_ONLY)
    assert quiet.status != 0
    assert "NEEDS A PERSON: processes survived SIGKILL on n2" in quiet.output
    assert not re.search("n1|cn3|TASK|RECAP|WARNING|FAILED", quiet.output)

    mistake = slurm.play("cleanup", core=core, env=SUMMARY_ONLY, reaper_match="a{99999999999}")
    (line,) = mistake.output.splitlines()
    assert re.match("FAILED: reaper_match: .* is not a regular expression", line)
    slurm.assert_untouched(bystander)


def test_limit_takes_the_hostlist_that_the_summary_prints(slurm, oldest):
    _, leftovers = slurm.leave_behind(slurm.n1, slurm.n2)
    (hostlist,) = re.findall(
        r"^(\S+) +\d+ +alice +\d+: ", slurm.play("audit", reaper_limit="cn3,n[1,2]").output, re.MULTILINE
    )
    _, (outside,) = slurm.leave_behind(slurm.n3, command="misfit witness outside")
    slurm.head.write("/tmp/own.yml", "- {hosts: all, gather_facts: false, roles: [hpcops.reaper.scan]}")

    result = slurm.play("cleanup", "-e", f"reaper_limit={hostlist}", core=oldest)

    assert (hostlist, result.outcomes) == ("n[1-2]", {"n1": "cleaned", "n2": "cleaned"})
    assert not any(each.alive for each in leftovers)
    assert "has no host named n[8-9]" in slurm.play("cleanup", reaper_limit="n[8-9]").output
    assert "reaper_limit works only with -e" in slurm.play("/tmp/own.yml", reaper_limit="n1").output
    slurm.assert_untouched(outside)


@pytest.mark.parametrize(
    ("way", "core"), [("ansible", "newest"), ("ansible", "oldest"), ("clustershell", "newest")], indirect=["core"]
)
def test_ctrl_c_during_the_grace_says_that_the_kill_goes_on_and_the_history_gets_its_sigkill(slurm, way, core):
    bystander = slurm.bystander(slurm.n1)
    stubborn = slurm.n1.start("trap '' TERM; exec sleep 7001", SLURM_JOB_ID=900)
    command, _ = slurm.playbook_command("cleanup", core=core, reaper_grace=4, reaper_fanout=way)
    env = {**slurm.ansible_env(core), "ANSIBLE_PIPELINING": "false"}
    run = slurm.head.start(f"exec env --default-signal=INT {command} > /tmp/output 2>&1", "root", **env)
    killer = wait_for(lambda: re.search(r"\[(\d+)\]: SIGTERM pid", slurm.n1.syslog), "the grace")[1]
    # The kill is held up until the next cleanup is in its own grace, which the first one's SIGKILL then ends.
    # SIGSTOP would not hold it: the end of its ssh session sends SIGCONT.
    slurm.n1.freeze(slurm.n1.process(int(killer)))

    slurm.head.run(f"kill -INT -- -{run.pid}")

    wait_for(lambda: not run.alive, "the run to end")
    assert "n1: the kill goes on without this run" in slurm.head.path("/tmp/output").read_text()
    second, _ = slurm.play_in_background("cleanup", "--limit", "n1", reaper_grace=600, reaper_fanout=way)
    wait_for(lambda: len(list(slurm.n1.path("/run/hpcops-reaper").glob("*.json"))) == 2, "the second grace")
    slurm.n1.thaw()
    wait_for(lambda: not stubborn.alive, "SIGKILL")
    assert "1 cleaned" in second.communicate(timeout=60)[0]
    assert [(each["pid"], each["signal"]) for each in events(slurm.head, DEFAULT)] == [(stubborn.pid, "SIGKILL")]
    slurm.assert_untouched(bystander)


def test_bad_inventory_option_or_topology_is_named(slurm):
    for option in ("timeout: .nan", "scheduler_path: [1]", "hostlist: [null]"):
        slurm.head.write("/tmp/bad.slurm.yml", f"plugin: hpcops.reaper.slurm\n{option}\n")
        result = slurm.play("audit", inventory="/tmp/bad.slurm.yml")
        assert result.status != 0
        assert re.search(rf"hpcops.reaper.slurm: {option.partition(':')[0]}: \S+ is not a", result.output)
    slurm.head.write("/tmp/topology.conf", "[routes]\nhead: gw1\ngw*: n[1-2]\n")
    result = slurm.play("audit", reaper_fanout="clustershell", reaper_topology="/tmp/topology.conf")
    assert "reaper_topology: 'gw*' in a route matches no host" in result.output
