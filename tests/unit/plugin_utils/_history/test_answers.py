import csv
import io

import pytest

from plugins.plugin_utils._history import files, screen
from tests.generated import HOSTILE
from tests.unit.histories import ask, kill, record


@pytest.fixture
def found(tmp_path):
    events = [kill(pid, pid * 600, user=f"user{pid % 30}", job=str(pid), cpu_seconds=900) for pid in range(2, 400)]
    record(tmp_path / "db", {"n1": events, "n2": [kill(1, command=HOSTILE + "\x1b[2J\n", user="<i>", job="$x")]})
    return ask(tmp_path / "db")


def test_screen_is_short_safe_and_says_what_it_leaves_out(found):
    lines = screen.render(found, "", "")
    assert len(lines) < 60
    assert all(len(line) <= screen.WIDTH and line.isprintable() for line in lines)
    assert "and 26 more users" in lines
    assert any(line.startswith("(379 older events: ") for line in lines)
    assert "wasted:     at most 99.5 core-hours, 0.0 GPU-hours" in lines


def test_files_are_private(found, tmp_path):
    files.write(found, "user <u>", tmp_path)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("history.*")} == {0o600}


@pytest.mark.parametrize(
    ("command", "cell"),
    [
        ("=cmd|' /C calc'!A0", "'=cmd|' /C calc'!A0"),
        ("-bash", "'-bash"),
        ("  +1", "'  +1"),
        ("\t@SUM(A1)\r", "\\t@SUM(A1)\\r"),
        ('a;"=1+1', "a;'\"=1+1"),
        ('sh -c "a, b=1"', 'sh -c "a, b=1"'),
    ],
)
def test_users_text_stays_text_in_a_spreadsheet(tmp_path, command, cell):
    record(tmp_path / "db", {"n1": [kill(1, command=command)]})
    (row,) = csv.DictReader(io.StringIO(files.as_csv(ask(tmp_path / "db")["events"])))
    assert (row["command"], row["pid"]) == (cell, "1")
