"""Applies a table of rules to the processes or the residue of one node.

A subject is condemned only if it has a proof and no objection. Rows only ever add proofs and objections: only an
admin's overruling takes one away. A table is a list of stages, and a row sees what earlier stages found but nothing of
its own stage, so the order of the rows in a stage decides nothing.
"""

import abc
import functools
from itertools import groupby
from typing import (
    Any,
    Callable,
    Dict,
    Generic,
    Hashable,
    Iterable,
    List,
    Mapping,
    NamedTuple,
    Optional,
    Sequence,
    Set,
    Tuple,
    TypeVar,
    Union,
    cast,
)

LEFTOVER, STRAY = "leftover", "stray"  # the verdicts of proofs
LIVE, UNKNOWN, SPARED = "live", "unknown", "spared"  # the verdicts of vetoes
UNSEEN = "unseen"
_STRONGEST_FIRST = (LEFTOVER, STRAY, LIVE, UNKNOWN, SPARED)

Subject = TypeVar("Subject")
_Function = TypeVar("_Function", bound=Callable[[Any], Any])


class Reason(NamedTuple):
    """A proof or an objection. A test may return just the words."""

    why: str
    job: str = ""
    verdict: str = ""  # the row's, unless the test passes on that of another reason
    rank: int = 0  # of two reasons with one verdict, the lower is the stronger
    channel: str = ""  # the pipe or socket through which it has come
    rule: str = ""  # this and the next are filled in by ``decide``
    source: int = 0  # the subject that passed the test


Result = Union[Reason, str, None]  # of a test; "" and None mean that it does not hold


class Step(NamedTuple):
    """A reason's arrival at a subject, as it spreads."""

    key: int
    reason: Reason
    channel: str
    is_use: bool  # it came through a relation that ``is_use``, or began with a channel


class Link(NamedTuple):
    """Where a reason goes next."""

    keys: Iterable[int]
    channel: str = ""
    group: Hashable = None  # links of one group have the same keys, so only the first is followed


class Relation(NamedTuple):
    links: Callable[[Any, Step], Iterable[Link]]
    words: str = ""  # put before the reason's own, with the source's key in place of {}
    is_use: bool = False


ITSELF = Relation(lambda case, step: ())  # a row without it holds only for the others that it reaches


class Rule(NamedTuple):
    name: str
    verdict: str  # LEFTOVER or STRAY make it a proof, and any other a veto
    among: Callable[[Any], Iterable[int]]  # the keys of the subjects on which the test is tried
    test: Callable[[Any, Any], Result]
    reaches: Sequence[Relation] = (ITSELF,)
    needs: Sequence[str] = ()  # parts of the evidence that may not have been read

    @property
    def is_proof(self) -> bool:
        return self.verdict in (LEFTOVER, STRAY)


Table = Sequence[Sequence[Rule]]
_Found = Dict[int, List[Reason]]  # by subject, the strongest first


class Case(Generic[Subject]):
    """The evidence on some subjects, and what the stages so far have found."""

    def __init__(self, subjects: Mapping[int, Subject]) -> None:
        self.subjects = subjects
        self.proofs: _Found = {}  # a subject that has one is "accused"
        self.objections: _Found = {}
        self.certain: Tuple[int, _Found, _Found] = (
            0,
            {},
            {},
        )  # the first stage that lacked evidence, and both before it
        self.unread: Set[str] = set()  # the parts of the evidence that a row needed
        self.at_stake: List[int] = []  # those that only the unread evidence spares
        self.known: Dict[object, object] = {}  # see ``once``

    @abc.abstractmethod
    def has_read(self, part: str) -> bool:
        """Whether a row that needs this part of the evidence can be tried."""

    def is_condemned(self, key: int) -> bool:
        return key in self.proofs and key not in self.objections


def decide(case: Case[Any], table: Table, after_stage: Callable[[Any], None] = lambda case: None) -> None:
    """Fill in the case's proofs and objections. Once more has been read, a second call does again what hung on that."""
    first, case.proofs, case.objections = case.certain
    case.unread, case.at_stake = set(), []
    for at, stage in enumerate(table[first:], first):
        unread = {part for rule in stage for part in rule.needs if not case.has_read(part)}
        if unread and not case.unread:
            case.certain = at, case.proofs, case.objections
        case.unread.update(unread)
        found = [(rule, _apply(case, rule)) for rule in stage if unread.isdisjoint(rule.needs)]
        case.proofs = _with(case.proofs, [reasons for rule, reasons in found if reasons and rule.is_proof])
        case.objections = _with(case.objections, [reasons for rule, reasons in found if reasons and not rule.is_proof])
        after_stage(case)
        case.known.clear()
    if case.unread:  # a row that could not be tried might have spared any of them
        case.at_stake = list(filter(case.is_condemned, case.proofs))
        doubt = Reason(f"not read: {', '.join(sorted(case.unread))}", verdict=UNKNOWN, rule=UNSEEN)
        case.objections = _with(case.objections, [dict.fromkeys(case.at_stake, doubt)])


def spread(case: Case[Any], sources: Mapping[int, Reason], relations: Sequence[Relation]) -> Dict[int, Reason]:
    """Return the sources and all that they reach. Each gets the strongest reason that reaches it, from the nearest."""
    reached: Dict[int, Reason] = {}
    arrivals: Dict[Tuple[int, bool], List[str]] = {}
    followed: Set[Hashable] = set()

    def is_new(key: int, channel: str, is_use: bool) -> bool:
        """A relation may refuse to leave by the channel that led in. After two different ones, all have been tried."""
        channels = arrivals.setdefault((key, is_use), [])
        if channel in channels or len(channels) == 2:
            return False
        channels.append(channel)
        return True

    ordered = sorted(sources.items(), key=lambda each: (_weight(each[1]), each[0]))
    for _, alike in groupby(ordered, lambda each: _weight(each[1])):
        steps = [Step(key, its, its.channel, bool(its.channel)) for key, its in alike]
        steps = [step for step in steps if is_new(step.key, step.channel, step.is_use)]
        reached.update({step.key: step.reason for step in steps if step.key not in reached})
        for step in steps:  # grows while it is walked
            for relation in relations:
                for keys, channel, group in relation.links(case, step):
                    if group is not None and group in followed:
                        continue
                    followed.add(group)
                    for key in keys:
                        if is_new(key, channel, relation.is_use):
                            steps.append(Step(key, step.reason, channel, relation.is_use))
                            if key not in reached:
                                why = relation.words.format(step.reason.source) + step.reason.why
                                reached[key] = step.reason._replace(why=why, channel=channel)
    return reached


def once(function: _Function) -> _Function:
    """Work out a function of a case once in each stage, however many subjects ask for it."""

    @functools.wraps(function)
    def remembered(case: Case[Any]) -> object:
        if function not in case.known:
            case.known[function] = function(case)
        return case.known[function]

    return cast(_Function, remembered)


def strongest(reasons: Optional[Sequence[Reason]]) -> Optional[Reason]:
    return reasons[0] if reasons else None


def _apply(case: Case[Any], rule: Rule) -> Dict[int, Reason]:
    sources: Dict[int, Reason] = {}
    if ITSELF not in rule.reaches and not case.proofs:
        return sources  # there is no accused to reach, and no proof to pass on
    for key in rule.among(case):
        result = rule.test(case, case.subjects[key])
        if result:
            why, job, verdict, rank, channel, _, _ = Reason(result) if isinstance(result, str) else result
            sources[key] = Reason(why, job, verdict or rule.verdict, rank, channel, rule.name, key)
    relations = [each for each in rule.reaches if each is not ITSELF]
    reached = spread(case, sources, relations) if sources and relations else sources
    if ITSELF in rule.reaches:
        return reached
    if rule.is_proof:
        return {key: reason for key, reason in reached.items() if reason.source != key}
    return {key: reason for key, reason in reached.items() if key not in sources and key in case.proofs}


def _with(found: _Found, additions: Sequence[Mapping[int, Reason]]) -> _Found:
    """Only between reasons that differ in nothing but their words does the order of the rows choose."""
    found = dict(found) if additions else found
    for key, reason in (each for reasons in additions for each in reasons.items()):
        found[key] = [reason] if key not in found else sorted([*found[key], reason], key=functools.partial(_order, key))
    return found


def _order(key: int, reason: Reason) -> Tuple[Tuple[int, int], bool, bool, str]:
    return _weight(reason), not reason.job, bool(reason.job) and reason.source != key, reason.job


def _weight(reason: Reason) -> Tuple[int, int]:
    return _STRONGEST_FIRST.index(reason.verdict), reason.rank
