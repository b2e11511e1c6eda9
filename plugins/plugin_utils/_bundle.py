"""Packs the core into one Python program that needs only the standard library: for hooks, and for ClusterShell."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

PACKAGE = "hpcops_reaper"
_CORE = Path(__file__).parent.parent / "module_utils"
_IMPORT = re.compile(r"^ *from \.(?:(_\w+) import| import (.+))", re.MULTILINE)

# A module is compiled only when it is imported, so a clean node pays for little more than the scan.
_IMPORTER = """
import sys


class Bundle:
    def find_spec(self, name, path=None, target=None):
        if name in SOURCES:
            return type(sys.__spec__)(name, self, is_package="." not in name)

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        exec(compile(SOURCES[module.__name__], module.__name__, "exec"), vars(module))


sys.meta_path.insert(0, Bundle())
"""


def core(entry: str) -> dict[str, str]:
    """Return the source of a module of the core and of all that it imports, by module name."""
    sources = {PACKAGE: ""}
    wanted = [entry]
    for name in wanted:  # grows while it is walked
        source = sources[f"{PACKAGE}.{name}"] = (_CORE / f"{name}.py").read_text(encoding="utf-8")
        for single, several in _IMPORT.findall(source):
            wanted += [each for each in re.findall(r"_\w+", single or several) if each not in wanted]
    return sources


def library(package: str) -> dict[str, str]:
    """The same for a flat, pure-Python package that the controller has."""
    directory = Path(__import__(package).__file__ or "").parent
    return {
        package if path.stem == "__init__" else f"{package}.{path.stem}": path.read_text(encoding="utf-8")
        for path in sorted(directory.glob("*.py"))
    }


def program(sources: Mapping[str, str], main: str) -> str:
    """The sources stay readable, line for line, for the admin who wants to know what runs as root."""
    parts = ["SOURCES = {}\n"]
    for name, source in sorted(sources.items()):
        literal = repr(source) if "'''" in source else f"r'''{source}\n'''"
        parts.append(f"SOURCES[{name!r}] = {literal}\n")
    return "\n".join([*parts, _IMPORTER, main, ""])
