"""Calls of the collection's modules, with the type of each one's options and reply."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar, cast

from ...module_utils._entry.check import CheckOptions, CheckReply
from ...module_utils._entry.hooks import SetupOptions, SetupReply
from ...module_utils._entry.node import KillReply, Options, ScanReply
from ...module_utils._entry.scheduler import (
    JobOptions,
    JobsReply,
    NodeOptions,
    NodesReply,
    RebootOptions,
    RebootReply,
    StateOptions,
    StateReply,
)
from .remedies import with_remedy

Given = TypeVar("Given", bound=Mapping[str, object])
Reply = TypeVar("Reply", bound=Mapping[str, object])

FAILED, UNREACHABLE = "failed", "unreachable"
_ANSIBLES_OWN = ("invocation", "ansible_facts", "deprecations", "exception", "warnings", "failed", "msg")


class Fault(NamedTuple):
    """Stands in for the reply that a call did not get."""

    message: str
    kind: str = FAILED  # or UNREACHABLE, or the kind of the ReaperError that the module raised


@dataclass(frozen=True)
class Module(Generic[Given, Reply]):
    name: str
    proof_of_reply: str = ""  # a member that is there if it has answered, though it failed over some of its work

    def reply_from(self, result: Mapping[str, object], is_plain: bool = False) -> Reply | Fault:
        """Unless the result ``is_plain``, the reply is a copy without the types in which Ansible wraps text."""
        if result.get(UNREACHABLE):
            return Fault(with_remedy(str(result.get("msg"))), UNREACHABLE)
        if result.get(FAILED) and self.proof_of_reply not in result:
            # Without pipelining the module has a terminal, and its errors come as output.
            texts = (str(result.get(key) or "") for key in ("msg", "module_stderr", "module_stdout"))
            return Fault(with_remedy(" ".join(texts).strip()), str(result.get("error_kind") or FAILED))
        members = {key: value for key, value in result.items() if key not in _ANSIBLES_OWN and not key.startswith("_")}
        return cast(Reply, members if is_plain else json.loads(json.dumps(members)))


SCAN: Module[Options, ScanReply] = Module("job_process_info")
KILL: Module[Options, KillReply] = Module("job_process_kill", "survivors")
JOBS: Module[JobOptions, JobsReply] = Module("job_info")
NODES: Module[NodeOptions, NodesReply] = Module("node_info")
NODE_STATE: Module[StateOptions, StateReply] = Module("node_state", "nodes")
CHECK: Module[CheckOptions, CheckReply] = Module("node_check")
REBOOT: Module[RebootOptions, RebootReply] = Module("node_reboot")
HOOKS: Module[SetupOptions, SetupReply] = Module("node_hooks")


class Ask(Protocol):
    def __call__(self, module: Module[Given, Reply], options: Given) -> Reply | Fault:
        """Call a module on the scheduler's host."""


class Fanout(Protocol):
    def __call__(
        self, module: Module[Given, Reply], options: Mapping[str, Given], timeout: float
    ) -> dict[str, Reply | Fault]:
        """Call a module on nodes, with options by host, and wait at most so many seconds for each."""
