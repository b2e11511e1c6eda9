"""Builds the docsite with antsibull-docs and Sphinx. Any warning fails it.

The guides are README.md and docs/*.md. pandoc turns them into RST in a copy of the collection, and the README's table
of pages gives their groups and their order.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import pypandoc
import yaml

from tools.releases import ROOT

LABEL = "ansible_collections.hpcops.reaper.docsite"
PARTS = ("changelogs", "docs", "meta", "plugins", "roles")


def groups() -> dict[str, list[str]]:
    """Return the names of the pages in each row of the README's last table."""
    rows = re.findall(r"^\| (\w[\w ]*) \| (\[.*)", (ROOT / "README.md").read_text().partition("## Manual")[2], re.M)
    return {group: re.findall(r"\(docs/(\w+)\.md\)", links) for group, links in rows}


def build(directory: Path, builder: str) -> None:
    collection, rst = directory / "ansible_collections/hpcops/reaper", directory / "rst"
    for each in (collection, rst):
        shutil.rmtree(each, ignore_errors=True)
    for part in PARTS:
        shutil.copytree(ROOT / part, collection / part)
    shutil.copy(ROOT / "galaxy.yml", collection)
    rst.mkdir(0o755)

    guides = collection / "docs/docsite/rst"
    guides.mkdir()
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        (guides / f"{page.stem.lower()}.rst").write_text(_as_rst(page, rst))
    sections = [{"title": title, "toctree": pages} for title, pages in {"Overview": ["readme"], **groups()}.items()]
    (guides.parent / "extra-docs.yml").write_text(yaml.safe_dump({"sections": sections}))
    (guides.parent / "config.yml").write_text(yaml.safe_dump({"changelog": {"write_changelog": True}}))

    env = {**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(directory)}
    options = ["--use-current", "--squash-hierarchy", "--fail-on-error", "--dest-dir", str(rst)]
    for argv in (
        ["antsibull-docs", "collection", *options, "hpcops.reaper"],
        ["sphinx-build", "-qEW", "-b", builder, "-c", str(guides.parent), str(rst), str(directory / builder)],
    ):
        if subprocess.call(argv, env=env, stdin=subprocess.DEVNULL):
            raise SystemExit(f"{argv[0]} failed")


def _as_rst(page: Path, rst: Path) -> str:
    def rewrite(element: dict[str, Any]) -> dict[str, Any]:
        if element.get("t") == "Header":
            attributes = element["c"][1]
            attributes[0] = _label(page, attributes[0])
        if element.get("t") == "Link" and "://" not in element["c"][2][0]:
            _, words, (target, _) = element["c"]
            return {"t": "RawInline", "c": ["rst", _reference(page, _plain(words), target, rst)]}
        return element

    tree = json.loads(pypandoc.convert_file(page, "json", "gfm", verify_format=False), object_hook=rewrite)
    options = ["--wrap=none", "--list-tables"]
    text = pypandoc.convert_text(json.dumps(tree), "rst", "json", options, verify_format=False)
    return f".. _{_label(page, '')}:\n\n{text}"


def _reference(page: Path, words: str, target: str, rst: Path) -> str:
    name, _, anchor = target.partition("#")
    path = (page.parent / name).resolve() if name else page
    if path == ROOT / "CHANGELOG.rst":
        return f":doc:`{words} </changelog>`"
    if path.suffix == ".md":
        return f":ref:`{words} <{_label(path, anchor)}>`"
    if path.is_dir():
        return f"{words} (``{path.relative_to(ROOT)}``)"
    return f":download:`{words} </{os.path.relpath(path, rst)}>`"


def _label(page: Path, anchor: str) -> str:
    return f"{LABEL}.{page.stem.lower()}.{anchor}".rstrip(".")


def _plain(words: list[dict[str, Any]]) -> str:
    """RST has no markup inside a link."""
    return "".join(each["c"][1] if each["t"] == "Code" else each.get("c", " ") for each in words)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--builder", default="html", help="Sphinx's builder; dummy only checks")
    arguments = parser.parse_args()
    build(arguments.directory.resolve(), arguments.builder)
