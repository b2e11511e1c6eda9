import os
import shutil
import subprocess
import sys

import pytest

from tests.lab.kit import CHECKOUT, NEWEST, find_python


def run(*argv, cwd):
    env = {**os.environ, "PATH": f"{NEWEST}/bin:{os.environ['PATH']}"}
    result = subprocess.run(argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def test_galaxy_importer_accepts_the_tarball(kit, tmp_path):
    # make lint has run ansible-lint already, and without the network that the importer's run of it wants.
    (tmp_path / "importer.cfg").write_text("[galaxy-importer]\nRUN_ANSIBLE_LINT = False\n")
    output = run(
        "env",
        "GALAXY_IMPORTER_CONFIG=importer.cfg",
        sys.executable,
        "-m",
        "galaxy_importer.main",
        kit.tarball,
        cwd=tmp_path,
    )
    assert "Importer processing completed successfully" in output
    assert "ERROR" not in output


def test_ansible_builder_accepts_the_example_and_finds_the_requirements(kit, tmp_path):
    shutil.copy(CHECKOUT / "examples/execution-environment/execution-environment.yml", tmp_path)
    shutil.copy(kit.tarball, tmp_path)

    run("ansible-builder", "create", "--output-filename=Containerfile", cwd=tmp_path)

    assert (tmp_path / "context/_build/reaper" / kit.tarball.name).exists()
    assert "COPY _build /build" in (tmp_path / "context/Containerfile").read_text()
    assert f"/build/reaper/{kit.tarball.name}" in (tmp_path / "context/_build/requirements.yml").read_text()
    assert "jmespath" in run("ansible-builder", "introspect", kit.collections, cwd=tmp_path)


def test_awx_project_installs_its_own_collection(tmp_path):
    run(
        "ansible-galaxy",
        "collection",
        "install",
        "--offline",
        "--force",
        "-r",
        "collections/requirements.yml",
        "-p",
        tmp_path,
        cwd=CHECKOUT,
    )
    assert (tmp_path / "ansible_collections/hpcops/reaper/playbooks/cleanup.yml").exists()


def test_all_code_for_nodes_imports_on_python_36():
    python = find_python("3.6") or pytest.skip("this machine has no Python 3.6")
    paths = [path.relative_to(CHECKOUT) for path in (CHECKOUT / "plugins/module_utils").rglob("*.py")]
    names = [".".join(path.with_suffix("").parts) for path in paths if path.name != "module.py"]  # it imports Ansible
    assert "plugins.module_utils._kill.killer" in names
    assert run(python, "-B", "-c", f"import {', '.join(names)}; print('ok')", cwd=CHECKOUT) == "ok\n"
