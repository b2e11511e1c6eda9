"""Imports from a file of code that ``setup`` has installed. Each such file begins with a copy of this one.

Compiling would be most of what a hook costs, so root keeps each compiled module under /run. A copy is used only if it
is root's alone, is whole, and was made from this very file by this very Python. Otherwise the source is compiled.
"""

import marshal
import os
import sys
import zlib

TYPE_CHECKING = False  # typing takes longer to import than a small program takes to run
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import CodeType, ModuleType
    from typing import Any, Dict, Optional, Tuple

CACHE = "/run/hpcops-reaper/compiled"
_DIRECTORY, _FILE = 0o040000, 0o100000
_KIND_AND_OTHERS_WRITE = 0o170022
_STICKY = 0o1000


class Loader:
    def __init__(self, text: bytes, name: str, package: str) -> None:
        """``text`` is the file, and ``name`` holds its checksum. The caller has checked the one against the other."""
        self._text, self._package = text, package
        self._key = repr((name, len(text), sys.version, sys.flags.optimize)).encode()
        self._sources: Dict[str, str] = {}
        self._has_cache = os.geteuid() == 0 and _make_cache()

    def find_spec(self, name: str, path: object = None, target: object = None) -> "Optional[ModuleSpec]":
        if name.partition(".")[0] != self._package:
            return None
        found = self._cached(name) or self._compile(name)
        spec: Any = type(sys.__spec__)
        return spec(name, self, is_package=found[0], loader_state=found[1]) if found else None

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: "ModuleType") -> None:
        exec(module.__spec__.loader_state, vars(module))  # type: ignore[union-attr]

    def _cached(self, name: str) -> "Optional[Tuple[bool, CodeType]]":
        if not self._has_cache:
            return None
        try:
            descriptor = os.open(_path(name), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                status = os.fstat(descriptor)
                is_safe = _is_roots_alone(status, _FILE) and status.st_nlink == 1
                data = os.read(descriptor, status.st_size) if is_safe else b""
            finally:
                os.close(descriptor)
        except OSError:
            return None
        head, _, body = data.partition(b"\n")
        return marshal.loads(body) if head == self._head(name, body) else None

    def _compile(self, name: str) -> "Optional[Tuple[bool, CodeType]]":
        if not self._sources:
            scope: Dict[str, Any] = {}
            exec(self._text[self._text.index(b"\nSOURCES = {}\n") :], scope)
            self._sources = scope["SOURCES"]
        if name not in self._sources:
            return None
        import __future__

        # Nothing reads the annotations, so they need not be evaluated. Python 3.6 has no such choice.
        flags = __future__.annotations.compiler_flag if sys.version_info >= (3, 7) else 0
        is_package = any(each.startswith(name + ".") for each in self._sources)
        found = is_package, compile(self._sources[name], name, "exec", flags)
        if self._has_cache:
            body = marshal.dumps(found)
            _write(_path(name), self._head(name, body) + b"\n" + body)
        return found

    def _head(self, name: str, body: bytes) -> bytes:
        return b"%s %s %08x" % (self._key, name.encode(), zlib.crc32(body))


def _path(module: str) -> str:
    return f"{CACHE}/{module}.{sys.implementation.cache_tag}"


def _is_roots_alone(status: os.stat_result, kind: int) -> bool:
    return status.st_uid == 0 and status.st_mode & _KIND_AND_OTHERS_WRITE == kind


def _make_cache() -> bool:
    """Return whether it is there, and nobody but root can change it or the way to it."""
    own = os.path.dirname(CACHE)
    try:
        for shared in map(os.lstat, ("/", os.path.dirname(own))):
            # In a sticky directory, others cannot move what is root's.
            if not (_is_roots_alone(shared, _DIRECTORY) or (shared.st_uid == 0 and shared.st_mode & _STICKY)):
                return False
        for path in (own, CACHE):
            if not os.path.lexists(path):
                os.mkdir(path, 0o700)
            if not _is_roots_alone(os.lstat(path), _DIRECTORY):
                return False
    except OSError:
        return False
    return True


def _write(path: str, data: bytes) -> None:
    """A full or read-only /run costs only time."""
    temporary = f"{path}.{os.getpid()}"
    try:
        descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            with open(descriptor, "wb") as file:
                file.write(data)
            os.replace(temporary, path)
        except OSError:
            os.unlink(temporary)
    except OSError:
        return
