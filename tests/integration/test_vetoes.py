"""A and B are jobs of one user. A ends and B goes on. B's work gets no signal, and A's other leftovers die."""

import shlex
import subprocess
import time

import pytest

from tests.lab.hosts import wait_for
from tests.lab.kit import CHECKOUT
from tests.lab.slurm import HOOKED

QUIETLY = ">/dev/null 2>&1 </dev/null"
STRAYS_TOO = {"reaper_kill_strays": True, "reaper_stray_min_age": 0}
BOTH_NODES = ("-w", "n1,n2", "-N2")
MASTER = "ssh -o ControlMaster=auto -o ControlPath=/tmp/master -o ControlPersist=600"


class Site:
    """A cluster that is cleaned by a sweep, or by the epilog alone."""

    def __init__(self, lab, cleaner, **setup):
        self.lab, self.cleaner = lab, cleaner
        if cleaner == "epilog":
            assert lab.play("setup", **setup).status == 0
            lab.configure(**HOOKED)

    def start(self, script, *options):
        """Start a job that runs its script, and then waits to be told to finish."""
        wait = "touch ~/ready-$JOB; until [ -e ~/finish-$JOB ]; do sleep 0.1; done"
        job = self.lab.submit(f"JOB=$SLURM_JOB_ID; exec {QUIETLY}\n{script}\n{wait}", *options or ("-w", "n1"))
        wait_for(self.lab.head.path(f"/home/alice/ready-{job}").exists, f"job {job}'s script")
        return job

    def finish(self, job):
        self.lab.head.run(f"touch finish-{job}", "alice")
        self.lab.wait_until(job, "COMPLETED")

    def finish_and_clean(self, job, **variables):
        self.finish(job)
        if self.cleaner == "epilog":
            return None
        result = self.lab.play("cleanup", reaper_fanout=self.cleaner, **variables)
        assert result.status == 0
        return result


@pytest.fixture(params=["ansible", "epilog"])
def site(slurm, request):
    return Site(slurm, request.param)


def witnesses(host, *names):
    return [host.find(f"misfit witness {name}") for name in names]


def dead(*processes):
    return not any(each.alive for each in processes)


@pytest.mark.parametrize("cleaner", ["ansible", "clustershell", "epilog"])
def test_what_a_live_job_is_connected_to_stays_until_that_job_has_gone(slurm, cleaner):
    site, host = Site(slurm, cleaner), slurm.n1
    a = site.start(
        f"""
        setsid -f plug accept /tmp/unix sh -c 'misfit witness its-child & exec misfit witness unix'
        setsid -f plug accept 7000 plug connect /tmp/in-turn misfit witness tcp
        setsid -f plug accept /tmp/in-turn misfit witness in-turn
        setsid -f plug listen /tmp/busy misfit witness not-yet-accepted
        mkfifo /tmp/fifo; setsid -f sh -c 'exec misfit witness fifo </tmp/fifo'
        setsid -f unshare --user --map-root-user --pid --fork misfit witness container
        setsid -f unshare --user --map-root-user --net plug accept /tmp/far misfit witness other-network
        {MASTER} -J n3 n2 true
        setsid -f plug listen /tmp/idle sleep 7001
        setsid -f plug connect /tmp/of-b sleep 7002
        setsid -f sh -c 'exec sleep 7003 >/tmp/fifo'
        setsid -f plug connect /tmp/busy sleep 7004
        setsid -f plug connect 22 sleep 7005
        """
    )
    container = host.find("misfit witness container")
    b = site.start(
        f"""
        for address in /tmp/unix 7000 /tmp/busy; do plug connect $address misfit witness b & done
        unshare --user --map-root-user --net plug connect /tmp/far misfit witness b &
        misfit witness b >/tmp/fifo &
        nsenter --target {container.pid} --user --pid --preserve-credentials misfit witness b &
        plug accept /tmp/of-b misfit witness b &
        {MASTER} n2 misfit witness through-the-jump &
        """
    )
    used = witnesses(host, "unix", "its-child", "tcp", "in-turn", "not-yet-accepted", "fifo", "other-network")
    used += [container, host.find("ssh -W"), host.find("sleep 7004")]  # a used server's other clients are its workers
    others = [host.find(f"sleep 700{number}") for number in (1, 2, 3, 5)]
    wait_for(lambda: len(host.matching("misfit witness b")) == 7, "B's clients")
    of_b = host.matching("misfit witness b") + witnesses(slurm.n2, "through-the-jump")

    result = site.finish_and_clean(a)

    slurm.assert_untouched(*used, *of_b)
    assert [each for each in others if each.alive] == []
    assert not result or {result.finding(each)["veto"] for each in used} == {"in use"}
    site.finish(b)
    assert slurm.play("cleanup").status == 0
    assert dead(*used)


def test_forwarded_port_udp_and_a_terminal_count_as_use_too(site):
    host = site.lab.n1
    udp = "import os, socket; s = socket.socket(type=2); s.bind(('', 7001)); s.set_inheritable(True)"
    pty = "import os; master, other = os.openpty(); os.symlink(os.ttyname(other), '/tmp/tty'); os.dup2(master, 9)"
    witness = "os.execvp('misfit', ['misfit', 'witness', '%s'])"
    a = site.start(
        f"""
        setsid -f plug accept 7000 misfit witness forwarded
        setsid -f python3 -c "{udp}; {witness % "udp"}"
        setsid -f python3 -c "{pty}; {witness % "terminal"}"
        setsid -f sleep 7001
        """
    )
    used = witnesses(host, "udp", "terminal")
    site.start(
        """
        ssh -N -L /tmp/tunnel:127.0.0.1:7000 n1 &
        plug connect /tmp/tunnel misfit witness b 3<>/dev/udp/127.0.0.1/7001 4<>/tmp/tty &
        """
    )
    used += witnesses(host, "forwarded", "b")
    other = host.find("sleep 7001")

    site.finish_and_clean(a)

    site.lab.assert_untouched(*used)
    assert dead(other)


def test_what_a_person_or_a_protected_process_uses_stays_on_a_node_with_no_job(slurm):
    slurm.finished("tmux new -d sleep 7001", "-w", "n1")
    slurm.head.start("sleep 600 | TERM=xterm ssh -tt n1 tmux new misfit witness pane")
    slurm.n2.start("misfit witness producer | exec -a precious sleep 7002", SLURM_JOB_ID=900)
    slurm.n3.start("mkfifo /tmp/fifo; exec misfit witness writer >/tmp/fifo", SLURM_JOB_ID=900)
    slurm.n3.start("until [ -p /tmp/fifo ]; do sleep 0.1; done; exec -a precious sleep 7003 </tmp/fifo")
    kept = witnesses(slurm.n1, "pane") + witnesses(slurm.n2, "producer") + witnesses(slurm.n3, "writer")
    others = [host.start("exec sleep 7004", SLURM_JOB_ID=900) for host in slurm.nodes]

    assert slurm.play("cleanup", reaper_spare="starts_with(command, 'precious')").status == 0

    slurm.assert_untouched(*kept)
    assert dead(*others)


def test_client_that_holds_a_live_job_stays_whatever_its_variables_with_the_tee_after_it(site):
    lab = site.lab
    a = site.start(
        """
        setsid -f sleep 7001
        setsid -f sh -c 'salloc -w cn3 misfit witness under-salloc | tee /tmp/log'
        unset SLURM_JOB_ID SLURM_NODELIST SLURM_JOB_NODELIST
        setsid -f srun -w n2 sh -c 'touch ~/began; until [ -e ~/finish ]; do sleep 0.1; done'
        """
    )
    wait_for(lab.head.path("/home/alice/began").exists, "B")
    kept = [*witnesses(lab.n1, "under-salloc"), lab.n1.find("tee"), lab.n1.find("salloc"), *lab.n1.matching("srun")]
    assert f"SLURM_JOBID={a}".encode() in lab.n1.path(f"/proc/{kept[-1].pid}/environ").read_bytes()
    other, b = lab.n1.find("sleep 7001"), lab.head.run("squeue -h -w n2 -o %A").stdout.strip()

    site.finish_and_clean(a)

    lab.assert_untouched(*kept)
    assert dead(other)
    lab.head.run("touch finish", "alice")
    lab.wait_until(b, "COMPLETED")


def test_untagged_work_through_an_ssh_master_that_the_ended_job_shared_stays(site):
    lab = site.lab
    older = site.start(f"{MASTER} n2 true; {MASTER} n2 misfit witness older-than-a &", *BOTH_NODES)
    a = site.start(f'{MASTER} n2 "SLURM_JOB_ID=$JOB setsid -f sleep 7001 {QUIETLY}"', *BOTH_NODES)
    b = site.start(f"{MASTER} n2 misfit witness foreground & {MASTER} n2 'setsid -f misfit witness detached {QUIETLY}'")
    kept, other = witnesses(lab.n2, "older-than-a", "foreground", "detached"), lab.n2.find("sleep 7001")

    site.finish_and_clean(a, **STRAYS_TOO)

    lab.assert_untouched(*kept)
    assert dead(other)
    site.finish(older)
    site.finish(b)


@pytest.mark.parametrize("cleaner", ["ansible", "epilog"])
def test_tmux_of_the_ended_job_stays_for_a_job_that_has_nothing_else_on_the_node(build, cleaner):
    lab = build(PrologFlags="Alloc")
    site = Site(lab, cleaner, reaper_ssh_tagging=True)
    tag = "" if cleaner == "epilog" else "SLURM_JOB_ID=$JOB"
    a = site.start(f'ssh n2 "{tag} tmux new -d sleep 7001; {tag} setsid -f sleep 7002 {QUIETLY}"', *BOTH_NODES)
    b = site.start(f'ssh n2 "{tag} tmux new -d misfit witness pane"', *BOTH_NODES)
    kept, other = [*witnesses(lab.n2, "pane"), lab.n2.find("tmux")], lab.n2.find("sleep 7002")
    assert lab.n2.matching("slurmstepd") == []

    site.finish_and_clean(a)

    lab.assert_untouched(*kept)
    assert dead(other)
    site.finish(b)
    assert not lab.n2.path(f"/run/hpcops-reaper/jobs/{b}").exists()


@pytest.mark.parametrize("cleaner", ["ansible", "epilog"])
def test_ssh_work_that_a_live_job_starts_in_the_ended_jobs_tmux_stays_on_the_other_node(build, cleaner):
    lab = build(PrologFlags="Alloc", nodes={"n1": "n1", "n2": "n2"})
    site = Site(lab, cleaner, reaper_ssh_tagging=True)
    if cleaner != "epilog":
        assert lab.play("setup", reaper_ssh_tagging=True).status == 0
    a = site.start(f"tmux new -d sleep 7001; ssh n2 'setsid -f sleep 7002 {QUIETLY}'", *BOTH_NODES)
    b = site.start(
        f"""
        tmux new -d 'ssh n2 "setsid -f misfit witness detached {QUIETLY}"'
        tmux run-shell 'ssh n2 "setsid -f misfit witness no-pane {QUIETLY}"'
        tmux new -d 'env -u TMUX_PANE -u TERM_PROGRAM ssh n2 exec misfit witness connected'
        """,
        *BOTH_NODES,
    )
    other = lab.n2.find("sleep 7002")
    wait_for(lambda: len(lab.n2.matching("misfit witness")) == 3, "B's work")
    kept = witnesses(lab.n2, "detached", "no-pane", "connected")
    assert all(f"SLURM_JOB_ID={a}\0".encode() in lab.n2.path(f"/proc/{p.pid}/environ").read_bytes() for p in kept)

    site.finish_and_clean(a)

    lab.assert_untouched(*kept)
    assert dead(other)
    site.finish(b)


def test_ssh_work_that_a_live_job_gives_an_ended_jobs_server_without_panes_stays_after_that_job_is_purged(build):
    lab = build(version="24.11", accounting=True, MinJobAge=2, nodes={"n1": "n1", "n2": "n2"})
    lab.variables["reaper_shared_servers"] = "^bash /tmp/runner"
    site = Site(lab, "ansible")
    assert lab.play("setup", reaper_ssh_tagging=True).status == 0
    b = site.start("(until [ -e ~/go ]; do sleep 0.1; done; echo 'misfit witness queued' >/tmp/queue) &", *BOTH_NODES)
    lab.n1.write("/tmp/runner", f'while read task; do ssh -n n2 "setsid -f $task {QUIETLY}"; done <>/tmp/queue')
    a = site.start("mkfifo /tmp/queue; setsid -f bash /tmp/runner; echo sleep 7002 >/tmp/queue", *BOTH_NODES)
    other = lab.n2.find("sleep 7002")
    site.finish(a)
    time.sleep(3)  # Slurm gives a job's end in whole seconds
    lab.accounting.wait_until(a, "COMPLETED")
    lab.wait_until_purged(a)
    lab.head.run("touch go", "alice")
    (queued,) = witnesses(lab.n2, "queued")
    assert f"SLURM_JOB_ID={a}\0".encode() in lab.n2.path(f"/proc/{queued.pid}/environ").read_bytes()

    alone = lab.n2.run("/usr/local/sbin/hpcops-reaper cleanup")
    result = lab.play("cleanup")

    assert alone.stdout.startswith("n2: 1 process killed, 1 process remaining")
    assert (result.status, result.verdict(queued)) == (0, "spared")
    lab.assert_untouched(queued, lab.n1.find("bash /tmp/runner"))
    assert dead(other)
    site.finish(b)


def test_job_that_is_requeued_by_hand_during_the_grace_keeps_what_its_new_run_starts(lab):
    over_ssh = 'ssh n2 "SLURM_JOB_ID=$SLURM_JOB_ID'
    script = f"""
        [ -n "$SLURM_RESTART_COUNT" ] || {{ {over_ssh} setsid -f misfit deaf {QUIETLY}"; exit 1; }}
        {over_ssh} setsid -f misfit witness detached {QUIETLY}"
        {over_ssh} exec misfit witness foreground" &
        until [ -e ~/finish ]; do sleep 0.1; done
    """
    job = lab.submit(script, *BOTH_NODES, "--requeue")
    lab.wait_until(job, "FAILED")
    old = lab.n2.find("misfit deaf")
    run, _ = lab.play_in_background("cleanup", reaper_grace=600)
    wait_for(lambda: "SIGTERM" in lab.n2.syslog, "SIGTERM")
    holder = lab.n2.start("exec misfit witness bystander", "bob")

    lab.head.run(f"scontrol requeue {job}; sleep 2; scontrol update JobId={job} StartTime=now")
    new = witnesses(lab.n2, "detached", "foreground")
    lab.n2.signal(old, "KILL")  # this ends the grace, and the kill turns to whatever else it has condemned

    output = run.communicate(timeout=100)[0]
    assert run.returncode == 0, output
    assert "spared: newer than the answer" in output
    lab.assert_untouched(*new, holder)
    lab.head.run("touch finish", "alice")
    lab.wait_until(job, "COMPLETED")


def test_persons_login_stays_though_it_has_restored_the_ended_jobs_variables(site):
    lab = site.lab
    a = site.start("setsid -f sleep 7001; export -p | grep SLURM_ > ~/saved")
    typed = ". ~/saved; misfit witness child & setsid -f misfit witness detached; exec misfit witness shell"
    lab.head.start(f"(echo {shlex.quote(typed)}; sleep 600) | ssh -tt n1 bash --norc")
    lab.head.start("ssh -T n1 '. ~/saved; misfit witness no-terminal'")
    kept, other = witnesses(lab.n1, "child", "detached", "shell", "no-terminal"), lab.n1.find("sleep 7001")

    result = site.finish_and_clean(a, **STRAYS_TOO)

    lab.assert_untouched(*kept)
    assert dead(other)
    assert not result or {result.finding(each)["veto"] for each in kept} == {"login"}


def test_person_who_goes_on_by_ssh_from_the_ended_jobs_tmux_keeps_their_shell(site):
    lab = site.lab
    assert lab.play("setup", reaper_ssh_tagging=True).status == 0
    hops = "ssh -T n2 exec misfit witness command & ssh -tt n2 exec misfit witness shell"
    a = site.start(f"tmux new -d '{hops}'; ssh n2 'setsid -f sleep 7001 {QUIETLY}'", *BOTH_NODES)
    lab.head.start("sleep 600 | TERM=xterm ssh -tt n1 tmux attach")
    wait_for(lambda: lab.n1.run("tmux list-clients", "alice").stdout, "the person to attach")
    wait_for(lambda: len(lab.n2.matching("misfit witness")) == 2, "both hops")
    kept, other = witnesses(lab.n2, "command", "shell"), lab.n2.find("sleep 7001")

    site.finish_and_clean(a)

    lab.assert_untouched(*kept)
    assert dead(other)


def test_clock_that_is_behind_on_the_schedulers_host_makes_no_stray(slurm):
    site = Site(slurm, "ansible")
    stray = slurm.n2.start("exec sleep 7001")
    time.sleep(8)
    site.start(f"ssh n2 'setsid -f misfit witness untagged {QUIETLY}'", *BOTH_NODES)
    kept = witnesses(slurm.n2, "untagged")
    # An error is harmful once the job is older than it, so a small one saves the test from waiting.
    slurm.n3.write("/tmp/python", '#!/bin/sh\nexec faketime -f -8s /usr/bin/python3 "$@"\n', 0o755)
    slurm.head.write("/tmp/hosts", "n2\n[other]\nn3 ansible_python_interpreter=/tmp/python\n")
    time.sleep(4)

    result = slurm.play(
        "cleanup", "--limit=n2", inventory="/tmp/hosts", reaper_scheduler_host="n3", reaper_clock_margin=1, **STRAYS_TOO
    )

    assert result.status == 0
    slurm.assert_untouched(*kept)
    assert dead(stray)


def test_users_own_run_spares_what_is_below_a_parent_that_hidepid_hides(lab):
    a, (other,) = lab.leave_behind(lab.n1)
    old = f"export SLURM_JOB_ID={a} SLURM_JOBID={a}"
    lab.submit(f"{old}; (misfit witness orphan &); exec misfit witness batch", "-w", "n1")
    kept = witnesses(lab.n1, "orphan", "batch")
    lab.n1.run("mount -o remount,hidepid=2 /proc")

    result = lab.play("cleanup", user="alice", reaper_become=False)

    lab.assert_untouched(*kept)
    assert {result.finding(each)["veto"] for each in kept} == {"unseen"}
    assert dead(other)


def test_rule_that_cannot_be_decided_spares_and_a_name_that_does_not_resolve_is_not_clean(lab):
    subprocess.run(["cc", "-shared", "-fPIC", "-o", lab.directory / "slow.so", CHECKOUT / "tests/lab/slow_names.c"])
    slow = f'LD_PRELOAD={lab.directory}/slow.so exec /usr/bin/python3 -c "$0" "$@"'
    source = "sys.argv[-1] if '-c' in sys.argv[1:] else sys.stdin.read()"
    program = f"import sys; sys.modules['psutil'] = None; exec({source}, {{'__name__': '__main__'}})"
    lab.n1.write("/tmp/python", f'#!/bin/sh\nexec sh -c {shlex.quote(slow)} {shlex.quote(program)} "$@"\n', 0o755)
    lab.head.write("/tmp/hosts", "n1 ansible_python_interpreter=/tmp/python\nn2\n")
    lab.variables["reaper_read_timeout"] = 1
    alices = lab.n1.start("exec misfit witness alices", SLURM_JOB_ID=900)
    bobs = lab.n1.start("exec misfit witness bobs", "bob", SLURM_JOB_ID=901)
    other = lab.n1.start("exec sleep 7001", "bob", SLURM_JOB_ID=901)

    by_user = lab.play("cleanup", inventory="/tmp/hosts", reaper_users="alice")
    assert (by_user.status != 0, by_user.outcomes) == (True, {"n1": "unconfirmed", "n2": "clean"})
    assert "the name alice did not resolve" in by_user.output
    rules = ["user == 'alice'", "name == 'misfit' && contains(details.ports || `[]`, `80`)"]
    result = lab.play("cleanup", inventory="/tmp/hosts", reaper_spare=rules)

    assert result.finding(alices)["rule"].endswith("(cannot be decided without its user)")
    assert result.finding(bobs)["rule"].endswith("(cannot be decided without its details)")
    assert dead(other)
    assert lab.drained() == {}
    lab.assert_untouched(alices, bobs)


def test_rule_protects_a_process_that_a_leftover_starts_during_the_kill(slurm):
    leftover = slurm.n1.start("trap 'misfit witness checkpoint & exit' TERM; sleep 7001 & wait", SLURM_JOB_ID=900)
    slurm.n1.find("sleep 7001")

    assert slurm.play("cleanup", reaper_spare="ends_with(command, 'checkpoint')", reaper_grace=5).status == 0

    assert dead(leftover)
    slurm.assert_untouched(*witnesses(slurm.n1, "checkpoint"))


def test_rule_protects_the_children_of_a_process_that_another_veto_has_spared(slurm):
    slurm.n1.start("misfit witness child & misfit witness service & exec -a precious sleep 7001", SLURM_JOB_ID=900)
    kept, other = witnesses(slurm.n1, "child", "service"), slurm.n1.start("exec sleep 7002", SLURM_JOB_ID=900)
    slurm.n1.move(kept[1], "unified/system.slice/exporter.service")

    assert slurm.play("cleanup", reaper_spare="starts_with(command, 'precious')").status == 0

    assert dead(other)
    slurm.assert_untouched(*kept)


def test_admins_tasks_and_the_runs_own_connections_are_no_strays_even_from_a_compute_node(lab):
    for host in lab.hosts.values():
        host.write("/etc/sudoers.d/bob", "bob ALL=(ALL) NOPASSWD: ALL\n", 0o440)
    # The lab's home directories are shared, and so would be the sockets of Ansible's ssh masters.
    env = {**lab.ansible_env(), "ANSIBLE_SSH_CONTROL_PATH_DIR": "/tmp/masters"}
    lab.head.start("exec ansible -i n2, all -m command -a 'misfit witness from-head'", "bob", **env)
    lab.n1.start("exec ssh n2 misfit witness from-n1", "bob")
    kept = witnesses(lab.n2, "from-head", "from-n1")
    strays = [host.start("exec sleep 7001") for host in lab.nodes]

    result = lab.play("cleanup", on=lab.n1, user="bob", reaper_scheduler_become=True, **STRAYS_TOO)

    assert (result.status, set(result.outcomes.values())) == (0, {"cleaned"})
    assert dead(*strays)
    assert lab.drained() == {}
    lab.assert_untouched(*kept)


def test_job_that_the_list_lacks_is_protected_on_every_node_by_a_witness_on_one(lab):
    tagged = f"SLURM_JOB_ID=$SLURM_JOB_ID setsid -f misfit witness tagged {QUIETLY}"
    untagged = f"setsid -f misfit witness untagged {QUIETLY}"
    b = lab.running(f'ssh n2 "{tagged}"; ssh n3 "{untagged}"; sleep 600', "-w", "n1")
    kept = witnesses(lab.n2, "tagged") + witnesses(lab.n3, "untagged")
    _, others = lab.leave_behind(lab.n2, lab.n3)
    lab.head.write("/tmp/bin/squeue", f"#!/bin/sh\n/usr/bin/squeue \"$@\" | grep -v '^{b}|'\n", 0o755)

    result = lab.play("cleanup", reaper_scheduler_path="/tmp/bin", **STRAYS_TOO)

    lab.assert_untouched(*kept)
    assert "another node's daemon still has it" in result.finding(kept[0])["evidence"]
    assert dead(*others)


def test_requeued_array_task_is_listed_and_a_token_makes_a_private_list_doubtful(build):
    lab = build(PrivateData="jobs")
    array = lab.submit("echo $SLURM_JOB_ID > ~/first; sleep 600", "--array=1-9%1", "--requeue")
    task = lab.head.run("until cat first; do sleep 0.1; done", "alice").stdout.strip()
    lab.head.run(f"scontrol hold {array}; scontrol requeuehold {task}", check=False)
    wait_for(lambda: lab.head.run("squeue -h -t running,completing").stdout == "", "the requeue")
    assert task not in lab.head.run("squeue -h -t all -O JobID").stdout.split()

    listed = {job["id"]: job for job in lab.module(lab.head, "job_info")["jobs"]}

    assert (listed[task]["waiting"], listed[task]["restarts"], listed[task]["aliases"]) == (True, 1, [f"{array}_1"])
    assert len(listed) == 2
    for name in ("squeue", "sinfo", "scontrol"):  # they stand in for clients that accept the token
        lab.head.write(f"/tmp/bin/{name}", f'#!/bin/sh\nunset SLURM_JWT\nexec /usr/bin/{name} "$@"\n', 0o755)
    result = lab.play("cleanup", inventory="n1,", reaper_scheduler_path="/tmp/bin", env={"SLURM_JWT": "bobs-token"})
    assert "SLURM_JWT may name another user" in result.report["problems"][0]


def test_command_lines_that_are_slow_to_match_keep_no_node_from_being_cleaned(slurm):
    host, line = slurm.n1, "/ssh" * 512 + " -a" * 675
    bystanders = [slurm.bystander(host), slurm.bystander(host, "bob")]
    host.run(
        f"for n in $(seq 2000); do (exec -a $n'{line}' sleep 7001 {QUIETLY}) & done",
        env={"SLURM_JOB_ID": 900},
        user="alice",
    )
    bobs = host.start("exec sleep 7002", "bob", SLURM_JOB_ID=901)
    careless = r"^(\S*/)?ssh\b.* (-[A-Za-z]*M|(-o)?ControlMaster)"

    assert slurm.play("cleanup", reaper_shared_servers=[careless, "(/.*)+x"], reaper_node_timeout=40).status == 0
    assert dead(bobs)
    assert slurm.play("cleanup", reaper_node_timeout=40).outcomes["n1"] == "cleaned"
    assert host.run("pgrep -cx sleep", check=False).stdout == "0\n"
    slurm.assert_untouched(*bystanders)
