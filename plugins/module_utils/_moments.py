"""Reads a moment as people write it: so long ago, or a date with or without a time."""

import datetime
import re
import time

from ._errors import ReaperError
from ._text import shorten

_UNITS = {"s|secs?|seconds?|": 1, "m|mins?|minutes?": 60, "h|hours?": 3600, "d|days?": 86400, "w|weeks?": 7 * 86400}
_AGO = r"([0-9]{1,9}(?:\.[0-9]{1,9})?) *([a-z]*?)(?: ago)?"
_DATE = (
    r"([0-9]{4})-([0-9]{2})-([0-9]{2})"
    r"(?:[t ]([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}))? ?(?:z|utc|([+-])([0-9]{2}):?([0-9]{2}))?)?"
)


def moment(text: str, now: float, end_of_day: bool = False) -> float:
    """Return seconds since 1970. A time is in UTC unless it has an offset. A date alone is its start, or its end."""
    word = text.strip().lower()
    ago, date = re.fullmatch(_AGO, word), re.fullmatch(_DATE, word)
    for names, size in _UNITS.items():
        if ago and re.fullmatch(names, ago.group(2)):
            return max(now - float(ago.group(1)) * size, 0)
    try:
        if date:
            year, month, day, hour, minute, second = (int(each or 0) for each in date.groups()[:6])
            sign, hours, minutes = date.groups()[6:]
            offset = (int(hours) * 3600 + int(minutes) * 60) * int(f"{sign}1") if sign else 0
            utc = datetime.datetime(year, month, day, hour, minute, second, tzinfo=datetime.timezone.utc)
            return min(max(utc.timestamp() - offset + 86400 * (end_of_day and date.group(4) is None), 0), 2.0**37)
    except ValueError:
        pass
    raise ReaperError(f"{shorten(repr(text), 80)} is not a moment such as 7d, 12h, 2026-03-01 or 2026-03-01 14:30")


def timestamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
