"""Packs the core into one Python program that needs only the standard library: for hooks, and for ClusterShell."""

from __future__ import annotations

import ast
import base64
import functools
import zlib
from collections.abc import Iterable, Iterator, Mapping
from importlib.util import resolve_name
from pathlib import Path

PACKAGE = "hpcops_reaper"
_CORE = Path(__file__).parent.parent / "module_utils"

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


def core(entry: str, late_imports: bool = True, docstrings: bool = True) -> dict[str, str]:
    """Return the source of a module of the core, such as ``_entry.remote``, and of all that it imports, by name.

    Without ``late_imports``, those inside functions are left out.
    """
    sources: dict[str, str] = {}
    wanted = [f"{PACKAGE}.{entry}"]
    for name in wanted:  # grows while it is walked
        path = _CORE.joinpath(*name.split(".")[1:])
        if name in sources:
            continue
        if path.is_dir():
            sources[name] = ""
        elif path.with_suffix(".py").is_file():
            sources[name] = path.with_suffix(".py").read_text(encoding="utf-8")
            tree = ast.parse(sources[name])
            wanted += _imports(name, _statements(tree) if late_imports else tree.body)
            if not docstrings:
                sources[name] = _without_docstrings(sources[name], tree)
        if "." in name:
            wanted.append(name.rpartition(".")[0])
    return sources


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Several times quicker than ``ast.walk``, which also visits every expression."""
    for field in ("body", "orelse", "handlers", "finalbody"):
        for each in getattr(node, field, ()):
            yield each
            yield from _statements(each)


def _without_docstrings(source: str, tree: ast.Module) -> str:
    """The other lines keep their numbers, for tracebacks."""
    lines = source.split("\n")
    for node in _statements(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str):
            first, last = node.lineno - 1, node.end_lineno or node.lineno
            lines[first:last] = [lines[first][: node.col_offset] + '""', *[""] * (last - first - 1)]
    return "\n".join(lines)


def _imports(module: str, statements: Iterable[ast.AST]) -> Iterator[str]:
    """Yield what a module imports relatively. A name that is no module stands for its module."""
    for node in statements:
        if isinstance(node, ast.ImportFrom) and node.level:
            base = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            yield from (f"{base}.{alias.name}" for alias in node.names)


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
    """The sources stay readable, line for line, for the admin who wants to know what runs as root."""
    parts = ["SOURCES = {}\n"]
    for name, source in sorted(sources.items()):
        literal = repr(source) if "'''" in source else f"r'''{source}\n'''"
        parts.append(f"SOURCES[{name!r}] = {literal}\n")
    return "\n".join([*parts, _IMPORTER, main, ""])
