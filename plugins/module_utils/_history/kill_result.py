"""What became of one process in a kill."""

from typing import NamedTuple

from .._judge.snapshot import Process
from .._judge.verdicts import Verdict


class KillResult(NamedTuple):
    process: Process
    verdict: Verdict
    outcome: str  # GONE until more is known; SPARED where a fresh verdict protects it
    signal: str = ""  # the last one sent
    detail: str = ""
