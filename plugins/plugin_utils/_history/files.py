"""Writes history.json, history.csv and history.html."""

from __future__ import annotations

import csv
import io
import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ...module_utils import _files
from ...module_utils._entry.history import InfoReply
from ...module_utils._errors import ReaperError
from ...module_utils._history.queries import FIELDS
from ...module_utils._text import counted, printable
from . import page_data

# Where a spreadsheet would begin a formula. In many countries it splits cells at semicolons, whatever the quotes.
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[-=+@\uff0b\uff0d\uff1d\uff20])')


def write(found: InfoReply, narrowing: str, directory: str) -> str:
    """Return a line that says what was written."""
    contents = {
        "json": json.dumps(found) + "\n",
        "csv": as_csv(found["events"]),
        "html": page_data.render(found, narrowing),
    }
    try:
        for ending, content in contents.items():
            _files.replace(os.path.join(directory, f"history.{ending}"), content, 0o600)
    except OSError as error:
        raise ReaperError(f"reaper_report_dir: cannot write in {directory}: {error}") from error
    cut = f", without the {counted(found['more_events'], 'oldest event')}" if found["more_events"] else ""
    return f"history.json, history.csv and history.html are in {directory}{cut}"


def as_csv(events: Iterable[Mapping[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(FIELDS)
    writer.writerows([_cell(event[name]) for name in FIELDS] for event in events)
    return text.getvalue()


def _cell(value: object) -> object:
    value = " ".join(value) if isinstance(value, list) else value
    return _FORMULA.sub(r"\1'", printable(value)) if isinstance(value, str) else value
