"""Carries a run's data from one task to the next, in private files on the controller.

Not in variables: those are templated, copied to every host, and cut short or shown in full by callbacks and AWX.
The files are pickles, which only this run of Ansible writes and reads.
"""

from __future__ import annotations

import os
import pickle
import time
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Generic, TypeVar

_BUCKETS = 64  # so that a task for one host reads a small part of a large cluster's data

Row = TypeVar("Row")


class Table(Generic[Row]):
    """Rows by name. Any number of processes may write at once, and the last row of a name wins."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def put(self, rows: Mapping[str, Row]) -> None:
        buckets: dict[int, dict[str, Row]] = {}
        for name, row in rows.items():
            buckets.setdefault(_bucket(name), {})[name] = row
        for bucket, content in buckets.items():
            path = self._directory / str(bucket) / f"{time.monotonic_ns():020}-{os.getpid()}"
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.write_bytes(pickle.dumps(content))
            path.rename(path.with_suffix(".rows"))

    def get(self, name: str) -> Row | None:
        return self._read(str(_bucket(name))).get(name)

    def some(self, names: Collection[str]) -> dict[str, Row]:
        rows: dict[str, Row] = {}
        for bucket in set(map(_bucket, names)):
            rows.update(self._read(str(bucket)))
        return {name: rows[name] for name in names if name in rows}

    def all(self) -> dict[str, Row]:
        return self._read("*")

    def _read(self, buckets: str) -> dict[str, Row]:
        rows: dict[str, Row] = {}
        for path in sorted(self._directory.glob(f"{buckets}/*.rows")):
            rows.update(pickle.loads(path.read_bytes()))
        return rows


class Cell(Generic[Row]):
    """One value for the whole run."""

    def __init__(self, directory: Path, default: Row) -> None:
        self._table: Table[Row] = Table(directory)
        self._default = default

    def get(self) -> Row:
        value = self._table.get("")
        return self._default if value is None else value

    def set(self, value: Row) -> None:
        self._table.put({"": value})


def _bucket(name: str) -> int:
    return zlib.crc32(name.encode()) % _BUCKETS
