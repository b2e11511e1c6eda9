"""Puts the usual failures of a login into words that say what to do."""

from __future__ import annotations

import re

_REMEDIES = {
    r"sudo: (command )?not found": "sudo is not installed; log in as root or install it",
    r"Missing sudo password|sudo: a password is required": (
        "sudo wants a password; allow it without one, or use -K with reaper_fanout=ansible"
    ),
    r"denied by pam_slurm_adopt": "pam_slurm_adopt refused the login; log in as root, or exempt admins from it",
    r"reached over ssh:\s*$": "ssh failed and gave no reason; try it by hand, and see if pam_slurm_adopt refuses you",
}


def with_remedy(message: str) -> str:
    return next((remedy for sign, remedy in _REMEDIES.items() if re.search(sign, message)), message)
