"""Text from processes, jobs and nodes, made safe to show."""

from typing import List, Sequence

MAX_COMMAND = 4096
_NAMED_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}


def printable(text: str) -> str:
    """Spell out control characters, so that the text cannot steer a terminal or start a line of a log."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else _NAMED_ESCAPES.get(char) or ascii(char)[1:-1] for char in text)


def decode(raw: bytes) -> str:
    """Turn any bytes into printable text: ansible-core 2.18 fails a module whose result is not UTF-8."""
    return printable(raw.decode("utf-8", "backslashreplace"))


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def is_cut(command: str) -> bool:
    return len(command) >= MAX_COMMAND


def counted(number: int, noun: str) -> str:
    """``1 process``, ``2 processes``."""
    ending = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number} {noun}{ending}"


def duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def size(number: float) -> str:
    for unit, power, digits in (("GiB", 30, 1), ("MiB", 20, 0), ("KiB", 10, 0)):
        if number >= 2**power:
            return f"{number / 2**power:.{digits}f} {unit}"
    return f"{number:.0f} B"


def aligned(cells: Sequence[Sequence[str]]) -> List[str]:
    """Return a line for each row, with its cells in columns."""
    widths = [max(map(len, column)) for column in zip(*cells)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip() for row in cells]
