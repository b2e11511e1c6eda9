"""A node's end of the ClusterShell fan-out: one call, answered on one line that the controller can check."""

import base64
import json
import zlib
from typing import Any

from .._errors import ReaperError, StaleFactsError
from .._scan import proc
from . import node, scan

ANY_NODE = ""
IS_REPEATED = "is_repeated"  # among the options of a call that may have arrived before, through another gateway


def identity(boot_id: str, hostname: str) -> str:
    return f"{boot_id} {hostname}"


def answer(module: str, options_by_node: str, check_mode: bool, mark: str) -> None:
    by_node = json.loads(options_by_node)
    options = by_node.get(identity(proc.boot_id(), proc.hostname())) or by_node.get(ANY_NODE)
    try:
        if options is None:
            raise StaleFactsError(node.NOT_THE_SAME_NODE)
        result: object = _run(module, options, check_mode)
    except ReaperError as error:
        result = error.as_result()
    # zlib's checksum shows a garbled line. The mark sets it apart from what login scripts print.
    print("\n" + mark + base64.b64encode(zlib.compress(json.dumps(result).encode())).decode())


def _run(module: str, options: Any, check_mode: bool) -> object:
    if module == "node_check":
        from .check import node_check  # imported late: a clean node is never checked

        return node_check(options, check_mode)
    if module == "job_process_kill":
        from . import tickets

        return tickets.serve(options, check_mode, bool(options.get(IS_REPEATED)))
    return scan.info(options, check_mode)
