"""The three people who use it: an admin who mistypes, a researcher without root, and the reader of an AWX job."""

import json
import re

import pytest
import yaml

from tests.lab.hosts import wait_for
from tests.lab.kit import CHECKOUT, NEWEST

WITHOUT_SLURM = "for each in squeue sinfo scontrol; do mount --bind /dev/null /usr/bin/$each; done"


def test_researcher_on_a_laptop_sees_and_cleans_only_her_own(build, fanout):
    lab = build(others=["laptop"], PrivateData="jobs")
    lab.laptop.run(WITHOUT_SLURM)
    lab.laptop.write("/tmp/far.slurm.yml", "plugin: hpcops.reaper.slurm\nscheduler_host: head\n")
    running, bobs_job = lab.bystander(lab.n1), lab.bystander(lab.n1, "bob")
    _, (wanted, unreachable) = lab.leave_behind(lab.n1, lab.n3)
    _, (unmatched,) = lab.leave_behind(lab.n1, command="misfit witness unmatched")
    _, (bobs,) = lab.leave_behind(lab.n1, user="bob")
    _, (frozen,) = lab.leave_behind(lab.n2)
    lab.n2.freeze(frozen)
    lab.n3.write("/etc/ssh/sshd_config.d/deny.conf", "DenyUsers alice\n")
    lab.n3.signal(lab.sshd(lab.n3), "HUP")
    as_alice = {"on": lab.laptop, "user": "alice", "inventory": "/tmp/far.slurm.yml", "reaper_fanout": fanout}

    audit = lab.play("audit", "-e", "reaper_become=false reaper_users=alice", **as_alice)
    assert [audit.verdict(each) for each in (running, wanted, bobs, bobs_job)] == ["live", "leftover", None, None]
    assert re.search(
        rf"\nn1 +1 +alice +{running.pid} +live +misfit witness \S+ +\d+ [KM]iB +- +\d+ (s|min)\n", audit.output
    )

    cleanup = lab.play("cleanup", reaper_become="false", reaper_match="^sleep", **as_alice)
    assert cleanup.outcomes == {"n1": "cleaned", "n2": "survivors", "cn3": "unconfirmed"}
    assert not wanted.alive
    assert lab.drained() == {}
    lab.assert_untouched(running, bobs_job, bobs, unmatched, unreachable)


def test_user_is_shown_her_young_process_that_no_job_claims_with_the_command_that_ends_it(lab):
    running, young = lab.bystander(lab.n1), lab.n2.start("exec sleep 7001")

    result = lab.play("cleanup", user="alice", reaper_become=False)

    assert result.outcomes == {"n1": "clean", "n2": "noted", "cn3": "clean"}
    assert young.alive
    lab.head.run(re.search("to end what no job claims: (.*)", result.output)[1], "alice")
    wait_for(lambda: not young.alive, "her SIGTERM to end it")
    lab.assert_untouched(running)


def test_run_that_looked_at_nobody_or_at_no_node_is_not_ok(build):
    lab = build(SuspendProgram="/bin/true", ResumeProgram="/bin/true", SuspendTime="100000")
    lab.update("n2", "power_down_force")
    wait_for(lambda: re.search("power(ing|ed)_down", lab.states()["n2"][0]), "the power-down")

    misspelt, asleep = lab.play("audit", reaper_users="bob,alcie"), lab.play("audit", "--limit", "n2")

    assert "reaper_users: no node could resolve alcie" in misspelt.report["problems"][0]
    assert "no node was contacted" in asleep.report["problems"][0]
    assert 0 not in (misspelt.status, asleep.status)


def test_clients_complaint_about_slurm_conf_stops_nothing(slurm):
    bystander = slurm.bystander(slurm.n1)
    _, (leftover,) = slurm.leave_behind(slurm.n1)
    slurm.head.run("sed -i 's/CPUs=16/CPUs=16 Sockets=3 CoresPerSocket=2 ThreadsPerCore=1/' /etc/slurm/slurm.conf")
    assert "sinfo: error: " in slurm.head.run("sinfo").stderr

    assert slurm.play("cleanup").status == 0

    assert not leftover.alive
    slurm.assert_untouched(bystander)


def test_caller_from_whom_jobs_are_hidden_cannot_clean_as_root(build):
    lab = build(PrivateData="jobs")
    lab.running("setsid -f misfit witness hidden >/dev/null 2>&1; sleep 600", "-w", "n1", user="bob")
    hidden = lab.n1.find("misfit witness hidden")

    for become in (True, False):
        result = lab.play("cleanup", "-u", "root", user="alice", reaper_become=become, reaper_drain_on="none")
        assert result.status != 0
        assert "PrivateData=jobs" in result.report["problems"][0]
    lab.assert_untouched(hidden)


def test_ansible_runner_audits_and_then_cleans_only_the_approved_jobs(build, fanout):
    lab = build(others=["awx"], keep=[CHECKOUT])
    lab.awx.run(f"{WITHOUT_SLURM}; mkdir -p /tmp/job/env; mv /root/.ssh/id_ed25519 /tmp/job/env/ssh_key")
    for host in (lab.head, *lab.nodes):
        host.write("/etc/sudoers.d/bob", "bob ALL=(ALL) NOPASSWD: ALL\n", 0o440)
    lab.awx.run(f"cp -r {CHECKOUT}/playbooks /tmp/job/project")
    bystander = lab.bystander(lab.n1)
    stray = lab.n2.start("exec misfit witness stray")
    job, (approved,) = lab.leave_behind(lab.n1)
    lab.update("n2", "drain", "reaper: job 1: 1 process survived SIGKILL [v1]")
    tasks = yaml.load((CHECKOUT / "roles/awx/tasks/credentials.yml").read_text(), yaml.BaseLoader)
    injected = tasks[0]["awx.awx.credential_type"]["injectors"]["env"]
    credential = dict(
        zip(injected, ("head", "bob", "/tmp/job/env/ssh_key", "-o UserKnownHostsFile=/dev/null"), strict=True)
    )

    # As in AWX, the inventory is read by one job and handed to the next as data.
    source = CHECKOUT / "examples/awx/cluster.slurm.yml"
    update = f"ansible-inventory -i {source} --list --export --yaml --output /tmp/job/hosts.yml"
    script = f"import ansible_runner, sys; sys.exit(ansible_runner.run_command('sh', ['-c', {update!r}])[2])"
    lab.awx.run(f"{NEWEST}/bin/python -", env={**lab.ansible_env(), **credential}, stdin=script)

    def launch(playbook, **variables):
        survey = {"reaper_kill_strays": "false", "reaper_stray_min_age": "0", "reaper_users": "", "reaper_grace": "1"}
        lab.awx.write("/tmp/job/env/extravars", json.dumps({**survey, "reaper_fanout": fanout, **variables}))
        command = (
            f"ansible-runner run /tmp/job -p {playbook}.yml --inventory /tmp/job/hosts.yml --cmdline='-u bob' --json"
        )
        events = [
            json.loads(line)
            for line in lab.awx.run(command, env=lab.ansible_env()).stdout.splitlines()
            if line.startswith("{")
        ]
        assert f"reaper {playbook}" in "".join(event["stdout"] for event in events)
        return next(event for event in events if event["event"] == "playbook_on_stats")["event_data"]["artifact_data"]

    artifacts = launch("audit")
    assert artifacts["reaper_summary"]["jobs"] == [job]
    _, (later,) = lab.leave_behind(lab.n1, command="misfit witness later")

    summary = launch("cleanup", reaper_only_approved="true", **artifacts)["reaper_summary"]
    assert (summary["ok"], summary["nodes"], summary["totals"]["processes"]["killed"]) == (True, {"cleaned": "n1"}, 1)
    assert not approved.alive
    lab.assert_untouched(bystander, stray, later)


@pytest.mark.parametrize("old", [False, True], ids=["newest", "oldest"])
def test_mistake_gives_one_message_and_contacts_no_node(slurm, request, old):
    core = {"core": request.getfixturevalue("oldest")} if old else {}
    slurm.head.write("/tmp/empty.yml", "all: {}\n")
    mistakes = {
        "reaper_kill_stray is not a variable of hpcops.reaper; did you mean reaper_kill_strays?": {
            "reaper_kill_stray": True
        },
        "reaper_grace: 'soon' is not a time": {"reaper_grace": "soon"},
        "reaper_spare: 'user ==' is not JMESPath": {"reaper_spare": "user =="},
        "reaper_report_dir: cannot write in /etc/passwd": {"reaper_report_dir": "/etc/passwd"},
        "the inventory has no hosts": {
            "inventory": "/tmp/empty.yml",
            "env": {"ANSIBLE_INVENTORY_UNPARSED_FAILED": "false"},
        },
    }
    for message, variables in mistakes.items():
        result = slurm.play("cleanup", **variables, **core)
        assert result.status != 0
        (fatal,) = [line for line in result.output.splitlines() if line.startswith("fatal:")]
        assert message in fatal
    slurm.head.write("/tmp/old/apprise.py", "__version__ = '1.13.1'\n")
    result = slurm.play("cleanup", reaper_notify="json://head", env={"PYTHONPATH": "/tmp/old"}, **core)
    assert (result.status, "NEEDS A PERSON: notices need apprise 2 or later" in result.output) == (2, True)
    assert not any("Accepted" in host.syslog for host in slurm.nodes)
