"""Lists of number ranges, as between a hostlist's brackets: ``01-04,7``."""

import re
from typing import Iterable, Iterator, List, NamedTuple

from ._errors import ReaperError
from ._text import shorten

MAX_DIGITS = 64
_RANGE = re.compile(rf"([0-9]{{1,{MAX_DIGITS}}})(?:-([0-9]{{1,{MAX_DIGITS}}}))?")


class Range(NamedTuple):
    low: int
    high: int
    width: int  # that of the lower bound as written, as in Slurm

    def size(self) -> int:
        return self.high - self.low + 1

    def numbers(self) -> Iterator[str]:
        return (str(number).zfill(self.width) for number in range(self.low, self.high + 1))

    def text(self) -> str:
        low, high = str(self.low).zfill(self.width), str(self.high).zfill(self.width)
        return low if low == high else f"{low}-{high}"


def parse(text: str) -> List[Range]:
    ranges = []
    for part in text.split(","):
        match = _RANGE.fullmatch(part)
        if not match:
            raise ReaperError(f"{shorten(part, 40)!r} is not a number or a range of numbers")
        low, high = match.group(1), match.group(2) or match.group(1)
        if int(high) < int(low):
            raise ReaperError(f"the range {part!r} descends")
        ranges.append(Range(int(low), int(high), len(low)))
    return ranges


def fold(numbers: Iterable[str]) -> str:
    """Write numbers as ranges, keeping their order and their leading zeros."""
    ranges: List[Range] = []
    for number in numbers:
        if ranges and str(ranges[-1].high + 1).zfill(ranges[-1].width) == number:
            ranges[-1] = ranges[-1]._replace(high=int(number))
        else:
            ranges.append(Range(int(number), int(number), len(number)))
    return ",".join(each.text() for each in ranges)
