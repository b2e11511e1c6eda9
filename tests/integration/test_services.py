"""An ended job has left a service, and a live job on another node is its client."""

import pytest

from tests.lab.hosts import wait_for
from tests.lab.slurm import HOOKED

QUIETLY = ">/dev/null 2>&1 </dev/null"
UNTIL_TOLD = "until [ -e ~/finish-$SLURM_JOB_ID ]; do sleep 0.1; done"


def leave(node, sockets, command):
    """Return a line of a job's script."""
    return f"""srun -N1 -n1 -w {node} sh -c "setsid -f wire {sockets} -- {command} {QUIETLY}; sleep 0.2"\n"""


def finish(lab, job, user="alice"):
    lab.head.run(f"touch finish-{job}", user)
    lab.wait_until(job, "COMPLETED")


def gone(*processes):
    return [each for each in processes if each.alive] == []


@pytest.mark.parametrize("cleaner", ["ansible", "clustershell", "epilog"])
def test_service_stays_whole_until_its_client_has_ended_and_the_jobs_ring_goes_at_once(build, cleaner):
    lab = build(nodes={name: name for name in ("n1", "n2", "n3")})
    if cleaner == "epilog":
        assert lab.play("setup", reaper_hooks="present").status == 0
        lab.configure(**HOOKED)
    lab.variables["reaper_fanout"] = cleaner.replace("epilog", "ansible")
    for number, host in enumerate(lab.nodes, 1):
        host.ip(f"addr add fd71::{number}/64 dev eth0 nodad")
    lab.bystander(lab.n1, "bob")
    script = leave("n1", "7000*1", "misfit witness server") + leave("n3", "n1:7000", "misfit witness worker")
    script += leave("n1", "7001*1 fd71::3:7001", "sleep 7001") + leave("n3", "7001*1 n1:7001", "sleep 7001")
    ended = lab.running(script + UNTIL_TOLD, "-N2", "-w", "n1,n3")
    service = [lab.n1.find("misfit witness server"), lab.n3.find("misfit witness worker")]
    ring = [lab.n1.find("sleep 7001"), lab.n3.find("sleep 7001")]
    address = "n1" if cleaner == "epilog" else "fd71::1"  # only a sweep learns the nodes' other addresses
    live = lab.running(f"wire {address}:7000 -- sleep 7002 & {UNTIL_TOLD}; kill $!", "-w", "n2", user="bob")
    client = lab.n2.find("sleep 7002")

    finish(lab, ended)
    lab.assert_untouched(*service, client)
    result = lab.play("cleanup")

    lab.assert_untouched(*service, client)
    assert gone(*ring)
    why = f"in use by process {client.pid} (sleep) of job {live} on n2"
    assert [result.finding(each)["rule"] for each in service] == [why, why]
    finish(lab, live, "bob")
    assert lab.play("cleanup").status == 0
    wait_for(lab.signals, "the service's SIGTERM")
    assert gone(*service)


def test_server_stays_for_a_client_behind_a_reverse_tunnel_or_a_relay_and_for_one_that_polls(slurm):
    lab, web = slurm, f"setsid -f python3 -m http.server -b 0.0.0.0 {{}} {QUIETLY}\n"
    script = leave("n1", "7000*1", "sleep 7000") + leave("n1", "7001*0", "sleep 7001")
    script += f"ssh -fN -R 7000:localhost:7000 n2 {QUIETLY}\n" + "".join(map(web.format, (7002, 7003, 7004)))
    lab.finished(script, "-w", "n1")
    lab.finished(leave("cn3", "7001*0 n1:7001", "sleep 7005"), "-w", "cn3")
    poll = "while sleep 0.3; do (echo 'GET / HTTP/1.0'; echo; cat <&1 >>~/pages-{1}) >/dev/tcp/{0}/{1}; done"
    lab.running(f"wire 127.0.0.1:7000 n3:7001 -- sleep 7006 & {poll.format('n1', 7002)}", "-w", "n2")
    lab.running(poll.format("127.0.0.1", 7003), "-w", "n1")
    used = [lab.n1.find(each) for each in ("sleep 7000", "ssh -fN -R", "sleep 7001")]
    *polled, idle = (lab.n1.find(f"python3 -m http.server -b 0.0.0.0 {port}") for port in (7002, 7003, 7004))
    wait_for(lambda: lab.head.run("cat pages-7003", "alice", check=False).stdout.count("200 OK") > 8, "some polls")

    results = [lab.play("cleanup", "--limit=n1"), lab.play("cleanup")]

    assert [each for each in (*used, *polled) if not each.alive] == [], results
    assert not idle.alive


def test_server_stays_for_another_nodes_job_that_polls_it_and_closes_first(lab):
    web = "python3 -m http.server -b {} {}".format
    servers = [web("0.0.0.0", 7000), web("::", 7001), *(web("0.0.0.0", port) for port in (7002, 7003, 7004))]
    lab.finished("".join(f"setsid -f {each} {QUIETLY}\n" for each in servers), "-w", "n1")
    *polled, idle = map(lab.n1.find, servers)
    probe = ":" + "".join(f" >/dev/tcp/n1/{port}" for port in range(7000, 7005))
    wait_for(lambda: not lab.head.run(probe, check=False).returncode, "the servers")
    # Three connections each to 7002 and 7003, of which the server closes one or two.
    split = "for port in 7002 7002 7003; do : >/dev/tcp/n1/$port; done; for port in 7002 7003 7003; do "
    split += "(echo 'GET / HTTP/1.0'; echo; cat <&1 >/dev/null) >/dev/tcp/n1/$port; done"
    poll = "while : >/dev/tcp/n1/7000 >/dev/tcp/n1/7001; do echo >>~/polls; sleep 0.3; done"
    job = lab.running(f"{split}; {poll}", "-w", "n2", user="bob")
    wait_for(lambda: len(lab.head.run("cat polls", "bob", check=False).stdout) > 3, "some polls")

    result = lab.play("cleanup")

    assert [each for each in polled if not each.alive] == [], result
    why = f"may be in use by job {job} on n2, which connects now and then"
    assert [result.finding(each)["rule"] for each in polled[:2]] == [why] * 2
    assert (idle.alive, lab.job_state(job)) == (False, "RUNNING")

    lab.head.run(f"scancel {job}")
    lab.wait_until(job, "CANCELLED")
    assert (lab.play("cleanup").status, [each for each in polled if each.alive]) == (0, [])


def test_cleaners_that_ask_no_other_node_keep_a_server_while_another_users_job_polls_it(build):
    lab, web = build(nodes={"n1": "n1", "n2": "n2"}), "python3 -m http.server -b 0.0.0.0 {}".format
    assert lab.play("setup", reaper_hooks="present").status == 0
    lab.configure(**HOOKED)

    def polling(node, address, port):
        """The client closes first. Its job fails with the first call that is refused, and outlasts its polls."""
        call, calls = f": >/dev/tcp/{address}/{port}", f"calls-{port}"
        script = f"until {call}; do sleep 0.1; done; "
        script += f"until [ -e ~/stop-{port} ]; do {call} || exit 1; echo >>~/{calls}; sleep 0.3; done; {UNTIL_TOLD}"
        job = lab.running(script, "-w", node, user="bob")
        wait_for(lambda: len(lab.head.run(f"cat {calls}", "bob", check=False).stdout) > 3, "some polls")
        return job

    first = lab.running(f"setsid -f {web(7000)} {QUIETLY}; {UNTIL_TOLD}", "-w", "n1")
    from_afar, far_job = lab.n1.find(web(7000)), polling("n2", "n1", 7000)
    finish(lab, first)
    lab.n1.run("/usr/local/sbin/hpcops-reaper cleanup")
    result = lab.play("cleanup", "--limit=n1")

    assert (from_afar.alive, lab.job_state(far_job)) == (True, "RUNNING")
    why = f"may be in use by job {far_job} on n2, which calls this node, and which this run could not ask"
    assert result.finding(from_afar)["rule"] == why

    lab.head.run("touch stop-7000", "bob")
    second = lab.running(
        "".join(f"setsid -f {web(port)} {QUIETLY}; " for port in (7001, 7002)) + UNTIL_TOLD, "-w", "n1"
    )
    unused, from_here, near_job = lab.n1.find(web(7001)), lab.n1.find(web(7002)), polling("n1", "127.0.0.1", 7002)
    finish(lab, second)
    assert (unused.alive, from_afar.alive) == (False, True)
    lab.n1.run("/usr/local/sbin/hpcops-reaper cleanup")
    assert not from_afar.alive
    assert (lab.play("cleanup").status, from_here.alive) == (0, True)

    lab.head.run("touch stop-7002", "bob")
    finish(lab, far_job, "bob")
    finish(lab, near_job, "bob")
    assert (lab.play("cleanup").status, from_here.alive) == (0, False)


@pytest.mark.parametrize("cleaner", ["sweep", "epilog"])
def test_server_whose_client_pauses_during_the_grace_stays_and_what_the_kill_closes_is_no_poll(build, cleaner):
    lab, web = build(nodes={"n1": "n1"}), "python3 -m http.server -b 0.0.0.0 7001"
    lab.variables["reaper_grace"] = 5
    if cleaner == "epilog":
        assert lab.play("setup", reaper_hooks="present").status == 0
        lab.configure(**HOOKED)
    script = leave("n1", "7000*0", "misfit witness used") + f"setsid -f env --ignore-signal=TERM {web} {QUIETLY}\n"
    ended = lab.running(script + leave("n1", "127.0.0.1:7001 " * 3, "sleep 7002") + UNTIL_TOLD, "-w", "n1")
    used, deaf, its_client = map(lab.n1.find, ("misfit witness used", web, "sleep 7002"))
    waits = "until [ -e ~/pause ]; do sleep 0.05; done"
    lab.running(f"wire 127.0.0.1:7000 -- sleep 7003 & {waits}; kill $!; {UNTIL_TOLD}", "-w", "n1", user="bob")
    client = lab.n1.find("sleep 7003")

    if cleaner == "epilog":
        lab.head.run(f"touch finish-{ended}", "alice")
    else:
        finish(lab, ended)
        run, _ = lab.play_in_background("cleanup")
    wait_for(lambda: f"SIGTERM pid={deaf.pid}" in lab.n1.syslog, "the grace", timeout=90)
    lab.head.run("touch pause", "bob")
    lab.wait_until(ended, "COMPLETED")
    if cleaner == "sweep":
        run.communicate(timeout=120)

    assert gone(deaf, its_client, client)
    lab.assert_untouched(used)


def test_peers_outside_the_run_a_persons_tunnel_and_a_client_that_comes_during_the_grace(slurm):
    lab, deaf = slurm, "env --ignore-signal=TERM sleep"
    script = leave("n1", "7000*0", "misfit witness used") + leave("n1", "7001*0", "sleep 7001")
    lab.finished(script + leave("n1", "7002*0", f"{deaf} 7002"), "-w", "n1")
    used, notebook, late = map(lab.n1.find, ("misfit witness used", "sleep 7001", "sleep 7002"))
    lab.head.start("ssh -N -L 7001:localhost:7001 n1")
    lab.head.start("exec wire localhost:7001 n1:7001 -- sleep 7003")
    lab.head.find("sleep 7003")
    waits = "until [ -e ~/go ]; do sleep 0.05; done; wire n1:7002 -- sleep 7005"
    job = lab.running(f"wire n1:7000 -- sleep 7004 & {waits}", "-w", "n2", user="bob")
    lab.n2.find("sleep 7004")

    run, _ = lab.play_in_background("cleanup", "--limit=n1", reaper_grace=10)
    wait_for(lambda: f"SIGTERM pid={late.pid}" in lab.n1.syslog, "the grace", timeout=90)
    lab.head.run("touch go", "bob")
    output = run.communicate(timeout=120)[0]

    assert (run.returncode, late.alive, notebook.alive) == (0, True, False), output
    lab.assert_untouched(used)
    assert lab.job_state(job) == "RUNNING"
