import json
import re

import pytest

from plugins.plugin_utils._report import files, residue, terminal
from plugins.plugin_utils._report.artifact import artifact
from tests.generated import sweep
from tests.lab.cluster import validate_report


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return sweep(tmp_path_factory.mktemp("store"), 500)


def test_500_nodes_fit_one_screen_with_the_worst_first(report):
    lines = terminal.render(report)
    assert len(lines) <= 40
    assert max(map(len, lines)) <= terminal.WIDTH
    rows = lines[next(number for number, line in enumerate(lines) if line.startswith("NODE")) + 1 :]
    assert rows[0].endswith("SURVIVED")
    text = "\n".join(lines)
    assert re.search(r"won back: +[0-9.]+ CPU cores, [0-9.]+ GiB of memory, [1-9][0-9]* GPUs", text)
    assert "not contacted n[00040-00047]" in text
    assert "UNCONFIRMED   n00332  ssh: No route to host" in text


def test_run_that_leaves_something_does_not_end_in_a_bare_ok(report):
    counts = dict.fromkeys(report["totals"]["processes"], 0)
    calm = {**report, "ok": True, "totals": {**report["totals"], "processes": counts}}
    assert terminal.render(calm)[-1] == "OK, with 10 processes remaining on 10 nodes"
    assert artifact(calm)["remaining"][0]["hosts"].startswith("n[00001,00051")
    calm["totals"].update(remaining={**calm["totals"]["remaining"], "processes": 0}, processes={**counts, "found": 2})
    assert terminal.render(calm)[-1] == "OK, with 2 processes that a cleanup would kill"


def test_small_residue_shares_one_line():
    def entry(size, outcome="reported"):
        about = {"host": "n1", "job": "7", "user": "alice", "kind": "shm", "verdict": "leftover", "evidence": "busy"}
        return {**about, "path": f"/dev/shm/{size}", "bytes": size, "outcome": outcome, "count": 1}

    entries = [entry(1, "failed"), entry(2**30), *map(entry, range(2, 40))]
    assert [row[3] for row in residue.rows(entries, False)] == ["/dev/shm/1", f"/dev/shm/{2**30}"]
    assert residue.small_line(entries)[0].startswith("small residue: 38 items on n1, 779 B in all")


def test_files_are_whole_private_and_as_documented(report, tmp_path):
    (tmp_path / "report.json").symlink_to(tmp_path / "victim")

    files.write(report, tmp_path)

    modes = {path.name: path.lstat().st_mode & 0o777 for path in tmp_path.iterdir()}
    assert modes == {"report.json": 0o600, "report.html": 0o600, "reaper.prom": 0o644}
    validate_report(json.loads((tmp_path / "report.json").read_text()))
    samples = [line for line in (tmp_path / "reaper.prom").read_text().splitlines() if not line.startswith("#")]
    assert all(re.fullmatch(r'reaper_[a-z_]+\{[a-z0-9_=",]+\} [0-9.]+', line) for line in samples)
    assert 'reaper_nodes{mode="cleanup",outcome="skipped"} 8' in samples


def test_artifact_stays_small_however_much_was_found(report):
    findings = [{**report["findings"][0], "job": str(number)} for number in range(5000)]
    nodes = [{**report["nodes"][0], "host": f"n{number * 2}"} for number in range(20_000)]
    summary = artifact({**report, "findings": findings, "nodes": nodes, "problems": ["{{ x }}" * 9999] * 99})
    assert len(json.dumps(summary)) < 30_000
    assert (len(summary["jobs"]), summary["more_jobs"]) == (1000, 4000)
    assert "{{" not in json.dumps(summary["problems"])
