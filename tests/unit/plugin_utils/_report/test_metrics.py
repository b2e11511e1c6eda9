"""The metrics and the example alert rules, as Prometheus' own promtool sees them."""

import json
import re
import subprocess

import pytest

from plugins.plugin_utils._report.metrics import HistoryResult, metrics
from tests.generated import sweep
from tests.lab.kit import CHECKOUT

RULES = CHECKOUT / "examples/prometheus/reaper.rules.yml"
ROOT = CHECKOUT / ".dev/roots/trixie"


@pytest.fixture(scope="module")
def promtool():
    if not (ROOT / "usr/bin/promtool").exists():
        pytest.skip("promtool is not installed: run make roots")
    (loader,) = ROOT.glob("usr/lib/*-linux-gnu/ld-linux*.so.*")

    def run(*arguments, stdin=""):
        argv = [loader, "--library-path", loader.parent, ROOT / "usr/bin/promtool", *arguments]
        result = subprocess.run(argv, input=stdin, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr

    return run


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    """The metrics of a cleanup that drained n00000 for a survivor that holds a GPU."""
    report = sweep(tmp_path_factory.mktemp("run"), 3)
    report["nodes"][1]["hooks"] = "stale"
    return metrics(report, HistoryResult(True, [{"kind": "kill", "source": "epilog", "events": 5}], unsent=1))


def test_metrics_are_well_formed_whatever_a_node_is_called(promtool, text, tmp_path):
    promtool("check", "metrics", stdin=text)
    report = sweep(tmp_path, 1)
    report["nodes"][0]["host"] = 'a"b\\c\nd'
    promtool("check", "metrics", stdin=metrics(report, HistoryResult()))


def test_every_metric_is_documented_and_the_rules_use_no_other(text):
    names = set(re.findall(r"^# TYPE (\w+)", text, re.MULTILINE))
    assert names <= set(re.findall(r"reaper_\w+", (CHECKOUT / "docs/reports.md").read_text()))
    assert set(re.findall(r"reaper_\w+", RULES.read_text())) - {"reaper_report_dir"} <= names


def test_rules_fire_on_the_real_metrics(promtool, text, tmp_path):
    def scene(samples, *alerts):
        """The samples stay as they are for a day, but a sweep ends every minute."""
        series = [
            {"series": name, "values": "0+60x1500" if "timestamp" in name else f"{value}x1500"}
            for name, value in samples.items()
            if "events_total" not in name
        ]
        expected = [{"labels": f'{{alertname="Reaper{name}"}}', "value": 1} for name in alerts]
        test = {"expr": 'group by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "25h"}
        return {"interval": "1m", "input_series": series, "promql_expr_test": [{**test, "exp_samples": expected}]}

    real = dict(line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    of_the_run = {name: value for name, value in real.items() if "last_run" in name}
    flood = scene({**of_the_run, 'reaper_last_run_ok{mode="cleanup"}': 1}, "EpilogKillsMany")
    flood["input_series"] += [{"series": name, "values": "0+20x1500"} for name in real if real[name] == "5"]
    alerts = ("NodeNeedsAPerson", "NodeStaysDrained", "GpusStillHeld", "HooksMissingOrStale", "CannotRecordOrNotify")
    stray = {name: value for name, value in real.items() if "node_remaining" in name}
    busy = {**of_the_run, 'reaper_last_run_ok{mode="cleanup"}': 1, **dict.fromkeys(stray, 1)}
    scenes = [
        scene(real, *alerts),
        scene(busy, "MuchRemains"),
        scene(of_the_run, "SweepFails"),
        scene({}, "DoesNotRun"),
        flood,
    ]
    (tmp_path / "test.yml").write_text(
        json.dumps({"rule_files": [str(RULES)], "evaluation_interval": "10m", "tests": scenes})
    )

    promtool("check", "rules", RULES)
    promtool("test", "rules", tmp_path / "test.yml")
