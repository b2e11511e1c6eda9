"""What the modules share: their common options, and the one place where an error becomes a failed task."""

from typing import Any, Callable, Dict, Mapping

from ansible.module_utils.basic import AnsibleModule

from .._errors import ReaperError
from .._policy import Policy
from .._schedulers.known import NAMES, NONE

Spec = Dict[str, Dict[str, Any]]


def scheduler_options() -> Spec:
    return {
        "scheduler": {"type": "str", "choices": NAMES},
        "path": {"type": "list", "elements": "path", "default": []},
        "timeout": {"type": "float", "default": 60},
    }


def scan_options() -> Spec:
    default = Policy()
    return {
        "scheduler": {"type": "str", "choices": [*NAMES, NONE], "default": default.scheduler},
        "tag_variables": {"type": "list", "elements": "str", "default": []},
        "min_uid": {"type": "int", "default": default.min_uid},
        "kill_by_allocation": {"type": "bool", "default": default.kill_by_allocation},
        "stray_min_age": {"type": "float", "default": default.stray_min_age},
        "clock_margin": {"type": "float", "default": default.clock_margin},
        "shared_servers": {"type": "list", "elements": "str"},
        "gpu_devices": {"type": "list", "elements": "str"},
        "spare": {"type": "list", "elements": "raw", "default": []},
        "library": {"type": "str", "no_log": True},  # no secret, but too long for syslog
        "stop_root_containers": {"type": "bool", "default": default.stop_root_containers},
        "read_timeout": {"type": "float", "default": default.read_timeout},
        "job_ids": {"type": "list", "elements": "str", "default": []},
        "facts": {"type": "dict"},
        "blocked": {"type": "list", "elements": "str", "default": []},
        "remove_residue": {"type": "list", "elements": "str", "default": []},
        "residue_scope": {"type": "dict"},
        **_residue_rules(),
    }


def residue_options() -> Spec:
    common = ("scheduler", "min_uid", "read_timeout", "job_ids")
    return {
        **{name: option for name, option in scan_options().items() if name in common},
        **_residue_rules(),
        "idle_users": {"type": "list", "elements": "str", "default": []},
    }


def _residue_rules() -> Spec:
    default = Policy()
    return {
        "scratch_dirs": {"type": "list", "elements": "str", "default": []},
        "keep_residue": {"type": "list", "elements": "raw", "default": []},
        "residue_min_age": {"type": "float", "default": default.residue_min_age},
        "residue_timeout": {"type": "float", "default": default.residue_timeout},
    }


def serve(spec: Spec, run: Callable[[Any, bool], Mapping[str, object]]) -> None:
    module = AnsibleModule(argument_spec=spec, supports_check_mode=True)
    try:
        result: Dict[str, Any] = {"changed": False, **run(module.params, module.check_mode)}
    except ReaperError as error:
        module.fail_json(**error.as_result())
        return
    for warning in result.pop("warnings", ()):
        module.warn(warning)
    if result.pop("failed", False):
        module.fail_json(**result)
    module.exit_json(**result)
