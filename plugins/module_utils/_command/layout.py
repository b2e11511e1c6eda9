"""Text for a terminal. Every line goes through ``printable`` when it is printed."""

from typing import Iterable, List, Sequence, Tuple

from .._text import aligned, printable


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> List[str]:
    if not rows:
        return []
    cells = [[printable(str(cell)) or "-" for cell in row] for row in (header, *rows)]
    return aligned(cells)


def labelled(pairs: Iterable[Tuple[str, object]]) -> List[str]:
    """Leave out what has no value."""
    return [f"{label + ':':<12}{value}" for label, value in pairs if value]
