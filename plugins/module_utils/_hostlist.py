"""Slurm's hostlists: ``n[01-04],gpu[1-2]-ib``."""

import itertools
import re
from typing import Iterable, Iterator, List, Tuple

from . import _ranges
from ._errors import ReaperError
from ._text import shorten

MAX_NAMES = 1_000_000
MAX_NAME_LENGTH = 255

_TOKEN = re.compile(r"\[([^\[\]]*)\]|([^\[\],\s]+)|([,\s]+)|(.)")
_LAST_NUMBER = re.compile(rf"(.*?)([0-9]{{1,{_ranges.MAX_DIGITS}}})([^0-9]*)")
_SYNTAX = re.compile(r"[\[\],\s]")

# One expression such as r[1-2]n[1-4]: its texts, and the bracket groups between them.
_Expression = Tuple[List[str], List[List[_ranges.Range]]]


def expand(hostlist: str) -> List[str]:
    """Return the names in Slurm's order, duplicates included."""
    expressions = []
    total = 0
    for expression in _parse(hostlist):
        total += _count(expression)
        if total > MAX_NAMES:
            raise ReaperError(f"the hostlist {shorten(hostlist, 60)!r} holds more than {MAX_NAMES:,} names")
        expressions.append(expression)
    return [name for expression in expressions for name in _names(expression)]


def compress(names: Iterable[str]) -> str:
    """Fold neighbours that differ in their last number. Expanding the result gives the same names in the same order."""
    parts = []
    for (prefix, suffix, numbered), group in itertools.groupby(map(_split, names), lambda s: (s[0], s[2], bool(s[1]))):
        numbers = [number for _, number, _ in group]
        if numbered and len(numbers) > 1:
            parts.append(f"{prefix}[{_ranges.fold(numbers)}]{suffix}")
        else:
            parts.extend(prefix + number + suffix for number in numbers)
    return ",".join(parts)


def fold(names: Iterable[str]) -> str:
    """Sort and compress names for a person to read. Unlike ``compress`` it takes any name."""
    distinct = set(names)
    odd = {name for name in distinct if not _is_name(name)}
    ordered = sorted(map(_split, distinct - odd), key=lambda s: (s[0], s[2], len(s[1]), s[1]))
    return ",".join(filter(None, [compress(map("".join, ordered)), *sorted(odd)]))


def _parse(hostlist: str) -> Iterator[_Expression]:
    texts: List[str] = [""]
    groups: List[List[_ranges.Range]] = []
    begin = 0
    for token in _TOKEN.finditer(hostlist + ","):
        bracketed, text, separator, lone_bracket = token.groups()
        if lone_bracket:
            fragment = hostlist[max(begin, token.start() - 40) : token.end() + 20]
            raise ReaperError(f"unbalanced bracket in the hostlist at {fragment!r}")
        if text:
            texts[-1] = text
        elif separator:
            if groups or texts[0]:
                yield texts, groups
            texts, groups, begin = [""], [], token.end()
        else:
            try:
                groups.append(_ranges.parse(bracketed))
            except ReaperError as error:
                raise ReaperError(f"bad hostlist at {shorten(hostlist[begin : token.end()], 60)!r}: {error}") from None
            texts.append("")


def _count(expression: _Expression) -> int:
    texts, groups = expression
    longest = sum(map(len, texts)) + sum(max(max(r.width, len(str(r.high))) for r in group) for group in groups)
    if longest > MAX_NAME_LENGTH:
        raise ReaperError(f"the name that starts {texts[0][:40]!r} is longer than {MAX_NAME_LENGTH} characters")
    count = 1
    for group in groups:
        count *= sum(each.size() for each in group)
    return count


def _names(expression: _Expression) -> Iterator[str]:
    texts, groups = expression
    tails = [[number + text for each in group for number in each.numbers()] for group, text in zip(groups, texts[1:])]
    return (texts[0] + "".join(tail) for tail in itertools.product(*tails))


def _is_name(name: str) -> bool:
    return 0 < len(name) <= MAX_NAME_LENGTH and not _SYNTAX.search(name)


def _split(name: str) -> Tuple[str, str, str]:
    if not _is_name(name):
        raise ReaperError(f"{shorten(name, 60)!r} cannot be a name in a hostlist")
    match = _LAST_NUMBER.fullmatch(name)
    return (match.group(1), match.group(2), match.group(3)) if match else (name, "", "")
