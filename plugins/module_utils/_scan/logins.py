"""Reads what a node knows about its logins, and about its own addresses, from which a login may come."""

import functools
import os
import re
import sys
from typing import Dict, List, Mapping

from .._judge.snapshot import SSHD, TICKS, Login, Process
from . import proc
from .evidence import address_of

_SESSIONS = "/run/systemd/sessions"  # loginctl gives the same, but needs a process for each and a logind that answers
_ACCEPTED_BY_ROOT = r"(?m)^ *\d+: \w+:0[0-3]\w\w (\w+):\w+ 01 (?:\S+ +){5}(\d+)"  # established, on a port below 1024
_SSHD_CONFIG = "/etc/ssh/sshd_config"


def sessions() -> Dict[str, Login]:
    """Return logind's remote sessions by id. It keeps one for as long as the session has a process."""
    logins = {}
    for name in filter(str.isalnum, _names_in(_SESSIONS)):
        fields = dict(re.findall(r"(?m)^(REMOTE_HOST|MONOTONIC)=(\S+)$", _text_of(f"{_SESSIONS}/{name}")))
        if len(fields) == 2 and fields["MONOTONIC"].isdigit():
            start = int(fields["MONOTONIC"]) * TICKS // 1_000_000
            logins[name] = Login(address_of(fields["REMOTE_HOST"]), start)
    return logins


def with_peers_from_sockets(processes: Mapping[int, Process]) -> Dict[int, Process]:
    """Return each user's sshd whose peer no child has told, with that peer. Without logind, only its socket tells."""
    parents = {each.ppid for each in processes.values() if each.ssh_peer}
    silent = [each for each in processes.values() if each.name in SSHD and each.uid and each.pid not in parents]
    if not silent:
        return {}
    table = _text_of("/proc/net/tcp") + _text_of("/proc/net/tcp6")
    clients = {int(inode): address_of(from_hex(peer)) for peer, inode in re.findall(_ACCEPTED_BY_ROOT, table)}
    held = ((each, inode) for each in silent for inode in proc.Descriptors(*proc.descriptors(each.pid) or ()).sockets)
    return {each.pid: each._replace(ssh_peer=clients[inode]) for each, inode in held if inode in clients}


def has_pam_loginuid() -> bool:
    """Whether sshd is set up to give each login an audit session of its own."""
    files = [_SSHD_CONFIG, *(f"{_SSHD_CONFIG}.d/{name}" for name in _names_in(f"{_SSHD_CONFIG}.d"))]
    uses_pam = set(re.findall(r"(?m)^\s*usepam[\s=]+(\w+)", "\n".join(map(_text_of, files)).lower())) == {"yes"}
    is_set = re.search(r"(?m)^\s*-?session\s[^#\n]*pam_loginuid\.so", _text_of("/etc/pam.d/sshd"))
    return uses_pam and bool(is_set) and os.path.exists("/proc/self/sessionid")


def own_addresses() -> List[str]:
    """Loopback and link-local addresses are left out: every node has them."""
    found = set(re.findall(r"(?m)-- ([0-9.]+)\n\s+/32 host LOCAL", _text_of("/proc/net/fib_trie")))
    packed = re.findall(r"(?m)^(?!fe80|0{31}1)([0-9a-f]{32}) ", _text_of("/proc/net/if_inet6"))
    if packed:
        import socket

        found.update(socket.inet_ntop(socket.AF_INET6, bytes.fromhex(each)) for each in packed)
    return sorted(each for each in found if not each.startswith(("127.", "169.254.")))


@functools.lru_cache(maxsize=None)
def from_hex(address: str) -> str:
    """The kernel's tables print an address as numbers of 32 bits, each in the machine's own byte order."""
    import socket

    packed = b"".join(int(address[at : at + 8], 16).to_bytes(4, sys.byteorder) for at in range(0, len(address), 8))
    return socket.inet_ntop(socket.AF_INET if len(packed) == 4 else socket.AF_INET6, packed)


def _names_in(directory: str) -> List[str]:
    try:
        return os.listdir(directory)
    except OSError:
        return []


def _text_of(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return file.read().decode(errors="replace")
    except OSError:
        return ""
