"""Where Slurm's hooks go, and what slurm.conf needs for them."""

import fnmatch
import glob
import os
import re
from typing import List, Mapping

from .. import _launchers
from .._site_files import ReadOnly, SiteFiles
from .base import HookOptions
from .slurm_presence import EPILOG_DIR

_NO_TIMEOUT = 65534
_IF_READ_ONLY = "run setup first on a node that can write there, or set reaper_epilog_dir to a local directory"
_SHARE_OF_TIMEOUT = 0.75  # the rest is for Python's start, and for a script of the site's that calls ours
_FLAGS = (
    ("PrologFlags", "Alloc", "the prolog runs on all of a job's nodes when it starts"),
    ("SchedulerParameters", "nohold_on_prolog_fail", "a refused job is not held"),
)
_STAY_ON = ("SuspendExcStates", "DRAIN", "a drained node stays on until a sweep has checked it")

Config = Mapping[str, str]


def manage(config: Config, files: SiteFiles, options: HookOptions) -> List[str]:
    epilog_dir = options.epilog_dir or EPILOG_DIR
    prolog_dir = options.prolog_dir or os.path.join(os.path.dirname(epilog_dir.rstrip("/")), "prolog.d")
    advice = []
    for key, directory in (("Epilog", epilog_dir), ("Prolog", prolog_dir)):
        path = os.path.join(directory, f"50-reaper-{key.lower()}")
        if options.present:
            advice += _install(config, files, options, key, path)
        elif options.for_all:
            advice += _remove(config, files, key, path)
        else:
            advice += _launchers.leave_to_others(files, path, turn_off=True)
    if not options.present:
        return advice
    saves_power = _values(config, "SuspendProgram") and "SuspendExcStates" in config  # that key is from 23.02
    flags = [*_FLAGS, _STAY_ON] if saves_power else _FLAGS
    for key, flag, purpose in flags:
        # A repeated key replaces the earlier one, so the line must hold the site's own values too.
        values = [each for value in _values(config, key) for each in value.split(",")]
        if flag.lower() not in map(str.lower, values):
            verb = f"replace the {key} line of" if values else "add to"
            advice.append(f"{verb} slurm.conf, so that {purpose}: {key}={','.join([*values, flag])}")
    if not (_values(config, "Epilog") and _values(config, "Prolog")):
        advice.append("add those lines only once setup has run on every node: Slurm drains a node that lacks a hook")
    return advice


def _install(config: Config, files: SiteFiles, options: HookOptions, key: str, path: str) -> List[str]:
    advice, budget, patterns = [], options.budget, _values(config, key)
    for name in (f"{key}Timeout", "PrologEpilogTimeout"):  # Slurm drains a node whose hook reaches it
        limit = int((re.findall("[0-9]+", config.get(name, "")) or [0])[0])
        if 0 < limit < _NO_TIMEOUT and limit * _SHARE_OF_TIMEOUT < budget:
            budget = limit * _SHARE_OF_TIMEOUT
            advice.append(f"slurm.conf has {name}={limit}, so the {key.lower()} gets {budget:g} s of its budget")
    try:
        advice += _launchers.install(files, path, options.program(key.lower(), budget), 0o700)
    except ReadOnly as error:
        raise ReadOnly(f"{error}; {_IF_READ_ONLY}") from error
    if not patterns:
        advice.append(f"add to slurm.conf, and run scontrol reconfigure: {key}={os.path.dirname(path)}/*")
    elif not any(_matches(path, each) or files.mentions(each, path) for each in patterns):
        advice.append(f"slurm.conf has {key}={patterns[0]}; make that run {path} too")
    return advice


def _remove(config: Config, files: SiteFiles, key: str, path: str) -> List[str]:
    """Any script of the site's may call ours, and Slurm may have listed it already. A failed call drains the node."""
    patterns = _values(config, key) or _in_own_file(config, files, key)
    _launchers.remove_programs(files, path)
    try:
        if not patterns:
            files.remove(path)
        if not patterns or not files.disable(path):
            return []
    except ReadOnly as error:
        if not _launchers.is_launcher(files, path):
            raise
        return [f"{error}. It now does nothing; delete it once nothing calls it"]
    if all(set(glob.glob(files.at(each))) == {files.at(path)} for each in patterns):
        return [f"remove {key}={patterns[0]} from slurm.conf, run scontrol reconfigure, and run this again"]
    return [f"{path} now does nothing. {key}={patterns[0]} may run it; delete it once nothing calls it"]


def _in_own_file(config: Config, files: SiteFiles, key: str) -> List[str]:
    """slurmd goes by the node's own slurm.conf, which may not yet be the same as the controller's."""
    try:
        with open(files.at(config.get("SLURM_CONF", "/etc/slurm/slurm.conf")), errors="replace") as file:
            return re.findall(rf"(?im)^\s*{key}\s*=\s*([^\s#]+)", file.read())
    except OSError:
        return []


def _values(config: Config, key: str) -> List[str]:
    """From 24.11 there may be several, shown as Epilog[0] and so on."""
    found = (value for name, value in config.items() if re.fullmatch(rf"{key}(\[\d+\])?", name))
    return [value for value in found if value not in ("", "(null)")]


def _matches(path: str, pattern: str) -> bool:
    parts, wanted = os.path.normpath(path).split("/"), os.path.normpath(pattern).split("/")
    return len(parts) == len(wanted) and all(map(fnmatch.fnmatchcase, parts, wanted))
