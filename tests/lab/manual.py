"""The code blocks of the README and the quick start, for tests that follow them as a reader would."""

import re
import shutil
import subprocess
from typing import NamedTuple

from .hosts import PATH
from .kit import CHECKOUT, NEWEST

# A shell in which the virtualenv is active. Ansible has its defaults.
VIRTUALENV = {"PATH": f"{NEWEST}/bin:{PATH}", "PIP_NO_INDEX": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}


class Block(NamedTuple):
    language: str
    text: str

    @property
    def file(self):
        """A file's block starts with its name."""
        return re.match(r"# (\S+)\n", self.text)[1] if self.language in ("yaml", "ini") else None


def blocks(page):
    return [Block(*each) for each in re.findall(r"^```(\w*)\n(.*?)^```", (CHECKOUT / page).read_text(), re.M | re.S)]


def block_with(page, text):
    (block,) = [each.text for each in blocks(page) if text in each.text]
    return block


def write_site(host, directory, user="root"):
    """Write the quick start's files, and make its example of a scheduler's host a name of this one."""
    for block in blocks("docs/quickstart.md"):
        if block.file:
            host.run(f"mkdir -p {directory}/group_vars; cat > {directory}/{block.file}", user, stdin=block.text)
    host.run(f"echo {host.address} login1.example.org >> /etc/hosts")


def clone(host, directory):
    copy_checkout(host.path(directory))


def copy_checkout(directory):
    files = subprocess.check_output(
        ["git", "ls-files", "-co", "--exclude-standard", ":!tests"], cwd=CHECKOUT, text=True
    )
    for name in files.splitlines():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, directory / name)
