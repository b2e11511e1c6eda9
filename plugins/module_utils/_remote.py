"""A node's end of the ClusterShell fan-out: one call, answered on one line that the controller can check."""

import base64
import json
import zlib

from . import _node
from ._errors import ReaperError


def answer(module: str, options: str, check_mode: bool, mark: str) -> None:
    run = {"job_process_info": _node.info, "job_process_kill": _node.kill}[module]
    try:
        result = run(json.loads(options), check_mode)
    except ReaperError as error:
        result = {"failed": True, "msg": str(error)}
    # zlib's checksum shows a garbled line. The mark sets it apart from what login scripts print.
    print("\n" + mark + base64.b64encode(zlib.compress(json.dumps(result).encode())).decode())
