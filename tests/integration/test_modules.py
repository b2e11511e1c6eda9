"""The modules on their own, and what only a real kernel can show about signals."""

import json
import shlex

import pytest

from plugins.plugin_utils import _bundle
from tests.lab.cluster import Cluster
from tests.lab.hosts import wait_for

REUSE = """
import os, subprocess
from hpcops_reaper._entry.kill import kill
from hpcops_reaper._kill import signals
from hpcops_reaper._kill.killer import Kill

AS_ALICE = dict(start_new_session=True, stderr=subprocess.DEVNULL, preexec_fn=lambda: os.setuid(2001))
if OLD_KERNEL:
    signals._find_pidfd_send_signal = lambda: None
assert bool(signals.Signaller()._through_handle) != OLD_KERNEL
signal, bystanders = Kill._signal, []
for attempt in range(50):
    tagged = dict(os.environ, SLURM_JOB_ID="900")
    victim = int(subprocess.check_output("sleep 600 >/dev/null & echo $!", shell=True, env=tagged, **AS_ALICE))

    def swap_and_signal(self, keys, *arguments):
        # At the worst moment: the process has been judged, and its signal is next.
        if keys and len(bystanders) == attempt:
            assert keys[0].startswith("%d:" % victim)
            os.kill(victim, 9)
            while os.path.exists("/proc/%d" % victim):
                os.sched_yield()
            while len(bystanders) == attempt or bystanders[-1].pid != victim:  # the pid is freed a moment later
                for missed in bystanders[attempt:]:
                    missed.kill()
                with open("/proc/sys/kernel/ns_last_pid", "w") as counter:
                    counter.write(str(victim - 1))
                witness = subprocess.Popen(["misfit", "witness", "reused"], stdout=subprocess.DEVNULL, **AS_ALICE)
                bystanders[attempt:] = [witness]
        signal(self, keys, *arguments)

    Kill._signal = swap_and_signal
    kill({"job_ids": ["900"], "grace": 0.1, "settle": 0})
print(sum(each.poll() is None for each in bystanders))
"""


@pytest.fixture
def node(build):
    return build(Cluster, nodes={"n1": "n1"})


@pytest.mark.parametrize("way", ["pidfd", "ctypes", "start time"])
def test_bystander_on_a_reused_pid_gets_no_signal(node, request, way):
    python = request.getfixturevalue("python36") if way == "ctypes" else "python3"
    program = _bundle.program(_bundle.core("_entry.kill"), f"OLD_KERNEL = {way == 'start time'}{REUSE}")

    assert node.n1.run(f"{python} -", stdin=program).stdout == "50\n"
    assert node.signals() == []


def test_scan_needs_no_arguments_and_kill_honours_check_mode(node):
    leftover = node.n1.start("exec sleep 7901", SLURM_JOB_ID=900)
    bystander = node.n1.start("exec misfit witness other", PBS_JOBID="7.head")

    scan = node.module(node.n1, "job_process_info")
    assert scan["changed"] is False
    assert {(each["pid"], each["job"], each["verdict"]) for each in scan["processes"]} == {
        (leftover.pid, "900", "live"),
        (bystander.pid, "7.head", "live"),
    }
    check = node.module(node.n1, "job_process_kill", "--check", job_ids=900)
    assert (check["changed"], leftover.alive) == (True, True)
    ids = [each["id"] for each in scan["processes"]]
    kill = node.module(node.n1, "job_process_kill", job_ids=900, processes=ids)
    assert {each["pid"]: each["outcome"] for each in kill["processes"]} == {
        leftover.pid: "killed",
        bystander.pid: "spared",
    }
    assert node.module(node.n1, "job_process_kill", job_ids=900)["changed"] is False
    assert "PID:START" in node.module(node.n1, "job_process_kill", job_ids=900, processes=bystander.pid)["msg"]
    node.assert_untouched(bystander)


def test_launcher_gets_its_whole_grace_and_the_wait_ends_when_all_is_gone(node):
    bystander = node.n1.start("exec misfit witness other", SLURM_JOB_ID=901)
    launcher = node.n1.start("trap 'sleep 4 && touch /tmp/tidied; exit' TERM; sleep 7902 & wait", SLURM_JOB_ID=900)
    node.n1.find("sleep 7902")

    result = node.module(node.n1, "job_process_kill", job_ids=900, grace=86400, settle=86400)

    assert node.n1.path("/tmp/tidied").exists()
    assert "SIGKILL" not in {each["signal"] for each in result["processes"]}
    assert not launcher.alive
    node.assert_untouched(bystander)


def test_live_jobs_process_that_is_born_under_a_leftover_during_the_grace_saves_it(node):
    script = "trap 'SLURM_JOB_ID=901 misfit witness newcomer &' TERM; while true; do sleep 7903 & wait $!; done"
    server = node.n1.start(script, SLURM_JOB_ID=900)
    node.n1.find("sleep 7903")

    result = node.module(node.n1, "job_process_kill", job_ids=900, grace=3)

    assert {each["pid"]: each["outcome"] for each in result["processes"]}[server.pid] == "spared"
    assert server.state == "S"
    node.assert_untouched(server, node.n1.find("misfit witness newcomer"))


def test_psutil_describes_a_leftover_where_the_node_has_it(node):
    node.n1.start("exec python3 -m http.server --bind 127.0.0.1 8123", SLURM_JOB_ID=900)
    wait_for(lambda: "8123" in node.n1.run("ss -ltn").stdout, "the server")
    python = f"ansible_python_interpreter={node.ansible_env()['PATH'].rpartition(':')[2]}/python"

    (record,) = node.module(node.n1, "job_process_info", "-e", python, job_ids=900)["processes"]

    assert record["details"]["ports"] == [8123]
    assert record["memory"] > 2**20
    assert record["cpu_seconds"] > 0


def test_records_have_only_the_fields_that_are_asked_for(node):
    process = node.n1.start("exec sleep 7001", SLURM_JOB_ID=900)
    node.n1.find("sleep 7001")

    assert node.module(node.n1, "job_process_info", fields="PID, job")["processes"] == [
        {"pid": process.pid, "job": "900"}
    ]
    assert "has no 'jobs'" in node.module(node.n1, "job_process_info", fields="jobs")["msg"]


def test_summary_does_not_grow_with_the_number_of_processes(node):
    def size():
        return len(json.dumps(node.module(node.n1, "job_process_info", summary_only=True)))

    node.n1.start("exec sleep 7904", SLURM_JOB_ID=900)
    few = size()
    node.n1.start("for _ in $(seq 300); do sleep 7904 & done", SLURM_JOB_ID=900)
    wait_for(lambda: len(node.n1.matching("sleep 7904")) == 301, "the processes")
    assert size() < few + 100


def test_scheduler_modules_report_true_changes(slurm):
    job = slurm.running("sleep 600", "-w", "cn3", "-J", "a|b\nc")
    (listed,) = slurm.module(slurm.head, "job_info")["jobs"]
    assert (listed["id"], listed["state"], listed["nodes"], listed["user"]) == (job, "RUNNING", "cn3", "alice")

    drain = {"name": "n[1-2],cn3", "state": "drained", "reason": "test"}
    assert (slurm.module(slurm.head, "node_state", "--check", **drain)["changed"], slurm.drained()) == (True, {})
    assert [slurm.module(slurm.head, "node_state", **drain)["changed"] for _ in range(2)] == [True, False]
    assert [node["drained_by_reaper"] for node in slurm.module(slurm.head, "node_info")["nodes"]] == [True] * 3
    assert slurm.job_state(job) == "RUNNING"
    assert "no node named n3" in slurm.module(slurm.head, "node_state", name="n3", state="undrained")["msg"]


def test_inventory_over_ssh_with_constructed_groups_and_a_cache(slurm, oldest):
    slurm.update("n2", "drain", "{{ 7*7 }}")
    config = """
        plugin: hpcops.reaper.slurm
        scheduler_host: n1
        cache: true
        cache_plugin: jsonfile
        cache_connection: /tmp/cache
        compose: {rack: "node_hostname[0]"}
        groups: {odd: "reaper_node_name != node_hostname"}
        keyed_groups: [{key: rack, prefix: rack}]
    """
    slurm.head.write("/tmp/far.slurm.yml", config)
    slurm.head.write("/tmp/list.slurm.yml", "plugin: hpcops.reaper.slurm\nhostlist: n[1,3]\ndomain: .cluster.example\n")
    slurm.head.write("/tmp/typo.slurm.yml", "plugin: hpcops.reaper.slurm\nsheduler_host: n1\n")
    slurm.head.run("mount --bind /bin/false /usr/bin/sinfo")
    slurm.n1.write("/root/.bashrc", "export SINFO_PARTITION=nope\n")

    def show(name, expression, core=None):
        arguments = shlex.quote(json.dumps({"msg": "{{ " + expression + " }}"}))
        command = f"ansible -i /tmp/{name}.slurm.yml localhost -m debug -a {arguments}"
        result = slurm.head.run(command, env=slurm.ansible_env(core) if core else slurm.ansible_env(), check=False)
        return json.loads(result.stdout.partition("=>")[2])["msg"] if result.returncode == 0 else result.stderr

    groups, reason, address = show("far", "[groups, hostvars.n2.node_reason, hostvars.cn3.ansible_host]", oldest)
    assert (reason, address) == ("{{ 7*7 }}", slurm.n3.address)
    assert [groups[name] for name in ("partition_debug", "feature_gpu", "state_drain", "odd")] == [
        ["n1"],
        ["n2"],
        ["n2"],
        ["cn3"],
    ]
    assert len(groups["rack_n"]) == len(groups["partition_hid"]) == 3
    assert show("far", "groups") == groups
    slurm.n1.crash()
    assert show("far", "[groups, hostvars.n2.node_reason]") == [groups, "{{ 7*7 }}"]
    assert show("list", "[hostvars.n3.ansible_host, groups.all | hpcops.reaper.hostlist_compress]") == [
        "n3.cluster.example",
        "n[1,3]",
    ]
    assert "did you mean scheduler_host?" in show("typo", "groups")
    slurm.head.write("/tmp/variable.slurm.yml", "plugin: hpcops.reaper.slurm\nreaper_grace: 5\n")
    assert "put it in group_vars/all.yml" in " ".join(show("variable", "groups").split())
