"""The steps of ``setup``: builds the hooks and the node's command, and sums up what is left to do."""

from __future__ import annotations

import base64
import functools
import os
import pprint
import zlib
from collections import Counter
from collections.abc import Mapping

from ...module_utils._entry.hooks import SetupOptions
from ...module_utils._errors import ReaperError
from ...module_utils._hostlist import fold
from ...module_utils._judge.traces import PANE_VARIABLES
from ...module_utils._policy import Policy
from ...module_utils._schedulers.base import Scheduler
from ...module_utils._schedulers.registry import SCHEDULERS
from ...module_utils._site_files import CODE
from ...module_utils._text import counted, printable
from .. import _bundle
from .._settings.table import Settings
from .calls import Fault
from .state import Run

_HOOK_SETTINGS = (*Policy._fields, "drain_on", "max_drains", "epilog_timeout", "scheduler_path")
_STATES = {"present": "present", "absent": "absent", "report": "only reporting"}
_LOAD = f"""import gc, os, sys, zlib


def load():
    gc.set_threshold(50000)  # importing makes no garbage
    for PATH in CODE:
        try:
            with open(PATH, "rb") as file:
                TEXT, status = file.read(), os.fstat(file.fileno())
        except FileNotFoundError:
            with open(sys.argv[0], "rb") as file:
                if PATH.encode() not in file.read():  # setup has replaced this program since it began
                    os.execv(sys.argv[0], sys.argv)
            raise
        if status.st_uid != 0 or status.st_mode & 0o022 or not PATH.endswith("-%08x.py" % zlib.crc32(TEXT)):
            raise OSError(PATH + " is damaged, or is not root's alone")
        {_bundle.START}

"""
# Even a hook that cannot be imported must exit 0: Slurm drains a node whose hook does not.
_MAIN = f"""{_LOAD}
try:
    load()
    from {_bundle.PACKAGE}._hooks.hook import main
except Exception as error:
    import syslog

    syslog.openlog("hpcops.reaper")
    syslog.syslog(syslog.LOG_ERR, "the %s cannot start: %s; run the playbook setup" % (HOOK["role"], error))
else:
    os._exit(main(dict(CONFIG, **HOOK)))  # Python's own way out would free each object in turn
"""

_CLEANUP_SETTINGS = ("kill_strays", "drain_on", "max_drains", "return_check", "return_check_timeout")
_COMMAND_SETTINGS = (*Policy._fields, *_CLEANUP_SETTINGS, "scheduler_path", "scheduler_timeout")
_COMMAND_MAIN = f"""{_LOAD}
try:
    load()
except OSError as error:
    print("hpcops-reaper: it cannot start: %s; run the playbook setup" % error, file=sys.stderr)
    sys.exit(3)  # unknown
from {_bundle.PACKAGE}._command.main import main

status = main(CONFIG, sys.argv[1:])
for stream in filter(None, (sys.stdout, sys.stderr)):
    stream.flush()
os._exit(status)  # Python's own way out would free each object in turn
"""


@functools.cache
def build() -> str:
    """Return a checksum of the hooks' code."""
    return f"{zlib.crc32((_bundle.installed_core().text + _MAIN).encode()):08x}"


def _config(settings: Settings, scheduler: str) -> dict[str, object]:
    return {**{name: getattr(settings, name) for name in _HOOK_SETTINGS}, "scheduler": scheduler, "build": build()}


def program(settings: Settings, scheduler: str) -> str:
    return _program(_config(settings, scheduler), code(settings), _MAIN)


def command(settings: Settings, scheduler: str) -> str:
    config = {**{name: getattr(settings, name) for name in _COMMAND_SETTINGS}, "scheduler": scheduler}
    return _program(config, code(settings), _COMMAND_MAIN)


def code(settings: Settings) -> list[_bundle.Code]:
    """A site's rules must hold on the node too, and nodes have only the standard library."""
    has_rules = settings.spare or settings.keep_residue
    return [_bundle.installed_core(), *([_bundle.installed_library("jmespath")] if has_rules else [])]


def _program(config: Mapping[str, object], files: list[_bundle.Code], main: str) -> str:
    return f"CONFIG = {pprint.pformat(config, width=120)}\nCODE = {[each.path for each in files]!r}\n{CODE}{main}"


@functools.cache
def _packed(program: str) -> str:
    return base64.b64encode(zlib.compress(program.encode())).decode()


def node_options(run: Run, name: str) -> SetupOptions | None:
    host = run.hosts.get(name)
    if host is None or host.node is None or host.is_skipped or host.settings.image_root:
        return None
    return run.packed.get(repr(host.settings)) or _file_options(run, host.settings)


def pack_ahead(run: Run) -> None:
    """Each host's task is a new process, which would take most of a second to pack the same programs again."""
    counts = Counter(host.settings for host in run.hosts.some(run.batch.hosts).values() if not host.settings.image_root)
    for settings, count in counts.items():
        if count > 1:
            run.packed.put({repr(settings): _file_options(run, settings)})


def image_options(run: Run, is_limited: bool = False) -> list[tuple[list[str], SetupOptions]]:
    """Return, for each image, the hosts that boot from it and its options."""
    images: dict[str, dict[Settings, list[str]]] = {}
    for name, host in run.hosts.some(run.batch.hosts).items():
        if host.settings.image_root:
            images.setdefault(os.path.normpath(host.settings.image_root), {}).setdefault(host.settings, []).append(name)
    if images and is_limited:
        raise ReaperError(
            "an image serves every node that boots from it, so reaper_image_root cannot go with --limit or reaper_limit"
        )
    calls = []
    for root, groups in images.items():
        first, *others = (_file_options(run, settings) for settings in groups)
        names = [name for group in groups.values() for name in group]
        if any({**each, "root": root} != {**first, "root": root} for each in others):
            raise ReaperError(f"{fold(names)} share the image {root}, so their hooks must have the same variables")
        calls.append((names, first))
    return calls


def _file_options(run: Run, settings: Settings) -> SetupOptions:
    scheduler = _scheduler(run)
    keep = {
        "ssh_tagging": settings.ssh_tagging is None,
        "report": settings.hooks is None,
        "launchers": not (settings.image_root or _treats_all_nodes_alike(run)),
    }
    return {
        **_options(run, settings),
        "program": _packed(program(settings, scheduler.name)),
        "command": _packed(command(settings, scheduler.name)),
        "code": {each.name: _packed(each.text) for each in code(settings)},
        "settings": _config(settings, scheduler.name),
        "ssh_variables": [] if settings.ssh_tagging is False else [*scheduler.traces.ssh_variables, *PANE_VARIABLES],
        "keep": [name for name, is_kept in keep.items() if is_kept],
        "root": settings.image_root or None,
    }


def _treats_all_nodes_alike(run: Run) -> bool:
    """Whether the run leaves no node that could need a shared file which another node gives up."""
    settings = {host.node["name"]: host.settings for host in run.hosts.all().values() if host.node}
    places = {(each.hooks == "absent", each.epilog_dir, each.prolog_dir) for each in settings.values()}
    return len(places) == 1 and all(node["name"] in settings for node in run.cluster.nodes)


def check_settings(run: Run) -> None:
    """Refuse what would have the hooks kill more than the admin expects."""
    for name, host in run.hosts.all().items():
        settings = host.settings
        if settings.hooks == "absent":
            continue
        for field in ("job_ids", "users", "match", "only_approved"):
            if getattr(settings, field):
                raise ReaperError(
                    f"reaper_{field} is set for {name}, but the epilog kills the leftovers of every job; "
                    "unset it for setup, and protect processes with reaper_spare"
                )
        if not settings.may_change_nodes and settings.hooks != "report":
            raise ReaperError(f"reaper_mode is audit for {name}, but the hooks kill and drain; set reaper_hooks=report")


def server_options(run: Run) -> SetupOptions | None:
    scheduler = _scheduler(run)
    if not scheduler.has_server_hooks:
        return None
    settings = {host.settings for host in run.hosts.all().values()}
    if len({(each.epilog_dir, each.prolog_dir) for each in settings}) > 1:
        raise ReaperError(f"on {scheduler.name}, reaper_epilog_dir and reaper_prolog_dir must be the same on all nodes")
    budget = max(each.epilog_timeout for each in settings)
    state = "absent" if all(each.hooks == "absent" for each in settings) else "present"
    return {**_options(run, run.settings), "server_hooks": True, "budget": budget, "state": state}


def advice(run: Run) -> list[str]:
    replies = run.hooked.all()
    failed = []
    done: dict[str, int] = {}
    todo: dict[str, list[str]] = {}
    for name, host in run.hosts.all().items():
        reply = replies.get(name, Fault("no answer"))
        root = host.settings.image_root
        if host.node is None and not root:
            texts = ["left alone: the scheduler does not list it as a node"]
        elif host.is_skipped and not root:
            texts = ["not contacted: powered down or not responding"]
        elif isinstance(reply, Fault):
            failed.append(name)
            texts = [f"FAILED: {reply.message}"]
        else:
            state = _STATES[reply["state"]] + (f" in the image {root} of" if root else " on")
            done[state] = done.get(state, 0) + 1
            texts = [f"would change {path}" for path in reply["paths"] if run.plan.check_mode] + reply["advice"]
        for text in texts:
            todo.setdefault(printable(text), []).append(name)
    run.update_status(problems=[f"setup failed on {fold(failed)}"] if failed else [])
    run.update_status(blamed=dict.fromkeys(failed, "setup failed"))
    verb = "would be" if run.plan.check_mode else "are"
    states = ", and ".join(f"{state} {counted(number, 'node')}" for state, number in done.items())
    headline = f"reaper setup: hooks {verb} {states or 'changed on no node'}"
    return [headline, *(f"{fold(names)}: {text}" for text, names in todo.items())]


def _scheduler(run: Run) -> type[Scheduler]:
    scheduler = SCHEDULERS.get(run.status.scheduler or "")
    if scheduler is None or not run.settings.become:
        raise ReaperError("setup needs a scheduler, and root on the nodes")
    return scheduler


def _options(run: Run, settings: Settings) -> SetupOptions:
    return {
        **run.scheduler_options(),
        "epilog_dir": settings.epilog_dir or None,
        "prolog_dir": settings.prolog_dir or None,
        "state": settings.hooks or "present",
        "program": None,
        "command": None,
        "code": {},
        "settings": {},
        "ssh_variables": [],
        "keep": [],
        "root": None,
        "server_hooks": False,
        "budget": settings.epilog_timeout,
    }
