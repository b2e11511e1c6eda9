"""Finds out whether logind's RemoveIPC would take a live job's shared memory when its owner logs out."""

import glob
import os
import re

_PLACES = ("/usr/lib/systemd", "/usr/local/lib/systemd", "/run/systemd", "/etc/systemd")  # weakest first
_PAM_FILES = ("sshd", "common-session", "password-auth")


def removes_ipc(root: str = "") -> bool:
    if not os.path.isdir(f"{root}/run/systemd/seats"):
        return False
    if not any(re.search(r"(?m)^[^#\n]*pam_systemd\.so", _read(f"{root}/etc/pam.d/{each}")) for each in _PAM_FILES):
        return False
    main = next(filter(None, (_read(f"{root}{place}/logind.conf") for place in reversed(_PLACES))), "")
    paths = {os.path.basename(p): p for place in _PLACES for p in glob.glob(f"{root}{place}/logind.conf.d/*.conf")}
    text = "\n".join([main, *(_read(paths[name]) for name in sorted(paths))])
    # A distribution's file shows, in a comment, the default that logind was built with.
    values = re.findall(r"(?m)^\s*RemoveIPC\s*=\s*(\w+)", text) or re.findall(r"(?m)^#RemoveIPC=(\w+)", main)
    return not values or values[-1].lower() in ("yes", "y", "true", "t", "on", "1")


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""
