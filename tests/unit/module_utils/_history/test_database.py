import contextlib
import multiprocessing
import os
import signal
import sqlite3
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plugins.module_utils._errors import ReaperError
from plugins.module_utils._history import database, updates
from plugins.module_utils._moments import moment, timestamp
from tests.unit.histories import ask, kill, record, update

FORK = multiprocessing.get_context("fork")
DAY = 86400


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state" / "a ?#%20 b.db"


def pids(path, **options):
    return sorted(event["pid"] for event in ask(path, **options)["events"])


def test_event_is_recorded_once_and_keeps_its_last_signal(path):
    record(path, {"n1": [kill(1)], "n2": [kill(1)]}, positions={"n1": "a:1"})
    record(path, {"n1": [kill(1, signal="SIGKILL")]})
    reply = record(path, {"n1": [kill(1)]})

    assert {each["node"]: each["signal"] for each in ask(path)["events"]} == {"n1": "SIGKILL", "n2": "SIGTERM"}
    assert (reply["changed"], reply["counts"]) == (False, [{"kind": "kill", "source": "epilog", "events": 2}])
    assert update(path)["positions"] == {"n1": "a:1"}
    assert [each.stat().st_mode & 0o777 for each in (path, path.parent)] == [0o600, 0o700]


def test_old_events_are_forgotten_and_do_not_come_back(path):
    events = {"n1": [kill(1, 9 * DAY, command="password=hunter2"), kill(2), kill(3, -9 * DAY)]}
    record(path, events)
    assert (pids(path), pids(path, since="30 days")) == ([2, 3], [1, 2, 3])
    for _ in range(2):
        assert record(path, events, days=8)["counts"][0]["events"] == 3
    assert pids(path, since="30d") == [2, 3]
    assert b"hunter2" not in path.read_bytes()


@pytest.mark.parametrize(
    ("options", "meant"),
    [
        ({"users": [" bob", "2002", "2001"]}, [1, 2, 3, 4]),
        ({"users": ["2002"], "nodes": ["n[1-2]"]}, [2, 3]),
        ({"users": ["alice' OR 1=1 --"]}, []),
        ({"job_ids": ["7"]}, [1, 2]),
        ({"job_ids": ["7.head.example"], "users": ["bob"]}, [2]),
        ({"job_ids": ["18_1"]}, [3]),
        ({"job_ids": ["18", "19"]}, [3]),
        ({"job_ids": ["8[].head"]}, [4]),
        ({"job_ids": ["8[2]"]}, []),
        ({"nodes": ["n[2-5000]"], "pids": [1, 4]}, [4]),
        ({"match": "^py"}, [4]),
        ({"since": "3h", "until": "1h"}, [2]),
    ],
)
def test_query_is_narrowed(path, options, meant):
    bob = {"uid": 2002, "user": "bob"}
    record(path, {"n1": [kill(1), kill(2, 7200, job="7.head", **bob)]})
    record(path, {"n2": [kill(3, job="19", alias="18_1", **bob), kill(4, job="8[1].head", command="python")]})
    assert pids(path, **options) == meant


def test_task_or_part_finds_the_events_that_were_recorded_without_its_name(path):
    named = [kill(1, job="19", alias="18_1"), kill(2, job="18", alias="18_2"), kill(3, job="20", alias="20+1")]
    record(path, {"n1": named, "n2": [kill(4, job="19"), kill(5, job="21"), kill(6, job="20")]})
    found = {job: pids(path, job_ids=[job]) for job in ("18_1", "18", "20+1", "20")}
    assert found == {"18_1": [1, 4], "18": [1, 2, 4], "20+1": [3, 5], "20": [3, 5, 6]}
    assert [each["alias"] for each in ask(path, nodes=["n[1-2]"], pids=[1, 4])["events"]] == ["18_1"] * 2


def test_waste_counts_from_the_jobs_end_and_is_otherwise_an_upper_bound(path):
    held = {"age": 36000, "cpu_seconds": 72000, "memory": 100, "gpus": ["/dev/nvidia0"]}
    pilots = kill(4, user="dave", since_end=0, **held)._replace(kind="would_kill")
    known = kill(1, since_end=3600, gpus_used=1, **held)
    record(path, {"n1": [known, kill(2, user="bob", **held), kill(3, user="carol", since_end=3600, **held), pilots]})

    users = {each["name"]: each for each in ask(path)["summary"]["users"]}

    fields = ("core_hours", "core_hours_at_most", "gpu_hours", "gpu_hours_at_most")
    assert {name: [each[field] for field in fields] for name, each in users.items()} == {
        "alice": [2, False, 1, False],
        "bob": [20, True, 10, True],
        "carol": [2, False, 1, True],
        "dave": [0, False, 0, False],
    }
    assert users["dave"]["would_win_back"] == {"cores": 2, "memory": 100, "disk": 0, "gpus": 1, "gpu_files": 1}
    assert users["dave"]["won_back"]["memory"] == users["alice"]["would_win_back"]["memory"] == 0


def test_file_without_the_added_columns_is_read_unchanged_and_then_added_to(path):
    path.parent.mkdir()
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as old:
        database._create(old)
        values = (time.time() - 60, "kill", "sweep", "7", 2001, "alice", 1, *[""] * 5, 7200, 3600, 1, 0, "", "")
        old.execute(f"INSERT INTO events VALUES (1, 'n1', '7', 'a'{', ?' * len(values)})", values)
    before = path.read_bytes()

    assert (ask(path)["summary"]["all"]["core_hours_at_most"], pids(path), path.read_bytes()) == (True, [1], before)
    record(path, {"n1": [kill(2, since_end=5)]})
    assert {each["pid"]: each["since_end"] for each in ask(path)["events"]} == {1: None, 2: 5}


def test_sums_count_all_events_and_what_was_held_once(path):
    held = {"age": 7200, "cpu_seconds": 3600, "memory": 100, "gpus": ["/dev/nvidia0"]}
    survivor = kill(2, **held)._replace(id="survivor:2", kind="survivor")
    record(path, {"n1": [kill(1, 2 * DAY, **{**held, "age": 3600}), kill(2, **held), survivor]})
    record(path, {"n2": [kill(3, job="8", user="bob", **held), kill(4, 1, job="9", user="bob")]})

    found = ask(path, limit=1)

    assert ([each["pid"] for each in found["events"]], found["more_events"]) == ([4], 4)
    total = found["summary"]["all"]
    assert (total["core_hours"], total["gpu_hours"], total["memory"], total["jobs"]) == (3, 4, 300, 3)
    assert [(each["name"], each["jobs"]) for each in found["summary"]["users"]] == [("bob", 2), ("alice", 1)]
    assert (len(found["summary"]["trend"]), sum(each["events"] for each in found["summary"]["trend"])) == (8, 5)
    for since in ("2h", "300d", "1970-01-01"):
        summary = ask(path, since=since, until="9999-12-31")["summary"]
        assert sum(each["events"] for each in summary["trend"]) == summary["all"]["events"] > 0


def test_four_writers_at_once_lose_nothing(path):
    start = FORK.Barrier(4)

    def write(node):
        start.wait()
        for pid in range(1, 11):
            record(path, {node: [kill(pid)], "shared": [kill(pid)]})

    writers = [FORK.Process(target=write, args=(f"n{number}",)) for number in range(4)]
    for step in ("start", "join"):
        for writer in writers:
            getattr(writer, step)()
    assert [writer.exitcode for writer in writers] == [0] * 4
    assert pids(path) == sorted(list(range(1, 11)) * 5)


@pytest.mark.parametrize("before", [[], [1]], ids=["first write", "later write"])
def test_writer_that_gets_sigkill_leaves_a_whole_history(path, before):
    if before:
        record(path, {"n1": [kill(1)]})

    def write():
        with database.writing(str(path)) as history:
            history.execute("PRAGMA cache_size = 10")  # so that half-done work reaches the file
            updates.add(history, (("n1", kill(pid)) for pid in range(2, 3000)))
            os.kill(os.getpid(), signal.SIGKILL)

    writer = FORK.Process(target=write)
    writer.start()
    writer.join()
    assert (writer.exitcode, path.stat().st_size > 300_000) == (-signal.SIGKILL, True)

    assert pids(path) == before
    record(path, {"n1": [kill(5)]})
    assert pids(path) == [*before, 5]
    with database.reading(str(path)) as history:
        assert history.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def sql(statement):
    def change(path):
        with contextlib.closing(sqlite3.connect(path)) as connection:
            connection.execute(statement)

    return change


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_text("x"), "is damaged"),
        (lambda path: path.write_text("my notes\n" * 1000), "is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:4096].ljust(path.stat().st_size, b"x")), "is damaged"),
        (sql("PRAGMA user_version = 2"), "from a newer release"),
        (sql("PRAGMA application_id = 0"), "another program's"),
    ],
)
def test_damaged_or_newer_file_is_named_and_left_as_it_is(path, spoil, message):
    record(path, {"n1": [kill(1)]})
    spoil(path)
    content = path.read_bytes()
    for attempt in (lambda: record(path, {"n1": [kill(2)]}), lambda: ask(path), lambda: update(path)):
        with pytest.raises(ReaperError, match=f"{message}.*left as it is"):
            attempt()
    assert path.read_bytes() == content


def test_reading_makes_no_file_and_a_bad_path_is_named(path, tmp_path):
    assert update(path)["positions"] == {}
    with pytest.raises(ReaperError, match="has no history at"):
        ask(path)
    assert list(tmp_path.iterdir()) == []
    for wrong, message in ((tmp_path, "is not a file"), ("/dev/null/a", "cannot be written"), ("a", "not absolute")):
        with pytest.raises(ReaperError, match=message):
            record(wrong)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("90", "2026-03-10T11:58:30Z"),
        (" 2 Weeks ago\r\n", "2026-02-24T12:00:00Z"),
        ("2026-03-01", "2026-03-02T00:00:00Z"),
        ("2026-03-01 9:05", "2026-03-01T09:05:00Z"),
        ("2026-03-01T14:30:07-05:00", "2026-03-01T19:30:07Z"),
    ],
)
def test_moments(text, meant):
    assert timestamp(moment(text, moment("2026-03-10 12:00", 0), end_of_day=True)) == meant


@given(st.text("0123456789-: .+dzt", max_size=25) | st.from_regex(r"\d{4}-\d\d-\d\d \d\d:\d\d", fullmatch=True))
@settings(max_examples=200, derandomize=True, deadline=None)
def test_any_text_is_a_moment_or_is_refused(text):
    with contextlib.suppress(ReaperError):
        assert timestamp(moment(text, 1e9)) >= "1970"
