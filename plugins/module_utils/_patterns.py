"""Looks for regular expressions in command lines, within a deadline.

Users write the command lines, and can write one on which a careless pattern takes hours.
"""

import re
import time
from typing import Dict, Iterable, Optional, Sequence, Tuple

from ._deadline import OverdueError, deadline
from ._policy import SHARED_SERVERS
from ._text import is_cut

_FOR_ONE_LINE = 0.05  # seconds of CPU time
_FOR_ONE_USER = 1.0  # so that no user's command lines can use up another's time


class Patterns:
    def __init__(self, patterns: Sequence[str]) -> None:
        # The collection's own take linear time, so they need no deadline, and a slow node gives the same verdicts.
        self._own = [re.compile(pattern) for pattern in patterns if pattern in SHARED_SERVERS]
        self._patterns = [re.compile(pattern) for pattern in patterns if pattern not in SHARED_SERVERS]
        self._known: Dict[Tuple[int, str], Optional[bool]] = {}
        self._spent: Dict[int, float] = {}

    def search(self, lines: Iterable[Tuple[int, str]]) -> Dict[Tuple[int, str], Optional[bool]]:
        """For each uid and command line, return whether a pattern is found in it, or None if that is not known.

        There was no time, or it may be in the part of the line that was cut off.
        """
        wanted = set(lines)
        for uid, line in sorted(wanted - self._known.keys(), key=lambda each: len(each[1])):
            is_found = any(pattern.search(line) for pattern in self._own)
            if is_found or not self._patterns:
                self._known[uid, line] = is_found
                continue
            began = time.process_time()
            self._known[uid, line] = self._search(line) if self._spent.get(uid, 0) < _FOR_ONE_USER else None
            self._spent[uid] = self._spent.get(uid, 0) + time.process_time() - began
        return {each: self._known[each] for each in wanted}

    def _search(self, line: str) -> Optional[bool]:
        try:
            with deadline(_FOR_ONE_LINE, of_cpu=True):
                return any(pattern.search(line) for pattern in self._patterns) or (None if is_cut(line) else False)
        except OverdueError:
            return None
