"""Reads a variable's value, whether YAML typed it or ``-e`` or an AWX survey gave it as a string."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Callable, Mapping, Sequence

from ...module_utils import _exemptions as exemptions
from ...module_utils import _moments as moments
from ...module_utils import _templates as templates
from ...module_utils._errors import ReaperError
from ...module_utils._hostlist import expand
from ...module_utils._judge import site_rules
from ...module_utils._policy import BAD_PATTERN
from ...module_utils._residue import records
from ...module_utils._schedulers.drains import cap_of
from ...module_utils._text import shorten

MAX_ITEMS = 100_000
MAX_URLS = 20
_SCHEME = "[A-Za-z0-9]{1,32}://"
MAX_SECONDS = 30 * 86400
_UNITS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "on", "y", "1"), True),
    **dict.fromkeys(("false", "no", "off", "n", "0"), False),
}

Parser = Callable[[object], object]
Text = Callable[[object], str]
Words = Callable[[object], tuple[str, ...]]


class Secret(str):
    """Text that a message about a setting must not show."""

    def __repr__(self) -> str:
        return "a secret"


def text(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, (str, int, float)) or "\0" in str(value):
        raise _wrong(value, "a string")
    # Joining sheds the subclasses in which Ansible wraps strings.
    return "".join(str(value)).strip()


def boolean(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in _BOOLEANS:
        raise _wrong(value, "true or false")
    return _BOOLEANS[word]


def count(value: object) -> int:
    if not re.fullmatch("[0-9]{1,9}", str(value).strip()):
        raise _wrong(value, "a whole number of 0 or more")
    return int(str(value))


def window(value: object) -> int:
    return int(shaped("[1-9][0-9]{0,3}", "a number from 1 to 9999")(value))


def seconds(value: object) -> float:
    match = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) *([a-z]*)", str(value).strip().lower())
    if not match or match[2] not in _UNITS or float(match[1]) * _UNITS[match[2]] > MAX_SECONDS:
        raise _wrong(value, "a time of up to 30 days, such as 30, 30s or 2m")
    return float(match[1]) * _UNITS[match[2]]


def timeout(value: object) -> float:
    if not seconds(value):
        raise _wrong(value, "a time above 0")
    return seconds(value)


def days(value: object) -> int:
    return int(shaped("[1-9][0-9]{0,4}", "a number of days from 1 to 99999")(value))


def moment(value: object) -> str:
    moments.moment(text(value), 0)
    return text(value)


def history_file(value: object) -> str:
    """A relative path would name another file for each directory in which a sweep is started."""
    if value is False or text(value).lower() == "none":
        return "none"
    return shaped(r"(/|~[\w.-]*/).*[^/]", "none, or the absolute path of a file")(value)


def urls(placeholder: str = "") -> Words:
    """A list, or a string of URLs between spaces or commas. No message shows any part of them."""

    def parse(value: object) -> tuple[str, ...]:
        try:
            items = [word for line in lines(text)(value) for word in re.split(rf"\s+|,(?={_SCHEME})", line)]
        except ReaperError:
            raise ReaperError("it is neither a URL nor a list of them") from None
        found = [each.rstrip(",") for each in items if each.rstrip(",").lower() not in ("", "none")]
        for number, url in enumerate(found, 1):
            if not re.match(_SCHEME, url):
                raise ReaperError(f"URL {number} does not begin as mailto:// or slack:// do; write a space as %20")
            if placeholder not in url:
                raise ReaperError(f"URL {number} lacks {placeholder}, so every user's message would go to one place")
        if len(found) > MAX_URLS:
            raise ReaperError(f"the list has more than {MAX_URLS} URLs")
        return tuple(map(Secret, dict.fromkeys(found)))

    return parse


def cap(value: object) -> str:
    cap_of(text(value), 0)
    return text(value)


def command(value: object) -> str:
    try:
        words = shlex.split(text(value))
    except ValueError as error:
        raise _wrong(value, f"a command line: {error}") from None
    if {"|", "||", "&&", ";", "&", ">", "<"}.intersection(words):
        raise _wrong(value, "one command; put the steps in a script")
    return text(value)


def pattern(value: object) -> str:
    source = "".join(value) if isinstance(value, str) else text(value)  # its spaces count
    try:
        re.compile(source)
    except BAD_PATTERN as error:
        raise _wrong(value, f"a regular expression: {error}") from None
    return source


def hostlist(value: object) -> str:
    """A list is joined again: Ansible splits a string at every comma, those inside brackets too."""
    joined = ",".join(map(text, _items(value)))
    expand(joined)
    return joined


def one_of(*choices: str) -> Text:
    def parse(value: object) -> str:
        if text(value).lower() not in choices:
            raise _wrong(value, f"one of {', '.join(choices)}")
        return text(value).lower()

    return parse


def shaped(form: str, what: str) -> Text:
    def parse(value: object) -> str:
        if not re.fullmatch(form, text(value)):
            raise _wrong(value, what)
        return text(value)

    return parse


host = shaped(r"\w[\w.@:-]*", "a host's name")
absolute_path = shaped(r"/[^\n*?\[]*", "an absolute path")


def words(item: Text) -> Words:
    """A list, or a string of items between commas, semicolons or spaces."""

    def parse(value: object) -> tuple[str, ...]:
        if isinstance(value, str) and re.fullmatch(r"\s*\[.*\]\s*", value, re.DOTALL):
            value = re.sub("['\"]", "", value.strip()[1:-1])
            if not value.strip():
                return ()
        found = [word for each in _items(value) for word in re.split(r"[,;\s]+", text(each)) if word]
        if not found and value:
            raise _wrong(value, "a list")
        return tuple(dict.fromkeys(map(item, _items(found))))

    return parse


def names(item: Text) -> Words:
    """As ``words``, but a name keeps its spaces if it is an item of a list, or is in quotes."""

    def parse(value: object) -> tuple[str, ...]:
        if isinstance(value, str):
            listed = re.sub(r"^\[(.*)\]$", r"\1", text(value), flags=re.DOTALL)
            parts = map("".join, re.findall(r"""'([^']*)'|"([^"]*)"|([^,;\s]+)""", listed))
            found, is_blank = list(parts), not listed.strip()
        else:
            found = [part.strip() for each in _items(value) for part in re.split(r"[,;\n]", text(each))]
            is_blank = not value
        if not (any(found) or is_blank):
            raise _wrong(value, "a list")
        return tuple(dict.fromkeys(item(each) for each in _items(found) if each))

    return parse


def lines(item: Text) -> Words:
    """A list, or a string with an item on each line: these items may hold commas and spaces."""

    def parse(value: object) -> tuple[str, ...]:
        if isinstance(value, str) and re.match(r'\s*\[\s*("|\{\s*"|\]\s*$)', value):
            try:
                value = json.loads(value)
            except (ValueError, RecursionError):
                raise _wrong(value, "a JSON list") from None
        elif isinstance(value, str):
            value = [line.strip() for line in value.splitlines()]
        return tuple(item(each) for each in _items(value) if each != "")

    return parse


def scratch_template(value: object) -> str:
    templates.parse(text(value))
    return text(value)


def residue_rule(value: object) -> str:
    return jmespath(value, records.SUBJECT)


def jmespath(value: object, subject: site_rules.Subject = site_rules.PROCESS) -> str:
    item = exemptions.packed(value if isinstance(value, Mapping) else text(value))
    try:
        site_rules.check(text(exemptions.unpacked(item).rule), subject)
    except (ArithmeticError, RecursionError) as error:
        raise _wrong(value, f"a usable expression: {error}") from None
    return text(item)


def _items(value: object) -> Sequence[object]:
    if isinstance(value, Mapping):
        raise _wrong(value, "a list")
    items = value if isinstance(value, Sequence) and not isinstance(value, str) else [value]
    if len(items) > MAX_ITEMS:
        raise ReaperError(f"the list has more than {MAX_ITEMS:,} items")
    return items


def _wrong(value: object, expected: str) -> ReaperError:
    return ReaperError(f"{shorten(repr(value), 80)} is not {expected}")
