"""What is different in an AWX job: its output is stored for many readers, and its files vanish."""

from __future__ import annotations

import os
import re
from pathlib import Path

NO_ARGUMENTS = "AWX stores this output, so commands are shown without their arguments; reaper_report_dir gets them."


def is_job() -> bool:
    return "AWX_PRIVATE_DATA_DIR" in os.environ


def not_kept(variable: str, path: str, remedy: str = "mount a directory there, as docs/awx.md says") -> list[str]:
    """Return a warning if this path goes with the job's container."""
    if not (path and is_job() and vanishes(os.path.realpath(path), Path("/proc/self/mountinfo").read_text())):
        return []
    return [f"NOT KEPT: {variable}: {path} vanishes with this job's container; {remedy}"]


def vanishes(path: str, mountinfo: str) -> bool:
    """The container's own are its root, what it has made in memory or as an overlay, and AWX's /runner."""
    found, is_own = "", True
    for fields in map(str.split, mountinfo.splitlines()):
        point = re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), fields[4])
        if Path(path).is_relative_to(point) and len(point) >= len(found):
            is_new = fields[3] == "/" and fields[fields.index("-") + 1] in ("tmpfs", "overlay", "fuse.fuse-overlayfs")
            found, is_own = point, is_new or point in ("/", "/runner")
    return is_own
