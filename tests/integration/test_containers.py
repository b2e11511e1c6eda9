"""Real Docker, podman and systemd user units, under sweeps and under the epilog."""

import re

import pytest

from tests.lab.containers import IMAGE, RUN, ContainerCluster
from tests.lab.hosts import wait_for
from tests.lab.slurm import HOOKED

OWN_SESSION = "set -e; export XDG_RUNTIME_DIR=/run/user/$UID"
QUIETLY = ">/dev/null 2>&1 </dev/null"
GPU = "/tmp/gpu0"
# A slow machine must not look like a hung manager.
PATIENT = {"reaper_read_timeout": 15, "reaper_gpu_devices": "/tmp/gpu*", "reaper_settle": 20}
COUNTING_CLIENT = """#!/bin/sh
echo "$3" >> /tmp/calls
[ "$3" = "$(cat /tmp/hangs)" ] && exec sleep 7299
[ "$3 again" = "$(cat /tmp/hangs)" ] && /usr/bin/docker "$@" && exec /usr/bin/docker start left0
exec /usr/bin/docker "$@"
"""


def container(manager, name, number, options="-u 2001 -e SLURM_JOB_ID"):
    return f"{manager} {RUN} -d --restart always --name {name} {options} {IMAGE} sleep {number}"


def unit(name, command, options="-E SLURM_JOB_ID -p Restart=always"):
    return f"systemd-run --user --unit={name} {options} {command}"


def by_name(result):
    return {each["unit"]["name"]: each for each in result.report["findings"] if each["unit"]}


def fates(result):
    return {name: (each["verdict"], each["outcome"]) for name, each in by_name(result).items()}


@pytest.fixture
def site(build, request):
    lab = build(ContainerCluster, driver=getattr(request, "param", "systemd"))
    lab.variables.update(PATIENT)
    lab.n1.write(GPU, "", 0o666)
    lab.start_docker()
    return lab


@pytest.mark.parametrize(("site", "way"), [("systemd", "ansible"), ("cgroupfs", "clustershell")], indirect=["site"])
def test_sweep_stops_what_a_job_left_through_its_manager_and_spares_what_a_later_job_uses(site, way):
    host = site.n1
    site.variables["reaper_fanout"] = way
    site.start_podman("alice")
    site.start_podman()
    leaks = [
        container("docker", "left", 7001),
        container("docker", "entered", 7002),
        container("docker", "detached", 7003),
        container("docker", "watched", 7004),
        container("docker", "as-root", 7005, f"-e SLURM_JOB_ID -v {GPU}:{GPU}").replace(
            "sleep 7005", f"sh -c 'exec sleep 7005 <{GPU}'"
        ),
        container("podman", "subuid", 7006, "-u 5"),  # only its conmon has the job's variables
        container("podman", "pod-entered", 7007, "-e SLURM_JOB_ID"),
        f"docker {RUN} --name build -e SLURM_JOB_ID {IMAGE} true; docker commit build mine",
        f"podman {RUN} --name by-hand -e SLURM_JOB_ID {IMAGE} sh -c '[ -e /tmp/ran ] && exec sleep 7014; : >/tmp/ran'",
        container("docker", "joined", 7015),
        f"podman pod create --network none --infra-name infra --infra-image {IMAGE} --infra-command 'sleep 7021' pod",
        f"podman run --cap-drop ALL -d --name first-in-pod --pod pod {IMAGE} sleep 7022",
        unit("refusing", "sleep 7016", "-E SLURM_JOB_ID -p RefuseManualStop=yes"),
        unit("slow", "sleep 7017", "-E SLURM_JOB_ID -p 'ExecStop=/bin/sleep 7018'"),
        unit("again", "misfit deaf"),
        unit(
            "timed",
            "sleep 7008",
            "-E SLURM_JOB_ID --on-active=1ms --on-unit-inactive=1s --timer-property=AccuracySec=1ms",
        ),
        f"setsid -f {unit('scoped', 'sleep 7009', '--scope')} {QUIETLY}",
        "systemctl --user import-environment SLURM_JOB_ID",
    ]
    job = site.submit("\n".join([OWN_SESSION, *leaks]))
    wait_for(lambda: site.job_state(job) == "COMPLETED", "the job to make its many containers", timeout=240)
    host.run(container("podman", "rootful", 7010, f"-u 2001 -e SLURM_JOB_ID={job}"))
    host.run(container("docker", "monitor", 7011, ""))
    host.run(f"docker exec -d -e SLURM_JOB_ID={job} monitor sleep 7012")
    host.run(
        f"systemd-run --unit=site docker {RUN} --name of-a-service -u 2001 -e SLURM_JOB_ID={job} {IMAGE} sleep 7013"
    )
    site.shell(unit("imported", "misfit witness imported", ""))
    host.run(f"docker {RUN} -d --name from-image -u 2001 mine sleep 7019")
    site.shell(f"podman start by-hand; nohup sleep 7020 {QUIETLY} &")
    uses = [
        f"docker run --cap-drop ALL -d --name joining --network container:joined {IMAGE} sleep 8005",
        f"podman run --cap-drop ALL -d --name in-pod --pod pod {IMAGE} sleep 8006",
        "docker exec -d detached sleep 8001",
        "docker exec entered sleep 8002 &",
        "docker logs -f watched &",
        "podman exec pod-entered sleep 8003 &",
        f"docker {RUN} --name own -u 1234 -e SLURM_JOB_ID {IMAGE} sleep 8004 &",
        "exec misfit witness later",
    ]
    later = site.running("\n".join([OWN_SESSION, *uses]))
    innocent = [f"sleep {each}" for each in (7002, 7003, 7004, 7005, 7007, 7011, 7012, 7013, 8001, 8002, 8003, 8004)]
    innocent += [f"sleep {each}" for each in (7014, 7015, 7019, 7020, 7021, 7022, 8005, 8006)]
    bystanders = [
        host.find(each) for each in (*innocent, "misfit witness later", "misfit witness imported", "docker logs")
    ]
    left = [host.find(each) for each in ("misfit deaf", *(f"sleep {n}" for n in (7001, 7006, 7008, 7009, 7010)))]
    stopped = {"left", "subuid", "rootful", "again.service", "timed.service", "scoped.scope"}
    left += [host.find("sleep 7016"), host.find("sleep 7017")]
    stopped |= {"refusing.service", "slow.service"}

    preview = site.play("cleanup", "--check")
    assert {name for name, fate in fates(preview).items() if fate == ("leftover", "would_kill")} == stopped
    assert all(each.alive for each in left)
    assert preview.output.count("would stop") == len(stopped)

    result = site.play("cleanup")

    assert (result.status, result.outcomes) == (0, {"n1": "cleaned"})
    found = by_name(result)
    assert {name for name, fate in fates(result).items() if fate == ("leftover", "killed")} == stopped
    assert {(found[name]["job"], found[name]["user"]) for name in stopped} == {(job, "alice")}
    assert [found[name]["unit"]["image"] for name in ("left", "subuid", "rootful", "monitor")] == [IMAGE] * 4
    vetoes = {
        **dict.fromkeys(("entered", "detached", "watched"), "in use"),
        **dict.fromkeys(("imported.service", "from-image", "by-hand"), "foreign unit"),
        **dict.fromkeys(("joined", "infra"), "collateral"),
        "as-root": "service",
    }
    assert {name: found[name]["veto"] for name in vetoes} == vetoes
    assert found["from-image"]["rule"] == "the job's id may come from its image"
    assert (found["as-root"]["gpus"], result.report["totals"]["containers"]["killed"]) == ([GPU], 3)
    assert re.search(rf"n1 +{job} +alice +docker left \({IMAGE}\) .* would stop", preview.output)
    assert re.search(rf"n1 +{job} +alice +(docker|podman|systemd) .* stopped", result.output)
    assert not any(each.alive for each in left)
    assert site.containers("docker") == {
        *("entered", "detached", "watched", "as-root", "monitor", "of-a-service", "own"),
        *("from-image", "joined", "joining"),
    }
    assert site.containers("podman", "alice") == {"pod-entered", "by-hand", "infra", "first-in-pod", "in-pod"}
    assert site.containers("podman") == set()
    assert not site.units() & {*stopped, "timed.timer"}
    site.assert_untouched(*bystanders)
    assert site.job_state(later) == "RUNNING"


def test_epilog_stops_its_own_jobs_containers_and_units_and_no_others(site):
    host = site.n1
    site.start_podman("alice")
    assert site.play("setup", reaper_stop_root_containers=True).status == 0
    site.configure(**HOOKED)
    host.run(container("docker", "monitor", 7101, ""))
    leaks = [
        container("docker", "left", 7102),
        container("docker", "as-root", 7103, "-e SLURM_JOB_ID"),
        container("docker", "entered", 7104),
        container("podman", "rootless", 7105, "-e SLURM_JOB_ID"),
        unit("again", "sleep 7106"),
        "until [ -e ~/finish ]; do sleep 0.1; done",
    ]
    job = site.running("\n".join([OWN_SESSION, *leaks]))
    left = [host.find(f"sleep {number}") for number in (7102, 7103, 7105, 7106)]
    site.running(f"{container('docker', 'own', 8101)}; docker exec entered sleep 8102 & exec misfit witness later")
    bystanders = [
        host.find(each) for each in ("sleep 7101", "sleep 7104", "sleep 8101", "sleep 8102", "misfit witness")
    ]

    site.head.run("touch finish", "alice")
    site.wait_until(job, "COMPLETED")

    assert not any(each.alive for each in left), host.syslog
    assert (site.containers("docker"), site.containers("podman", "alice")) == ({"monitor", "entered", "own"}, set())
    assert "again.service" not in site.units()
    assert f"stop container=left image={IMAGE} manager=docker job={job}" in host.syslog
    assert site.drained() == {}
    site.assert_untouched(*bystanders)


def test_node_is_not_clean_if_its_manager_hangs_or_a_container_comes_back(site):
    host = site.n1
    for number in range(3):
        host.run(container("docker", f"left{number}", 7200 + number, "-u 2001 -e SLURM_JOB_ID=900"))
    left = [host.find(f"sleep {7200 + number}") for number in range(3)]
    plain, bystander = host.start("exec sleep 7210", SLURM_JOB_ID=900), site.bystander(host)
    host.write("/usr/local/bin/docker", COUNTING_CLIENT, 0o755)
    daemon = host.find("dockerd")
    host.signal(daemon, "STOP")

    silent = site.play("cleanup", reaper_read_timeout=1)

    assert (silent.status != 0, silent.outcomes) == (True, {"n1": "unconfirmed"})
    assert "docker gave no answer in time" in silent.output
    assert host.path("/tmp/calls").read_text().split() == ["container"]
    assert (plain.alive, site.drained()) == (False, {})

    host.signal(daemon, "CONT")
    host.write("/tmp/hangs", "stop")
    stuck = site.play("cleanup", reaper_read_timeout=2)

    assert stuck.outcomes == {"n1": "kill_failed"}
    assert set(fates(stuck).values()) == {("leftover", "failed")}
    assert host.path("/tmp/calls").read_text().split().count("stop") == 1
    assert not host.matching("sleep 7299")
    site.assert_untouched(bystander, *left)

    host.write("/tmp/hangs", "stop again")
    back = site.play("cleanup")

    assert "KILL FAILED   n1  the container left0 came back" in back.output
    assert (site.containers("docker"), any(each.alive for each in left)) == ({"left0"}, False)
    log = host.run("cat /var/log/hpcops-reaper/*").stdout.splitlines()
    assert any(f"in the docker container left0 ({IMAGE})" in line for line in log)
    assert any("container left1" in line and "SIGKILL" in line for line in log)
    site.assert_untouched(bystander)


def test_gpu_that_no_live_job_claims_is_shown_and_drains_its_node_until_it_is_free(site):
    host = site.n1
    site.variables["reaper_drain_on"] = "gpu_held"
    host.run(container("docker", "small", 7301, ""))
    host.write("/tmp/gpu1", "", 0o666)
    host.run(f"systemd-run --unit=exporter sh -c 'exec sleep 7302 <{GPU}'")
    holder = host.start(f"exec misfit witness holder <{GPU}", user="root", SLURM_JOB_ID=900)
    holding = f"-v {GPU}:{GPU} {IMAGE} sh -c 'exec sleep $0 <{GPU}'"
    host.run(f"systemd-run --unit=site docker {RUN} --name of-a-service {holding.replace('$0', '7303')}")
    host.run(f"docker {RUN} -d --name worker {holding.replace('$0', '7304')}")
    bystanders = [host.find(f"sleep {number}") for number in (7301, 7302, 7303)]
    worker = host.find("sleep 7304")
    live = site.running("docker wait worker & exec misfit witness live </tmp/gpu1")
    bystanders.append(host.find("misfit witness live"))
    host.find("docker wait")

    audit = site.play("audit")

    assert re.search(rf"n1 +{live} +alice +live +\d+ [KM]iB +open: gpu1 ", audit.output)
    assert re.search(r"n1 +900 +root +spared +\d+ [KM]iB +open: gpu0 ", audit.output)
    assert re.search(r"1 device file open .* spared: service", audit.output)

    drained = site.play("cleanup")

    assert (drained.status != 0, site.drained()) == (True, {"n1": "reaper: GPU held: job 900, 1 process [v1]"})
    uses = [by_name(drained)[name]["processes"][0]["gpu_use"] for name in ("of-a-service", "worker")]
    assert uses == ["site", "doubtful"]
    site.assert_untouched(holder, worker)
    site.play("cleanup", reaper_drain_on="survivors")
    assert list(site.drained()) == ["n1"]

    host.signal(holder, "KILL")
    host.run("docker rm -f worker")
    wait_for(lambda: not holder.alive, "the holder to go")
    returned = site.play("cleanup")

    assert (returned.status, site.drained(), returned.outcomes) == (0, {}, {"n1": "noted"})
    assert (by_name(returned)["small"]["unit"]["image"], by_name(returned)["small"]["memory"] > 0) == (IMAGE, True)
    site.assert_untouched(*bystanders)


def test_what_brings_a_leftover_back_is_named(slurm):
    bystander = slurm.bystander(slurm.n1, "bob")
    leftover = "SLURM_JOB_ID=900 setsid setpriv --reuid=alice sleep"
    loop = slurm.n1.start(f"while :; do timeout 600 env {leftover} 7401; sleep 0.2; done", "root")
    # This one is slower than the kill's watch, as cron is.
    slow = slurm.n2.start(f"while :; do {leftover} 7402; until rm /tmp/go; do sleep 0.1; done; done", "root")
    slurm.n1.find("sleep 7401")
    slurm.n2.find("sleep 7402")

    first = slurm.play("cleanup", reaper_drain_on="none")

    assert first.outcomes == {"n1": "kill_failed", "n2": "cleaned", "cn3": "clean"}
    assert f"sleep came back after it was killed: process {loop.pid} (bash -c" in first.output

    slurm.n2.run("touch /tmp/go", "alice")
    again = slurm.n2.find("sleep 7402")
    second = slurm.play("cleanup", "--limit", "n2", reaper_drain_on="none")

    assert (second.outcomes, again.alive) == ({"n2": "kill_failed"}, False)
    assert f"sleep came back after an earlier kill: process {slow.pid}" in second.output
    slurm.assert_untouched(bystander, loop, slow)
