"""The way in for the node's command, hpcops-reaper. docs/command.md describes it.

A cleanup runs every few minutes, and seldom finds anything. So it looks first, and loads the rest only if it must.
"""

import os
from typing import Any, Mapping, Sequence


def main(config: Mapping[str, Any], argv: Sequence[str]) -> int:
    if os.geteuid() == 0 and list(argv) in (["cleanup"], ["cleanup", "--detach"]):
        from . import glance

        if "--detach" in argv:
            return glance.in_the_background(config)
        if glance.finds_nothing(config):
            print(f"{os.uname().nodename}: {glance.NOTHING}")
            return 0
    from .command_line import run

    return run(config, argv)
