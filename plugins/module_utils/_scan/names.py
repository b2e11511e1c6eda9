"""Looks up the names of users and hosts. A directory service may hang, so each lookup is guarded, and made once."""

import os
import pwd
from typing import Callable, Dict, Generic, Iterable, List, Optional, Tuple, TypeVar

from .._text import decode, printable, shorten
from . import guard

Key = TypeVar("Key")
Value = TypeVar("Value")
Account = Tuple[str, str, List[int]]  # its name, its home, and its groups with the primary one first


class _Lookup(Generic[Key, Value]):
    def __init__(self, find: Callable[[Key], Value]) -> None:
        self._find = find
        self._known: Dict[Key, Optional[Value]] = {}

    def __call__(self, keys: Iterable[Key], timeout: float) -> Dict[Key, Value]:
        """Return the answers that there are, and that came in time."""
        wanted = list(dict.fromkeys(keys))
        new = [key for key in wanted if key not in self._known]

        def find(index: int) -> Optional[Value]:
            try:
                return self._find(new[index])
            except (KeyError, OSError, ValueError):
                return None

        found, _ = guard.read_all(range(len(new)), find, timeout)
        self._known.update((key, found.get(index)) for index, key in enumerate(new))
        return {key: value for key in wanted for value in [self._known[key]] if value is not None}


def _short_names(address: str) -> List[str]:
    import socket

    name, aliases, _ = socket.gethostbyaddr(address)
    return [each.partition(".")[0].lower() for each in (name, *aliases)]


def _account(uid: int) -> Account:
    entry = pwd.getpwuid(uid)
    return entry.pw_name, entry.pw_dir, [entry.pw_gid, *os.getgrouplist(entry.pw_name, entry.pw_gid)]


def label(text: str) -> str:
    """Make a container's name or image safe to show. Docker puts a slash before a name."""
    return shorten(printable(text.lstrip("/")), 200)


accounts: _Lookup[int, Account] = _Lookup(_account)
of_users: _Lookup[int, str] = _Lookup(lambda uid: decode(os.fsencode(pwd.getpwuid(uid).pw_name)))
uids_of: _Lookup[str, int] = _Lookup(lambda name: pwd.getpwnam(name).pw_uid)
of_hosts: _Lookup[str, List[str]] = _Lookup(_short_names)
