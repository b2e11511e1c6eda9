"""Writes a file so that a reader sees the old one or the new one, and never a part."""

import contextlib
import os


def replace(path: str, content: str, mode: int) -> None:
    import tempfile  # slow to import, and every scan imports this file with the schedulers'

    directory, name = os.path.split(path)
    # Hidden until it is whole, from a scheduler or an exporter that takes every file in the directory.
    descriptor, temporary = tempfile.mkstemp(dir=directory, prefix=f".{name}.")
    try:
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(content)
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        os.replace(temporary, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(temporary)
