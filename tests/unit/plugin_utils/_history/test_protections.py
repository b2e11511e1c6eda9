"""What a run says of the protections that the last cleanup had. tests/integration/test_awx.py has real kills."""

import contextlib
import sqlite3
import time

import pytest

from plugins.plugin_utils._history import protections, recording
from plugins.plugin_utils._history.client import HistoryClient
from plugins.plugin_utils._notices import delivery
from plugins.plugin_utils._report import report, terminal
from plugins.plugin_utils._report.artifact import artifact
from plugins.plugin_utils._run.state import Host, Plan, Run
from plugins.plugin_utils._settings import table
from tests.unit.histories import ask, kill, record

RULE, OTHER = "user == 'alice'", "name == 'redis'"
SPARE, AUDIT = {"reaper_spare": [RULE]}, {"reaper_mode": "audit"}


class Site:
    def __init__(self, directory):
        self.path, self.run = directory / "history.db", Run(directory / "run")
        self.notices, self.is_listening = [], True

    def send_all(self, work, timeout):
        self.notices += [letter.message.body for _, letters in work for letter in letters if self.is_listening]
        return [[self.is_listening] * len(letters) for _, letters in work]

    def sweep(self, *batches, is_cleanup=True, check=False, stopped=""):
        """Each batch has its hosts' variables. Return what was lost."""
        common = {"reaper_history": str(self.path), "reaper_notify": "json://127.0.0.1/x"}
        settings, run, said = table.parse(common), self.run, []
        client = HistoryClient(settings, None, "localhost")
        run.begin(Plan(settings, settings, time.time(), check))
        for batch in batches:
            mode = {} if is_cleanup else AUDIT
            hosts = {n: Host(table.parse({**common, **own, **mode}), n, background=own) for n, own in batch.items()}
            run.begin_batch(hosts)
            if any(host.settings.may_change_nodes for host in hosts.values()):
                run.update_status(is_cleanup=True)
            recording.prepare(run, client, said.append)
            run.update_status(stopped=stopped)
            self.report = report.build(run)
            calm = {**self.report, "nodes": [], "narrowed": True}  # so that there is no other news
            recording.conclude(run, calm, client, "", batch is batches[-1])
        assert bool(said) == bool(self.report["lost_protections"])
        return [(each["hosts"], each["value"]) for each in self.report["lost_protections"]]


@pytest.fixture
def site(tmp_path, monkeypatch):
    made = Site(tmp_path)
    monkeypatch.setattr(delivery, "_send_all", made.send_all)
    return made


def test_each_host_is_compared_with_its_own_last_cleanup(site):
    keep = {"reaper_keep_residue": [RULE]}
    assert site.sweep({"n1": SPARE, "n2": SPARE, "n3": {"reaper_spare": [RULE, OTHER]}, "n4": keep}) == []
    assert site.sweep({"n1": SPARE, "n5": {}}) == [], "a slice or a limit"
    assert site.sweep({"n2": {}}, {"n3": {"reaper_spare": [OTHER]}}) == [("n[2-3]", RULE)]
    assert site.sweep({"n1": {}, "n2": {}, "n4": SPARE}) == [("n4", RULE), ("n1", RULE)]
    assert site.sweep({"n1": {}, "n2": {}, "n4": SPARE}) == []
    assert [sorted(body.splitlines()[2:-2]) for body in site.notices] == [
        [f"n2: reaper_spare: {RULE}"],
        [f"n3: reaper_spare: {RULE}"],
        [f"n1: reaper_spare: {RULE}", f"n4: reaper_keep_residue: {RULE}"],
    ]


def test_audit_only_host_is_remembered_from_a_batch_of_its_own_and_seen_through_an_audit(site):
    site.sweep({"n1": AUDIT}, {"n2": {}})
    assert site.sweep({"n1": AUDIT, "n2": {}}, is_cleanup=False) == []
    assert site.sweep({"n1": {}}, is_cleanup=False) == site.sweep({"n1": {}}, check=True) == [("n1", "audit")]
    assert site.notices == []
    assert site.sweep({"n1": {}}) == [("n1", "audit")]
    assert len(site.notices) == 1


def test_rule_that_has_expired_or_has_new_notes_is_not_lost(site, monkeypatch):
    dated = [{"rule": RULE, "until": "2200-01-01"}, {"rule": OTHER, "until": "2300-01-01", "reason": "a demo"}]
    site.sweep({"n1": {"reaper_spare": dated}, "n2": {"reaper_spare": dated}})
    assert site.sweep({"n1": {"reaper_spare": [{"rule": RULE, "until": "2001-01-01"}, OTHER]}}) == []
    monkeypatch.setattr(protections.time, "time", lambda: 8e9)  # in 2223
    assert site.sweep({"n2": {}}) == [("n2", f"{OTHER} (until 2300-01-01; a demo)")]


def test_loss_is_named_until_a_cleanup_ends_and_has_one_notice_each_time(site):
    site.sweep({"n1": SPARE})
    assert site.sweep({"n1": {}}, stopped="down") == site.sweep({"n1": {}}, stopped="down") == [("n1", RULE)]
    assert len(site.notices) == 1
    site.sweep({"n1": SPARE})
    site.is_listening = False
    assert site.sweep({"n1": {}}) == [("n1", RULE)]
    site.is_listening = True
    assert site.sweep({"n1": {}}) == site.sweep({"n1": {}}) == []
    assert len(site.notices) == 2


def test_many_losses_leave_the_artifact_small_and_no_bare_ok(site):
    site.sweep({"n1": {"reaper_spare": [f"name == '{{{{ {number} }}}}'" for number in range(25)]}})
    site.sweep({"n1": {}})
    summary = artifact(site.report)
    assert (len(summary["lost_protections"]), summary["more_lost_protections"]) == (10, 15)
    assert summary["lost_protections"][0]["value"] == "name == '(( 0 ))'"
    assert terminal.render({**site.report, "ok": True})[-1] == "OK; 25 protections lost"


def test_history_without_the_table_opens_whole_and_keeps_its_version(site):
    record(site.path, {"n1": [kill(5)]})
    before = site.path.read_bytes()
    assert b"protections" not in before
    assert site.sweep({"n1": SPARE}, is_cleanup=False) == []
    assert site.path.read_bytes() == before
    assert site.sweep({"n1": SPARE}) == []
    assert [event["pid"] for event in ask(site.path)["events"]] == [5]
    with contextlib.closing(sqlite3.connect(site.path)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (1,)
