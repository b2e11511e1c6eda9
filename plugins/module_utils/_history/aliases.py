"""The names by which users know an array task (18_1) or a part of a heterogeneous job (20+1).

They are for reports and the history. PBS needs none, because its task's name is its id.
"""

import re
from typing import Dict, Iterable, Mapping

from .._judge.facts import Facts

_ALIAS = re.compile(r"[0-9]{1,10}[_+][0-9]{1,10}")


def alias_among(names: Iterable[str]) -> str:
    """A job's other names may include a SLUID, which users do not know it by."""
    return next(filter(_ALIAS.fullmatch, names), "")


def only_aliases(names: Mapping[str, str]) -> Dict[str, str]:
    return {job: name for job, name in names.items() if _ALIAS.fullmatch(name)}


def aliases_in(facts: Facts) -> Dict[str, str]:
    """By job. A job that left only untagged processes is known from its allocation alone."""
    return {**only_aliases({each.job: alias_among(each.aliases) for each in facts.allocations}), **facts.aliases}


def with_name_of_part(facts: Facts, job: str, leader: str) -> Facts:
    """For an epilog. Slurm numbers a heterogeneous job's parts in a row, so job 21 with the leader 20 is 20+1."""
    if not (job.isdecimal() and leader.isdecimal()):
        return facts
    return facts._replace(aliases=only_aliases({job: f"{leader}+{int(job) - int(leader)}"}))
