"""Installs and removes files of ours among a site's own, which it never changes."""

import os
from typing import List, Optional

from .. import _files
from .._errors import ReaperError

MARK = "Installed by hpcops.reaper"
_MADE_BY_US = ".hpcops-reaper"  # marks a directory that may be removed again; globs pass over it


class SiteFiles:
    def __init__(self, check_mode: bool) -> None:
        self.check_mode = check_mode
        self.changed: List[str] = []

    def is_the_sites(self, path: str) -> bool:
        return os.path.lexists(path) and self.ours(path) is None

    def ours(self, path: str) -> Optional[str]:
        """Return the content of a file that we installed."""
        if os.path.islink(path) or not os.path.isfile(path):
            return None
        with open(path, encoding="utf-8", errors="replace") as file:
            lines = [file.readline(1000), file.readline(1000)]
            return "".join(lines) + file.read() if any(line.startswith(f"# {MARK}") for line in lines) else None

    def install(self, path: str, content: str, mode: int) -> bool:
        if self.is_the_sites(path):
            raise ReaperError(f"{path} is the site's own file, and was left alone")
        if self.ours(path) == content and os.stat(path).st_mode & 0o7777 == mode:
            return False
        self.changed.append(path)
        if self.check_mode:
            return True
        directory = os.path.dirname(path)
        if not os.path.isdir(directory):
            os.makedirs(directory, 0o755, exist_ok=True)
            open(os.path.join(directory, _MADE_BY_US), "w").close()
        _files.replace(path, content, mode)
        return True

    def remove(self, path: str) -> bool:
        if self.ours(path) is None:
            return False
        self.changed.append(path)
        if not self.check_mode:
            os.unlink(path)
            directory = os.path.dirname(path)
            if os.listdir(directory) == [_MADE_BY_US]:
                os.unlink(os.path.join(directory, _MADE_BY_US))
                os.rmdir(directory)
        return True
