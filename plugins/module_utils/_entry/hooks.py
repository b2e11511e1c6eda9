"""Installs and removes the hooks, for the module node_hooks."""

import base64
import sys
import zlib
from typing import List, Optional

from .._errors import ReaperError
from .._hooks import ssh_tagging
from .._hooks.site_files import MARK, SiteFiles
from .._schedulers.base import HookOptions
from .._typing import TypedDict
from .scheduler import SchedulerOptions, connect


class SetupOptions(SchedulerOptions):
    state: str
    program: Optional[str]
    epilog_dir: Optional[str]
    prolog_dir: Optional[str]
    ssh_variables: List[str]
    server_hooks: bool
    budget: float


class SetupReply(TypedDict):
    changed: bool
    paths: List[str]
    advice: List[str]


def node_hooks(options: SetupOptions, check_mode: bool) -> SetupReply:
    scheduler, files, present = connect(options), SiteFiles(check_mode), options["state"] == "present"
    wanted = HookOptions(present, {}, options["epilog_dir"] or "", options["prolog_dir"] or "", options["budget"])
    try:
        if options["server_hooks"]:
            advice = scheduler.manage_server_hooks(files, wanted)
        else:
            programs = {role: _hook(role, options["program"]) for role in ("epilog", "prolog") if present}
            advice = scheduler.manage_hooks(files, wanted._replace(programs=programs))
            advice += ssh_tagging.apply(files, options["ssh_variables"] if present else [])
    except OSError as error:
        raise ReaperError(str(error)) from error
    return {"changed": bool(files.changed), "paths": files.changed, "advice": advice}


def _hook(role: str, program: Optional[str]) -> str:
    if not program:
        raise ReaperError("state is present, so program is needed")
    # A hook gets no PATH, and should not pay for the site's Python packages.
    head = f"#!{sys.executable} -IS\n# {MARK}. Run its setup playbook to change or remove this file.\nROLE = {role!r}\n"
    return head + zlib.decompress(base64.b64decode(program)).decode()
