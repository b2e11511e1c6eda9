"""The released commits, from their copies in tests/released/. A clone needs no history for this."""

import functools
import tarfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import yaml

ROOT = Path(__file__).parent.parent
VERSION: str = yaml.safe_load((ROOT / "galaxy.yml").read_text())["version"]


class Release(NamedTuple):
    time: float  # of the commit
    commit: str
    version: str
    archive: Path

    @property
    def files(self) -> dict[str, bytes]:
        return _files(self.archive)


@functools.cache
def releases() -> list[Release]:
    """Oldest first."""
    found = []
    for path in (ROOT / "tests/released").glob("*.tar.gz"):
        with tarfile.open(path) as archive:
            time = archive.getmember("galaxy.yml").mtime
        version = yaml.safe_load(_files(path)["galaxy.yml"])["version"]
        found.append(Release(time, path.name.partition(".")[0], version, path))
    return sorted(found)


def version_added(is_in: Callable[[Release], bool]) -> str:
    """Return the first version that is sure to have something. Where commits share a version, the oldest decides."""
    oldest = {release.version: release for release in reversed(releases())}
    return next((release.version for release in sorted(oldest.values()) if is_in(release)), VERSION)


@functools.cache
def _files(path: Path) -> dict[str, bytes]:
    with tarfile.open(path) as archive:
        return {each.name: file.read() for each in archive if (file := archive.extractfile(each))}
