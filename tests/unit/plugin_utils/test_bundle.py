"""The bundle reads the core with patterns. Python's own parser must agree with them on every file."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

from plugins.plugin_utils import _bundle

CORE = Path(_bundle.__file__).parents[1] / "module_utils"
MODULES = sorted(".".join(path.relative_to(CORE).with_suffix("").parts) for path in CORE.rglob("*.py"))


def source_of(module):
    return (CORE / f"{module.replace('.', '/')}.py").read_text()


@pytest.mark.parametrize("late", [False, True])
def test_finds_the_imports_that_the_parser_finds(late):
    for module in MODULES:
        name, tree = f"{_bundle.PACKAGE}.{module}", ast.parse(source_of(module))
        expected = {
            resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0]) + f".{alias.name}"
            for node in (ast.walk(tree) if late else tree.body)
            if isinstance(node, ast.ImportFrom) and node.level
            for alias in node.names
        }
        assert set(_bundle._imports(name, source_of(module), late)) == expected, module


def test_takes_out_the_docstrings_and_changes_nothing_else():
    def outline(source, blank):
        tree = ast.parse(source)
        for node in ast.walk(tree):
            if blank and isinstance(node, ast.Expr) and isinstance(getattr(node.value, "value", None), str):
                node.value.value = ""
        return ast.dump(tree), [node.lineno for node in ast.walk(tree) if isinstance(node, ast.stmt)]

    sources = _bundle.core("_entry.remote", docstrings=False)
    packed = [module for module in MODULES if f"{_bundle.PACKAGE}.{module}" in sources]
    assert "_kill.killer" in packed
    for module in packed:
        assert outline(sources[f"{_bundle.PACKAGE}.{module}"], False) == outline(source_of(module), True), module
