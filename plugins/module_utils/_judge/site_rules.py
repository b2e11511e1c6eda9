"""``reaper_spare`` and ``reaper_keep_residue``: JMESPath expressions over a record.

A field that could not be read is not the same as one that does not match, so an expression has three possible values.
"""

from typing import Any, Collection, Dict, List, Mapping, NamedTuple, Optional, cast

from .._errors import ReaperError
from .record import SAMPLE, Details

Node = Dict[str, Any]  # of jmespath's syntax tree

_DETAILS: Details = {"threads": 0, "read_bytes": 0, "write_bytes": 0, "ports": [], "open_files": []}
_KINDS = {bool: "true or false", int: "a number", float: "a number", str: "a string", list: "a list", dict: "an object"}


Record = Mapping[str, object]


class Subject(NamedTuple):
    variable: str
    noun: str
    sample: Record
    key: str  # the field that names one in a message


PROCESS = Subject("reaper_spare", "process", {**SAMPLE, "details": _DETAILS}, "pid")


class SiteRules:
    def __init__(self, expressions: Mapping[str, str], subject: Subject = PROCESS) -> None:
        """``expressions`` are by the words that name them."""
        self._subject = subject
        self._trees = {words: _parse(expression) for words, expression in expressions.items()}
        self.errors: List[str] = []

    def protecting(self, record: Record, missing: Collection[str]) -> str:
        """Return the rule that protects it, or "". ``missing`` names the fields that could not be read."""
        variable, noun, _, key = self._subject
        for expression, tree in self._trees.items():
            try:
                result = _decide(tree, record, missing)
            except (ValueError, TypeError) as error:
                self.errors.append(f"{variable}: {expression!r} fails on {noun} {record[key]}: {error}")
                return f"{variable}: {expression} (it fails on this {noun})"
            if result is None:
                lacking = " and ".join(sorted(set(_fields_read(tree, record)).intersection(missing)))
                return f"{variable}: {expression} (cannot be decided without its {lacking})"
            if result:
                return f"{variable}: {expression}"
        return ""


def check(expression: str, subject: Subject = PROCESS) -> None:
    """Refuse an expression that would fail, or that could never match and so would protect nothing."""
    tree = _parse(expression)
    for field in _fields_read(tree, subject.sample):
        if field not in subject.sample:
            raise ReaperError(
                f"{expression!r} reads {field!r}, which a {subject.noun} record lacks; a string needs 'single quotes'"
            )
    try:
        _check_types(tree, subject.sample)
        _evaluate(tree, subject.sample)  # an unknown function shows only in use
    except (ValueError, TypeError) as error:
        raise ReaperError(f"{expression!r} is not usable on a {subject.noun} record: {error}") from None


def _parse(expression: str) -> Node:
    try:
        import jmespath
    except ImportError as error:
        raise ReaperError(
            "a site's rules need the Python package jmespath on the controller, or on the node for a module on its own"
        ) from error
    try:
        return dict(jmespath.compile(expression).parsed)
    except ValueError as error:
        raise ReaperError(f"{expression!r} is not JMESPath: {' '.join(str(error).split())}") from error


def _evaluate(tree: Node, record: Record) -> object:
    from jmespath.visitor import TreeInterpreter

    return TreeInterpreter().visit(cast(Any, tree), record)


def _decide(tree: Node, record: Record, missing: Collection[str]) -> Optional[bool]:
    """Return None where the answer depends on a missing field."""
    if not set(_fields_read(tree, record)).intersection(missing):
        result = _evaluate(tree, record)
        return result not in (None, "", [], {}) and result is not False  # JMESPath's own truth, in which 0 is true
    if tree["type"] not in ("and_expression", "or_expression"):
        return None
    decisive = tree["type"] == "or_expression"
    return decisive if any(_decide(each, record, missing) is decisive for each in tree["children"]) else None


def _fields_read(tree: Node, record: Record) -> List[str]:
    """Return the fields that an expression reads from the record itself."""
    if not isinstance(tree, dict) or tree["type"] == "expref":
        return []
    if tree["type"] == "field":
        return [tree["value"]]
    if tree["type"] == "current":
        return list(record)
    return [field for child in _on_the_record(tree) for field in _fields_read(child, record)]


def _on_the_record(tree: Node) -> List[Node]:
    """After the first, the parts of a path or a pipe work on the result so far."""
    is_chain = tree["type"].endswith("projection") or tree["type"] in ("subexpression", "index_expression", "pipe")
    return [child for child in tree["children"][: 1 if is_chain else None] if isinstance(child, dict)]


def _check_types(tree: Node, sample: Record) -> None:
    sides = [[each] for each in tree["children"]] if tree["type"] == "comparator" else []
    if tree["type"] == "function_expression" and tree["value"] == "contains" and len(tree["children"]) == 2:
        among, sought = tree["children"]
        if among["type"] == "multi_select_list":
            sides = [among["children"], [sought]]
        elif among["type"] == "literal" and isinstance(among["value"], list):
            sides = [[{"type": "literal", "value": each} for each in among["value"]], [sought]]
    kinds = sorted({_kind_of(each, sample) for side in sides for each in side} - {""})
    if len(kinds) > 1:
        raise ValueError(f"it compares {' with '.join(kinds)}; write a number as `2001` and a string as '2001'")
    _kind_of(tree, sample)
    for child in _on_the_record(tree):
        _check_types(child, sample)


def _kind_of(tree: Node, sample: Record) -> str:
    """Return the type of a literal or a field, in words, or "" for anything else."""
    path = [each.get("value") for each in tree["children"]] if tree["type"] == "subexpression" else []
    if len(path) == 2 and path[0] == "details" and tree["children"][1]["type"] == "field":
        if path[1] not in _DETAILS:
            raise ValueError(f"details has no {path[1]!r}; it has {', '.join(_DETAILS)}")
        return _KINDS[type(dict(_DETAILS)[path[1]])]
    if tree["type"] == "field":
        return _KINDS[type(sample[tree["value"]])]
    return _KINDS.get(type(tree["value"]), "") if tree["type"] == "literal" else ""
