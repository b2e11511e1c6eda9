"""Finds job ids in a process's environment, cgroups and title. Nothing else leaves an environment."""

import functools
import os
import re
import zlib
from typing import Dict, Sequence, Tuple

from .._judge.snapshot import SSHD, Tags
from .._judge.traces import ANY_ID, PANE_ENTRIES, Traces
from .._policy import Policy
from .._text import decode
from .membership import SCOPES_OF_USERS_WORK, unit_in

MAX_ID_LENGTH = 200
_IN_A_PANE = [b"\0" + each.encode() for each in ("TMUX=", "STY=", *PANE_ENTRIES)]
_SSH_UNITS = ("ssh", "sshd")
_CONTAINER_UNITS = ("docker.service", "containerd.service")
_FIRST_UNIT = r"/(([^/@]+)(?:@[^/]*)?\.(service|scope))(?=/|$)(/init\.scope)?"

# A Process's ``cgroup_jobs``, ``service``, ``elsewhere``, ``unit`` and ``home``.
Cgroups = Tuple[Tuple[str, ...], str, bool, str, str]


class Evidence:
    """Parsers for one scheduler's traces. The processes of a job look alike, so answers are cached."""

    def __init__(self, policy: Policy, traces: Sequence[Traces], has_systemd: bool = False) -> None:
        self._has_systemd = has_systemd
        self._users_units = {*_SSH_UNITS, *(unit for each in traces for unit in each.units)}
        self._traces = traces
        own = [name for traces in self._traces for name in traces.variables]
        if policy.scheduler == "none":
            names, id_form = list(policy.tag_variables) or own, ANY_ID
        else:
            # A site can only add to its scheduler's variables: without them a live job would lose evidence.
            names, id_form = own + list(policy.tag_variables), self._traces[0].id_form
        # With each, the length of an entry whose value is just too long.
        self._needles = [(each, len(each) + MAX_ID_LENGTH + 1) for each in map(_needle, dict.fromkeys(names))]
        self._prefix = _needle(os.path.commonprefix(names))[:-1]  # noqa: RUF071
        self._id_form = re.compile(id_form.encode())
        self._cgroup_patterns = [re.compile(each) for traces in self._traces for each in traces.cgroups]
        self._tags: Dict[bytes, Tags] = {}
        self._cgroups: Dict[bytes, Cgroups] = {}
        self.daemons = {traces.daemon for traces in self._traces}
        self._launchers = {*SSHD, *self.daemons, *(name for traces in self._traces for name in traces.services)}
        self._is_system = policy.is_system

    def tells_an_origin(self, uid: int, name: str) -> bool:
        """Whether a process without a job's evidence is a user's, or starts those."""
        return name in self._launchers or not self._is_system(uid)

    def tags(self, environ: bytes) -> Tags:
        """``environ`` starts with a NUL, so that a value which merely contains ``NAME=`` is never taken for it."""
        first = environ.find(self._prefix)
        if first < 0:
            return ()
        entries = b""
        for needle, longest in self._needles:
            at = environ.find(needle, first)
            if at >= 0:
                end = environ.find(b"\0", at + 1, at + longest)
                entries += environ[at : end if end > 0 else at + longest]
        tags = self._tags.get(entries)
        if tags is None:
            pairs = (entry.partition(b"=")[::2] for entry in entries.split(b"\0")[1:])
            tags = self._tags[entries] = tuple(
                (name.decode(), job.decode())
                for name, job in pairs
                if 0 < len(job) <= MAX_ID_LENGTH and self._id_form.fullmatch(job)
            )
        return tags

    def origin(self, environ: bytes) -> Tuple[str, int, int, int, bool]:
        """Return a Process's ``cluster``, ``job_owner``, ``run``, ``restarts`` and ``multiplexed``."""
        cluster = b"".join(_value(environ, each.cluster_variable) for each in self._traces)
        owner = b"".join(_value(environ, each.owner_variable) for each in self._traces)
        run = b"".join(_value(environ, each.run_variable) for each in self._traces)
        return (
            decode(cluster),
            int(owner) if owner.isdigit() else -1,
            zlib.crc32(run),  # PBS's run variable is a credential, so only a digest of it is kept
            int(run) if run.isdigit() and len(run) < 7 else 0,
            any(map(environ.__contains__, _IN_A_PANE)),
        )

    def family(self, environ: bytes, *inherited: object) -> int:
        """Return a digest of what a process hands down to its descendants, and a new launch would not have."""
        names = [name for each in self._traces for name in (each.run_variable, each.launch_variable)]
        return zlib.crc32(repr(([_value(environ, name) for name in (*names, "SSH_CONNECTION")], inherited)).encode())

    @staticmethod
    def ssh_peer(environ: bytes) -> str:
        return address_of(decode(_value(environ, "SSH_CONNECTION").partition(b" ")[0]))

    def alias(self, environ: bytes) -> str:
        for traces in self._traces:
            parts = [_value(environ, name) for name in traces.array_variables]
            if parts and all(part.isdigit() for part in parts):
                return b"_".join(parts).decode()
        return ""

    def cgroups(self, cgroup_file: bytes) -> Cgroups:
        cgroups = self._cgroups.get(cgroup_file)
        if cgroups is None:
            paths = [decode(line.split(b":", 2)[-1]) for line in cgroup_file.splitlines()]
            matches = (
                next(filter(None, (each.search(path) for each in self._cgroup_patterns)), None) for path in paths
            )
            jobs = tuple(sorted({_systemd_unescape(match.group(1))[:MAX_ID_LENGTH] for match in matches if match}))
            service, elsewhere = ("", False) if jobs else self._unit(paths)
            unit = unit_in(paths)
            # With the cgroupfs driver, containers may lie below their manager's own unit.
            service = "" if unit and service in _CONTAINER_UNITS else service
            homes = re.findall(rb"(?m)^(?:[0-9]+:name=systemd|0:):(/.+)$", cgroup_file)  # an unused one has only /
            cgroups = self._cgroups[cgroup_file] = (jobs, service, elsewhere, unit, decode(b"".join(homes[:1])))
        return cgroups

    def _unit(self, paths: Sequence[str]) -> Tuple[str, bool]:
        """Return a Process's ``service`` and ``elsewhere``."""
        service, is_users = "", any(f"/{scope}" in path for path in paths for scope in SCOPES_OF_USERS_WORK)
        for match in filter(None, (re.search(_FIRST_UNIT, path) for path in paths)):
            unit, name, kind, is_manager = match.groups()
            if name in self._users_units or (kind == "scope" and name.startswith("session-")):
                is_users = True
            elif kind == "service" and (name != "user" or is_manager):  # the rest of user@.service is the user's units
                service = unit
        return service, self._has_systemd and not is_users

    def daemon_job(self, command: str) -> str:
        """Return the job that a step daemon serves, or "" where its title does not say."""
        for traces in self._traces:
            match = re.match(traces.daemon_title, command) if traces.daemon_title else None
            if match:
                return match.group(1)
        return ""


def address_of(peer: str) -> str:
    """Write an address in one way, whatever kind of socket it came to."""
    peer = peer.partition("%")[0].lower()
    return peer[7:] if peer.startswith("::ffff:") else peer


@functools.lru_cache(maxsize=None)
def _needle(name: str) -> bytes:
    return b"\0" + name.encode() + b"="


def _value(environ: bytes, name: str) -> bytes:
    at = environ.find(_needle(name)) if name else -1
    if at < 0:
        return b""
    at += len(name) + 2
    return environ[at : at + MAX_ID_LENGTH].partition(b"\0")[0]


def _systemd_unescape(name: str) -> str:
    name = re.sub(r"\\x([0-9a-f]{2})", lambda match: chr(int(match.group(1), 16)), name)
    return re.sub(r"[^A-Za-z0-9_.\[\]-]", "?", name)
