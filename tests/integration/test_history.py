"""The history and the notices, from real kills to real mail."""

import csv
import json
import shlex
from pathlib import Path

from plugins.module_utils._entry.history import history_info
from tests.lab import listeners
from tests.lab.hosts import wait_for
from tests.lab.kit import NEWEST
from tests.lab.slurm import HOOKED

DEFAULT = "/root/.local/state/hpcops-reaper/history.db"
MARKUP = "=1+1 <b>bold</b> [a](http://b) @everyone {{ 7*7 }}\nBcc: bob@cluster.example"


def events(host, path, **narrowing):
    """Query a copy: SQLite would resolve the link through which the test sees a host's files."""
    copy = host.directory / "copy.db"
    copy.write_bytes(host.path(path).read_bytes())
    unset = {"until": None, "users": [], "job_ids": [], "nodes": [], "pids": [], "match": None, "limit": 100}
    return history_info({**unset, "path": str(copy), "since": "1d", **narrowing})["events"]


def test_kills_by_the_epilog_and_by_sweeps_are_each_found_once(build):
    lab = build()
    n1, n2, n3 = lab.nodes
    bystanders = [lab.bystander(node) for node in (n1, n2)]
    lab.head.write("/tmp/pilot.ini", "n2 reaper_hooks=report\n")
    assert lab.play("setup", "-i", "/tmp/pilot.ini", "--limit", "n1,n2").status == 0
    n3.write("/etc/slurm/epilog.d/site", "#!/bin/sh\n", 0o755)
    lab.configure(Epilog=HOOKED["Epilog"])

    ended = lab.finished(f"setsid -f bash -c 'exec -a \"$0\" sleep 600' {shlex.quote(MARKUP)}; sleep 0.2", "-w", "n1")
    piloted, (by_ansible,) = lab.leave_behind(n2, user="bob")
    wait_for(lambda: "SIGTERM" in n1.syslog and "would kill" in n2.syslog, "the epilogs")
    logs = "/var/log/hpcops-reaper"
    assert "bold" in n1.run(f"cat {logs}/2001.log", "alice").stdout
    assert n1.run(f"cat {logs}/2001.log || ls {logs}", "bob", check=False).stdout == ""
    assert n1.run(f"echo >> {logs}/2001.log || chmod 666 {logs}/2001.log", "alice", check=False).returncode != 0

    # This sweep is cut off after its SIGTERM, and the node goes down before the kill has ended.
    cut_off = n3.start("trap '' TERM; exec sleep 7002", SLURM_JOB_ID=900)
    run, playbook = lab.play_in_background("cleanup", "--limit", "cn3", reaper_grace=600)
    wait_for(lambda: "SIGTERM pid=" in n3.syslog, "the kill to begin")
    lab.head.run(f"kill -KILL {playbook.pid} $(cat /proc/{playbook.pid}/task/*/children)", check=False)
    run.kill()
    run.wait()
    run.stdout.close()
    lab.reboot(n3)

    assert lab.play("cleanup", "--check").status == 0
    assert not lab.head.path(DEFAULT).exists()
    assert lab.play("cleanup", "--limit", "n2,cn3").status == 0
    by_clustershell = n3.start("exec sleep 7003", user="bob", SLURM_JOB_ID=901)
    assert lab.play("cleanup", reaper_fanout="clustershell").status == 0
    last = lab.play("cleanup", "-vvv")

    assert lab.head.path(DEFAULT).stat().st_mode & 0o777 == 0o600
    everything = events(lab.head, DEFAULT)
    assert sorted((e["node"], e["kind"], e["source"], e["job"], e["user"]) for e in everything) == [
        ("cn3", "kill", "sweep", "900", "alice"),
        ("cn3", "kill", "sweep", "901", "bob"),
        ("n1", "kill", "epilog", ended, "alice"),
        ("n2", "kill", "sweep", piloted, "bob"),
        ("n2", "would_kill", "epilog", piloted, "bob"),
    ]
    assert {by_ansible.pid, cut_off.pid, by_clustershell.pid} <= {event["pid"] for event in everything}
    for event in everything:
        assert event["evidence"].startswith("SLURM_JOB_ID=")
        assert event["memory"] > 0
        for option, field in (("users", "user"), ("job_ids", "job"), ("nodes", "node"), ("pids", "pid")):
            found = events(lab.head, DEFAULT, **{option: [event[field]]})
            assert found == [each for each in everything if each[field] == event[field]]
    assert "bold" not in last.output, "an old event was sent again"
    assert set(last.outcomes.values()) == {"clean"}
    metrics = (last.report_dir / "reaper.prom").read_text()
    assert 'reaper_events_total{mode="cleanup",kind="kill",source="epilog"} 1\n' in metrics
    assert 'reaper_events_total{mode="cleanup",kind="kill",source="sweep"} 3\n' in metrics

    answer = lab.play("history", "--limit", "n1,n2", reaper_users="alice", reaper_since="1 hour")
    assert "reaper history of user alice, node n[1-2]: 1 event, " in answer.output
    assert "=1+1 <b>bold</b>" in answer.output
    (row,) = csv.DictReader((answer.report_dir / "history.csv").read_text().splitlines())
    (event,) = json.loads((answer.report_dir / "history.json").read_text())["events"]
    assert event["command"] == MARKUP.replace("\n", "\\n") + " 600"
    assert row["command"] == "'" + event["command"]
    lab.assert_untouched(*bystanders)


def test_notices_arrive_once_each_with_the_history_on_another_host(build, python36, oldest):
    lab = build(nodes={"n1": "n1", "n2": "n2"}, others=["login"])
    lab.login.write("/tmp/listeners.py", Path(listeners.__file__).read_text())
    lab.login.start(f"exec {NEWEST}/bin/python /tmp/listeners.py", user="root")
    wait_for(lab.login.path("/tmp/received").exists, "the listeners")
    lab.head.write("/tmp/login.ini", "login\n")
    lab.head.write("/tmp/old.ini", f"login ansible_python_interpreter={python36}\n")
    mail = "mailto://login:2525?from=reaper@cluster.example&to="
    lab.head.write(
        "/tmp/secrets.yml",
        f"reaper_notify: {mail}admins@cluster.example, json://login:8025/s3cr3t\n"
        f"reaper_notify_owners: ['{mail}{{user}}@cluster.example']\n",
    )
    lab.variables["reaper_history_host"] = "login"

    def sweep(*args, limit="n1,n2", **options):
        """Return the result, and the messages that it sent."""
        lab.login.write("/tmp/received", "")
        env = {"ANSIBLE_LOG_PATH": "/tmp/ansible.log"}
        result = lab.play("cleanup", "-i/tmp/login.ini", "-l", limit, "-e@/tmp/secrets.yml", *args, env=env, **options)
        files = [*result.report_dir.iterdir(), lab.head.path("/tmp/ansible.log"), lab.login.path(DEFAULT)]
        assert [file.name for file in files if b"s3cr3t" in file.read_bytes()] == []
        assert "s3cr3t" not in result.output + lab.head.syslog + lab.login.syslog
        messages = list(map(json.loads, lab.login.path("/tmp/received").read_text().splitlines()))
        assert len({each["to"] for each in messages}) == len(messages)
        return result, {each["to"].partition("@")[0]: each for each in messages}

    bystander = lab.bystander(lab.n1, user="bob")
    survivor = lab.n1.start(f"exec -a {shlex.quote(MARKUP)} sleep 600", SLURM_JOB_ID=900)
    wait_for(lambda: b"bold</b>" in lab.n1.path(f"/proc/{survivor.pid}/cmdline").read_bytes()[:20], "the exec")
    lab.n1.freeze(survivor)
    lab.login.write("/tmp/webhook-down", "")

    first, sent = sweep("-vvv")
    assert set(sent) == {"admins", "alice"}
    assert "NOT NOTIFIED: URL 2 of reaper_notify refused" in first.output
    assert sent["admins"]["title"] == "reaper: a person is needed for n1"
    assert "Job 900: 1 process on n1" in sent["alice"]["body"]
    for message in sent.values():
        assert "<b>bold</b>" in message["body"]
        assert "{{ 7*7 }}\\nBcc: bob" in message["body"]
        assert "<b>" not in message["html"]
    metrics = (first.report_dir / "reaper.prom").read_text()
    assert 'reaper_node_drained{mode="cleanup",node="n1",cause="survivors"} 1\n' in metrics
    assert 'reaper_node_needs_person{mode="cleanup",node="n1",outcome="survivors"} 1\n' in metrics
    assert 'reaper_notices_unsent{mode="cleanup"} 1\n' in metrics

    lab.login.run("rm /tmp/webhook-down")
    lab.n2.start("exec sleep 600", SLURM_JOB_ID=901)
    _, sent = sweep()
    assert set(sent) == {"webhook"}
    assert "<b>bold</b>" in sent["webhook"]["body"]
    assert "@everyone" not in sent["webhook"]["body"]

    lab.n1.thaw()
    wait_for(lambda: not survivor.alive, "the survivor to go")
    assert sweep(limit="n2")[1] == {}
    # A run with no URL returns the node, and leaves the notice to the next.
    assert lab.play("cleanup", "-i/tmp/old.ini", "-l", "n1", core=oldest).status == 0
    _, sent = sweep(limit="n2")
    assert {to: each["title"] for to, each in sent.items()} == dict.fromkeys(
        ("admins", "webhook"), "reaper: no person is needed any more for n1"
    )
    assert [(e["kind"], e["job"]) for e in events(lab.login, DEFAULT, nodes=["n1"])][::-1] == [
        ("kill", "900"),
        ("survivor", "900"),
        ("drain", "900"),
        ("return", ""),
    ]
    assert "2 kills, 1 survivor, 1 drain, 1 return" in lab.play("history", "-i/tmp/old.ini", core=oldest).output

    lab.login.signal(lab.sshd(lab.login), "KILL")
    leftover = lab.n2.start("exec sleep 600", SLURM_JOB_ID=902)
    result, sent = sweep(limit="n2", ansible_ssh_args="-o ControlPath=none")
    assert (result.status, leftover.alive, sent) == (0, False, {})
    assert "NOT RECORDED, AND NOBODY NOTIFIED: login: " in result.output
    assert 'reaper_history_ok{mode="cleanup"} 0\n' in (result.report_dir / "reaper.prom").read_text()
    lab.assert_untouched(bystander)
