"""Carries a run's data from one task to the next, in private files on the controller.

Not in variables: those are templated, copied to every host, and cut short or shown in full by callbacks and AWX.
The files are pickles, which only this run of Ansible writes and reads.
"""

from __future__ import annotations

import os
import pickle
import time
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping, Set
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    from typing import ParamSpec  # from Python 3.10

    Fields = ParamSpec("Fields")

_BUCKETS = 64  # so that a task for one host reads a small part of a large cluster's data
_COMMON, _MAX_COMMON = "common", 256  # a few rows are quicker to read from one file, even if most are not wanted

Row = TypeVar("Row")


class Table(Generic[Row]):
    """Rows by name. Any number of processes may write at once, and the last row of a name wins."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def put(self, rows: Mapping[str, Row]) -> None:
        buckets: dict[str, dict[str, Row]] = {}
        for name, row in rows.items():
            buckets.setdefault(_COMMON if 1 < len(rows) <= _MAX_COMMON else _bucket(name), {})[name] = row
        for bucket, content in buckets.items():
            path = self._directory / bucket / f"{time.monotonic_ns():020}-{os.getpid()}"
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.write_bytes(pickle.dumps(list(content)) + pickle.dumps(list(content.values())))
            path.rename(path.with_suffix(".rows"))

    def get(self, name: str) -> Row | None:
        return self.some([name]).get(name)

    def some(self, names: Collection[str]) -> dict[str, Row]:
        rows = self._read({_COMMON, *map(_bucket, names)}, set(names)) if names else {}
        return {name: rows[name] for name in names if name in rows}

    def all(self) -> dict[str, Row]:
        return self._read(_entries(self._directory))

    def _read(self, buckets: Iterable[str], only: Set[str] | None = None) -> dict[str, Row]:
        files = [(name, bucket) for bucket in buckets for name in _entries(f"{self._directory}/{bucket}")]
        rows: dict[str, Row] = {}
        # The newest first. Each file begins with its names, so one whose rows are all outdated costs little.
        for name, bucket in sorted((each for each in files if each[0].endswith(".rows")), reverse=True):
            with open(f"{self._directory}/{bucket}/{name}", "rb") as file:
                keys = pickle.load(file)
                wanted = {key for key in keys if key not in rows and (only is None or key in only)}
                if wanted:
                    rows.update((key, row) for key, row in zip(keys, pickle.load(file)) if key in wanted)
        return rows


def record(directory: Path, kind: Callable[Fields, Row]) -> tuple[Callable[[], Row], Callable[Fields, None]]:
    """Return a function that reads a ``kind``, and one that changes the fields which it is given by name.

    Each field is stored by itself, so two processes that change different fields lose nothing.
    """
    table: Table[object] = Table(directory)
    make: Callable[..., Row] = kind
    return lambda: make(**table.all()), lambda *_, **fields: table.put(fields)


def _bucket(name: str) -> str:
    return str(zlib.crc32(name.encode()) % _BUCKETS)


def _entries(directory: Path | str) -> list[str]:
    try:
        return os.listdir(directory)
    except FileNotFoundError:
        return []
