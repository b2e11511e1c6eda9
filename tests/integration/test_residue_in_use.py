"""Residue that a live job needs stays. Each scene has a twin that differs in one thing, and that goes."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab.hosts import wait_for
from tests.lab.kit import CHECKOUT
from tests.lab.slurm import HOOKED

from .test_residue import REMOVE, call, names, node, scratch  # noqa: F401

both_slurms = pytest.mark.parametrize("version", ["22.05", "26.05"])
PYXIS = "/tmp/enroot/user-{user}/pyxis_{job}.{step}"
# It outlasts SIGTERM for as long as the test wants.
STUBBORN = (
    "trap 'touch /tmp/termed-$USER' TERM; touch /tmp/trapped-$$; until [ -e /tmp/go ]; do read -t 0.1 <> <(:); done"
)
COPY_OUT = "#!/bin/sh\n/bin/sleep 0.7; /bin/cp /tmp/scratch/$SLURM_JOB_ID/result /tmp/{}-$SLURM_JOB_ID; exit 0\n"


def stubborn(host, job, user="alice"):
    process = host.start(f"cd /tmp/scratch/{job}; {STUBBORN}", user, SLURM_JOB_ID=job)
    wait_for(host.path(f"/tmp/trapped-{process.pid}").exists, "the trap")


def name_and_mount(slurm, host):
    """A live job uses the scratch of the jobs 901 to 908, and holds none of it. Nothing uses that of 900."""
    for job in range(900, 909):
        scratch(host, job, f"mkdir below layer-{job}; echo data > below/file")
    host.run("ln -s /tmp/scratch/903/below link; ln -s /tmp/scratch/908/below/file input", "alice")
    host.run("mkdir /tmp/{other,merged,merged-too}")
    overlay = "mount -t overlay none -o lowerdir={}:/tmp/other /tmp/{}"
    mounts = f"{overlay.format('/tmp/scratch/906/below', 'merged')}; cd /tmp/scratch/907; "
    host.write(
        "/tmp/mounts", mounts + overlay.format("layer-907", "merged-too") + "; cd /; OLDPWD= exec misfit witness mounts"
    )
    slurm.submit("exec unshare -m sh -e /tmp/mounts", "-w", "n1", "--chdir=/", user="root")
    spellings = "-I/tmp//scratch/./901/below ../../tmp/scratch/902 /home/alice/link/file /tmp/scratch/9000"
    slurm.submit(f"TMPDIR=/tmp/scratch/904 DATA=x:file:///tmp/scratch/905/ exec misfit witness {spellings}", "-w", "n1")
    return host.find("misfit witness mounts"), host.find("misfit witness -I")


@both_slurms
def test_sweep_keeps_what_live_jobs_need_and_removes_each_twin(slurm):
    head, n1, n2, n3 = slurm.head, slurm.n1, slurm.n2, slurm.n3
    head.write("/tmp/hosts", "head\nn1\nn2\nn3\n")
    scratch(head, 900)
    bystanders = name_and_mount(slurm, n1)
    n1.run("install -d -m 755 /tmp/enroot; install -d -o alice /tmp/enroot/user-alice")
    live = head.run("squeue -h -u alice -o %A").stdout.strip()
    n1.run(f"cd /tmp/enroot/user-alice; mkdir -p pyxis_{{900.0,900.batch,{live}.0,900.mine,mine}}/etc", "alice")

    # An array's last task has the array's id.
    array = slurm.submit('[ "$SLURM_ARRAY_TASK_ID" = 1 ] || exec sleep 600', "--array=0-1", "--exclude=n2,cn3")
    ended_array = slurm.submit("true", "--array=0-1", "--exclude=n2,cn3")
    requeued, not_requeued, comes_back = (slurm.finished("true", "--exclude=n1,n2", user="bob") for _ in range(3))
    wait_for(lambda: len(head.run(f"squeue -hr -j {array},{ended_array}").stdout.splitlines()) == 1, "the arrays")
    slurm.wait_until(f"{array}_0", "RUNNING")
    head.run(f"scontrol requeuehold {array}_0,{comes_back}")
    for job in (array, ended_array):
        scratch(n1, job)

    slurm.submit("cat /dev/shm/staged-alice", "--hold", "-w", "n2")
    slurm.submit("true", "--hold", user="bob")
    scratch(n1, 909, "mkdir 'a|b'", user="bob")
    slurm.submit("true", "--hold", "--chdir=/tmp//scratch/909/a|b", user="bob")
    scratch(n1, 913, "mkdir below; ln -s /tmp/scratch/913/below ~/work", user="bob")
    slurm.submit("true", "--hold", "--chdir=/home/bob/work", user="bob")
    scratch(n1, 914, "mkdir below; ln -s /tmp/scratch/914/below ~/old-work", user="bob")
    scratch(n1, 912)
    n1.start("exec misfit witness stage-out", "root", SLURM_JOB_ID="912")
    for user in ("alice", "bob"):
        n2.run(f"umask 77; touch /dev/shm/staged-{user}", user)
    n2.run("umask 22; touch /dev/shm/for-all", "bob")

    for job, user in ((910, "alice"), (911, "alice"), (requeued, "bob"), (not_requeued, "bob")):
        scratch(n3, job, user=user)
        stubborn(n3, job, user)
    appender = slurm.running("while :; do echo more >> /tmp/scratch/910/file; sleep 0.3; done", "-w", "cn3")
    wait_for(lambda: "more" in n3.path("/tmp/scratch/910/file").read_text(), "the next job")
    settings = {**REMOVE, "reaper_scratch_dirs": [REMOVE["reaper_scratch_dirs"], PYXIS], "reaper_grace": 60}

    with ThreadPoolExecutor() as pool:
        run = pool.submit(slurm.play, "cleanup", inventory="/tmp/hosts", **settings)
        wait_for(n3.path("/tmp/termed-bob").exists, "SIGTERM", 90)
        head.run(f"scontrol requeuehold {requeued}")
        lines = n3.path("/tmp/scratch/910/file").read_text()
        wait_for(lambda: n3.path("/tmp/scratch/910/file").read_text() != lines, "another line")
        n3.run("touch /tmp/go")
    result = run.result()

    why = {(each["host"], each["path"].rpartition("/")[2]): each["evidence"] for each in result.report["residue"]}
    assert result.status == 0
    assert (names(head, "/tmp/scratch"), why["head", "900"]) == (["900"], "not a compute node")
    assert names(n1, "/tmp/scratch") == sorted([array, "912", "913", *map(str, range(901, 910))])
    assert all(why["n1", str(job)].endswith("(misfit) names it") for job in (*range(901, 906), 908))
    assert [why["n1", job][:11] for job in ("906", "907")] == ["a mount is ", "a mount may"]
    assert why["n1", "909"] == why["n1", "913"] == "a live or waiting job has its working directory there"
    assert "a part that has not ended" in why["n1", array]
    assert names(n1, "/tmp/enroot/user-alice") == sorted([f"pyxis_{live}.0", "pyxis_900.mine", "pyxis_mine"])
    assert {name: why["n2", name] for name in names(n2)} == {
        "for-all": "other users may use it, and a waiting job asks for this node",
        "staged-alice": "a waiting job of its owner asks for this node",
        "staged-bob": "its owner has a requeued job, which may come back for it",
    }
    assert names(n3, "/tmp/scratch") == sorted(["910", requeued])

    head.run(f"scancel {requeued} {comes_back}")
    assert slurm.play("cleanup", "--limit=n2", **REMOVE).status == 0
    assert names(n2) == ["for-all", "staged-alice"]
    assert slurm.job_state(appender) == "RUNNING"
    slurm.assert_untouched(*bystanders)


@both_slurms
def test_epilog_comes_after_the_sites_scripts_and_keeps_what_another_job_staged(build):
    slurm = build(nodes={"n1": "n1", "n2": "n2"}, PrologFlags="Alloc")
    host = slurm.n2
    # It began before the hooks came, so it has no note, as if /run had been full. Between steps it has no process here.
    long_job = slurm.running("srun -N1 -w n2 sh -c 'umask 77; touch /dev/shm/staged'; sleep 600", "-w", "n1,n2", "-N2")
    wait_for(host.path("/dev/shm/staged").exists, "the staged file")
    assert slurm.play("setup", **REMOVE).status == 0
    for name in ("10-copy-out", "90-copy-out"):
        host.write(f"/etc/slurm/epilog.d/{name}", COPY_OUT.format(name), 0o755)
    slurm.configure(**HOOKED)
    host.write("/tmp/keep", (CHECKOUT / "tests/lab/keep.py").read_text(), 0o755)
    scratch(host, 900)
    host.run("chmod 1777 /tmp/scratch; umask 77; touch /dev/shm/bobs; chown bob /dev/shm/bobs")
    bystander = slurm.bystander(host, "bob")

    def run_to_the_end(script=""):
        start = "mkdir -m 755 /tmp/scratch/$SLURM_JOB_ID; umask 22; echo done > /tmp/scratch/$SLURM_JOB_ID/result"
        job = slurm.finished(f"{start}\numask 77; {script}", "-w", "n2")
        wait_for(lambda: f"path=/tmp/scratch/{job}" in host.syslog, "the removal")
        assert [host.path(f"/tmp/{order}-copy-out-{job}").read_text() for order in (10, 90)] == ["done\n"] * 2
        assert names(host, "/tmp/scratch") == ["900"]

    run_to_the_end()
    assert names(host) == ["bobs", "staged"]

    slurm.n1.run("rm /etc/slurm/epilog.d/*; cp /bin/true /etc/slurm/epilog.d/")
    slurm.head.run(f"scancel {long_job}")
    slurm.wait_until(long_job, "CANCELLED")
    wait_for(lambda: names(host) == ["bobs"], "the long job's own epilog")

    host.run("mv /etc/slurm/epilog.d /etc/slurm/parts; mkdir /etc/slurm/epilog.d")
    host.write("/etc/slurm/epilog.d/all", "#!/bin/sh\nexec /bin/run-parts /etc/slurm/parts\n", 0o755)
    run_to_the_end("setsid /tmp/keep mapped /dev/shm/held & until [ -e /tmp/kept-$! ]; do sleep 0.1; done")
    assert (names(host), host.matching("python3 /tmp/keep"), slurm.drained()) == (["bobs"], [], {})

    # Beside bob's job, a new tree stays only if he could have written to it.
    host.run("rm -r /etc/slurm/epilog.d; mv /etc/slurm/parts /etc/slurm/epilog.d")
    assert slurm.play("setup", "--limit=n2", **{**REMOVE, "reaper_residue_min_age": "10m"}).status == 0
    run_to_the_end("ln -s result /tmp/scratch/$SLURM_JOB_ID/link; ssh n2 'setsid -f sleep 7003 >&- 2>&- <&-'")
    job = slurm.finished("mkdir -m 777 /tmp/scratch/$SLURM_JOB_ID", "-w", "n2")
    wait_for(lambda: f"/tmp/scratch/{job} stays: it changed within" in host.syslog, "the epilog to say why")
    assert host.path(f"/tmp/scratch/{job}").exists()
    slurm.assert_untouched(bystander)


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("cd /tmp/scratch/1/below; exec env -i SLURM_JOB_ID=3 sleep 7020", "held by"),
        ("echo more >> /tmp/scratch/1/below/last; exec sleep 7020", "it was changed"),
        ("cat /tmp/scratch/1/below/last; exec sleep 7020", "it was read"),
    ],
)
def test_job_that_starts_while_a_tree_is_probed_keeps_all_of_it(node, script, why):  # noqa: F811
    scratch(node, 1, "mkdir below; seq 1500 | xargs touch; echo data > below/last")
    scratch(node, 2, "mkdir below; seq 1500 | xargs touch")
    node.write("/tmp/job", script)
    job = "setpriv --reuid=alice env SLURM_JOB_ID=3 setsid -f sh /tmp/job >/dev/null 2>&1"
    once = f"[ -e /tmp/began ] || {{ touch /tmp/began; {job}; until pgrep -x sleep >/dev/null; do :; done; }}"

    reply = call(node, "remove", {"PROBED": "last", "MEDDLE": once}, job_ids=["1", "2"])

    assert (names(node, "/tmp/scratch"), len(names(node, "/tmp/scratch/1"))) == (["1"], 1501)
    assert node.find("sleep 7020").alive
    assert all(each["evidence"].startswith(why) for each in reply["residue"] if each["job"] == "1")


def test_thousands_of_directories_and_cgroups_go_in_one_sweep_whatever_roots_are_among_them(build):
    slurm = build(nodes={"n1": "n1"})
    host, cgroups = slurm.n1, "/sys/fs/cgroup/freezer/slurm/uid_2001"
    host.run("install -d -m 1777 /tmp/scratch; cd /tmp/scratch; mkdir {1001..2100}")
    host.run("cd /tmp/scratch; mkdir {3001..6000}", "alice")
    # Until its times are set, the kernel dates a cgroup anew whenever it comes into the cache.
    host.run(f"mkdir -p {cgroups}/job_{{7001..8500}}; touch {cgroups}/job_*")
    bystander = slurm.bystander(host, "bob")

    result = slurm.play("cleanup", **REMOVE)

    totals = result.report["totals"]["residue"]
    assert [(totals[kind]["items"], totals[kind]["removed"]) for kind in ("scratch", "cgroups")] == [
        (4100, 3000),
        (1500, 1500),
    ]
    assert (len(names(host, "/tmp/scratch")), list(host.path(cgroups).glob("job_*"))) == (1100, [])
    slurm.assert_untouched(bystander)


def test_two_runs_at_once_record_each_removal_once(node):  # noqa: F811
    node.run("install -d -m 1777 /tmp/scratch")
    node.run("umask 77; cd /tmp/scratch; mkdir -p {1..500}/below; touch /dev/shm/{1..500}", "alice")
    jobs = list(map(str, range(1, 500)))

    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda _: call(node, "remove", job_ids=jobs), range(2)))

    records = [each for reply in replies for each in reply["residue"]]
    assert sum(each["count"] for each in records if each["outcome"] == "removed") == 499
    assert not any(reply.get("failed") for reply in replies)
    assert (names(node, "/tmp/scratch"), len(names(node))) == (["500"], 500)
