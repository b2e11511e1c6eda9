"""Piloting the hooks, hooks in an image, and what sweeps say of them."""

import threading
from concurrent.futures import ThreadPoolExecutor

from plugins.module_utils._entry.hooks import COMMAND
from tests.integration.test_drains import survivor
from tests.integration.test_setup import EPILOG, QUIETLY, files_of
from tests.lab.hosts import wait_for
from tests.lab.slurm import HOOKED


def hooks(result):
    return {node["host"]: node["hooks"] for node in result.report["nodes"]}


def test_hooks_are_installed_piloted_enabled_upgraded_and_removed_under_a_stream_of_jobs(build):
    lab = build(PrologFlags="Alloc")
    bystander, stop, jobs = lab.bystander(lab.n1), threading.Event(), []

    def stream():
        while not stop.is_set():
            jobs.append(lab.submit(f"srun sh -c 'setsid -f sleep 7705 {QUIETLY}'", "-N3"))
            wait_for(lambda: lab.job_state(jobs[-1]) not in ("PENDING", "RUNNING", "COMPLETING", ""), "the job")

    def setup_then_leak(number, **variables):
        """Return whether a job's leftover outlives it afterwards."""
        assert lab.play("setup", **variables).status == 0
        lab.finished(f"setsid -f sleep {number} {QUIETLY}; sleep 0.2", "-w", "n2")
        return bool(lab.n2.matching(f"sleep {number}"))

    with ThreadPoolExecutor() as pool:
        streaming = pool.submit(stream)
        try:
            assert lab.play("setup", reaper_hooks="report").status == 0
            lab.configure(**HOOKED)
            assert setup_then_leak(7711), "a setup that is not told otherwise keeps the pilot"
            assert f"would kill pid={lab.n2.find('sleep 7711').pid} " in lab.n2.syslog
            assert "SIGTERM pid=" not in lab.n2.syslog
            assert not setup_then_leak(7712, reaper_hooks="present")
            lab.n2.run(f"echo '# an older build' >> {EPILOG}")
            assert not setup_then_leak(7713, reaper_grace=2)
            assert setup_then_leak(7714, reaper_hooks="absent")
        finally:
            stop.set()
    streaming.result()

    assert (len(jobs) > 5, {lab.job_state(job) for job in jobs}, lab.drained()) == (True, {"COMPLETED"}, {})
    assert " failed, and " not in "".join(host.syslog for host in lab.nodes)
    lab.assert_untouched(bystander)


def test_pilots_prolog_refuses_nothing_and_sweeps_name_the_nodes_whose_hooks_are_missing_or_stale(slurm):
    assert set(hooks(slurm.play("audit")).values()) == {""}
    assert slurm.play("setup", "--limit", "n1,n2", reaper_hooks="report").status == 0
    slurm.n2.run('sed -i \'s/"build": "/&old/\' /etc/hpcops-reaper/hooks')
    bystander = slurm.bystander(slurm.n1, "bob")
    survivor(slurm.n1)

    result = slurm.play("cleanup", reaper_drain_on="none")
    assert hooks(result) == {"n1": "report", "n2": "stale", "cn3": "missing"}
    assert "missing; run the playbook setup" in result.output

    assert slurm.n1.run("/etc/slurm/prolog.d/50-reaper-prolog", check=False).returncode == 0
    assert ("would drain" in slurm.n1.syslog, slurm.drained()) == (True, {})
    assert hooks(slurm.play("audit", reaper_spare="user == 'bob'"))["n1"] == "stale"
    slurm.assert_untouched(bystander)


def test_node_that_boots_from_an_image_has_working_hooks(slurm):
    image = "/tmp/image"
    assert "is not an image's top directory" in slurm.play("setup", reaper_image_root=image).output
    slurm.head.run(
        f"mkdir -p {image}/{{etc/ssh,usr/bin,etc/site}}; cd {image}; cp /etc/ssh/ssh*_config etc/ssh; "
        "ln -s /nowhere/python3.9 usr/bin/python3; ln -s /etc/site etc/slurm"
    )
    before = {host: files_of(host) for host in slurm.hosts.values()}

    result = slurm.play("setup", reaper_image_root=image, reaper_ssh_tagging=True)

    assert f"hooks are present in the image {image} of 3 nodes" in result.output
    assert {host: files_of(host) for host in slurm.hosts.values()} == before
    assert slurm.head.path(f"{image}/etc/ssh/sshd_config.d/50-hpcops-reaper.conf").exists()
    slurm.head.run(f"cd {image}/etc; scp -rp site/* n1:/etc/slurm; scp -rp hpcops-reaper n1:/etc")
    slurm.head.run(f"scp -p {image}{COMMAND} n1:{COMMAND}")
    assert slurm.n1.run(f"{COMMAND} log").stdout == "The log has no such event.\n"
    slurm.reboot(slurm.n1)
    assert slurm.states()["n1"] == ("down", "Node unexpectedly rebooted")
    slurm.update("n1", "resume")
    slurm.configure(Epilog=HOOKED["Epilog"])
    bystander = slurm.bystander(slurm.n1, "bob")
    slurm.finished(f"setsid -f sleep 7706 {QUIETLY}; sleep 0.2", "-w", "n1")
    assert slurm.n1.matching("sleep 7706") == []
    assert hooks(slurm.play("audit"))["n1"] == "present"
    slurm.assert_untouched(bystander)
