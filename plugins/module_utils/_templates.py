"""A site's templates for scratch paths. One that could name more than a job's own path is refused."""

import re
from typing import NamedTuple, Sequence

from ._errors import ReaperError
from ._text import shorten

PLACEHOLDER = r"(\{job\}|\{user\}|\{step\})"


class Template(NamedTuple):
    top: str  # the fixed directory that it starts with
    parts: Sequence[str]  # the rest


def parse(text: str) -> Template:
    parts = list(filter(None, text.split("/")))
    fixed = re.sub(PLACEHOLDER, "", text)
    faults = {
        "is not an absolute path": not text.startswith("/") or len(text) > 1024 or not text.isprintable(),
        "may hold only {job}, {user} and {step}, and no wildcard or $": re.search(r"[{}*?\[$]", fixed),
        "must have {job} in it, once": text.count("{job}") != 1,
        "may have {user} only once, and no placeholder next to another": text.count("{user}") > 1 or "}{" in text,
        "could name / or a directory right below it; start it with a fixed directory, and leave out . and ..": (
            {".", ".."}.intersection(parts) or "{" in "".join(parts[:1])
        ),
    }
    for fault, applies in faults.items():
        if applies:
            raise ReaperError(f"the template {shorten(text, 80)!r} {fault}")
    first = next(at for at, part in enumerate(parts) if "{" in part)
    return Template("/" + "/".join(parts[:first]), parts[first:])
