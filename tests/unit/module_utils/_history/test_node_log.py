import fcntl
import json
import multiprocessing
import os
import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plugins.module_utils._errors import ReaperError
from plugins.module_utils._history import log_writer, node_log, recorder
from plugins.module_utils._history.events import Event
from plugins.module_utils._history.recorder import Recorder, Removal
from plugins.module_utils._policy import Policy


def kill(number, uid=2001, **fields):
    return Event(f"kill:{uid}:{number}", 1e9 + number, "kill", "epilog", "7", uid, pid=number, **fields)


@pytest.fixture
def log(tmp_path, monkeypatch):
    """A log that the caller reads whole, as root does."""
    monkeypatch.setattr(node_log.os, "geteuid", lambda: 0)
    monkeypatch.setattr(log_writer, "_make", lambda directory: os.makedirs(directory, exist_ok=True))
    return str(tmp_path / "log")


def collected(log, after):
    reply = node_log.collect(after, 30, log)
    assert reply["problem"] == ""
    return [event["pid"] for event in reply["events"]], reply["position"]


def test_each_event_is_collected_once_and_stays_in_the_log(log):
    assert collected(log, "") == ([], "")
    log_writer.append([kill(1), kill(2, uid=2002)], log)
    pids, position = collected(log, "")
    assert pids == [1, 2]
    assert collected(log, position) == collected(log, node_log.ONLY_THE_END) == ([], position)
    log_writer.append([kill(1), kill(3)], log)
    assert collected(log, position)[0] == [3]
    assert collected(log, "another-log:99")[0] == [event.pid for event in node_log.read(directory=log)] == [1, 2, 3]
    assert [event.pid for event in node_log.read(2002, log)] == [2]


def test_a_name_that_came_too_late_for_a_hook_is_added_when_the_event_is_collected(log):
    log_writer.append([kill(1, uid=0, user="0")], log)
    assert [event["user"] for event in node_log.collect("", 30, log)["events"]] == ["root"]


def test_a_later_signal_updates_the_event(log):
    for signal in ("SIGTERM", "SIGKILL"):
        log_writer.append([kill(1, signal=signal)], log)
    assert [event.signal for event in node_log.read(directory=log)] == ["SIGKILL"]


def test_a_long_log_is_collected_in_parts(log, monkeypatch):
    monkeypatch.setattr(node_log, "MAX_COLLECTED", 3)
    log_writer.append([kill(number) for number in range(5)], log)
    pids, position = collected(log, "")
    assert (pids, collected(log, position)[0]) == ([0, 1, 2], [3, 4])
    assert [node_log.collect("", 30, log)[each] for each in ("waiting", "dropped")] == [2, 0]


def test_writers_at_once_lose_nothing(log):
    def write(first):
        for number in range(first, first + 50):
            log_writer.append([kill(number)], log)

    writers = [multiprocessing.get_context("fork").Process(target=write, args=(at,)) for at in range(0, 200, 50)]
    for step in ("start", "join"):
        for writer in writers:
            getattr(writer, step)()
    assert sorted(collected(log, "")[0]) == list(range(200))


def test_the_log_is_bounded_and_a_flood_pushes_out_only_its_owners_events(log, monkeypatch):
    monkeypatch.setattr(log_writer, "MAX_FILE", 5000)
    monkeypatch.setattr(log_writer, "MAX_TOTAL", 30000)
    log_writer.append([kill(0, uid=2002)], log)
    log_writer.append([kill(number) for number in range(1, 500)], log)
    pids = collected(log, "")[0]
    assert (pids[0], pids[-1]) == (0, 499)
    assert len(pids) < 50
    assert node_log.collect("", 30, log)["dropped"] == 500 - len(pids)
    for uid in range(3000, 3030):
        log_writer.append([kill(number, uid) for number in range(12)], log)
    assert sum(entry.stat().st_size for entry in os.scandir(log)) < 30100


@given(damage=st.binary(max_size=40), name=st.sampled_from(["2001.log", "head"]))
@settings(max_examples=40, derandomize=True, deadline=None)
def test_damage_costs_no_other_event(damage, name):
    with tempfile.TemporaryDirectory() as directory:
        log_writer.append([kill(1)], directory)
        with open(os.path.join(directory, name), "ab") as file:
            file.write(damage)
        log_writer.append([kill(2)], directory)
        assert [event.pid for event in node_log.read(2001, directory)] == [1, 2]


@pytest.mark.parametrize("wrong", [{"pid": "1"}, {"time": None}, {"command": 5}, {"gpus": 1}, {"job": "\ud800"}])
def test_a_line_that_is_no_event_is_passed_over(log, wrong):
    log_writer.append([kill(1)], log)
    with open(f"{log}/2001.log", "a") as file:
        file.write(f"1 1 {json.dumps({**kill(2)._asdict(), **wrong})}\n1 1 [1]\n")
    assert collected(log, "")[0] == [1]


def test_a_newer_log_is_left_alone(log):
    log_writer.append([kill(1)], log)
    with open(f"{log}/head", "w") as file:
        file.write("2 something new\n")
    with pytest.raises(ReaperError, match="newer release"):
        log_writer.append([kill(2)], log)
    assert "newer release" in node_log.collect("", 30, log)["problem"]


def test_removals_are_written_with_what_they_held(log, monkeypatch):
    monkeypatch.setattr(recorder, "_WRITE_WAIT", 60)
    Recorder(Policy(), "epilog", log).removed(
        [Removal("shm", "/dev/shm/a\nb", 10, 0, "7", "unheld"), Removal("scratch", "/scratch/7", 20, 0, "7", "ended")]
    )
    assert [(e.kind, e.what, e.command, e.memory, e.disk) for e in node_log.read(directory=log)] == [
        ("removal", "shm", "/dev/shm/a\\nb", 10, 0),
        ("removal", "scratch", "/scratch/7", 0, 20),
    ]


def test_a_log_that_hangs_or_fails_is_given_up_and_the_events_are_kept(log, monkeypatch):
    monkeypatch.setattr(recorder, "_WRITE_WAIT", 0.1)
    log_writer.append([kill(1)], log)
    with open(f"{log}/head") as head:
        fcntl.flock(head, fcntl.LOCK_EX)
        for directory in (log, f"{log}/head/below"):
            recording = Recorder(Policy(), "epilog", directory)
            recording.drained("a reason", "7")
            assert recording.problem.startswith("the node's log was not written")
            assert [event["kind"] for event in recording.events] == ["drain"]
