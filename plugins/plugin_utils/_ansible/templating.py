"""Templates and conditions, which changed much in ansible-core 2.19."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Set
from functools import cached_property
from typing import Any

from ansible import template
from ansible.errors import AnsibleError

from ...module_utils._errors import ReaperError

_HAS_DATA_TAGGING = hasattr(template, "trust_as_template")  # from ansible-core 2.19


def as_data(value: object) -> object:
    """Up to ansible-core 2.18, an inventory's strings are templates unless they are marked."""
    if _HAS_DATA_TAGGING or "{" not in str(value):
        return value
    from ansible.utils.unsafe_proxy import wrap_var

    return wrap_var(value)


class Variables(Mapping[str, object]):
    """One host's variables at one task. Each is templated for that host when it is read."""

    def __init__(self, raw: dict[str, Any], templar: Any) -> None:
        self._raw = raw
        self._base = templar

    @cached_property
    def _templar(self) -> Any:
        return self._base.copy_with_new_env(available_variables={"vars": self._raw, **self._raw})

    def __iter__(self) -> Iterator[str]:
        return iter(self._raw)

    def __len__(self) -> int:
        return len(self._raw)

    def __contains__(self, name: object) -> bool:
        return name in self._raw

    def __getitem__(self, name: str) -> object:
        return self.templated(name, self._raw[name])

    def templated(self, name: str, raw: object) -> object:
        value = _plain(raw)
        try:
            return _plain(self._templar.template(raw)) if "{" in str(value) else value
        except AnsibleError as error:
            raise ReaperError(f"{name}: {error}") from error

    def among(self, names: Set[str]) -> dict[str, object]:
        return {name: self[name] for name in sorted(self._raw.keys() & names)}

    def as_written(self, name: str) -> object:
        return _plain(self._raw[name])

    def meet(self, task: Any, conditions: list[object]) -> bool:
        if _HAS_DATA_TAGGING:
            return all(map(self._templar.evaluate_conditional, conditions))
        probe = task.copy(exclude_parent=True)
        probe._parent, probe.when = None, conditions
        return bool(probe.evaluate_conditional(self._templar, self._raw))


def _plain(value: object) -> object:
    """Shed the types in which Ansible wraps data."""
    if type(value) is str:
        return value
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, (int, float)):
        return value + 0
    return "".join(str(value))
