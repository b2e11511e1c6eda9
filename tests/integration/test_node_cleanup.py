"""``hpcops-reaper cleanup``: a node that cleans itself, with no controller."""

import json
import re
import shlex
import subprocess

from plugins.module_utils._entry.hooks import COMMAND
from tests.integration.test_allocation import QUIETLY, cancel
from tests.integration.test_command import run
from tests.integration.test_services import UNTIL_TOLD, leave
from tests.lab.hosts import wait_for
from tests.lab.kit import CHECKOUT
from tests.lab.systemd import SystemdCluster
from tests.soak.churn import churn_alone

TWO = {"n1": "n1", "n2": "n2"}
NOTHING = "n1: nothing looks left over; --ask has the scheduler confirm that\n"


def count_queries(host):
    """Return a function that says how often the job list was read since its last call."""
    host.write("/tmp/counting/squeue", '#!/bin/sh\necho >> /tmp/queries\nexec /usr/bin/squeue "$@"\n', 0o755)
    host.write("/tmp/queries", "")

    def count():
        number = host.path("/tmp/queries").read_text().count("\n")
        host.write("/tmp/queries", "")
        return number

    return count


def cleanup(host, options="", **how):
    result = run(host, f"cleanup --json {options}", **how)
    return result.returncode, json.loads(result.stdout)


def detached(host):
    assert run(host, "cleanup --detach").returncode == 0
    wait_for(lambda: not host.run("pgrep -f '[c]leanup --detach'", check=False).stdout, "the cleanup to end")


def events(host):
    return [(each["kind"], each["source"]) for each in json.loads(run(host, "--json log").stdout)["events"]]


def test_node_asks_only_when_something_looks_left_over_and_kills_only_that(build, python36):
    lab = build(nodes=TWO)
    node, queries = lab.n1, count_queries(lab.n1)
    variables = {"reaper_scheduler_path": "/tmp/counting", "reaper_spare": "contains(command, 'precious')"}
    variables.update(
        reaper_remove_residue="scratch", reaper_scratch_dirs="/tmp/scratch/{job}", reaper_residue_min_age=0
    )
    assert lab.play("setup", reaper_hooks="report", **variables).status == 0
    lab.running(f"setsid -f misfit witness detached {QUIETLY}; exec misfit witness live", "-w", "n1", user="bob")
    kept = [node.find("misfit witness live"), node.find("misfit witness detached")]
    queries()
    assert (run(node, "cleanup").stdout, cleanup(node)[1]["outcome"], queries()) == (NOTHING, "clean", 0)
    assert (cleanup(node, "--ask")[1]["outcome"], queries()) == ("clean", 1)

    job, (tagged,) = lab.leave_behind(node)
    node.run(f"install -d -o alice /tmp/scratch/{job}")
    kept += lab.leave_behind(node, command="misfit witness precious")[1]
    over_ssh = lab.running("srun -N1 -n1 -w n2 ssh n1 sleep 7002", "-N2", "-w", "n1,n2")
    left = [tagged, node.find("sleep 7002")]
    cancel(lab, over_ssh)

    # A pilot tells each thing once, however often it runs.
    assert [cleanup(node)[0], cleanup(node)[0]] == [1, 1]
    assert events(node) == [("would_kill", "node")] * 2 + [("would_remove", "node")]
    assert lab.play("setup", reaper_hooks="present", **variables).status == 0
    checked = run(node, "cleanup --check")
    assert (checked.returncode, checked.stdout.partition(",")[0]) == (1, "n1: 2 processes would be killed")
    refused = run(node, "cleanup", "alice")
    assert (refused.returncode, "only root" in refused.stderr) == (3, True)
    lab.head.signal(lab.controller, "STOP")
    code, answer = cleanup(node, "--timeout 0.5")
    lab.head.signal(lab.controller, "CONT")
    assert (code, answer["error"].partition(",")[0]) == (3, "the scheduler is in doubt")
    assert [each.alive for each in left] + [len(events(node))] == [True, True, 3]

    result = run(node, "cleanup", python=f"{python36} -I")

    assert result.returncode == 0
    assert re.match(r"n1: 2 processes killed, 1 process remaining, 1 item of residue \(.*\) removed\n", result.stdout)
    assert [each.alive for each in left] + [node.path(f"/tmp/scratch/{job}").exists()] == [False] * 3
    assert events(node)[3:] == [("kill", "node")] * 2 + [("removal", "node")]

    # What no answer can change is not asked about again, until something new comes or an hour has passed.
    queries()
    detached(node)
    assert queries() == 0
    _, (later,) = lab.leave_behind(node)
    detached(node)
    assert (later.alive, queries()) == (False, 1)
    assert "cleanup: n1: 1 process killed, 1 process remaining" in node.syslog
    node.run("sed -i '1s/ .*/ -4000/' /run/hpcops-reaper/asked")
    detached(node)
    assert queries() == 1
    lab.assert_untouched(*kept)


def test_cleanups_and_a_sweep_at_once_kill_once_and_survivors_drain_the_node_until_they_are_gone(build):
    lab = build(nodes=TWO)
    node, variables = lab.n1, {"reaper_grace": 600, "reaper_max_drains": 1, "reaper_return_check": "test -e /tmp/well"}
    assert lab.play("setup", **variables).status == 0
    bystander = lab.bystander(node, "bob")
    script = "trap 'echo >> /tmp/terms' TERM; until [ -e /tmp/go ]; do read -t 0.1 <> <(:); done"
    lab.finished(f"setsid -f bash -c {shlex.quote(script)} {QUIETLY}", "-w", "n1")
    slow = node.find("bash -c trap")

    both = [subprocess.Popen(node.argv(f"{COMMAND} cleanup --json"), stdout=subprocess.PIPE) for _ in range(2)]
    sweep, _ = lab.play_in_background("cleanup", reaper_grace=600)
    wait_for(lambda: len(list(node.path("/run/hpcops-reaper").glob("*.json"))) == 3, "three kills to begin", 100)
    wait_for(node.path("/tmp/terms").exists, "SIGTERM")
    node.write("/tmp/go", "")
    answers = [json.loads(each.communicate()[0]) for each in both]
    sweep.communicate()

    assert ([each["outcome"] for each in answers], sweep.returncode, slow.alive) == (["cleaned"] * 2, 0, False)
    assert (node.path("/tmp/terms").read_text(), node.syslog.count("SIGTERM pid=")) == ("\n", 1)

    assert lab.play("setup", **{**variables, "reaper_grace": 0.2}).status == 0
    _, stuck = lab.leave_behind(lab.n1, lab.n2)
    for host, process in zip(lab.nodes, stuck):
        host.freeze(process)
    assert [(code, answer["change"]["outcome"]) for code, answer in map(cleanup, lab.nodes)] == [
        (2, "drained"),
        (2, "over_cap"),
    ]
    assert re.fullmatch(r"reaper: unkillable: job \d+, 1 process \[v1\]", lab.drained()["n1"])
    node.thaw()
    wait_for(lambda: not stuck[0].alive, "the survivor to die")
    unwell = run(node, "cleanup")
    assert (unwell.returncode, "reaper_return_check: exit status 1" in unwell.stdout) == (3, True)
    node.write("/tmp/well", "")
    assert (run(node, "cleanup").stdout, lab.drained()) == ("n1: no leftover processes; returned to service\n", {})
    assert (events(node)[-2:], run(node, "cleanup").stdout) == ([("drain", "node"), ("return", "node")], NOTHING)

    assert cleanup(lab.n2)[1]["change"]["outcome"] == "drained"
    lab.update("n2", "drain", "bad fan")
    lab.n2.thaw()
    lab.n2.write("/tmp/well", "")
    wait_for(lambda: not stuck[1].alive, "the survivor to die")
    assert (cleanup(lab.n2)[1]["change"], lab.drained()) == (None, {"n2": "bad fan"})
    lab.assert_untouched(bystander)


def test_node_spares_what_it_cannot_settle_alone_and_prints_the_command_that_ends_it(build):
    lab = build(nodes=TWO)
    node = lab.n1
    assert lab.play("setup").status == 0
    ended = lab.finished(leave("n1", "7000*0", "sleep 7000"), "-w", "n1")
    lab.finished(leave("n1", "7002*0", "misfit witness other"), "-w", "n1")
    service, other = node.find("sleep 7000"), node.find("misfit witness other")
    live = lab.running(f"wire n1:7000 n1:7002 -- misfit witness client & {UNTIL_TOLD}", "-w", "n2", user="bob")
    client = lab.n2.find("misfit witness client")
    # A list from a cache lacks a new job. On a sister with no step daemon, only the prolog has seen it.
    unlisted = node.start("exec misfit witness unlisted", "bob", SLURM_JOB_ID=9000)
    node.write("/run/hpcops-reaper/jobs/9000", "1 2002\n")
    node.path("/run/hpcops-reaper").chmod(0o700)
    node.find("misfit witness unlisted")

    spared = run(node, "cleanup --check").stdout + run(node, "cleanup").stdout

    assert spared.count("n1: 3 processes remaining") == 2
    assert f"--job: job {live} is RUNNING" in run(node, f"cleanup --job {live} --overrule login").stderr
    assert service.alive

    (command,) = set(re.findall(rf"to end it now, as root: hpcops-reaper (.*--job {ended} .*)", spared))
    assert (run(node, command, SUDO_USER="carol").returncode, service.alive) == (0, False)
    assert "overruled by carol: in use" in run(node, "log").stdout
    lab.assert_untouched(other, client, unlisted)


def test_example_timer_cleans_the_node_again_and_again(build):
    lab = build(SystemdCluster, adopt=False)
    node = lab.n1
    assert lab.play("setup").status == 0
    for unit in CHECKOUT.glob("examples/systemd/reaper-node.*"):
        node.write(f"/etc/systemd/system/{unit.name}", unit.read_text())
    sooner = "[Timer]\nOnActiveSec=1s\nOnUnitInactiveSec=1s\nRandomizedDelaySec=0\n"
    node.write("/etc/systemd/system/reaper-node.timer.d/sooner.conf", sooner)
    bystander = lab.bystander(node, "bob")
    node.run("systemctl daemon-reload; systemctl enable --now reaper-node.timer")

    for kills in (1, 2):
        node.start("exec misfit deaf", SLURM_JOB_ID=lab.finished("true", "-w", "n1"))
        wait_for(lambda kills=kills: node.syslog.count("cleanup: n1: 1 process killed") == kills, "the timer's kill")

    assert node.matching("misfit deaf") == []
    lab.assert_untouched(bystander)


def test_health_check_cleans_up_among_jobs_that_come_and_go_and_harms_none(build):
    counts = churn_alone(build(nodes=TWO, MinJobAge=3600), seconds=20)

    assert counts["killed"] >= counts["jobs"] > 0
    assert [counts[name] for name in ("wrong signals", "failed jobs", "missed leftovers", "drained")] == [0] * 4
