"""An answer of the history as one page. Its events go in by column and compressed, so that 100,000 take a few MB."""

from __future__ import annotations

import base64
import json
import zlib
from pathlib import Path
from typing import Any

from ...module_utils._entry.history import InfoReply
from ...module_utils._history.events import SOURCES
from ...module_utils._history.queries import FIELDS
from ...module_utils._text import printable
from .._report.html_page import html
from . import words

_PAGE = Path(__file__).with_name("page")
_QUICK = 3  # zlib's level: the default is slower, and saves little


def render(found: InfoReply, narrowing: str) -> str:
    data = {
        "narrowing": printable(narrowing),
        "since": found["since"],
        "until": found["until"],
        "summary": found["summary"],
        "sources": SOURCES,
        "amounts": words.amounts(found["summary"]["all"]),
        "columns": {name: _column([event[name] for event in found["events"]]) for name in FIELDS},
    }
    packed = zlib.compress(json.dumps(data, separators=(",", ":")).encode(), _QUICK)
    return html(_PAGE, json.dumps(base64.b64encode(packed).decode()))


def _column(values: list[Any]) -> dict[str, list[Any]]:
    """Each text is there once, and ``values`` then has its place among the ``texts``."""
    if not values or not isinstance(values[0], str):
        return {"values": values}
    places = {text: place for place, text in enumerate(dict.fromkeys(values))}
    return {"values": list(map(places.__getitem__, values)), "texts": list(map(printable, places))}
