"""The prolog's usual work as a few lines of shell, which cost a tenth of Python's start.

They do what prolog.py does on a node that remembers no process. In any other case Python runs the same file.
"""

import os

from .._judge.traces import Traces
from .._scan import job_notes

_SCRIPT = """nothing_else_to_do() {{
    for memory in {memory}/*:*.json; do [ ! -e "$memory" ] || return; done
{note}}}
nothing_else_to_do "$@" 2>/dev/null && exit 0
"""
_NOTE = """    case ${owner} in "" | *[!0-9]*) return 1 ;; esac
    case ${job} in "" | *[!0-9]*) return 1 ;; esac
    echo "{version} ${owner}" >"{notes}/${job}"
"""


def script(traces: Traces) -> str:
    note = ""
    if traces.owner_variable:
        job = traces.hook_variables[0] if traces.hook_variables else "1"
        note = _NOTE.format(owner=traces.owner_variable, job=job, version=job_notes.VERSION, notes=job_notes.DIRECTORY)
    return _SCRIPT.format(memory=os.path.dirname(job_notes.DIRECTORY), note=note)
