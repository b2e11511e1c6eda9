"""Paths that a site's template, such as ``/local/{user}/{job}``, ties to a job."""

import os
import re
from typing import Dict, Iterator, List, Sequence

from ..._judge.item import Item
from ..._policy import SCRATCH
from ..._templates import PLACEHOLDER, Template
from . import directories
from .mounts import Mounts


def find(template: Template, id_form: str, table: Mounts) -> List[Item]:
    forms = {"{job}": f"(?P<job>{id_form})", "{user}": "(?P<user>.+?)", "{step}": "(?:[0-9]+|batch|extern|interactive)"}
    patterns = [
        "".join(forms.get(piece) or re.escape(piece) for piece in re.split(PLACEHOLDER, part))
        for part in template.parts
    ]
    with directories.opened(template.top) as descriptor:
        top = len(directories.path_of(descriptor))
        return [
            each._replace(alias=template.top + each.path[top:]) for each in _matches(descriptor, patterns, {}, table)
        ]


def _matches(descriptor: int, patterns: Sequence[str], known: Dict[str, str], table: Mounts) -> Iterator[Item]:
    directories.local_mount(descriptor, table)  # before it is listed: every node would list a shared file system
    matches = map(re.compile(patterns[0]).fullmatch, directories.without_foreign_mounts(descriptor, table))
    values = {match.string: {**known, **match.groupdict()} for match in matches if match}
    if len(patterns) == 1:
        for row in directories.rows(SCRATCH, descriptor, values, table):
            item = Item(*row)
            given = values[os.path.basename(item.path)]
            yield item._replace(job=given["job"], user=given.get("user", ""))
        return
    for name, given in values.items():
        try:
            below = os.open(name, directories.OPEN_DIRECTORY, dir_fd=descriptor)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            continue
        try:
            yield from _matches(below, patterns[1:], given, table)
        finally:
            os.close(below)
