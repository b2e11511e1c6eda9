"""Carries a run's data from one task to the next, in private files on the controller.

Not in variables: those are templated, copied to every host, and cut short or shown in full by callbacks and AWX.
"""

from __future__ import annotations

import json
import os
import shutil
import time
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_BUCKETS = 64  # so that a task for one host reads a small part of a large cluster's data


class Store:
    """Tables of JSON values. Any number of processes may write at once, and the last value of a key wins."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def clear(self) -> None:
        shutil.rmtree(self._directory, ignore_errors=True)

    def put(self, table: str, rows: Mapping[str, Any]) -> None:
        buckets: dict[Path, dict[str, Any]] = {}
        for key, value in rows.items():
            buckets.setdefault(self._bucket(table, key), {})[key] = value
        for bucket, content in buckets.items():
            bucket.mkdir(mode=0o700, parents=True, exist_ok=True)
            path = bucket / f"{time.monotonic_ns():020}-{os.getpid()}"
            path.write_text(json.dumps(content), encoding="ascii")
            path.rename(path.with_suffix(".json"))

    def get(self, table: str, key: str) -> Any:
        return _merge(self._bucket(table, key), "*.json").get(key)

    def all(self, table: str) -> dict[str, Any]:
        return _merge(self._directory / table, "*/*.json")

    def _bucket(self, table: str, key: str) -> Path:
        return self._directory / table / str(zlib.crc32(key.encode()) % _BUCKETS)


def _merge(directory: Path, pattern: str) -> dict[str, Any]:
    rows: dict[str, Any] = {}
    for path in sorted(directory.glob(pattern)):
        rows.update(json.loads(path.read_text(encoding="ascii")))
    return rows
