"""The parent links of a snapshot."""

from typing import AbstractSet, Callable, Dict, Iterator, List, Mapping, Optional, Sequence, TypeVar

from .snapshot import Process

Value = TypeVar("Value")


class Tree:
    def __init__(self, processes: Mapping[int, Process]) -> None:
        self._parents: Dict[int, Process] = {}
        self._children: Dict[int, List[Process]] = {}
        self.top_down: List[Process] = []
        for process in processes.values():
            parent = processes.get(process.ppid)
            # A parent younger than its child is a stranger that got the pid during the scan.
            if parent is None or parent.start > process.start:
                self.top_down.append(process)
            else:
                self._parents[process.pid] = parent
                self._children.setdefault(parent.pid, []).append(process)
        for process in self.top_down:  # grows while it is walked
            self.top_down.extend(self.children(process))

    @property
    def parents(self) -> AbstractSet[int]:
        return self._children.keys()

    def parent(self, process: Process) -> Optional[Process]:
        return self._parents.get(process.pid)

    def children(self, process: Process) -> Sequence[Process]:
        return self._children.get(process.pid, ())

    def ancestors(self, process: Process) -> Iterator[Process]:
        seen = {process.pid}
        parent = self.parent(process)
        while parent and parent.pid not in seen:
            yield parent
            seen.add(parent.pid)
            parent = self.parent(parent)

    def downwards(
        self, values: Mapping[int, Value], passes: Optional[Callable[[Process, Process], bool]] = None
    ) -> Dict[int, Value]:
        """Give each process without a value its parent's, where ``passes(parent, child)`` allows it."""
        if not values:
            return {}
        spread = dict(values)
        for process in self.top_down:
            parent = self._parents.get(process.pid)
            if (
                parent
                and parent.pid in spread
                and process.pid not in spread
                and (not passes or passes(parent, process))
            ):
                spread[process.pid] = spread[parent.pid]
        return spread

    def above(self, processes: Sequence[Process]) -> Dict[int, Process]:
        """Return the pid of each ancestor of these processes, with the first of them that it is above."""
        found: Dict[int, Process] = {}
        for process in processes:
            parent = self._parents.get(process.pid)
            while parent and parent.pid not in found:
                found[parent.pid] = process
                parent = self._parents.get(parent.pid)
        return found
