# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The hostlist filters. Their documentation is in the YAML files beside this one."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ansible.errors import AnsibleError

from ..module_utils import _hostlist
from ..module_utils._errors import ReaperError


def hostlist_expand(value: Any) -> list[str]:
    try:
        return _hostlist.expand(",".join(_strings(value)))
    except ReaperError as error:
        raise AnsibleError(f"hostlist_expand: {error}") from None


def hostlist_compress(value: Any) -> str:
    try:
        return _hostlist.compress(_hostlist.expand(value) if isinstance(value, str) else _strings(value))
    except ReaperError as error:
        raise AnsibleError(f"hostlist_compress: {error}") from None


def _strings(value: Any) -> list[str]:
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, (str, bytes, Mapping)) else [value]
    for item in items:
        if isinstance(item, bool) or not isinstance(item, (str, int)):
            raise ReaperError(f"expected a string or a list of strings, and got {str(item)[:60]}")
    return [str(item).strip() for item in items]


class FilterModule:
    def filters(self) -> dict[str, Callable[[Any], Any]]:
        return {"hostlist_expand": hostlist_expand, "hostlist_compress": hostlist_compress}
