"""The steps of ``setup``: builds the hooks from the core and the settings, and sums up what is left to do."""

from __future__ import annotations

import base64
import functools
import pprint
import zlib
from collections.abc import Mapping

from ...module_utils._entry.hooks import SetupOptions
from ...module_utils._errors import ReaperError
from ...module_utils._hostlist import fold
from ...module_utils._policy import Policy
from ...module_utils._schedulers.base import Scheduler
from ...module_utils._schedulers.registry import SCHEDULERS
from ...module_utils._text import counted, printable
from .. import _bundle
from .._settings.table import Settings
from .calls import Fault
from .state import Run

_HOOK_SETTINGS = (*Policy._fields, "drain_on", "max_drains", "epilog_timeout", "scheduler_path")
# Even a hook that cannot be imported must exit 0: Slurm drains a node whose hook does not.
_MAIN = """try:
    from {package}._hooks.hook import main
except Exception as error:
    import syslog

    syslog.openlog("hpcops.reaper")
    syslog.syslog(syslog.LOG_ERR, "the %s cannot start: %r" % (HOOK["role"], error))
else:
    sys.exit(main(dict(CONFIG, **HOOK)))"""


@functools.cache
def build() -> str:
    """Return a checksum of the hooks' code."""
    return f"{zlib.crc32(_bundle.program(_core(), _MAIN).encode()):08x}"


@functools.cache
def _core() -> Mapping[str, str]:
    return _bundle.core("_hooks.hook")


def _config(settings: Settings, scheduler: str) -> dict[str, object]:
    return {**{name: getattr(settings, name) for name in _HOOK_SETTINGS}, "scheduler": scheduler, "build": build()}


def program(settings: Settings, scheduler: str) -> str:
    config = _config(settings, scheduler)
    # reaper_spare must hold in the epilog too, and nodes have only the standard library.
    sources = {**_core(), **(_bundle.library("jmespath") if settings.spare else {})}
    return f"CONFIG = {pprint.pformat(config, width=120)}\n" + _bundle.program(
        sources, _MAIN.format(package=_bundle.PACKAGE)
    )


def node_options(run: Run, name: str) -> SetupOptions | None:
    host = run.hosts.get(name)
    if host is None or host.node is None or host.is_skipped:
        return None
    scheduler = _scheduler(run)
    return {
        **_options(run, host.settings),
        "program": base64.b64encode(zlib.compress(program(host.settings, scheduler.name).encode())).decode(),
        "settings": _config(host.settings, scheduler.name),
        "ssh_variables": [] if host.settings.ssh_tagging is False else list(scheduler.traces.ssh_variables),
        "keep": ["ssh_tagging"] * (host.settings.ssh_tagging is None),
    }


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
        if not settings.may_change_nodes:
            raise ReaperError(f"reaper_mode is audit for {name}, but the hooks kill and drain; unset it for setup")


def server_options(run: Run) -> SetupOptions | None:
    scheduler = _scheduler(run)
    if not scheduler.has_server_hooks:
        return None
    settings = {host.settings for host in run.hosts.all().values()}
    if len({(each.epilog_dir, each.prolog_dir) for each in settings}) > 1:
        raise ReaperError(f"on {scheduler.name}, reaper_epilog_dir and reaper_prolog_dir must be the same on all nodes")
    budget = max(each.epilog_timeout for each in settings)
    return {**_options(run, run.settings), "server_hooks": True, "budget": budget}


def advice(run: Run) -> list[str]:
    replies = run.hooked.all()
    done, failed = [], []
    todo: dict[str, list[str]] = {}
    for name, host in run.hosts.all().items():
        reply = replies.get(name, Fault("no answer"))
        if host.node is None:
            texts = ["left alone: the scheduler does not list it as a node"]
        elif host.is_skipped:
            texts = ["not contacted: powered down or not responding"]
        elif isinstance(reply, Fault):
            failed.append(name)
            texts = [f"FAILED: {reply.message}"]
        else:
            done.append(name)
            texts = [f"would change {path}" for path in reply["paths"] if run.plan.check_mode] + reply["advice"]
        for text in texts:
            todo.setdefault(printable(text), []).append(name)
    run.problems.set([f"setup failed on {fold(failed)}"] if failed else [])
    run.blamed.set(dict.fromkeys(failed, "setup failed"))
    verb = "would be" if run.plan.check_mode else "are"
    headline = f"reaper setup: hooks {verb} {run.settings.hooks} on {counted(len(done), 'node')}"
    return [headline, *(f"{fold(names)}: {text}" for text, names in todo.items())]


def _scheduler(run: Run) -> type[Scheduler]:
    scheduler = SCHEDULERS.get(run.scheduler.get() or "")
    if scheduler is None or not run.settings.become:
        raise ReaperError("setup needs a scheduler, and root on the nodes")
    return scheduler


def _options(run: Run, settings: Settings) -> SetupOptions:
    return {
        **run.scheduler_options(),
        "epilog_dir": settings.epilog_dir or None,
        "prolog_dir": settings.prolog_dir or None,
        "state": settings.hooks,
        "program": None,
        "settings": {},
        "ssh_variables": [],
        "keep": [],
        "server_hooks": False,
        "budget": settings.epilog_timeout,
    }
