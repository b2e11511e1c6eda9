"""An item of ``reaper_spare`` or ``reaper_keep_residue``: an expression, which may have a last day and a reason.

Settings and hooks carry each item as one string: the expression alone, or a JSON object. A module may get a dictionary.
"""

import json
import re
import time
from typing import Dict, Iterable, Mapping, NamedTuple

from ._errors import ReaperError
from ._moments import moment
from ._text import printable, shorten

_START = '{"rule": "'


class Exemption(NamedTuple):
    rule: str
    until: str = ""
    reason: str = ""

    def has_expired(self, now: float) -> bool:
        return bool(self.until) and now >= moment(self.until, now, end_of_day=True)

    def __str__(self) -> str:
        notes = "; ".join(filter(None, (self.until and f"until {self.until}", self.reason)))
        return f"{self.rule} ({notes})" if notes else self.rule


def packed(item: object) -> str:
    """Check an item as a site wrote it, all but its expression, and return its string."""
    if isinstance(item, str) and item.startswith(_START):
        item = {name: value for name, value in unpacked(item)._asdict().items() if value}
    if not isinstance(item, Mapping):
        return str(item)
    if not isinstance(item.get("rule"), str) or not set(item).issubset(Exemption._fields):
        raise ReaperError(f"{shorten(repr(item), 80)} needs an expression in rule, and may also have until and reason")
    rule, until, reason = (str(item.get(name, "")).strip() for name in Exemption._fields)
    if "until" in item:
        if not re.match("[0-9]{4}-", until):  # "7d" would begin anew with each run
            raise ReaperError(f"until: {shorten(repr(until), 80)} is not a date such as 2026-03-06")
        moment(until, 0)
    if not (until or reason):
        return rule
    return json.dumps({"rule": rule, "until": until, "reason": printable(reason)})


def in_force(items: Iterable[object]) -> Dict[str, str]:
    """Return each expression that has not expired, by its words."""
    return {str(each): each.rule for each in map(unpacked, map(packed, items)) if not each.has_expired(time.time())}


def unpacked(item: str) -> Exemption:
    try:
        return Exemption(**json.loads(item)) if item.startswith(_START) else Exemption(item)
    except (ValueError, TypeError) as error:
        raise ReaperError(f"{shorten(repr(item), 80)} is neither an expression nor a rule with its notes") from error
