"""Keeps the docs in step with the code."""

import importlib
import re

import pytest

from plugins.module_utils._entry import module
from plugins.module_utils._judge.record import SAMPLE
from plugins.module_utils._judge.rules.table import TABLE
from plugins.plugin_utils._settings import table
from tools import reference

PAGES = [reference.ROOT / "README.md", *sorted((reference.ROOT / "docs").glob("*.md"))]


def test_generated_files_are_up_to_date():
    assert [path for path, content in reference.files().items() if path.read_text() != content] == [], "run make docs"


@pytest.mark.parametrize(
    "name",
    [
        "job_process_info",
        "job_process_kill",
        "job_residue_info",
        "job_residue_remove",
        "job_info",
        "node_info",
        "node_state",
        "node_hooks",
        "node_check",
        "node_reboot",
        "history_info",
        "history_update",
    ],
)
def test_modules_documentation_matches_its_options(name, monkeypatch):
    specs = []
    monkeypatch.setattr(module, "serve", lambda spec, run: specs.append(spec))
    importlib.import_module(f"plugins.modules.{name}").main()
    documented = reference.documentation(reference.ROOT / f"plugins/modules/{name}.py")["options"]

    def comparable(options):
        plain = {
            key: {k: v for k, v in option.items() if k not in ("description", "no_log", "version_added")}
            for key, option in options.items()
        }
        for option in plain.values():
            option["options"] = comparable(option.pop("suboptions", option.get("options", {})))
        return plain

    assert comparable(documented) == comparable(specs[0])


def test_process_record_is_documented():
    section = (
        (reference.ROOT / "docs/verdicts.md").read_text().partition("## The process record")[2].partition("\n## ")[0]
    )
    assert set(SAMPLE) <= set(re.findall(r"`(\w+)`", section))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_names_only_real_variables_and_files(page):
    text = page.read_text()
    metrics = ("last_run_", "nodes", "node_", "processes", "won_back_", "still_held_", "stuck_jobs", "report_version")
    metrics += (
        "events_total",
        "remaining_processes",
        "history_ok",
        "notices_unsent",
        "containers",
        "user_units",
        "residue_items",
        "residue_bytes",
        "residue_removed",
    )
    names = {name for name in re.findall(r"(?<!\w)reaper_([a-z_]+)", text) if not name.startswith(metrics)}
    assert names <= {*table.ABOUT, *table.OTHER_VARIABLES}
    assert [link for link in re.findall(r"\]\((?!http)([^)#]+)", text) if not (page.parent / link).exists()] == []


@pytest.mark.parametrize(("heading", "are_proofs"), [("The proofs", True), ("The vetoes", False)])
def test_tables_of_proofs_and_vetoes_have_the_rules_names_and_verdicts(heading, are_proofs):
    section = (reference.ROOT / "docs/verdicts.md").read_text().partition(f"## {heading}")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| ([a-z ]+) \| ([a-z, ]+) \|", section, re.MULTILINE)
    documented = {(name, verdict) for name, verdicts in rows for verdict in verdicts.split(", ")}
    assert documented == {(rule.name, rule.verdict) for stage in TABLE for rule in stage if rule.is_proof == are_proofs}
