"""Who is told what, and when. tests/integration/test_history.py has real mail."""

import socket
import time

import pytest

from plugins.module_utils._entry import history
from plugins.module_utils._errors import ReaperError
from plugins.plugin_utils._history import recording
from plugins.plugin_utils._history.client import HistoryClient
from plugins.plugin_utils._notices import delivery, endpoints, messages, troubles
from plugins.plugin_utils._report import report
from plugins.plugin_utils._run.state import Run
from plugins.plugin_utils._settings import table
from tests.generated import sweep
from tests.unit.histories import kill, record, update

NOTHING = {"troubles": [], "digests": []}
DAY = 86400


@pytest.fixture
def path(tmp_path):
    return tmp_path / "history.db"


@pytest.fixture
def later(monkeypatch):
    """Move the history's clock on."""
    real = time.time
    return lambda seconds: monkeypatch.setattr(history.time, "time", lambda: real() + seconds)


def told(path, events=(), arrives=True, **news):
    notices = record(path, events, **news)["notices"]
    update(path, sent=notices if arrives else NOTHING, unsent=NOTHING if arrives else notices)
    return [(each["subject"], bool(each["ended"])) for each in notices["troubles"]] + [
        (each["user"], sum(group["events"] for group in each["groups"])) for each in notices["digests"]
    ]


def test_one_notice_when_a_trouble_begins_and_one_when_it_ends(path):
    def run(**news):
        return told(path, admins=["a"], **news)

    assert run(troubles={"n1": "x"}, arrives=False) == run(troubles={"n1": "x"}) == [("n1", False)]
    assert run(troubles={"n1": "y"}) == run(settled={"n2": "clean"}) == []
    assert told(path, settled={"n1": "clean"}) == [], "this run has no URL, so it leaves the notice to the next"
    assert run(arrives=False) == run() == [("n1", True)]
    assert run(settled={"n1": "clean"}) == []
    assert run(troubles={"n1": "x"}) == [("n1", False)]


def test_what_remains_for_a_day_earns_one_notice(path, later):
    def run(remaining, seen_whole=("n1", "n2")):
        return told(path, admins=["a"], remaining=remaining, seen_whole=seen_whole)

    old, new = {"remains n1 job 7 of alice": ("x", DAY + 1)}, {"remains n2 bob": ("y", 0)}
    assert run({**old, **new}) == [("remains n1 job 7 of alice", False)]
    assert run({**old, **new}) == []
    later(DAY + 1)
    assert run({}, seen_whole=[]) == [], "a run that has not seen it neither tells of it nor forgets it"
    assert run({**old, **new}) == [("remains n2 bob", False)]
    assert run({}) == run(new) == [], "its end is not told, and the next one has a day of its own"


def test_runs_at_once_send_a_notice_once_and_a_run_that_is_cut_off_loses_none(path, later):
    news = {"admins": ["a"], "owners": ["o"], "troubles": {"n1": "x"}}
    assert all(record(path, {"n1": [kill(1)]}, **news)["notices"].values())
    assert told(path, **news) == []
    later(601)
    assert told(path, **news) == [("n1", False), ("alice", 1)]


def test_a_slice_ends_only_its_own_trouble_and_a_whole_run_ends_all(path):
    told(path, admins=["a"], troubles={"run ": "down", "run gpu": "down", "run cpu": "down"})
    assert told(path, admins=["a"], settled={"run gpu": "ok"}) == [("run gpu", True)]
    assert told(path, admins=["a"], settled={"run ": "ok"}) == [("run ", True), ("run cpu", True)]


def test_an_owner_gets_at_most_one_message_a_day(path, later):
    nobodys = [kill(5, uid=0, user="root"), kill(6, user="2001"), kill(7, user="a&to=b"), kill(8, 8 * DAY)]
    pilots = kill(9)._replace(kind="would_kill")
    assert told(path, {"n1": [kill(1), *nobodys, pilots]}, arrives=False, owners=["o"]) == [("alice", 1)]
    assert told(path, {"n1": [kill(2)]}, owners=["o"]) == [("alice", 2)]
    assert told(path, {"n1": [kill(1), kill(3), kill(4, user="bob")]}, owners=["o"]) == [("bob", 1)]
    later(DAY - 600)
    assert told(path, owners=["o"]) == []
    later(DAY + 1)
    assert told(path, owners=["o"]) == [("alice", 1)]


@pytest.fixture
def swept(tmp_path, path):
    """A cleanup in which n00000 has survivors, and n00040 is powered down."""
    sweep(tmp_path / "run", 45)
    run = Run(tmp_path / "run")
    run.update_status(plan=run.plan._replace(settings=run.settings._replace(history=str(path))))
    return run


def news_of(run):
    return troubles.news_of(run, report.build(run), "", is_over=True)


def test_notice_names_what_remains_and_what_releases_it(swept):
    swept.update_status(plan=swept.plan._replace(settings=swept.settings._replace(notify=("json://localhost",))))
    news = news_of(swept)
    body = messages.about_remaining(
        [{"subject": k, "cause": words} for k, (words, _) in news["remaining"].items()]
    ).body
    assert body.startswith("n00001: user01, stray: a cleanup with reaper_kill_strays=true ends it\n")
    assert {"n00001", "n00040"} & set(news["seen_whole"]) == {"n00001"}


def test_only_a_whole_look_at_a_node_ends_its_trouble(swept):
    news = news_of(swept)
    assert "survived SIGKILL; it is drained; job 9000000 of user" in news["troubles"]["n00000"]
    assert {"n00000", "n00040", "n00002", "run "} & set(news["settled"]) == {"n00002", "run "}

    host = swept.hosts.get("n00002")
    drained = {**host.node, "drained": True, "reason": "reaper: unreachable [v1]"}
    for other in (host._replace(settings=host.settings._replace(users=("bob",))), host._replace(node=drained)):
        swept.hosts.put({"n00002": other})
        assert "n00002" not in news_of(swept)["settled"]

    swept.update_status(stopped="the scheduler is in doubt")
    assert (news_of(swept)["troubles"], news_of(swept)["settled"]) == ({"run ": "the scheduler is in doubt"}, {})


@pytest.mark.parametrize("mode", ["audit", "check", "damaged", "hung"])
def test_what_cannot_or_may_not_be_recorded(swept, path, mode, monkeypatch):
    swept.update_status(is_cleanup=mode != "audit")
    swept.update_status(plan=swept.plan._replace(check_mode=mode == "check"))
    settings = swept.settings._replace(node_timeout=0.1 if mode == "hung" else 60)
    path.write_text("my notes")
    if mode == "hung":
        monkeypatch.setattr(history.database, "path_of", lambda _: time.sleep(600))
    client = HistoryClient(settings, None, "localhost")

    recording.prepare(swept, client, print)
    recorded = recording.conclude(swept, report.build(swept), client, "", True)

    assert path.read_text() == "my notes"
    assert recorded.is_recorded is (None if mode in ("audit", "check") else False)
    assert {"damaged": "is damaged", "hung": "no answer within"}.get(mode, "") in "".join(recorded.warnings)


def test_endpoints_that_never_answer_are_given_up_and_their_notices_kept(path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        urls = [f"json://127.0.0.1:{silent.getsockname()[1]}/s3cr3t{number}?rto=3600" for number in range(3)]
        settings = table.parse({"reaper_notify": urls, "reaper_notify_timeout": 0.5})
        keys = [each.key for each in endpoints.of_admins(settings)]
        notices = record(path, admins=keys, troubles={"n1": "x"})["notices"]

        result = delivery.deliver(notices, settings)

    assert (result.sent, result.unsent, result.failures) == (NOTHING, notices, 3)
    assert result.warnings[2].startswith("NOT NOTIFIED: URL 3 of reaper_notify took over reaper_notify_timeout")


def test_a_notice_about_thousands_of_nodes_is_short(path):
    causes = {f"n{number * 2}": f"cause {number % 50}" for number in range(5000)}
    notices = record(path, admins=["a"], troubles={**causes, "run gpu": "down <!channel>"})["notices"]
    title, body, _ = messages.about_troubles(notices["troubles"])
    assert title.startswith("reaper: a person is needed for the sweep and n[0,2,")
    assert body.startswith("the sweep of gpu: down <\N{WORD JOINER}!channel>\n")
    assert len(body) < 5000


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("notify", "s3cr3t", "URL 1 does not begin"),
        ("notify", {"json://s3cr3t": 1}, "neither a URL nor a list"),
        ("notify", [["json://s3cr3t"]], "neither a URL nor a list"),
        ("notify", '["json://s3cr3t', "neither a URL nor a list"),
        ("notify", "json://a, slak://s3cr3t", "does not accept URL 2 of reaper_notify"),
        ("notify", "slack://s3cr3t", "does not accept URL 1"),
        ("notify_owners", "mailto://a:s3cr3t@example.org", "lacks {user}"),
    ],
)
def test_bad_url_is_refused_and_never_shown(name, value, cause, caplog):
    caplog.set_level("DEBUG")
    with pytest.raises(ReaperError, match=cause) as refusal:
        endpoints.check(table.parse({f"reaper_{name}": value}))
    assert "s3cr3t" not in str(refusal.value) + caplog.text


def test_apprise_that_does_not_escape_markdown_is_refused(monkeypatch):
    monkeypatch.setattr("apprise.__version__", "1.13.1")
    with pytest.raises(ReaperError, match="apprise 2 or later"):
        endpoints.check(table.parse({"reaper_notify": "json://127.0.0.1"}))


def test_urls_are_split_and_stay_hidden_when_hosts_disagree():
    urls = ("mailto://a:s3cr3t@b?to=c@d,e@f", "json://g", "json://h")
    settings = table.parse({"reaper_notify": f"{urls[0]},{urls[1]},\r\n {urls[2]}"})
    assert settings.notify == urls
    with pytest.raises(ReaperError, match="reaper_notify is") as refusal:
        table.check_agreement({"n1": settings, "n2": table.parse({})})
    assert "s3cr3t" not in str(refusal.value)
    keys = [endpoints.Endpoint("", url).key for url in (urls[0], urls[0].replace("s3cr3t", "new"), urls[1])]
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"reaper_notify": "json://a", "reaper_history": "None"}, "notices need the history"),
        ({"reaper_pids": 5}, "narrows only the playbook history"),
        ({"reaper_history": "history.db"}, "absolute path"),
        ({"reaper_history_days": 0}, "number of days"),
        ({"reaper_since": "2026-02-30"}, "not a moment"),
    ],
)
def test_setting_that_cannot_be_honoured_is_refused(variables, cause):
    with pytest.raises(ReaperError, match=cause):
        table.parse(variables)
