"""The places that notices go to. Their URLs are secrets, so messages name them by their place in the variable."""

from __future__ import annotations

import contextlib
import hashlib
import logging
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote

from ...module_utils._errors import ReaperError
from .._settings.table import Settings
from .._settings.values import Secret

if TYPE_CHECKING:
    from apprise import Apprise


class Endpoint(NamedTuple):
    name: str
    url: Secret

    @property
    def key(self) -> str:
        """What the history knows it by. A password is left out: it could be guessed from the digest, and may change."""
        public = re.sub(r"(?<=://)([^:/@]*):[^/]*(?=@)|(?<=[?&])pass(?:word)?=[^&]*", r"\1", self.url)
        return hashlib.sha256(public.encode(errors="replace")).hexdigest()[:16]


def of_admins(settings: Settings) -> list[Endpoint]:
    return [Endpoint(f"URL {at} of reaper_notify", Secret(url)) for at, url in enumerate(settings.notify, 1)]


def of_owners(settings: Settings) -> list[Endpoint]:
    urls = enumerate(settings.notify_owners, 1)
    return [Endpoint(f"URL {at} of reaper_notify_owners", Secret(url)) for at, url in urls]


def check(settings: Settings) -> None:
    """A misspelt URL should not first show on the night when a person is needed. This contacts nobody."""
    for endpoint in (*of_admins(settings), *of_owners(settings)):
        with connection(endpoint, "alice"):
            pass


@contextlib.contextmanager
def connection(endpoint: Endpoint, user: str) -> Iterator[Apprise]:
    """Apprise logs URLs, and Ansible's log file would take those lines. So nothing is logged inside the block."""
    try:
        import apprise  # optional, and slow to import
    except ImportError:
        raise ReaperError("notices need the Python package apprise on the controller; install it") from None
    if int(apprise.__version__.partition(".")[0]) < 2:  # it would let a command line write links into a chat
        raise ReaperError(f"notices need apprise 2 or later, which escapes Markdown; upgrade {apprise.__version__}")
    logging.disable()
    try:
        client = apprise.Apprise(asset=apprise.AppriseAsset(app_id="hpcops.reaper", interpret_emojis=False))
        try:
            is_known = client.add([endpoint.url.replace("{user}", quote(user, safe=""))])
        except Exception:  # its message may quote the URL
            is_known = False
        if not is_known:
            raise ReaperError(
                f"Apprise does not accept {endpoint.name}; try it with: apprise --dry-run -vv -b test URL"
            )
        yield client
    finally:
        logging.disable(logging.NOTSET)
