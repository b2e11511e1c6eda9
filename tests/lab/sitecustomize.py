"""Lets the Pythons of a test keep what Ansible makes anew in each run: compiled code, and its packed modules."""

import _imp
import builtins
import marshal
import os
import sys

# Not written into this file: all labs share its .pyc, which Python checks only by size and whole seconds.
with open("/etc/lab-compiled") as setting:
    DIRECTORY = setting.read()
PACKED = "/ansiballz_cache/ansible_collections.hpcops.reaper."
plain, plain_exists, plain_rename = builtins.compile, os.path.exists, os.rename


def keep(path, content):
    draft = f"{path}.{os.urandom(8).hex()}"
    if os.access(DIRECTORY, os.W_OK):
        with open(draft, "wb") as file:
            file.write(content)
        plain_rename(draft, path)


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
        code = plain(source, filename, mode, *arguments, **options)
        keep(path, marshal.dumps(code))
    return code


def kept(path):
    """Return where a packed module is kept for this Ansible, or nothing for any other file."""
    return f"{DIRECTORY}/{os.path.basename(sys.prefix)}-{os.path.basename(path)}" if PACKED in str(path) else ""


def exists(path):
    """Ansible asks this before it packs a module, and renames the file when it has packed one."""
    if kept(path) and plain_exists(kept(path)):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        try:  # noqa: SIM105 (every Python here would import contextlib)
            os.symlink(kept(path), path)
        except FileExistsError:
            pass
    return plain_exists(path)


def rename(source, target, **options):
    if kept(target):
        with open(source, "rb") as file:
            keep(kept(target), file.read())
    plain_rename(source, target, **options)


if hasattr(_imp, "source_hash"):  # not in Python 3.6
    builtins.compile = cached
# Not for any other copy of the collection.
if os.environ.get("ANSIBLE_COLLECTIONS_PATH") == f"{os.path.dirname(DIRECTORY)}/collections":
    os.path.exists, os.rename = exists, rename
