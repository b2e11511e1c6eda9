"""The checks of ``ansible-test sanity`` that work offline.

ansible-test downloads pip for each check that needs a package, so those are called directly, as it would call them.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import ansible_test
import pytest

from tests.lab.kit import NEWEST
from tools.releases import VERSION

SANITY = Path(ansible_test.__file__).parent / "_util/controller/sanity"
WITHOUT_PACKAGES = (
    "action-plugin-docs",
    "compile",
    "empty-init",
    "ignores",
    "line-endings",
    "no-assert",
    "no-get-exception",
    "no-illegal-filenames",
    "no-smart-quotes",
    "replace-urlopen",
    "shebang",
    "symlinks",
    "use-argspec-type-path",
    "use-compat-six",
)


@pytest.fixture(scope="module")
def run(kit, tmp_path_factory):
    """Run a check in a copy of the installed collection, and return what it printed."""
    collections = tmp_path_factory.mktemp("sanity") / "collections"
    shutil.copytree(kit.collections, collections, ignore=shutil.ignore_patterns("__pycache__"))
    env = {
        **os.environ,
        "ANSIBLE_COLLECTIONS_PATH": str(collections),
        # ansible-test keeps virtualenvs there, and would reuse one whose Python went with another checkout.
        "HOME": str(collections.parent),
        "PATH": f"{NEWEST}/bin:{os.environ['PATH']}",
        "PYTHONWARNINGS": "ignore",
        "PYTHONDONTWRITEBYTECODE": "1",
    }

    def check(*argv, files="", stdin=""):
        root = collections / "ansible_collections/hpcops/reaper"
        paths = [str(path.relative_to(root)) for path in sorted(root.glob(files))] if files else []
        result = subprocess.run([*argv, *paths], cwd=root, env=env, input=stdin, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return check


def test_checks_that_need_no_package(run):
    python = "{}.{}".format(*sys.version_info)
    output = run("ansible-test", "sanity", "--python", python, *(f"--test={name}" for name in WITHOUT_PACKAGES))
    assert output.count("Running sanity test") == len(WITHOUT_PACKAGES)


@pytest.mark.parametrize("kind", ["module", "inventory"])
def test_validate_modules(run, kind):
    options = ["--format=json", "--arg-spec", f"--plugin-type={kind}"]
    options += ["--collection", "ansible_collections/hpcops/reaper", "--collection-version", VERSION]
    files = f"plugins/{'modules' if kind == 'module' else kind}/*.py"
    reports = json.loads(run(sys.executable, SANITY / "validate-modules/validate.py", *options, files=files))
    assert [problem for report in reports.values() for problem in report["errors"]] == []


def test_pep8(run):
    ignored = [line.partition("#")[0].strip() for line in (SANITY / "pep8/current-ignore.txt").read_text().splitlines()]
    options = ["--max-line-length=160", "--config=/dev/null", f"--ignore={','.join(filter(None, ignored))}"]
    assert run(sys.executable, "-m", "pycodestyle", *options, files="**/*.py") == ""


def test_runtime_metadata(run):
    assert run(sys.executable, SANITY / "code-smell/runtime-metadata.py", stdin="meta/runtime.yml\n") == ""


def test_yamllint(run):
    assert json.loads(run(sys.executable, SANITY / "yamllint/yamllinter.py", files="plugins/*/*.*"))["messages"] == []
