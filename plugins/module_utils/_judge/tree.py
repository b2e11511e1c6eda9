"""The parent links of a snapshot."""

from typing import Dict, Iterator, List, Mapping, Optional

from .snapshot import Process


class Tree:
    def __init__(self, processes: Mapping[int, Process]) -> None:
        self._parents: Dict[int, Process] = {}
        children: Dict[int, List[Process]] = {}
        self.top_down: List[Process] = []
        for process in processes.values():
            parent = processes.get(process.ppid)
            # A parent younger than its child is a stranger that got the pid during the scan.
            if parent is None or parent.start > process.start:
                self.top_down.append(process)
            else:
                self._parents[process.pid] = parent
                children.setdefault(parent.pid, []).append(process)
        for process in self.top_down:  # grows while it is walked
            self.top_down.extend(children.get(process.pid, ()))

    def parent(self, process: Process) -> Optional[Process]:
        return self._parents.get(process.pid)

    def ancestors(self, process: Process) -> Iterator[Process]:
        seen = {process.pid}
        parent = self.parent(process)
        while parent and parent.pid not in seen:
            yield parent
            seen.add(parent.pid)
            parent = self.parent(parent)
