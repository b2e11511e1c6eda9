"""The command hpcops-reaper on a node, as root and as a user."""

import json
import re

import pytest

from plugins.module_utils._entry.hooks import COMMAND
from plugins.plugin_utils._settings import table
from tests.integration.test_containers import OWN_SESSION, container, unit
from tests.integration.test_pbs import DOUBTS, MIXED
from tests.lab.containers import IMAGE, ContainerCluster
from tests.lab.pbs import SERVER, PbsCluster
from tests.lab.programs import install_command
from tests.lab.slurm import HOOKED

ODD = "sleep 7002 \x1b[31m\nx\u00e9"


def run(host, arguments, user="root", python="", **env):
    own = "/etc/hpcops-reaper/hpcops-reaper"  # what the launcher runs, where setup has installed it
    program = own if python and host.path(own).exists() else COMMAND
    return host.run(f"{python} {program} {arguments}", user, env, check=False)


def status(host, *processes, options="", **how):
    """Return the exit status, the verdicts on these processes, and the whole answer."""
    result = run(host, f"status --json {options}", **how)
    assert result.stderr == ""
    answer = json.loads(result.stdout)
    verdicts = {each["pid"]: each["verdict"] for each in answer["processes"]}
    return result.returncode, [verdicts.get(each.pid) for each in processes], answer


def test_command_gives_a_sweeps_verdicts_and_never_calls_live_work_a_leftover(build, python36):
    lab = build(nodes={"n1": "n1", "n3": "cn3"}, PrivateData="jobs")
    node = lab.n3  # its NodeName is not its host name
    variables = {"reaper_spare": "contains(command, 'precious')", "reaper_stray_min_age": 0}
    variables.update(reaper_residue_min_age=0, reaper_scratch_dirs="/tmp/scratch/{job}")
    assert lab.play("setup", **variables).status == 0
    assert (run(node, "status").returncode, run(node, "status").stdout) == (0, "n3: no leftover processes\n")

    stray = node.start("exec setpriv --reuid=2003 --regid=2003 --clear-groups misfit witness stray", "root")
    job, (leftover,) = lab.leave_behind(node, command="misfit witness leftover")
    _, (precious,) = lab.leave_behind(node, command="misfit witness precious")
    live = lab.bystander(node)
    # Bob's job is hidden from alice, and this process of hers carries it.
    bobs_job = lab.running("sleep 600", "-w", "n1", user="bob")
    borrowed = node.start("exec misfit witness borrowed", SLURM_JOB_ID=bobs_job, SLURM_JOB_UID=2002)
    odd = node.start(f"exec -a '{ODD}' sleep 7002", SLURM_JOB_ID=job)
    node.find("sleep 7002 \x1b")
    scene = (leftover, precious, live, stray)
    node.run(f"install -d -o alice /tmp/scratch/{job}; install -d -o bob /tmp/scratch/{bobs_job}")
    node.run("umask 077; head -c 1M /dev/zero > /dev/shm/data", "bob")

    audit = lab.play("audit", reaper_users="alice,2003", **variables)
    code, verdicts, answer = status(node, *scene)
    assert (code, verdicts) == (1, ["leftover", "spared", "live", "stray"])
    swept = {
        each["pid"]: finding["verdict"]
        for finding in audit.report["findings"]
        if finding["host"] == "cn3"
        for each in finding["processes"]
    }
    assert {each["pid"]: each["verdict"] for each in answer["processes"]} == swept
    left = {each["path"]: each["verdict"] for each in answer["residue"]}
    assert left == {f"/tmp/scratch/{job}": "leftover", "/dev/shm/data": "leftover"}
    assert left[f"/tmp/scratch/{job}"] == audit.report["residue"][0]["verdict"]
    freed = sum(each["frees"] for each in answer["processes"] if each["verdict"] in ("leftover", "stray"))
    assert 0 < answer["held"]["memory"] == freed
    assert status(node, options="--fail-on residue")[0] == 5
    assert status(node, *scene, python=f"{python36} -I")[:2] == (code, verdicts)
    assert status(node, options="--fail-on 'Strays, unknown'")[0] == 4

    text = run(node, "status", python=f"{python36} -I", LANG="C").stdout
    assert text.startswith("n3: 2 leftovers, 1 stray, holding ")
    assert re.search(rf"\nleftover +{job} +alice +{odd.pid} .* sleep 7002 \\x1b\[31m\\nx", text)
    assert re.search(r"\nleftover +- +bob +shm .* 1 MiB +/dev/shm/data", text)
    assert ", 1 spared or unknown process remaining, holding " in text.splitlines()[0]
    assert re.search(rf"such as {precious.pid}, .*\n +site rule: .*precious.*; it goes once the rule", text)
    assert f"SLURM_JOB_ID={job}; the job is COMPLETED" in run(node, f"explain {leftover.pid}", "alice").stdout
    assert re.search(r"spared by: .*precious", run(node, f"explain {precious.pid}").stdout)

    code, verdicts, answer = status(node, *scene, borrowed, user="alice", SQUEUE_STATES="PD")
    assert (code, verdicts) == (1, ["leftover", "spared", "live", None, "unknown"])
    assert {each["user"] for each in (*answer["processes"], *answer["residue"])} == {"alice"}
    refused = run(node, f"explain {stray.pid}", "alice")
    assert (refused.returncode, "misfit" in refused.stdout) == (1, False)

    unasked = ["live", "live", "live", "spared"]
    assert status(node, *scene, options="--offline")[:2] == (3, unasked)
    assert status(node, *scene, SLURM_JWT="x")[:2] == (3, unasked)
    lab.head.signal(lab.controller, "STOP")
    code, verdicts, answer = status(node, *scene, options="--timeout 0.5")
    assert (code, verdicts, answer["unanswered"]) == (3, unasked, "scontrol gave no answer within 0.5 s")
    assert "leftover" not in [each["verdict"] for each in answer["residue"]]
    for_nhc = run(node, "status --timeout 0.5 --fail-on survivors,leftovers")
    assert (for_nhc.returncode, "every job counts as live" in for_nhc.stdout) == (0, True)
    written = [each.name for each in node.path("/run/hpcops-reaper").iterdir()]
    assert (written, node.path("/dev/shm/data").exists()) == (["compiled"], True)
    lab.assert_untouched(*scene, borrowed, odd)


def test_command_tells_of_kills_and_survivors_and_comes_and_goes_with_the_hooks(build, python36):
    lab = build(nodes={"n1": "n1"})
    node, installed = lab.n1, lab.n1.path(COMMAND)
    preview = lab.play("setup", "--check", "--diff")
    assert (f"+++ after: {COMMAND}" in preview.output, "def survey" in preview.output) == (True, False)
    assert not installed.exists()
    assert lab.play("setup").status == 0

    bystander = lab.bystander(node)
    _, (stuck,) = lab.leave_behind(node, user="bob")
    node.freeze(stuck)
    assert lab.play("cleanup").outcomes == {"n1": "survivors"}
    assert status(node, stuck, options="--offline --fail-on survivors")[:2] == (2, ["leftover"])
    assert re.match(r"n1: 1 survivor, .*; drained: reaper: unkillable", run(node, "status").stdout)
    assert "it has survived SIGKILL; state D" in run(node, f"explain {stuck.pid}").stdout
    node.thaw()
    lab.update("n1", "undrain")
    lab.configure(**HOOKED)
    job = lab.finished("setsid -f sleep 7003 >/dev/null 2>&1; sleep 0.2")

    def events(options="", **how):
        return json.loads(run(node, f"--json log {options}", **how).stdout)["events"]

    (kill,) = events(user="alice", python=f"{python36} -I")
    assert (kill["source"], kill["job"], kill["command"]) == ("epilog", job, "sleep 7003")
    assert [(each["kind"], each["user"]) for each in events()] == [
        ("kill", "bob"),
        ("survivor", "bob"),
        ("kill", "alice"),
    ]
    assert events(f"--job {job}") == events("--user 2001") == events("-n 1") == [kill]
    gone = run(node, f"explain {kill['pid']}", "alice")
    assert (gone.returncode, f"epilog: kill user=alice job={job}" in gone.stdout) == (0, True)
    assert "sleep 7003" not in run(node, f"explain {kill['pid']}", "bob").stdout
    assert run(node, "log --user alice", "bob").stderr == "hpcops-reaper: only root sees the events of other users\n"

    node.write("/run/hpcops-reaper/1:1.json", "{")
    damaged = run(node, "status")
    assert (damaged.returncode, "is damaged" in damaged.stderr) == (3, True)
    assert run(node, "status --fail-on survivors").returncode == 0
    node.path("/run/hpcops-reaper/1:1.json").unlink()

    assert lab.play("setup", reaper_hooks="absent").status == 0
    assert list(installed.parent.iterdir()) == []
    lab.assert_untouched(bystander)


@pytest.mark.parametrize("scheduler", ["torque", "openpbs"])
def test_pbs_server_that_hides_jobs_from_a_node_or_is_down_accuses_nothing(build, scheduler):
    pbs, jobs = build(PbsCluster, scheduler=scheduler), MIXED[scheduler]
    ids = [f"{job}.{SERVER}" for job in (jobs["live"]["running"], jobs["ended"]["member"])]
    for host in pbs.nodes:
        install_command(host, table.parse({}), scheduler)
    on_the_server, scene = ([pbs.witness(job, host=host) for job in ids] for host in (pbs.head, pbs.n2))

    pbs.replay(*jobs["cases"])
    assert status(pbs.head, *on_the_server)[:2] == (1, ["live", "leftover"])
    for cases, cause in DOUBTS[scheduler].values():
        pbs.replay(*cases)
        code, verdicts, answer = status(pbs.n2, *scene)
        assert (code, verdicts, cause in answer["unanswered"]) == (3, ["live", "live"], True)
    pbs.assert_untouched(*scene, *on_the_server)


def test_containers_units_and_held_gpus_are_shown(build):
    lab = build(ContainerCluster, driver="systemd")
    node, settings = lab.n1, table.parse({"reaper_gpu_devices": "/tmp/gpu*", "reaper_read_timeout": 15})
    install_command(node, settings, "slurm")
    node.write("/tmp/gpu0", "", 0o666)
    lab.start_docker()
    lab.linger("alice")
    node.run(container("docker", "monitor", 7401, ""))
    job = lab.finished("\n".join([OWN_SESSION, container("docker", "left", 7402), unit("again", "sleep 7403")]))
    scene = [node.find(f"sleep {number}") for number in (7401, 7402, 7403)]
    lab.running("exec misfit witness live </tmp/gpu0")
    scene.append(node.find("misfit witness live"))

    assert status(node, *scene, options="--fail-on gpu_held")[:2] == (0, ["spared", "leftover", "leftover", "live"])
    scene.append(node.start("exec misfit witness holder </tmp/gpu0", SLURM_JOB_ID=job))
    node.find("misfit witness holder")
    shown = run(node, "status --fail-on gpu_held")

    assert shown.returncode == 6
    assert re.search(rf"\nleftover +{job} +alice .* docker container left: sleep 7402\n", shown.stdout)
    assert "systemd unit again.service: " in run(node, "status", "alice").stdout
    assert re.search(rf"image: +{IMAGE}", run(node, f"explain {scene[1].pid}").stdout)
    lab.assert_untouched(*scene)


def test_place_that_cannot_take_the_command_is_named_and_the_hooks_are_installed_all_the_same(build):
    lab = build(nodes={"n1": "n1", "n2": "n2"})
    lab.n1.write(COMMAND, "the site's own\n")
    lab.n2.run("mount -o remount,bind,ro /usr/local/sbin")

    result = lab.play("setup")

    assert (result.status, "hooks are present on 2 nodes" in result.output) == (0, True)
    assert f"n1: {COMMAND} is the site's own file" in result.output
    assert "n2: /usr/local/sbin is read-only" in result.output
    assert lab.n1.path(COMMAND).read_text() == "the site's own\n"
