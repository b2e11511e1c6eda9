"""Lets the Pythons of a test keep compiled code, which Ansible never does for a collection or a module."""

import _imp
import builtins
import marshal
import os
import sys

DIRECTORY = "@DIRECTORY@"
plain = builtins.compile


def cached(source, filename, mode, *arguments, **options):
    is_a_module = isinstance(source, (str, bytes)) and len(source) > 500 and mode == "exec"
    if not is_a_module or any(arguments[:1]) or options.get("flags"):
        return plain(source, filename, mode, *arguments, **options)
    digest = _imp.source_hash(0, source.encode(errors="replace") if isinstance(source, str) else source).hex()
    path = f"{DIRECTORY}/{sys.implementation.cache_tag}-{digest}"
    try:
        with open(path, "rb") as file:
            code = marshal.loads(file.read())
        _imp._fix_co_filename(code, os.fspath(filename))
    except OSError:
        code, draft = plain(source, filename, mode, *arguments, **options), f"{path}.{os.urandom(8).hex()}"
        if os.access(DIRECTORY, os.W_OK):
            with open(draft, "wb") as file:
                file.write(marshal.dumps(code))
            os.rename(draft, path)
    return code


if hasattr(_imp, "source_hash"):  # not in Python 3.6
    builtins.compile = cached
