"""The Debian installations that hosts with a newer Slurm boot from. ``make roots`` builds them."""

import re
import sys

from .kit import CHECKOUT

MACHINES_VERSION = "22.05"  # hosts with this one boot from the machine's own files
SUITES = {"24.11": "trixie", "26.05": "sid"}
VERSIONS = (MACHINES_VERSION, *SUITES)
UNSTABLE = "NOT TESTED, since Debian unstable"


class Unavailable(Exception):
    """This machine cannot give a lab that version of Slurm."""


def root_with(version, name=None):
    """Return the directory that holds this version of Slurm, or None for the machine's own.

    ``name`` picks an installation of the same suite that has other packages.
    """
    if version == MACHINES_VERSION:
        return None
    suite = SUITES[version]
    root = CHECKOUT / ".dev/roots" / (name or suite)
    if sys.base_prefix == "/usr":
        raise Unavailable(f"Slurm {version} needs a Python outside /usr, such as pyenv's: its hosts have another /usr")
    subject = f"Slurm {version} is {UNSTABLE}" if suite == "sid" else f"Debian {suite} in {root}"
    if not root.exists():
        raise Unavailable(f"{subject} is not installed: run make roots, and see {root}.log")
    packages = (root / "var/lib/dpkg/status").read_text()
    found = re.search(r"^Package: slurmd\n(?:.+\n)*?Version: (\d+\.\d+)", packages, re.MULTILINE)[1]
    if found != version:
        raise Unavailable(f"{subject} now has Slurm {found}: update SUITES in {__file__}")
    return root.resolve()
