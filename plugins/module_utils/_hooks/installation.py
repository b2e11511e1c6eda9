"""What ``setup`` installed on a node, written down there for the next ``setup`` and for the sweeps."""

from typing import Any, Dict, NamedTuple, Optional

from .._errors import ReaperError
from .site_files import MARK, SiteFiles

PATH = "/etc/hpcops-reaper/hooks"
VERSION = 1


class Installation(NamedTuple):
    state: str
    settings: Dict[str, Any]  # those that are built into the hooks, with the checksum of their code as "build"
    epilog_dir: str
    prolog_dir: str
    sizes: Dict[str, int]  # of the hooks, by path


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
