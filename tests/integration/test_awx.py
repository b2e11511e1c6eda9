"""What AWX does to a run, without AWX: blank answers, lost settings, the approval's request, and a job's container."""

import json
from pathlib import Path

from tests.lab import listeners
from tests.lab.hosts import wait_for
from tests.lab.kit import NEWEST

RULE = "contains(command, 'precious')"
BLANKS = dict.fromkeys(("reaper_users", "reaper_spare", "reaper_mode", "reaper_kill_strays", "reaper_notify"), "")
IN_A_JOB = {"AWX_PRIVATE_DATA_DIR": "/tmp/job"}


def test_blank_answers_widen_nothing_and_lost_protections_are_told_before_the_kill(build, oldest):
    lab = build(nodes={"n1": "n1", "n2": "n2"})
    lab.head.write("/tmp/listeners.py", Path(listeners.__file__).read_text())
    lab.head.start(f"exec {NEWEST}/bin/python /tmp/listeners.py", user="root")
    common = {"reaper_users": "alice", "reaper_notify": "json://head:8025/", "reaper_history": "/home/history.db"}
    common.update(reaper_kill_strays=True, reaper_stray_min_age=0)
    hosts = {"n1": {"reaper_spare": [RULE]}, "n2": {"reaper_mode": "audit"}}
    lab.head.write("/tmp/site.json", json.dumps({"all": {"vars": common, "hosts": hosts}}))
    lab.head.write("/tmp/erased.json", json.dumps({"all": {"vars": common}}))
    bystanders = [
        lab.n1.start("exec misfit witness of-bob", user="bob", SLURM_JOB_ID=900),
        lab.n1.start("exec misfit witness stray"),
        lab.bystander(lab.n1),
    ]
    plain = lab.n1.start("exec sleep 600", SLURM_JOB_ID=901)
    protected = [
        lab.n1.start("exec -a 'precious --password=s3cr3t' sleep 600", SLURM_JOB_ID=902),
        lab.n2.start("exec sleep 600", SLURM_JOB_ID=902),
    ]
    wait_for(lab.head.path("/tmp/received").exists, "the listeners")

    def play(playbook, site, *args, **variables):
        return lab.play(playbook, f"-i/tmp/{site}.json", *args, env=IN_A_JOB, **{**BLANKS, **variables})

    def notices():
        return [json.loads(line) for line in lab.head.path("/tmp/received").read_text().splitlines()]

    first = play("cleanup", "site", core=oldest, reaper_notify="none")  # it has no Apprise
    assert (first.status, plain.alive, notices()) == (0, False, [])
    lab.assert_untouched(*bystanders, *protected)
    assert f"NOT KEPT: reaper_report_dir: /tmp/{first.report_dir.name} vanishes" in first.output
    assert "NOT KEPT: reaper_history" not in first.output

    workflow = """
- import_playbook: hpcops.reaper.audit
- hosts: localhost
  gather_facts: false
  tasks: [{set_fact: {reaper_summary: "{{ hostvars.n1.reaper_report.summary }}"}}]
- import_playbook: hpcops.reaper.approval
"""
    lab.head.write("/tmp/workflow.yml", workflow)
    needless = play("/tmp/workflow.yml", "site")
    assert (needless.status, notices()) == (0, [])
    assert "A cleanup leaves n2 alone" in needless.output

    lab.head.write("/tmp/half.json", json.dumps({"all": {"vars": common, "hosts": {"n2": hosts["n2"]}}}))
    assert play("/tmp/workflow.yml", "half").status == 2
    assert "A cleanup leaves n2 alone, because of reaper_mode: audit" in notices()[0]["body"]

    lab.head.write("/tmp/received", "")
    request = play("/tmp/workflow.yml", "erased")
    lost = [f"the last cleanup of n1 had reaper_spare: {RULE}", "the last cleanup of n2 had reaper_mode: audit"]
    (notice,) = notices()
    assert (request.status, notice["title"]) == (2, "reaper: a cleanup waits for approval")
    for text in (request.output, notice["body"]):
        assert [each for each in ("job 902 of alice: 2 processes on n[1-2]", *lost) if each not in text] == []

    lab.head.write("/tmp/received", "")
    second = play("cleanup", "erased", reaper_fanout="clustershell")
    assert all(second.output.index(each) < second.output.index("Scan the nodes") for each in lost)
    assert "; 2 protections lost" in second.output
    assert [each["hosts"] for each in second.report["lost_protections"]] == ["n2", "n1"]
    (notice,) = notices()
    assert f"n1: reaper_spare: {RULE}" in notice["body"]
    assert not any(each.alive for each in protected)
    lab.assert_untouched(*bystanders)

    history = play("history", "erased")
    assert "  precious\n" in history.output
    assert "s3cr3t" not in first.output + second.output + history.output
    assert "s3cr3t" in (history.report_dir / "history.json").read_text()
    assert play("approval", "erased", reaper_summary={"jobs": []}).status == 0
    assert len(notices()) == 1


def test_stopped_sweep_is_told_when_the_inventory_narrows_it_and_not_when_an_answer_does(build):
    lab = build(nodes={"n1": "n1"})
    lab.head.write("/tmp/listeners.py", Path(listeners.__file__).read_text())
    lab.head.start(f"exec {NEWEST}/bin/python /tmp/listeners.py", user="root")
    site = {"reaper_users": "alice", "reaper_notify": "json://head:8025/", "reaper_scheduler": "slurm"}
    lab.head.write("/tmp/site.json", json.dumps({"all": {"vars": site, "hosts": {"n1": {}}}}))
    wait_for(lab.head.path("/tmp/received").exists, "the listeners")

    def titles_after(users, **env):
        result = lab.play("cleanup", inventory="/tmp/site.json", env={**IN_A_JOB, **env}, reaper_users=users)
        titles = [json.loads(line)["title"] for line in lab.head.path("/tmp/received").read_text().splitlines()]
        return result.status, titles

    lab.head.write("/tmp/broken/sinfo", "#!/bin/sh\necho Unable to contact slurm controller >&2; exit 1\n", 0o755)
    down = {"PATH": "/tmp/broken:" + lab.ansible_env()["PATH"]}
    assert titles_after("bob", **down) == (2, [])
    assert titles_after("", **down) == (2, ["reaper: a person is needed for the sweep"])
    status, titles = titles_after("")
    assert (status, len(titles)) == (0, 2)
