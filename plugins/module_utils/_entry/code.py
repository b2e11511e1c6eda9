"""Installs the files of code that a node's programs share, and removes those that none of them names any more."""

import contextlib
import os
import re
import shutil
from typing import Iterable, Mapping

from .._loader import CACHE
from .._paths import OWN
from .._scan import memory
from .._site_files import SiteFiles

_NAME = r"[a-z_]+-[0-9a-f]{8}\.py"


def is_code(path: str) -> bool:
    return bool(re.fullmatch(f"{OWN}/{_NAME}", path))


def install(files: SiteFiles, code: Mapping[str, str]) -> None:
    """Each build has a name of its own, so a program of the earlier one works until it is replaced."""
    for name, text in code.items():
        files.install(os.path.join(OWN, os.path.basename(name)), text, 0o644)


def remove_unused(files: SiteFiles, other_programs: Iterable[str]) -> None:
    """``other_programs`` are those that may lie outside our own directory."""
    own = [os.path.join(OWN, name) for name in files.names_in(OWN)]
    programs = [path for path in {*own, *other_programs, *files.installed} if not is_code(path)]
    texts = "".join(map(files.will_hold, programs))
    unused = [path for path in own if is_code(path) and path not in files.installed and path not in texts]
    for path in unused:
        files.remove(path)
    if unused and not (files.check_mode or files.root) and memory.is_ours():
        with contextlib.suppress(OSError):  # a hook may be adding to it
            shutil.rmtree(CACHE)
