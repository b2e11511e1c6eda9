"""Packs the core into one file that needs only the standard library: to install, or to send through ClusterShell."""

from __future__ import annotations

import base64
import functools
import re
import zlib
from collections.abc import Iterator, Mapping
from importlib.util import resolve_name
from pathlib import Path
from typing import NamedTuple

from ..module_utils._paths import OWN
from ..module_utils._site_files import CODE, MARK

PACKAGE = "hpcops_reaper"
_CORE = Path(__file__).parent.parent / "module_utils"
# Parsing the core would take a tenth of a second for each step. A test shows that these find what the parser does.
_RELATIVE_IMPORT = re.compile(r"\n( *)from (\.[\w.]*) import (\([^)]*\)|[^#\n]*)")
_DOCSTRING = re.compile(r'(\A|:\n +)(""".*?""")', re.DOTALL)

# A module is compiled only when it is imported, so a clean node pays for little more than the scan.
_IMPORTER = """
import sys


class Bundle:
    def find_spec(self, name, path=None, target=None):
        if name in SOURCES:
            return type(sys.__spec__)(name, self, is_package=any(each.startswith(name + ".") for each in SOURCES))

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        exec(compile(SOURCES[module.__name__], module.__name__, "exec"), vars(module))


sys.meta_path.insert(0, Bundle())
"""


# Starts the loader at the top of an installed file, whose TEXT has been read from PATH and checked.
START = 'exec(TEXT[: TEXT.index(b"\\nSOURCES = {}\\n")], {"TEXT": TEXT, "PATH": PATH})'


class Code(NamedTuple):
    """A file that ``setup`` installs. Its name holds its checksum."""

    package: str
    text: str

    @property
    def name(self) -> str:
        return f"{self.package}-{zlib.crc32(self.text.encode()):08x}.py"

    @property
    def path(self) -> str:
        return f"{OWN}/{self.name}"


@functools.cache
def installed_core() -> Code:
    """The one copy on a node, which its hooks, its command and ClusterShell's calls all use."""
    return _code(PACKAGE, core("_hooks.hook", "_hooks.shortcut", "_command.main", "_entry.remote"))


@functools.cache
def installed_library(package: str) -> Code:
    return _code(package, library(package))


def _code(package: str, sources: Mapping[str, str]) -> Code:
    loader = (_CORE / "_loader.py").read_text(encoding="utf-8")
    start = f"sys.meta_path.insert(0, Loader(TEXT, PATH, {package!r}))"
    return Code(
        package,
        f"# {MARK}. A program runs it only while it is unchanged.\n{CODE}{loader}\n\n{start}\n\n{_literals(sources)}",
    )


def core(*entries: str, late_imports: bool = True, docstrings: bool = True) -> dict[str, str]:
    """Return the source of modules of the core, such as ``_entry.remote``, and of all that they import, by name.

    Without ``late_imports``, those inside functions are left out.
    """
    sources: dict[str, str] = {}
    wanted, seen = [f"{PACKAGE}.{entry}" for entry in entries], set()
    for name in wanted:  # grows while it is walked
        if name in seen:
            continue
        seen.add(name)
        path = _CORE.joinpath(*name.split(".")[1:])
        if path.is_dir():
            sources[name] = ""
        elif path.with_suffix(".py").is_file():
            source = path.with_suffix(".py").read_text(encoding="utf-8")
            sources[name] = source if docstrings else _DOCSTRING.sub(_blank, source)
            wanted += _imports(name, source, late_imports)
        if "." in name:
            wanted.append(name.rpartition(".")[0])
    return sources


def _blank(docstring: re.Match[str]) -> str:
    """The other lines keep their numbers, for tracebacks."""
    return f'{docstring[1]}""' + "\n" * docstring[2].count("\n")


def _imports(module: str, source: str, late_imports: bool) -> Iterator[str]:
    """Yield what a module imports relatively. A name that is no module stands for its module."""
    for indent, origin, names in _RELATIVE_IMPORT.findall(source):
        if late_imports or not indent:
            base = resolve_name(origin, module.rpartition(".")[0])
            yield from (f"{base}.{each.split()[0]}" for each in names.strip("()").split(",") if each.strip())


def library(package: str) -> dict[str, str]:
    """The same for a flat, pure-Python package that the controller has."""
    directory = Path(__import__(package).__file__ or "").parent
    return {
        package if path.stem == "__init__" else f"{package}.{path.stem}": path.read_text(encoding="utf-8")
        for path in sorted(directory.glob("*.py"))
    }


@functools.cache
def packed_library(package: str) -> str:
    """Return a program that makes the package importable, compressed and in base64."""
    return base64.b64encode(zlib.compress(program(library(package), "").encode())).decode()


def program(sources: Mapping[str, str], main: str) -> str:
    return "\n".join([_literals(sources), _IMPORTER, main, ""])


def _literals(sources: Mapping[str, str]) -> str:
    """The sources stay readable, line for line, for the admin who wants to know what runs as root."""
    parts = ["SOURCES = {}\n"]
    for name, source in sorted(sources.items()):
        literal = repr(source) if "'''" in source else f"r'''{source}\n'''"
        parts.append(f"SOURCES[{name!r}] = {literal}\n")
    return "\n".join(parts)
