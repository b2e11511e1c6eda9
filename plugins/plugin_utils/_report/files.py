"""Writes report.json, report.html and reaper.prom."""

from __future__ import annotations

import calendar
import json
import os
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from ...module_utils import _files
from ...module_utils._errors import ReaperError
from .layout import TIME_FORMAT, Report

_PAGE = Path(__file__).with_name("page")


def prepare(directory: str) -> str:
    """Find out before the run that the reports can be written, and return the directory's absolute path."""
    if not directory:
        return ""
    path = Path(os.path.expanduser(directory)).absolute()
    try:
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except (OSError, ValueError) as error:
        raise ReaperError(f"reaper_report_dir: cannot write in {path}: {error}") from error
    return str(path)


def write(report: Report, directory: str) -> None:
    if not directory:
        return
    document = json.dumps(report)
    try:
        # Command lines can hold secrets. The metrics hold none, and node_exporter runs as another user.
        _files.replace(os.path.join(directory, "report.json"), document + "\n", 0o600)
        _files.replace(os.path.join(directory, "report.html"), html(document), 0o600)
        _files.replace(os.path.join(directory, "reaper.prom"), metrics(report), 0o644)
    except OSError as error:
        raise ReaperError(f"reaper_report_dir: cannot write in {directory}: {error}") from error


def html(document: str) -> str:
    page = _PAGE.with_suffix(".html").read_text(encoding="utf-8")
    page = page.replace("/* style */", _PAGE.with_suffix(".css").read_text(encoding="utf-8"))
    scripts = [*sorted(_PAGE.glob("*.js")), _PAGE.with_suffix(".js")]  # the parts only declare; page.js starts them
    page = page.replace("/* script */", "\n".join(each.read_text(encoding="utf-8") for each in scripts))
    # With no "<" in it, the data cannot end its element. The script puts it on the page only as text.
    return page.replace("/* report */", document.replace("<", "\\u003c"))


def metrics(report: Report) -> str:
    totals = report["totals"]
    finished = calendar.timegm(time.strptime(report["finished"], TIME_FORMAT))
    gauges: list[tuple[str, str, str, Mapping[str, float]]] = [
        ("report_version", "The version of this file's format.", "", {"": report["version"]}),
        ("last_run_timestamp_seconds", "When the run ended.", "", {"": finished}),
        ("last_run_duration_seconds", "How long the run took.", "", {"": report["seconds"]}),
        ("last_run_ok", "0 if the run needs a person.", "", {"": int(report["ok"])}),
        ("nodes", "Nodes by outcome.", "outcome", totals["nodes"]),
        ("processes_found", "Reported processes by verdict.", "verdict", totals["verdicts"]),
        ("processes", "Reported processes by outcome.", "outcome", totals["processes"]),
        ("nodes_drained", "Nodes that the run drained.", "", {"": totals["drained"]}),
        ("nodes_returned", "Nodes that the run returned.", "", {"": totals["returned"]}),
        ("stuck_jobs", "Jobs that have been completing for long.", "", {"": len(report["stuck_jobs"])}),
        ("won_back_cores", "CPU cores that the killed processes used.", "", {"": totals["won_back"]["cores"]}),
        ("won_back_memory_bytes", "Memory that the killed processes held.", "", {"": totals["won_back"]["memory"]}),
        ("won_back_gpus", "GPUs that the killed processes held.", "", {"": totals["won_back"]["gpus"]}),
    ]
    lines = []
    for name, meaning, label, samples in gauges:
        lines += [f"# HELP reaper_{name} {meaning}", f"# TYPE reaper_{name} gauge"]
        for key, value in samples.items():
            labels = f'mode="{report["mode"]}"' + (f',{label}="{key}"' if label else "")
            lines.append(f"reaper_{name}{{{labels}}} {value}")
    return "\n".join(lines) + "\n"
