"""Writes this version's part of the changelog afresh from its fragments. Run it with ``make changelog``."""

import subprocess

import yaml

from tools.releases import ROOT, VERSION, releases

CHANGES = ROOT / "changelogs/changelog.yaml"

if __name__ == "__main__":
    if VERSION in {release.version for release in releases()}:
        raise SystemExit(f"{VERSION} has been released. Raise the version in galaxy.yml first.")
    changes = yaml.safe_load(CHANGES.read_text())
    changes["releases"].pop(VERSION, None)  # antsibull-changelog would not read a fragment that it has seen
    CHANGES.write_text(yaml.safe_dump(changes))
    raise SystemExit(subprocess.call(["antsibull-changelog", "release", "--reload-plugins"], cwd=ROOT))
