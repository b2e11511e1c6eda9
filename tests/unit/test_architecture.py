"""The rules of docs/development.md that a reader cannot see in any one file."""

import ast
import re

from plugins.plugin_utils import _bundle
from tools.reference import ROOT

PURE = {"re", "typing", "zlib", "itertools", "functools", "jmespath"}
ANSIBLES_INTERNALS = re.compile(
    r"\b(wrap_var|AnsibleFilterError|CLIARGS|constants\.|self\._task|self\._templar|self\._connection|\._result\b)"
    r"|\"skipped\": True"
)


def test_judging_imports_no_module_that_does_io():
    files = sorted((ROOT / "plugins/module_utils/_judge").glob("*.py"))
    sources = {name: source for file in files for name, source in _bundle.core(f"_judge.{file.stem}").items()}
    nodes = [node for source in sources.values() for node in ast.walk(ast.parse(source))]
    imported = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    imported |= {node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    assert "hpcops_reaper._judge.verdicts" in sources
    assert {name.partition(".")[0] for name in imported} <= PURE
    assert not {node.id for node in nodes if isinstance(node, ast.Name)} & {"open", "print", "__import__"}


def test_one_file_leans_on_ansibles_internals():
    files = [*(ROOT / "plugins").rglob("*.py"), *(ROOT / "playbooks").rglob("*.py")]
    assert [file.name for file in files if ANSIBLES_INTERNALS.search(file.read_text())] == ["_ansible.py"]


def test_bundle_follows_imports_into_subfolders_and_functions():
    sources = _bundle.core("_hooks.hook")
    assert {"hpcops_reaper._kill", "hpcops_reaper._kill.signals", "hpcops_reaper._schedulers.drains"} <= set(sources)
    assert "hpcops_reaper._entry.module" not in sources


def test_bundle_for_a_summary_leaves_out_judging_and_killing():
    sources = _bundle.core("_entry.remote", late_imports=False)
    assert "hpcops_reaper._scan.summaries" in sources
    assert not {"hpcops_reaper._judge.vetoes", "hpcops_reaper._kill.killer"} & set(sources)


def test_module_that_scans_carries_no_code_that_signals():
    assert "hpcops_reaper._kill.signals" not in _bundle.core("_entry.trimming")
