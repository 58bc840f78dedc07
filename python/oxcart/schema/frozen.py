"""Objects that never change, and work out their costlier attributes on first use."""

from collections.abc import Callable
from typing import Any, Generic, NoReturn, Self, TypeVar, overload

from numpy import ndarray

_Value = TypeVar("_Value")
_Array = TypeVar("_Array", bound="ndarray[Any, Any]")


class Frozen:
    """Refuses assignment. Subclasses fill ``vars(self)``."""

    def _refuse(self, name: str, *_: object) -> NoReturn:
        raise AttributeError(f"cannot change {name!r}: {type(self).__name__} is immutable")

    __setattr__ = __delattr__ = _refuse

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self


class lazy(Generic[_Value]):
    """``cached_property`` without Python 3.11's lock, which a forked child could inherit held."""

    def __init__(self, make: Callable[[Any], _Value]) -> None:
        self._make = make
        self.__doc__ = make.__doc__

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: Frozen, owner: type) -> _Value: ...
    def __get__(self, instance: Frozen | None, owner: type) -> Any:
        if instance is None:
            return self
        return vars(instance).setdefault(self._make.__name__, self._make(instance))


def read_only(array: _Array) -> _Array:
    """The same array, which can no longer be written to."""
    array.flags.writeable = False
    return array
