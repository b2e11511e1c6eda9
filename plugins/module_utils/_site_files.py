"""Installs and removes files of ours among a site's own, which it never changes."""

import contextlib
import os
import re
from typing import Dict, List, Optional

from . import _files
from ._errors import ReaperError

MARK = "Installed by hpcops.reaper"
IDLE = f"#!/bin/sh\n# {MARK}. It does nothing, and is here only for whatever still calls it.\n"
_MADE_BY_US = ".hpcops-reaper"  # marks a directory that may be removed again; globs pass over it
CODE = "\n# From here on there is only code.\n"
_CODE = f"(?s)({CODE}|\nSOURCES = {{}}\n).*"  # the second is where an earlier release's begins
_MAX_LINKS = 40


class ReadOnly(ReaperError):
    """A file would have to change in a directory that this host cannot write to."""


class SiteFiles:
    def __init__(self, check_mode: bool, root: str = "") -> None:
        """With a ``root``, every path is as a node will see it that boots from that directory."""
        self.check_mode = check_mode
        self.root = root.rstrip("/")
        self.changed: List[str] = []
        self.diffs: List[Dict[str, str]] = []
        self.installed: Dict[str, str] = {}  # the content of each file that ``install`` was given

    def at(self, path: str) -> str:
        """Return where a path is on this host. A link among an image's directories does not lead out of the image."""
        if not self.root:
            return path
        directory, links = "/", 0
        *parts, name = path.split("/")
        while parts:
            step = os.path.normpath(os.path.join(directory, parts.pop(0)))
            if step == "/" or not os.path.islink(self.root + step):
                directory = step
                continue
            target, links = os.readlink(self.root + step), links + 1
            if links > _MAX_LINKS:
                raise ReaperError(f"{self.root}{step} is in a loop of links")
            directory, parts = "/" if target.startswith("/") else directory, target.split("/") + parts
        return self.root + os.path.join(directory, name)

    def is_the_sites(self, path: str) -> bool:
        return os.path.lexists(self.at(path)) and self.ours(path) is None

    def mentions(self, path: str, text: str) -> bool:
        try:
            with open(self.at(path), "rb") as file:
                return text.encode() in file.read()
        except OSError:
            return False

    def ours(self, path: str) -> Optional[str]:
        """Return the content of a file that we installed."""
        path = self.at(path)
        if os.path.islink(path) or not os.path.isfile(path):
            return None
        # A node that shares the directory may be removing it at this moment.
        with contextlib.suppress(FileNotFoundError), open(path, encoding="utf-8", errors="replace") as file:
            lines = [file.readline(1000), file.readline(1000)]
            return "".join(lines) + file.read() if any(line.startswith(f"# {MARK}") for line in lines) else None
        return None

    def will_hold(self, path: str) -> str:
        """Return the content that a file of ours has after the changes so far, in check mode too."""
        return self.installed.get(path) or ("" if self.at(path) in self.changed else self.ours(path) or "")

    def names_in(self, directory: str) -> List[str]:
        place = self.at(directory + "/")
        return sorted(os.listdir(place)) if os.path.isdir(place) else []

    def install(self, path: str, content: str, mode: int) -> bool:
        place, before = self.at(path), self.ours(path)
        if self.is_the_sites(path):
            raise ReaperError(f"{place} is the site's own file, and was left alone")
        self.installed[path] = content
        if before == content and (os.stat(place).st_mode & 0o7777, os.stat(place).st_uid) == (mode, os.geteuid()):
            return False
        self._note(place, before or "", content)
        if self.check_mode:
            return True
        directory = os.path.dirname(place)
        if not os.path.isdir(directory):
            os.makedirs(directory, 0o755, exist_ok=True)
            open(os.path.join(directory, _MADE_BY_US), "w").close()
        _files.replace(place, content, mode)
        return True

    def disable(self, path: str) -> bool:
        """Make a hook of ours do nothing, so that its callers still succeed. Return whether there is one."""
        if self.ours(path) is None:
            return False
        self.install(path, IDLE, 0o700)
        return True

    def remove(self, path: str) -> bool:
        place, before = self.at(path), self.ours(path)
        if before is None:
            return False
        self._note(place, before, "")
        if self.check_mode:
            return True
        with contextlib.suppress(FileNotFoundError):
            os.unlink(place)
            directory = os.path.dirname(place)
            if os.listdir(directory) == [_MADE_BY_US]:
                os.unlink(os.path.join(directory, _MADE_BY_US))
                os.rmdir(directory)
        return True

    def _note(self, place: str, before: str, after: str) -> None:
        """A hook's thousands of lines of code would hide its settings, so the difference leaves them out."""
        directory = os.path.dirname(place)
        while not os.path.exists(directory):
            directory = os.path.dirname(directory)
        if not os.access(directory, os.W_OK):
            raise ReadOnly(f"{directory} is read-only here, so {os.path.relpath(place, directory)} cannot be changed")
        self.changed.append(place)
        before, after = (re.sub(_CODE, "\n# (the code)\n", text) for text in (before, after))
        self.diffs.append({"before_header": place, "after_header": place, "before": before, "after": after})
