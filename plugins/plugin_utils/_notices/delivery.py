"""Sends notices. Each endpoint has its own process, so all dead ones together cost one deadline."""

from __future__ import annotations

import multiprocessing
import os
import time
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from typing import NamedTuple

from ...module_utils._history.notice_queue import LOST, MAX_OWNERS, REMAINS, Notices
from ...module_utils._text import counted
from .._settings.table import Settings
from . import endpoints, messages
from .endpoints import Endpoint

_STARTS_UNTIL = 2 / 3  # of the deadline. A message that is cut off may have arrived, and would then be sent twice.


class Delivery(NamedTuple):
    sent: Notices
    unsent: Notices
    failures: int  # messages
    warnings: list[str]


class _Letter(NamedTuple):
    message: messages.Message
    covers: Notices
    user: str = ""


def deliver(notices: Notices, settings: Settings) -> Delivery:
    work = [(endpoint, letters) for endpoint, letters in _letters(notices, settings) if letters]
    sent: Notices = {"troubles": [], "digests": []}
    unsent: Notices = {"troubles": [], "digests": []}
    failures, warnings = 0, []
    for (endpoint, letters), answers in zip(work, _send_all(work, settings.notify_timeout)):
        for at, letter in enumerate(letters):
            pile = sent if at < len(answers) and answers[at] else unsent
            pile["troubles"] += letter.covers["troubles"]
            pile["digests"] += letter.covers["digests"]
        if len(letters) >= MAX_OWNERS:
            warnings.append(f"{endpoint.name} gets {MAX_OWNERS} notices in one run; any more wait for the next")
        failed = len(letters) - sum(answers)
        if failed:
            cause = "refused, or could not be reached" if not all(answers) else "took over reaper_notify_timeout"
            warnings.append(f"NOT NOTIFIED: {endpoint.name} {cause}; {counted(failed, 'notice')} will be tried again")
            failures += failed
    return Delivery(sent, unsent, failures, warnings)


def announce(message: messages.Message, settings: Settings) -> list[str]:
    """Send the admins a message that is tried only once. Return the names of the URLs that did not take it."""
    letter = _Letter(message, {"troubles": [], "digests": []})
    work = [(endpoint, [letter]) for endpoint in endpoints.of_admins(settings)]
    return [each.name for (each, _), went in zip(work, _send_all(work, settings.notify_timeout)) if not any(went)]


def _letters(notices: Notices, settings: Settings) -> Iterator[tuple[Endpoint, list[_Letter]]]:
    """An admin gets one message each for lost protections, and for all that has ended, has begun, and remains."""
    for key, endpoint in {each.key: each for each in endpoints.of_admins(settings)}.items():
        own = [each for each in notices["troubles"] if each["endpoint"] == key]
        troubles = [each for each in own if not each["subject"].startswith((REMAINS, LOST))]
        groups = (
            (messages.about_lost, [each for each in own if each["subject"].startswith(LOST)]),
            (messages.about_troubles, [each for each in troubles if each["ended"]]),
            (messages.about_troubles, [each for each in troubles if not each["ended"]]),
            (messages.about_remaining, [each for each in own if each["subject"].startswith(REMAINS)]),
        )
        yield endpoint, [_Letter(words(g), {"troubles": g, "digests": []}) for words, g in groups if g]
    for key, endpoint in {each.key: each for each in endpoints.of_owners(settings)}.items():
        digests = [each for each in notices["digests"] if each["endpoint"] == key]
        yield endpoint, [_Letter(messages.to_owner(d), {"troubles": [], "digests": [d]}, d["user"]) for d in digests]


def _send_all(work: Sequence[tuple[Endpoint, list[_Letter]]], timeout: float) -> list[list[bool]]:
    """Return, for each endpoint, whether each of its letters went, as far as it came in time."""
    context, began, senders = multiprocessing.get_context("fork"), time.monotonic(), []
    for endpoint, letters in work:
        answers, own_end = context.Pipe(duplex=False)
        sender = context.Process(target=_send, args=(endpoint, letters, timeout * _STARTS_UNTIL, own_end))
        sender.start()
        own_end.close()
        senders.append((sender, answers))
    results = []
    for sender, answers in senders:
        results.append(list(_receive(answers, began + timeout)))
        answers.close()
        sender.kill()
        sender.join(1)
    return results


def _receive(answers: Connection, deadline: float) -> Iterator[bool]:
    try:
        while answers.poll(max(deadline - time.monotonic(), 0)):
            yield answers.recv()
    except EOFError:
        return


def _send(endpoint: Endpoint, letters: Sequence[_Letter], start_within: float, answers: Connection) -> None:
    last_start = time.monotonic() + start_within
    try:
        nothing = os.open(os.devnull, os.O_RDWR)  # a library's warning may quote the URL
        for stream in (0, 1, 2):
            os.dup2(nothing, stream)
        for letter in letters:
            answers.send(_send_one(endpoint, letter))
            if time.monotonic() > last_start:
                return
    finally:
        os._exit(0)  # and not through Ansible's handlers, which this process has inherited


def _send_one(endpoint: Endpoint, letter: _Letter) -> bool:
    title, body, severity = letter.message
    try:
        with endpoints.connection(endpoint, letter.user) as client:
            return bool(client.notify(body, title, severity, body_format="text", interpret_escapes=False))
    except Exception:  # one user's odd address must not keep the others' messages back
        return False
