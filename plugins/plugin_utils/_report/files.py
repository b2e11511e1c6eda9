"""Writes report.json, report.html and reaper.prom."""

from __future__ import annotations

import json
import os
import tempfile
from pathlib import Path

from ...module_utils import _files
from ...module_utils._errors import ReaperError
from .html_page import html
from .layout import Report
from .metrics import HistoryResult, metrics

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


def write(report: Report, directory: str, history: HistoryResult | None = None) -> None:
    if not directory:
        return
    document = json.dumps(report)
    try:
        # Command lines can hold secrets. The metrics hold none, and node_exporter runs as another user.
        _files.replace(os.path.join(directory, "report.json"), document + "\n", 0o600)
        _files.replace(os.path.join(directory, "report.html"), html(_PAGE, document), 0o600)
        _files.replace(os.path.join(directory, "reaper.prom"), metrics(report, history or HistoryResult()), 0o644)
    except OSError as error:
        raise ReaperError(f"reaper_report_dir: cannot write in {directory}: {error}") from error
