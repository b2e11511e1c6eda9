"""Where each scheduler wants its hooks, and what an admin must still do to have them run."""

import fnmatch
import glob
import os
import re
from typing import Any, List, Mapping

from .._errors import ReaperError
from .._schedulers.commands import Commands
from .._schedulers.dialects import DIALECTS, mom_directory
from .._schedulers.slurm import Slurm
from .site_files import MARK, SiteFiles

Options = Mapping[str, Any]

_IDLE = (
    f"#!/bin/sh\n# {MARK}. It does nothing: Slurm drains a node on which the pattern in slurm.conf matches no file.\n"
)

# It runs inside pbs_mom's own Python, and leaves the work to the node's.
_OPENPBS_HOOK = """# {mark}
import os
import subprocess

import pbs

event = pbs.event()
refused = False
try:
    directory = {directory!r} or os.path.join(pbs.pbs_conf.get("PBS_MOM_HOME") or pbs.pbs_conf["PBS_HOME"], "mom_priv")
    program = os.path.join(directory, "reaper-{role}")
    if os.path.exists(program):
        refused = subprocess.call([program, event.job.id], stdin=subprocess.DEVNULL) == 2
except Exception as error:
    pbs.logmsg(pbs.LOG_WARNING, "hpcops.reaper: %s" % error)
if refused:
    event.job.rerun()
    event.reject("hpcops.reaper: processes of an earlier job survive on this node")
event.accept()
"""
# Not execjob_epilogue or execjob_prologue: a hook on either silently disables the site's script.
_OPENPBS_EVENTS = {"epilog": "execjob_end", "prolog": "execjob_begin"}


def slurm(files: SiteFiles, commands: Commands, options: Options) -> List[str]:
    config = Slurm(commands).config()
    epilog_dir = options["epilog_dir"] or "/etc/slurm/epilog.d"
    prolog_dir = options["prolog_dir"] or os.path.join(os.path.dirname(epilog_dir.rstrip("/")), "prolog.d")
    advice = []
    for role, key, directory in (("epilog", "Epilog", epilog_dir), ("prolog", "Prolog", prolog_dir)):
        path = os.path.join(directory, f"50-reaper-{role}")
        # From 24.11 there may be several, shown as Epilog[0] and so on.
        patterns = [
            value for name, value in config.items() if re.fullmatch(rf"{key}(\[\d+\])?", name) and value != "(null)"
        ]
        ours = [pattern for pattern in patterns if _matches(path, pattern)]
        if options["state"] == "present":
            files.install(path, options[role], 0o700)
            if not patterns:
                advice.append(f"add to slurm.conf, and run scontrol reconfigure: {key}={os.path.join(directory, '*')}")
            elif not ours:
                advice.append(f"slurm.conf has {key}={patterns[0]}; make that run {path} too")
        elif files.ours(path) and any(set(glob.glob(pattern)) <= {path} for pattern in ours):
            files.install(path, _IDLE, 0o700)
            advice.append(f"remove {key}={ours[0]} from slurm.conf, run scontrol reconfigure, and run this again")
        else:
            files.remove(path)
    if options["state"] == "present":
        if "alloc" not in config.get("PrologFlags", "").lower():
            advice.append(
                "add to slurm.conf, so that the hooks run on nodes that a job reaches only over ssh: PrologFlags=Alloc"
            )
        if "nohold_on_prolog_fail" not in config.get("SchedulerParameters", ""):
            advice.append(
                "add to slurm.conf, so that a refused job is not held: SchedulerParameters=nohold_on_prolog_fail"
            )
    return advice


def torque(files: SiteFiles, _commands: Commands, options: Options) -> List[str]:
    advice = []
    for role, script in (("epilog", "epilogue"), ("prolog", "prologue")):
        for name in (script, f"{script}.parallel"):  # on a job's first node, and on the others
            path = os.path.join(_pbs_directory(options, role, mom_directory(DIALECTS["torque"])), name)
            beside = path + ".reaper"
            if options["state"] == "absent":
                files.remove(path)
                if _is_called_by(beside, path) and files.ours(beside):
                    files.install(beside, f"#!/bin/sh\n# {MARK}. It does nothing.\n", 0o700)
                    advice.append(f"remove the call of {beside} from {path}, and run this again")
                else:
                    files.remove(beside)
            elif not files.is_the_sites(path):
                files.install(path, options[role], 0o700)
                files.remove(beside)
            else:
                files.install(beside, options[role], 0o700)
                if not _is_called_by(beside, path):
                    advice.append(
                        f'{path} is the site\'s own; add to it: {beside} "$@"{" || exit" if role == "prolog" else ""}'
                    )
    return advice


def openpbs(files: SiteFiles, _commands: Commands, options: Options) -> List[str]:
    for role in _OPENPBS_EVENTS:
        path = os.path.join(_pbs_directory(options, role, mom_directory(DIALECTS["openpbs"])), f"reaper-{role}")
        if options["state"] == "present":
            files.install(path, options[role], 0o700)
        else:
            files.remove(path)
    return []


def openpbs_server(files: SiteFiles, commands: Commands, options: Options) -> List[str]:
    """The server hands these hooks to every pbs_mom."""
    listing = commands.run("qmgr", "-c", "list hook")
    for role, event in _OPENPBS_EVENTS.items():
        name = f"hpcops_reaper_{role}"
        script = _OPENPBS_HOOK.format(mark=MARK, role=role, directory=_pbs_directory(options, role, ""))
        settings = {"event": event, "alarm": str(int(options["budget"]) + 10), "enabled": "true"}
        found = re.search(rf"^Hook {name}\n((?:[ \t]+.*\n)*)", listing, re.MULTILINE)
        current = commands.run("qmgr", "-c", f"export hook {name} application/x-python default") if found else ""
        if current and MARK not in current:
            raise ReaperError(f"the hook {name} is the site's own, and was left alone")
        if options["state"] == "absent":
            orders = [f"delete hook {name}"] if found else []
        elif (
            found
            and current == script
            and all(f"{key} = {value}\n" in found.group(1) for key, value in settings.items())
        ):
            orders = []
        else:
            orders = [] if found else [f"create hook {name}"]
            orders += [f"import hook {name} application/x-python default -"]
            orders += [f"set hook {name} {key} = {value}" for key, value in settings.items()]
        if orders:
            files.changed.append(f"hook {name}")
        for order in [] if files.check_mode else orders:
            commands.run("qmgr", "-c", order, stdin=script if order.startswith("import") else "")
    return []


def _pbs_directory(options: Options, role: str, usual: str) -> str:
    if usual and not options["epilog_dir"] and not os.path.isdir(usual) and options["state"] == "present":
        raise ReaperError(f"this node has no {usual}; set reaper_epilog_dir to pbs_mom's mom_priv")
    return str(options[f"{role}_dir"] or options["epilog_dir"] or usual)


def _matches(path: str, pattern: str) -> bool:
    parts, wanted = os.path.normpath(path).split("/"), os.path.normpath(pattern).split("/")
    return len(parts) == len(wanted) and all(map(fnmatch.fnmatchcase, parts, wanted))


def _is_called_by(program: str, script: str) -> bool:
    try:
        with open(script, "rb") as file:
            return os.path.basename(program).encode() in file.read()
    except OSError:
        return False
