"""The version, the upgrade from each release, the changelog and the docsite."""

import filecmp
import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.lab import manual
from tests.lab.kit import CHECKOUT, NEWEST
from tools.releases import VERSION, releases

CODE = ("meta/", "playbooks/", "plugins/", "roles/")
INSTALLED = "ansible_collections/hpcops/reaper"


def code_of(kit):
    files = json.loads((kit.collections / INSTALLED / "FILES.json").read_text())["files"]
    return [each["name"] for each in files if each["ftype"] == "file" and each["name"].startswith(CODE)]


def run(command, cwd, **variables):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("ANSIBLE_", "GIT_"))}
    env.update(PATH=f"{NEWEST}/bin:{env['PATH']}", **variables)
    result = subprocess.run(
        ["sh", "-ec", command], cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("release", releases(), ids=lambda release: release.commit)
def test_code_that_differs_from_a_releases_has_a_higher_version(kit, release):
    now = {name: (CHECKOUT / name).read_bytes() for name in code_of(kit)}
    is_the_same = now == {name: content for name, content in release.files.items() if name.startswith(CODE)}
    is_higher = [*map(int, VERSION.split("."))] > [*map(int, release.version.split("."))]
    assert is_the_same or is_higher, (
        f"{release.commit} was released as {release.version}, so ansible-galaxy would not upgrade it to this code. "
        "Raise the version in galaxy.yml, and follow 'Releases' in docs/development.md."
    )


def test_changelog_has_this_version_and_each_earlier_one_has_its_copy():
    newest, *earlier = re.findall(r"^v([0-9.]+)$", (CHECKOUT / "CHANGELOG.rst").read_text(), re.MULTILINE)
    assert newest == VERSION, "run make changelog"
    assert set(earlier) <= {each.version for each in releases()}, "run make released COMMIT=the-released-commit"


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    directory = tmp_path_factory.mktemp("clone")
    manual.copy_checkout(directory)
    run("git init -q; git add .; git -c user.name=a -c user.email=a@example.org commit -qm all", directory)
    return directory


@pytest.mark.parametrize("source", ["clone", "tarball", "git URL"])
def test_readmes_install_upgrades_each_release(kit, clone, source, tmp_path):
    (command,) = re.findall(r"^ansible-galaxy collection install \.", (CHECKOUT / "README.md").read_text(), re.M)
    place = {"clone": ".", "tarball": kit.tarball, "git URL": f"git+file://{clone}"}[source]
    for release in releases():
        home = tmp_path / release.commit
        shutil.copytree(kit.of(release).collections, home / ".ansible/collections")

        run(f"{command[:-1]}{place}", clone, HOME=str(home))

        installed = home / ".ansible/collections" / INSTALLED
        assert json.loads((installed / "MANIFEST.json").read_text())["collection_info"]["version"] == VERSION
        assert filecmp.cmpfiles(CHECKOUT, installed, code_of(kit), shallow=False)[1:] == ([], [])
        assert [name for name in release.files if (installed / name).exists() > (CHECKOUT / name).exists()] == []


def test_docsite_has_no_warning_and_so_no_broken_link(tmp_path):
    """This does all that ``make docsite`` does, but for writing the HTML."""
    run(f"{sys.executable} -m tools.docsite --builder dummy {tmp_path}", CHECKOUT)
    assert "hpcops.reaper.docsite.verdicts.the-proofs" in (tmp_path / "rst/docsite/verdicts.rst").read_text()
