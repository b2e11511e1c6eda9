"""Joins a page's parts into one file. The report and the history share the frame, the style and page/shared/."""

from __future__ import annotations

import json
from pathlib import Path

from .glossary import GLOSSARY

_SHARED = Path(__file__).with_name("page")


def html(own: Path, document: str) -> str:
    """``own`` is the directory of the page's own scripts, and OWN.js starts them. ``document`` is its data, as JSON."""
    scripts = [*sorted(_SHARED.glob("shared/*.js")), *sorted(own.glob("*.js")), own.with_suffix(".js")]
    page = _SHARED.with_suffix(".html").read_text(encoding="utf-8")
    page = page.replace("/* style */", _SHARED.with_suffix(".css").read_text(encoding="utf-8"))
    page = page.replace("/* script */", "\n".join(each.read_text(encoding="utf-8") for each in scripts))
    page = page.replace("/* glossary */", json.dumps(GLOSSARY))
    # With no "<" in it, the data cannot end its element. The script puts it on the page only as text.
    return page.replace("/* data */", document.replace("<", "\\u003c"))
