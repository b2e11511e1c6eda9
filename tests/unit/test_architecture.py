"""The rules of docs/development.md that a reader cannot see in any one file."""

import ast
import re

from plugins.plugin_utils import _bundle
from tools.reference import ROOT

CORE = ROOT / "plugins/module_utils"
# Top down. A package imports only from those after it, or in its own group. The files beside them are plumbing.
LAYERS = [
    ("_command",),
    ("_entry",),
    ("_hooks",),
    ("_kill", "_residue"),
    ("_assess",),
    ("_history",),
    ("_scan",),
    ("_schedulers",),
    ("_judge",),
]
PURE = {"abc", "re", "typing", "zlib", "itertools", "functools", "jmespath"}
ANSIBLES_INTERNALS = re.compile(
    r"\b(wrap_var|AnsibleFilterError|CLIARGS|constants\.|self\._task|self\._templar|self\._connection|\._result\b)"
    r"|\"skipped\": True"
)


def imports(file):
    """Return the modules of the core that a file imports from, each as the parts of its name."""
    package = file.relative_to(CORE).parts[:-1]
    found = [node for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.ImportFrom) and node.level]
    assert all(node.level <= len(package) + 1 for node in found), f"{file} imports from outside the core"
    return [
        (*package[: len(package) + 1 - node.level], *filter(None, (node.module or "").split(".")), alias.name)
        for node in found
        for alias in node.names
    ]


def test_imports_point_down_the_layers():
    depths = {name: depth for depth, names in enumerate(LAYERS) for name in names}
    assert set(depths) == {each.name for each in CORE.iterdir() if each.is_dir() and each.name != "__pycache__"}
    upward = [
        f"{file.relative_to(CORE)} imports {'.'.join(target)}"
        for file in CORE.rglob("*.py")
        for target in imports(file)
        if depths.get(target[0], len(LAYERS)) < depths.get(file.relative_to(CORE).parts[0], len(LAYERS))
    ]
    assert upward == []


def test_judge_has_one_calling_package_and_facts_are_made_in_one_file():
    def callers(*names):
        pattern = re.compile(rf"(?<![\w.])(?<!class )(?<!def )({'|'.join(names)})\(")
        files = [file for file in (ROOT / "plugins").rglob("*.py") if "_judge" not in file.parts]
        return [file for file in files if pattern.search(file.read_text())]

    assert {file.parent.name for file in callers("Judgement", "decide")} == {"_assess"}
    assert [file.name for file in callers("Judgement")] == ["assessor.py"]
    assert [file.name for file in callers("Facts")] == ["node_facts.py"]


def test_judging_imports_no_module_that_does_io():
    files = sorted((CORE / "_judge").rglob("*.py"))
    names = [".".join(file.relative_to(CORE).with_suffix("").parts) for file in files]
    sources = {name: source for each in names for name, source in _bundle.core(each).items()}
    nodes = [node for source in sources.values() for node in ast.walk(ast.parse(source))]
    imported = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    imported |= {node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    assert "hpcops_reaper._judge.verdicts" in sources
    assert {name.partition(".")[0] for name in imported} <= PURE
    assert not {node.id for node in nodes if isinstance(node, ast.Name)} & {"open", "print", "__import__"}


def test_one_folder_leans_on_ansibles_internals():
    files = [*(ROOT / "plugins").rglob("*.py"), *(ROOT / "playbooks").rglob("*.py")]
    assert {file.parent.name for file in files if ANSIBLES_INTERNALS.search(file.read_text())} == {"_ansible"}


def test_bundle_follows_imports_into_subfolders_and_functions():
    sources = _bundle.core("_hooks.hook")
    assert {"hpcops_reaper._kill", "hpcops_reaper._kill.signals", "hpcops_reaper._schedulers.drains"} <= set(sources)
    assert "hpcops_reaper._entry.module" not in sources


def test_bundle_for_a_summary_leaves_out_judging_and_killing():
    sources = _bundle.core("_entry.remote", late_imports=False)
    assert "hpcops_reaper._scan.summaries" in sources
    assert not {"hpcops_reaper._judge.rules.table", "hpcops_reaper._kill.killer"} & set(sources)


def test_module_that_scans_carries_no_code_that_signals():
    assert "hpcops_reaper._kill.signals" not in _bundle.core("_entry.trimming")


def test_core_reads_no_annotations_since_nodes_compile_it_without_them():
    assert [path.name for path in CORE.rglob("*.py") if "__annotations__" in path.read_text()] == []
