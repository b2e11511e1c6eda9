"""Installs and removes the hooks and the node's command, for the module node_hooks."""

import base64
import os
import shlex
import sys
import zlib
from typing import Any, Dict, List, Optional

from .. import _launchers
from .._errors import ReaperError
from .._hooks import shortcut, ssh_tagging
from .._paths import OWN_COMMAND
from .._scan import installation
from .._scan.installation import Installation
from .._schedulers.base import HookOptions, Scheduler
from .._site_files import IDLE, MARK, ReadOnly, SiteFiles
from .._text import shorten
from .._typing import TypedDict
from . import code
from .scheduler import SchedulerOptions, connect

COMMAND = "/usr/local/sbin/hpcops-reaper"
_PYTHONS = ("/usr/bin/python3", "/usr/libexec/platform-python")


class SetupOptions(SchedulerOptions):
    state: str
    program: Optional[str]
    command: Optional[str]
    code: Dict[str, str]
    settings: Dict[str, Any]
    epilog_dir: Optional[str]
    prolog_dir: Optional[str]
    ssh_variables: List[str]
    keep: List[str]
    root: Optional[str]
    server_hooks: bool
    budget: float


class SetupReply(TypedDict):
    changed: bool
    state: str
    paths: List[str]
    diff: List[Dict[str, str]]
    advice: List[str]


def node_hooks(options: SetupOptions, check_mode: bool) -> SetupReply:
    scheduler, files, state = connect(options), _files(options["root"], check_mode), options["state"]
    try:
        if options["server_hooks"]:
            advice = scheduler.manage_server_hooks(files, _hook_options(scheduler, files, options, state, None))
        else:
            before = installation.read(files)
            if state == "present" and "report" in options["keep"] and before and before.state == "report":
                state = "report"
            if state != "absent":
                code.install(files, {name: _unpacked(text) for name, text in options["code"].items()})
            advice = _manage_hooks(scheduler, files, options, state, before)
            advice += _manage_command(files, options, state)
            code.remove_unused(files, before.sizes if before else ())
            unwanted = state == "absent" or ("ssh_tagging" in options["keep"] and not ssh_tagging.is_installed(files))
            advice += ssh_tagging.apply(files, [] if unwanted else options["ssh_variables"])
    except OSError as error:
        raise ReaperError(str(error)) from error
    changed = bool(files.changed)
    return {"changed": changed, "state": state, "paths": files.changed, "diff": files.diffs, "advice": advice}


def _files(root: Optional[str], check_mode: bool) -> SiteFiles:
    if root and (os.path.realpath(root) == "/" or not os.path.isdir(os.path.join(root, "etc"))):
        raise ReaperError(f"{root} on {os.uname().nodename} is not an image's top directory, with its own etc")
    if root and os.geteuid() != 0:
        raise ReaperError("the files in an image must be root's; set reaper_scheduler_become=true")
    return SiteFiles(check_mode, root or "")


def _python(files: SiteFiles) -> str:
    if not files.root:
        return sys.executable
    for path in _PYTHONS:
        if os.path.lexists(files.at(path)):
            return path
    raise ReaperError(f"the image {files.root} has neither {' nor '.join(_PYTHONS)}; install Python in it")


def _manage_hooks(
    scheduler: Scheduler, files: SiteFiles, options: SetupOptions, state: str, before: Optional[Installation]
) -> List[str]:
    wanted, settings = _hook_options(scheduler, files, options, state, before), options["settings"]
    advice = scheduler.manage_hooks(files, wanted)
    old_paths = before.sizes if before else {}
    for path in old_paths:
        if path in files.installed or files.at(path) in files.changed or code.is_code(path):
            continue
        if scheduler.has_launchers and not wanted.for_all:
            advice += _launchers.leave_to_others(files, path, turn_off=not wanted.present)
        elif _disable(files, path, wanted.present):
            advice.append(f"{path} is in the hooks' old place, and now does nothing; delete it once nothing calls it")
    sizes = {path: len(content.encode()) for path, content in files.installed.items() if content != IDLE}
    if not (wanted.present or sizes):  # otherwise a later removal must still find the launchers that stay
        files.remove(installation.PATH)
        return advice
    installation.write(files, Installation(state, settings, wanted.epilog_dir, wanted.prolog_dir, sizes))
    if not wanted.present:
        return advice
    old_settings = before.settings if before and before.state != "absent" else {}
    for name, old in old_settings.items():
        if name != "build" and settings.get(name, old) != old:
            advice.append(f"reaper_{name} changes from {shorten(repr(old), 80)} to {shorten(repr(settings[name]), 80)}")
    if "survivors" in settings.get("drain_on", ()):
        advice += scheduler.check_right_to_drain(for_image=bool(files.root))
    return advice


def _disable(files: SiteFiles, path: str, has_hooks: bool) -> bool:
    try:
        return files.disable(path)
    except ReadOnly:
        if _launchers.runs_something(files, path) and not (has_hooks and _launchers.is_launcher(files, path)):
            raise
        return False  # it runs this node's own program, or none


def _manage_command(files: SiteFiles, options: SetupOptions, state: str) -> List[str]:
    """The hooks work without the command, so a place that cannot take it fails nothing."""
    program = options["command"]
    try:
        if state == "absent" and "launchers" in options["keep"]:
            return _launchers.leave_to_others(files, COMMAND, turn_off=True)
        if state == "absent":
            _launchers.remove_programs(files, COMMAND)
            files.remove(COMMAND)
        elif program:
            # The node's own program comes first: OpenPBS's periodic hook runs it, with or without a launcher.
            files.install(OWN_COMMAND, _head(f"{_python(files)} -IS") + _unpacked(program), 0o755)
            if files.is_the_sites(COMMAND):
                return [f"{COMMAND} is the site's own file, so the command is only at {OWN_COMMAND}"]
            return _launchers.place(files, COMMAND)
    except ReadOnly:
        return [f"{os.path.dirname(files.at(COMMAND))} is read-only, so {COMMAND} was not changed"]
    return []


def _head(interpreter: str) -> str:
    return f"#!{interpreter}\n# {MARK}. Run its setup playbook to change or remove this file.\n"


def _hooks_head(scheduler: Scheduler, python: str, role: str, has_code: bool) -> str:
    """A hook gets no PATH, and should not pay for the site's Python packages."""
    lines = shortcut.script(scheduler.traces) if role == "prolog" and has_code else ""
    command = f'{shlex.quote(python)} -IS "$0"'
    if not scheduler.has_launchers:
        lines += _launchers.run_hook(command, "$0", role)
    elif lines:
        lines += f'exec {command} "$@"'
    else:
        return _head(f"{python} -IS")
    return _head("/bin/sh") + f'""":"\n# sh runs these lines, and Python takes them for a string.\n{lines}\n"""\n'


def _unpacked(program: str) -> str:
    return zlib.decompress(base64.b64decode(program)).decode()


def _hook_options(
    scheduler: Scheduler, files: SiteFiles, options: SetupOptions, state: str, before: Optional[Installation]
) -> HookOptions:
    def program(role: str, budget: float) -> str:
        if not options["program"]:
            raise ReaperError(f"state is {state}, so program is needed")
        own = {"role": role, "epilog_timeout": budget, "report_only": state == "report"}
        head = _hooks_head(scheduler, _python(files), role, bool(options["code"]))
        return head + f"HOOK = {own!r}\n" + _unpacked(options["program"])

    for_all = "launchers" not in options["keep"]
    epilog_dir = options["epilog_dir"] or (before.epilog_dir if before else "")
    prolog_dir = options["prolog_dir"] or (before.prolog_dir if before else "")
    return HookOptions(state != "absent", program, epilog_dir, prolog_dir, options["budget"], for_all)
