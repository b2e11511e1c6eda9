"""Chooses, among judged processes, those that a run is about and those that it kills. It can only narrow."""

import re
from typing import Any, Callable, Collection, Dict, List, NamedTuple, Optional, Sequence, Tuple

from .._errors import ReaperError
from .record import Record
from .verdicts import KILLABLE, LEFTOVER, SPARED


class Selection(NamedTuple):
    jobs: Optional[Collection[str]] = None  # None: all
    users: Collection[str] = ()
    match: str = ""
    spare: Sequence[str] = ()
    kill_strays: bool = False


class Choice(NamedTuple):
    records: List[Record]  # those that the run is about, with reaper_spare applied
    processes: List[str]  # ids to kill
    whole_jobs: List[str]  # jobs of which nothing is held back, so that their newborn may be killed unseen


def compile_spare(expressions: Sequence[str]) -> List[Tuple[str, Callable[[Record], Any]]]:
    if not expressions:
        return []
    try:
        import jmespath
    except ImportError as error:
        raise ReaperError("reaper_spare needs the Python package jmespath on the controller") from error
    compiled: List[Tuple[str, Callable[[Record], Any]]] = []
    for expression in expressions:
        try:
            compiled.append((expression, jmespath.compile(expression).search))
        except ValueError as error:
            raise ReaperError(
                f"reaper_spare: {expression!r} is not JMESPath: {' '.join(str(error).split())}"
            ) from error
    return compiled


def choose(records: Sequence[Record], selection: Selection) -> Choice:
    """``records`` lists parents before their children."""
    judged = _apply_spare(records, selection.spare)
    chosen = [record for record in judged if is_selected(record, selection)]
    condemned = [
        record
        for record in chosen
        if record["verdict"] == LEFTOVER
        or (record["verdict"] in KILLABLE and (selection.kill_strays or record["dying"]))
    ]
    ids = {record["id"] for record in condemned}
    held_back = {record["job"] for record in records if record["verdict"] == LEFTOVER and record["id"] not in ids}
    whole = {record["job"] for record in condemned if record["verdict"] == LEFTOVER} - held_back
    return Choice(chosen, [record["id"] for record in condemned], sorted(whole))


def is_selected(record: Record, selection: Selection) -> bool:
    return (
        (selection.jobs is None or record["job"] in selection.jobs)
        and (not selection.users or record["user"] in selection.users or str(record["uid"]) in selection.users)
        and (not selection.match or re.search(selection.match, record["command"]) is not None)
    )


def _apply_spare(records: Sequence[Record], expressions: Sequence[str]) -> List[Record]:
    """A spared process would not be whole without its children, so they are spared with it."""
    tests = compile_spare(expressions)
    rules: Dict[int, str] = {}
    judged = []
    for record in records:
        rule = ""
        if tests and record["verdict"] in KILLABLE and not record["dying"]:
            rule = rules.get(record["ppid"]) or _matching_rule(tests, record)
            rules[record["pid"]] = rule
        judged.append({**record, "verdict": SPARED, "rule": rule} if rule else record)
    return judged


def _matching_rule(tests: Sequence[Tuple[str, Callable[[Record], Any]]], record: Record) -> str:
    for expression, test in tests:
        try:
            result = test(record)
        except (ValueError, TypeError) as error:
            raise ReaperError(f"reaper_spare: {expression!r} fails on process {record['pid']}: {error}") from error
        if result not in (None, "", [], {}) and result is not False:  # JMESPath's own truth, in which 0 is true
            return f"reaper_spare: {expression}"
    return ""
