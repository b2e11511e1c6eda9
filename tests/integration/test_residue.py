"""What jobs leave besides processes. Everything here deletes inside a lab host's own mount and IPC namespaces."""

import json
import shlex
import sys
import time

import pytest

from plugins.plugin_utils import _bundle
from tests.lab.cluster import Cluster
from tests.lab.hosts import wait_for
from tests.lab.kit import CHECKOUT
from tests.lab.systemd import SystemdCluster

KINDS = ["shm", "sysv", "scratch", "cgroups"]
REMOVE = {
    "reaper_remove_residue": "all",
    "reaper_residue_min_age": 0,
    "reaper_scratch_dirs": "/tmp/scratch/{job}",
    "reaper_clock_margin": 0,
}
DEEP = "python3 -c \"import os\nfor _ in range(3000): os.mkdir('d'); os.chdir('d')\nopen('bottom', 'w').close()\""
POOL = """import multiprocessing, os, signal
from multiprocessing import shared_memory
block, lock = shared_memory.SharedMemory(create=True, size=1 << 20), multiprocessing.get_context("spawn").Lock()
os.killpg(0, signal.SIGKILL)
"""
RANK = """import ctypes, os, time
mpi = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
mpi.MPI_Init(None, None)
open(f"/tmp/rank-{os.getpid()}", "w").close()
time.sleep(600)
"""
# Runs a module's code on its own. MEDDLE runs once the entry PROBED has been probed, or when the removal is AT one.
DIRECT = """
import json, os
from hpcops_reaper._entry import residue
from hpcops_reaper._scan.residue import trees

def walk(parent, item, visit, until, leave=None, walk=trees.walk):
    def meddle(directory, name, status):
        visit(directory, name, status)
        if name == os.environ.get("AT" if leave else "PROBED" if "probe" in repr(visit) else "-"):
            os.system(os.environ["MEDDLE"])
    walk(parent, item, meddle, until, leave)

trees.walk = walk
print(json.dumps(getattr(residue, sys.argv[1])(json.loads(sys.argv[2]), False)))
"""


@pytest.fixture
def node(build):
    """One host with no scheduler."""
    host = build(Cluster, nodes={}).head
    host.write("/tmp/direct.py", _bundle.program(_bundle.core("_entry.residue"), DIRECT))
    return host


def call(host, function, env=None, python="python3", user="root", **options):
    given = {"job_ids": [], "idle_users": [], "kinds": KINDS, "residue_min_age": 0, "scheduler": "slurm"}
    given = {**given, "scratch_dirs": ["/tmp/scratch/{job}"], **options}
    return json.loads(
        host.run(f"{python} /tmp/direct.py {function} {shlex.quote(json.dumps(given))}", user, env).stdout
    )


def keep(host, arguments, user="alice", before="", **env):
    host.write("/tmp/keep", (CHECKOUT / "tests/lab/keep.py").read_text(), 0o755)
    process = host.start(f"exec {before} /tmp/keep {arguments}", user, **env)
    wait_for(host.path(f"/tmp/kept-{process.pid}").exists, f"keep {arguments}")
    return process


def scratch(host, job, script="echo data > file", user="alice"):
    host.run(f"install -d -m 755 /tmp/scratch; install -d -m 700 -o {user} /tmp/scratch/{job}")
    host.run(f"cd /tmp/scratch/{job}; {script}", user)


def names(host, directory="/dev/shm"):
    return sorted(each.name for each in host.path(directory).iterdir())


def sysv_owners(host):
    return sorted(host.run("ipcs | awk '/^0x/ {print $3}'").stdout.split())


def by_path(records):
    return {each["path"].rpartition("/")[2]: each for each in records}


def paths_with(result, outcome):
    return sorted((each["host"], each["path"]) for each in result.report["residue"] if each["outcome"] == outcome)


def let_a_second_pass():
    """The kernel stamps System V objects, and Slurm its jobs, in whole seconds."""
    time.sleep(2.1)


def test_sweep_reports_previews_and_removes_what_idle_users_left(lab):
    host, busy = lab.n1, lab.n2
    ended = lab.finished("true", "-w", "n1")
    host.write("/tmp/pool.py", POOL)
    host.run("setsid -w python3 /tmp/pool.py", "alice", check=False)
    host.run("umask 77; ipcmk -p 600 -M 1M; ipcmk -p 600 -S 2; ipcmk -p 600 -Q; touch /dev/shm/genome", "alice")
    scratch(host, ended, f"mkdir ro; touch ro/f $'new\\nline'; chmod 0 ro; ln -s ~/precious link; ({DEEP})")
    host.run("touch precious; umask 0; touch /dev/shm/for-all", "alice")
    host.run(f"touch /dev/shm/roots; ipcmk -M 1M; mkdir -p /sys/fs/cgroup/freezer/slurm/uid_2001/job_{ended}/step_0")
    bobs_job = lab.bystander(host, "bob")
    suspended = lab.running("umask 77; touch /dev/shm/closed; ipcmk -p 600 -S 1; exec sleep 7010", "-w", "n2")
    sleeper = busy.find("sleep 7010")
    scratch(busy, suspended)
    lab.head.run(f"scontrol suspend {suspended}")
    let_a_second_pass()
    before, settings = names(host), {**REMOVE, "reaper_keep_residue": "ends_with(path, 'genome')"}
    assert {name[:4] for name in before} >= {"psm_", "sem."}

    preview = lab.play("cleanup", "--check", **settings)
    assert (preview.outcomes["n1"], names(host)) == ("leftovers", before)
    result = lab.play("cleanup", **settings)

    assert (result.status, result.outcomes) == (0, {"n1": "cleaned", "n2": "clean", "cn3": "clean"})
    assert paths_with(result, "removed") == paths_with(preview, "would_remove")
    totals = result.report["totals"]["residue"]
    assert {kind: each["removed"] for kind, each in totals.items()} == {"shm": 2, "sysv": 3, "scratch": 1, "cgroups": 1}
    assert names(host) == ["for-all", "genome", "roots"]
    assert (names(host, "/tmp/scratch"), sysv_owners(host)) == ([], ["root"])
    assert not host.path(f"/sys/fs/cgroup/freezer/slurm/uid_2001/job_{ended}").exists()
    assert host.path("/home/alice/precious").exists()
    assert (names(busy), names(busy, "/tmp/scratch"), sysv_owners(busy)) == (["closed"], [suspended], ["alice"])
    assert any("other users may use it" in each["evidence"] for each in result.report["residue"])
    assert "small residue: " in result.output
    assert "removed scratch uid=2001" in host.syslog
    lab.assert_untouched(bobs_job, sleeper)


def test_beside_a_live_job_only_what_leftovers_held_goes_and_the_memory_is_counted_truly(slurm):
    host = slurm.n1
    hows = ("mapped /dev/shm/held 200", "segment 0 50", "segment 77 30", "nameless - 40")
    leftovers = [keep(host, how, SLURM_JOB_ID=900) for how in hows]
    host.run("umask 77; head -c 60M /dev/zero > /dev/shm/data-set", "alice")
    scratch(host, 900)
    scratch(host, 901)
    host.run("umask 77; echo data > /dev/shm/input; sleep 0.1; cat /dev/shm/input", "alice")
    leftovers.append(host.start("exec sleep 7013 </dev/shm/input", SLURM_JOB_ID=900))
    let_a_second_pass()
    slurm.running("exec misfit witness --data=/tmp/scratch/901/file", "-w", "n1")
    bystander = host.find("misfit witness --data")

    audit = slurm.play("audit", reaper_scratch_dirs=REMOVE["reaper_scratch_dirs"], reaper_clock_margin=0)
    preview = slurm.play("cleanup", "--check", **REMOVE)
    result = slurm.play("cleanup", **REMOVE)

    def megabytes(run, member):
        return run.report["totals"][member]["memory"] / 2**20

    assert not any(each.alive for each in leftovers)
    assert paths_with(result, "removed") == paths_with(preview, "would_remove")
    assert (names(host), names(host, "/tmp/scratch"), sysv_owners(host)) == (["data-set", "input"], ["901"], ["alice"])
    assert 380 <= megabytes(audit, "still_held") < 420  # the rest is the four Pythons' own
    assert 290 <= megabytes(result, "won_back") < 330
    assert round(megabytes(result, "still_held")) == 90
    slurm.assert_untouched(bystander)


def test_job_that_starts_during_the_sweep_keeps_its_files_and_those_that_it_may_want(slurm):
    host = slurm.n1
    host.run("umask 77; touch /dev/shm/data-set", "alice")
    host.run("umask 77; touch /dev/shm/bobs", "bob")
    slow = "trap 'touch /tmp/termed' TERM; touch /tmp/trapped; until [ -e /tmp/go ]; do read -t 0.1 <> <(:); done"
    host.start(slow, "bob", SLURM_JOB_ID=900)
    wait_for(host.path("/tmp/trapped").exists, "the trap")
    run, _ = slurm.play_in_background("cleanup", reaper_grace=60, **REMOVE)

    wait_for(host.path("/tmp/termed").exists, "SIGTERM", 90)
    job = slurm.running("umask 77; touch /dev/shm/new; exec misfit witness late", "-w", "n1")
    late = host.find("misfit witness late")
    scratch(host, job)
    host.run("touch /tmp/go")
    output = run.communicate(timeout=120)[0]

    assert run.returncode == 0, output
    assert (names(host), names(host, "/tmp/scratch")) == (["data-set", "new"], [job]), output
    slurm.assert_untouched(late)


def test_open_mpis_segments_go_and_logind_that_removes_ipc_is_warned_of(build):
    site = build(SystemdCluster, nodes={"n1": "n1", "n2": "n2"})
    host = site.n1
    site.n2.write("/etc/systemd/logind.conf.d/jobs.conf", "[Login]\nRemoveIPC = no\n")
    host.write("/tmp/rank.py", RANK)
    job = site.running(
        "mpirun --oversubscribe --bind-to none --mca btl self,sm -n 2 python3 /tmp/rank.py", "-wn1", "-n2"
    )
    wait_for(lambda: len(list(host.path("/tmp").glob("rank-*"))) == 2, "MPI_Init", 90)
    for each in (*host.matching("prterun"), *host.matching("mpirun"), *host.matching("python3 /tmp/rank")):
        host.run(f"kill -KILL {each.pid}", check=False)
    wait_for(lambda: site.job_state(job) == "FAILED", "the job to fail")
    bystander = site.bystander(host, "bob")
    assert [name for name in names(host) if "_segment." in name]

    result = site.play("cleanup", **REMOVE)

    assert (result.status, names(host)) == (0, [])
    assert "warning: on n1, logind removes" in result.output
    site.assert_untouched(bystander)


def test_what_is_held_in_any_way_stays(node):
    """Root holds each file, so that nothing but the holding keeps it."""
    node.run("install -d -m 700 /dev/shm/{cwd,deep,socket,free-tree}; touch /dev/shm/free; mkdir /tmp/elsewhere")
    node.run("ln -s /dev/shm /tmp/shm")  # once this has gone, no command line names a file
    holders = [
        keep(node, f"{how} {name}", "root")
        for how, name in (
            ("mapped", "/dev/shm/mapped"),
            ("in-flight", "/tmp/shm/in-flight"),
            ("in-flight", "/tmp/shm/deep/in-flight"),
            ("path-only", "/dev/shm/path-only"),
            ("listening", "/dev/shm/socket/server"),
            ("semaphore", "/made"),
        )
    ]
    contained = "unshare -m sh -c 'mount --bind /dev/shm /tmp/elsewhere; umount /dev/shm; exec \"$@\"' sh"
    holders.append(keep(node, "mapped /tmp/elsewhere/other-namespace", "root", contained))
    holders.append(keep(node, "nameless -", "root", "env -C /dev/shm/cwd"))
    node.run("ipcmk -p 600 -M 1M", "alice")
    key = node.run("awk 'NR == 2 {print $1}' /proc/sysvipc/shm").stdout.strip()
    holders.append(keep(node, f"segment {key}", "root"))
    node.run("rm /tmp/shm; touch /dev/shm/deep/sibling; chown -R alice /dev/shm/*")
    let_a_second_pass()

    reply = call(node, "remove", idle_users=["alice"])

    kept = ["cwd", "deep", "in-flight", "mapped", "other-namespace", "path-only", "sem.made", "socket"]
    assert (names(node), names(node, "/dev/shm/deep"), sysv_owners(node)) == (kept, ["in-flight", "sibling"], ["alice"])
    assert all(each["evidence"].startswith("held by") for each in reply["residue"] if each["outcome"] != "removed")
    assert all(each.alive for each in holders)


def test_trees_with_mounts_or_other_users_files_stay_whole(node, python36):
    for job in range(1, 10):
        scratch(node, job, "mkdir below; touch file below/file")
    node.run("mkdir data; touch data/precious; ln /tmp/scratch/7/file /tmp/scratch/7/second-name", "alice")
    node.run(
        """cd /tmp/scratch; touch 1/below/bobs; chown bob 1/below/bobs; mkdir /tmp/view /tmp/private-view
        mount --bind /home/alice/data 2/below; mount --bind 3/below /tmp/view; chown -R root 6
        ln -s /home/alice/data 10; chown -h alice 10"""
    )
    private = "mount --bind /tmp/scratch/4 /tmp/private-view; mount -t tmpfs none /tmp/scratch/5/below"
    keep(node, "nameless -", "root", f"unshare -m sh -c '{private}; exec \"$@\"' sh")
    node.start("exec sleep 7011", "bob", SLURM_JOB_ID=8)
    node.find("sleep 7011")

    reply = call(node, "remove", python=python36, job_ids=["1", "2", "3", "4", "5", "6", "7", "8", "10"])

    assert {name: each["evidence"] for name, each in by_path(reply["residue"]).items() if name not in ("7", "10")} == {
        "1": "it holds another user's file",
        "2": "it holds a mount point",
        "3": "it holds the source of a bind mount",
        "4": "it is the source of a bind mount",
        "5": "it holds a mount point",
        "6": "a system account owns it",
        "8": "job 8 still has processes here, or has started again",
    }
    assert names(node, "/tmp/scratch") == ["1", "2", "3", "4", "5", "6", "8", "9"]
    assert all(node.path(f"/tmp/scratch/{job}/file").exists() for job in "12345689")
    assert node.path("/home/alice/data/precious").exists()


@pytest.mark.parametrize(
    "swap", ["mv below ~alice/moved; ln -s ~alice/data below", "mv below ~alice/moved; mv ~alice/data below"]
)
def test_directory_that_is_swapped_during_the_removal_is_not_entered(node, swap):
    scratch(node, 1, "mkdir below ~/data; touch below/file ~/data/precious")

    reply = call(node, "remove", {"AT": "below", "MEDDLE": f"cd /tmp/scratch/1; {swap}"}, job_ids=["1"])

    assert node.path("/home/alice/moved/file").exists()
    assert node.run("ls /tmp/scratch/1/below/").stdout == "precious\n"
    assert reply["residue"][0]["outcome"] != "removed"


def test_rule_knows_a_path_by_the_templates_name_and_a_user_alone_removes_no_tree(node):
    for job in (1, 2, 3):
        scratch(node, job, "head -c 1M /dev/zero > file")
    node.run("ln -s /tmp/scratch /run/link; ln /tmp/scratch/2/file /tmp/elsewhere; chmod 777 /tmp/scratch")

    own = call(node, "remove", user="alice", job_ids=["3"])
    options = {"scratch_dirs": ["/run/link/{job}"], "keep_residue": ["path == '/run/link/1'"], "job_ids": ["1", "2"]}
    roots = by_path(call(node, "remove", python=sys.executable, **options)["residue"])

    assert own["residue"][0]["evidence"] == "only root can see who is in a directory"
    assert names(node, "/tmp/scratch") == ["1", "3"]
    assert (roots["1"]["bytes"], roots["2"]["bytes"]) == (2**20, 0), "a file with another name keeps its space"


def test_users_link_in_a_templates_path_is_not_followed(node):
    node.run("mkdir -p projects/2024", "bob")
    node.run("ln -s /home/bob/projects /tmp/scratch", "alice")

    reply = call(node, "remove", job_ids=["2024"])

    assert "a link that root does not own" in reply["msg"]
    assert node.path("/home/bob/projects/2024").exists()


def test_hung_or_shared_file_system_leaves_its_node_unconfirmed_and_stops_nothing_else(slurm, tarpit):
    hung, shared = slurm.n1, slurm.n2
    server, _ = tarpit(hung), tarpit(shared)
    hung.signal(server, "STOP")
    hung.run("umask 77; touch /dev/shm/old", "alice")
    leftover, bystander = hung.start("exec sleep 7012", SLURM_JOB_ID=900), slurm.bystander(hung, "bob")
    hung.run("ln -s tarpit/below /tmp/scratch")
    shared.run("ln -s tarpit /tmp/scratch")

    result = slurm.play("cleanup", reaper_read_timeout=2, **REMOVE)

    details = {each["host"]: each["detail"] for each in result.report["nodes"]}
    assert result.outcomes == {"n1": "unconfirmed", "n2": "unconfirmed", "cn3": "clean"}
    assert details["n1"] == "/tmp/scratch/{job} was not read: no answer within 2 s"
    assert (leftover.alive, names(hung), slurm.drained()) == (False, [], {})
    slurm.assert_untouched(bystander)


def test_modules_refuse_bad_templates_and_sum_many_files_up(slurm):
    host = slurm.n1
    host.run("umask 77; cd /dev/shm; seq 3000 | xargs touch; head -c 1M /dev/zero > large", "alice")

    refused = slurm.module(host, "job_residue_remove", kinds="scratch", job_ids="1", scratch_dirs="/{job}")
    listed = slurm.module(host, "job_residue_info")["residue"]
    removed = slurm.module(host, "job_residue_remove", kinds="SHM", idle_users="alice", residue_min_age=0)

    assert "could name /" in refused["msg"]
    assert (len(listed), sum(each["count"] for each in listed), listed[0]["path"]) == (21, 3001, "/dev/shm/large")
    assert {each["verdict"] for each in listed} == {"unknown"}
    assert (removed["changed"], names(host)) == (True, [])
