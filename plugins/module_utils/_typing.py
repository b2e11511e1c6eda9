"""TypedDict for Python 3.6, which has none. mypy sees the real one."""

from typing import TYPE_CHECKING, Any

__all__ = ["TypedDict"]

if TYPE_CHECKING:
    from typing import TypedDict
else:

    class TypedDict:
        def __init_subclass__(cls, total: bool = True) -> None:
            super().__init_subclass__()

        def __new__(cls, **members: Any) -> Any:
            return members
