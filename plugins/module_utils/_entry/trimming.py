"""Leaves out of job_process_info's records what its caller has no use for: Ansible goes over each value many times."""

from typing import Any, Dict, Mapping, cast

from .._errors import ReaperError
from . import node, scan

ABOUT_A_UNIT = ("manager", "unit_id", "unit_name", "image", "owner", "owner_uid")


def info(options: Mapping[str, Any], check_mode: bool) -> Mapping[str, object]:
    fields = [field.strip().lower() for field in options["fields"] or ()]
    if fields:
        from .._judge.record import SAMPLE

        for field in set(fields).difference(SAMPLE):
            raise ReaperError(f"fields: a process record has no {field!r}; it has {', '.join(SAMPLE)}")
    reply = cast(Dict[str, Any], scan.info(cast(node.Options, options), check_mode))
    if fields and "processes" in reply:
        reply["processes"] = [{field: record[field] for field in fields} for record in reply["processes"]]
    elif not options["facts"]:  # a sweep takes them whole
        for record in reply.get("processes", ()):
            if not record["manager"]:
                for field in ABOUT_A_UNIT:
                    del record[field]
    return reply
