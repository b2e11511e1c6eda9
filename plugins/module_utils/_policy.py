"""A site's settings, as far as a node needs them."""

import re
from typing import Any, Mapping, NamedTuple, Sequence

from . import _templates as templates
from ._errors import ReaperError

# Patterns over a command line. Each takes linear time.
SHARED_SERVERS = (
    r"^(\S*/)?tmux\b[^/\s]*(\s|$)",
    r"^(\S*/)?(SCREEN|screen)\b[^/\s]*(\s|$)",
    r"^(\S*/)?(ssh|gpg)-agent\b[^/\s]*(\s|$)",
    r"^ssh: .* \[mux\]",
    r"^(\S*/)?ssh (.* )?(-[A-Za-z]*M|(-o)?ControlMaster)",
    r"^(\S*/)?systemd --user\b",
    r"^(\S*/)?(catatonit -P|podman( pause)?$)",
)
SHM, SYSV, SCRATCH, CGROUPS = KINDS = ("shm", "sysv", "scratch", "cgroups")  # of residue
GPU_DEVICES = ("/dev/nvidia[0-9]*", "/dev/dri/renderD*")
VARIABLE_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
BAD_PATTERN = (re.error, OverflowError, RecursionError, ValueError)  # all that re.compile raises
_NOBODY = 65534


class Policy(NamedTuple):
    scheduler: str = "none"
    tag_variables: Sequence[str] = ()
    min_uid: int = 1000
    kill_by_allocation: bool = True
    stray_min_age: float = 300
    clock_margin: float = 60
    shared_servers: Sequence[str] = SHARED_SERVERS
    gpu_devices: Sequence[str] = GPU_DEVICES
    spare: Sequence[str] = ()
    read_timeout: float = 5
    grace: float = 30
    settle: float = 120
    stop_root_containers: bool = False
    remove_residue: Sequence[str] = ()
    keep_residue: Sequence[str] = ()
    scratch_dirs: Sequence[str] = ()
    residue_min_age: float = 600
    residue_timeout: float = 20

    def is_system(self, uid: int) -> bool:
        return uid < self.min_uid or uid == _NOBODY


def policy_from(values: Mapping[str, Any]) -> Policy:
    policy = Policy(**{name: values[name] for name in Policy._fields if values.get(name) is not None})
    for name, value in zip(Policy._fields, policy):
        if isinstance(value, (int, float)) and not 0 <= value < 2**32:
            raise ReaperError(f"{name} is {value}; it must be 0 or more")
    for name in policy.tag_variables:
        if not re.fullmatch(VARIABLE_NAME, name):
            raise ReaperError(f"tag_variables: {name!r} is not the name of a variable")
    for pattern in (each for each in policy.shared_servers if each not in SHARED_SERVERS):  # compiling takes time
        try:
            re.compile(pattern)
        except BAD_PATTERN as error:
            raise ReaperError(f"shared_servers: {pattern!r} is not a regular expression: {error}") from error
    kinds = [kind.strip().lower() for kind in policy.remove_residue]
    for kind in set(kinds).difference(KINDS):
        raise ReaperError(f"{kind!r} is no kind of residue; the kinds are {', '.join(KINDS)}")
    for template in policy.scratch_dirs:
        templates.parse(template)
    return policy._replace(remove_residue=kinds)
