"""Nodes may share a directory such as /etc/slurm, so a file that goes there holds no setting.

It is a launcher: a few lines, the same on every node, that run the node's own program.
"""

import os
import re
from typing import List

from ._errors import PROLOG_REFUSES
from ._paths import OWN
from ._site_files import IDLE, MARK, ReadOnly, SiteFiles

_LAUNCHER = """#!/bin/sh
# {mark}. Nodes may share this file; each has its own program and settings.
program={own}
[ -e "$program" ] || program="${{0%/*}}/{earlier}"
{run}
"""
_RUN_HOOK = """{command} "$@"
status=$?
[ $status = 0 ] || [ $status = {refusal} ] && exit $status
/usr/bin/logger -t hpcops.reaper -p daemon.err "{program} failed with status $status; run the playbook setup"
exit 0"""
_RUN_COMMAND = """[ -x "$program" ] && [ -s "$program" ] && exec "$program" "$@"
echo "$0: the playbook setup has not installed it on this node" >&2; exit 3"""
_NO_PROGRAM = f"# {MARK}. While this file is here and is not executable, its launcher runs nothing on this node.\n"


def run_hook(command: str, program: str, role: str) -> str:
    """Return lines for sh. A program that cannot start, as when its Python has gone, must cost no node and no job."""
    return _RUN_HOOK.format(command=command, program=program, refusal=PROLOG_REFUSES if role == "prolog" else 0)


def install(files: SiteFiles, path: str, program: str, mode: int) -> List[str]:
    """Return what the admin should know."""
    advice = place(files, path)
    files.install(_own(path), program, mode)
    return advice


def leave_to_others(files: SiteFiles, path: str, turn_off: bool) -> List[str]:
    """This node is done with a file that other nodes may use. With ``turn_off``, it runs nothing here any more."""
    if files.ours(path) in (None, IDLE):
        if turn_off:
            files.remove(_own(path))
        return []
    advice = place(files, path)
    if turn_off:
        files.install(_own(path), _NO_PROGRAM, 0o644)
    does = "does nothing here" if turn_off else "still runs the hook"
    return [*advice, f"{path} {does}. It stays, since nodes that this run does not change may share it"]


def remove_programs(files: SiteFiles, path: str) -> None:
    """For when no node is to use the file at this path any more."""
    try:
        files.remove(_earlier(path))
    except ReadOnly:
        files.install(_own(path), _NO_PROGRAM, 0o644)
    else:
        files.remove(_own(path))


def is_launcher(files: SiteFiles, path: str) -> bool:
    return files.ours(path) == _launcher(path)


def runs_something(files: SiteFiles, path: str) -> bool:
    if not is_launcher(files, path):
        return files.ours(path) not in (None, IDLE)
    return os.access(files.at(_own(path) if os.path.exists(files.at(_own(path))) else _earlier(path)), os.X_OK)


def place(files: SiteFiles, path: str) -> List[str]:
    """An earlier release put the program itself here. The nodes that setup has not reached yet go on running that."""
    advice, before, launcher = [], files.ours(path), _launcher(path)
    if before is not None and before != IDLE and not before.startswith("#!/bin/sh"):
        files.install(_earlier(path), before, os.stat(files.at(path)).st_mode & 0o777 | 0o700)
        del files.installed[_earlier(path)]  # it is none of this node's hooks
        advice.append(f"{_earlier(path)} serves nodes that share it and are not upgraded; delete it once all are")
    if before == launcher and os.access(files.at(path), os.X_OK):
        files.installed[path] = launcher  # with any mode: an admin may have copied it to a read-only share
    else:
        files.install(path, launcher, 0o755)
    return advice


def _launcher(path: str) -> str:
    role, run = path.rpartition("-")[2], _RUN_COMMAND
    if role in ("epilog", "prolog"):
        run = '[ -x "$program" ] || exit 0\n' + run_hook('"$program"', "$program", role)
    return _LAUNCHER.format(mark=MARK, own=_own(path), earlier=os.path.basename(_earlier(path)), run=run)


def _own(path: str) -> str:
    return os.path.join(OWN, re.sub("^[0-9]+-", "", os.path.basename(path)))


def _earlier(path: str) -> str:
    """Globs and run-parts pass over a hidden file."""
    return os.path.join(os.path.dirname(path), f".{os.path.basename(path)}.earlier")
