"""What ``setup`` installed on a node, written down there for the next ``setup`` and for the sweeps."""

import os
from typing import Any, Dict, List, NamedTuple, Optional, Sequence

from .. import _launchers, _paths
from .._errors import ReaperError
from .._site_files import MARK, SiteFiles
from .._typing import TypedDict

PATH = _paths.INSTALLATION
VERSION = 1


class Installation(NamedTuple):
    state: str
    settings: Dict[str, Any]  # those that are built into the hooks, with the checksum of their code as "build"
    epilog_dir: str
    prolog_dir: str
    sizes: Dict[str, int]  # of the hooks and their code, by path


class HookStatus(TypedDict):
    state: str
    build: str  # empty if the files are not as setup left them, or if it left no record
    spare: List[str]
    keep_residue: List[str]
    cannot_run: List[str]  # files of ours that the scheduler calls, and that have lost their run bit


def status(usual_epilogs: Sequence[str]) -> Optional[HookStatus]:
    """Return None for a node without hooks. No fault here may fail a scan."""
    files = SiteFiles(check_mode=True)
    doubtful: HookStatus = {"state": "present", "build": "", "spare": [], "keep_residue": [], "cannot_run": []}
    try:
        found = read(files)
        called = [path for path in (found.sizes if found else usual_epilogs) if not path.startswith(_paths.OWN)]
        cannot_run = [path for path in called if not os.access(path, os.X_OK) and files.ours(path)]
        if cannot_run:
            return {**doubtful, "cannot_run": cannot_run}
        if found is None:  # release 0.1.0 writes no record
            return doubtful if any(_launchers.runs_something(files, path) for path in called) else None
        if found.state == "absent":
            return None
        if not all(_is_intact(path, size) for path, size in found.sizes.items()):
            return doubtful if any(map(os.path.exists, found.sizes)) else None
        return {
            "state": found.state,
            "build": found.settings["build"],
            "spare": found.settings["spare"],
            "keep_residue": found.settings.get("keep_residue", []),
            "cannot_run": [],
        }
    except (ReaperError, OSError, LookupError, TypeError, AttributeError):
        return doubtful


def _is_intact(path: str, size: int) -> bool:
    """A program runs no code that another user could have changed."""
    if not os.access(path, os.R_OK if path.endswith(".py") else os.X_OK):
        return False
    status = os.stat(path)
    return status.st_size == size and not (path.endswith(".py") and (status.st_uid or status.st_mode & 0o022))


def read(files: SiteFiles) -> Optional[Installation]:
    text = files.ours(PATH)
    if text is None:
        return None
    import json

    try:
        content = json.loads(text.partition("\n")[2])
        if content["version"] > VERSION:
            raise ReaperError(f"{files.at(PATH)} was written by a newer release; upgrade the collection")
        return Installation._make(content[field] for field in Installation._fields)
    except (ValueError, KeyError, TypeError) as error:
        raise ReaperError(f"{files.at(PATH)} is damaged ({error!r}); remove it, and run setup again") from error


def write(files: SiteFiles, installation: Installation) -> None:
    import json

    content = json.dumps({"version": VERSION, **installation._asdict()}, indent=1, sort_keys=True)
    files.install(PATH, f"# {MARK}. Editing this file changes no hook.\n{content}\n", 0o644)
