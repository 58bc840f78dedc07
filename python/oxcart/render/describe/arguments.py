"""Checks of the exporters' arguments. scikit-learn's own would cost its import."""

from collections.abc import Iterable
from numbers import Integral

from oxcart.render.describe.wording import printable


class ArgumentError(ValueError, TypeError):
    """An argument of the wrong type or value. Like scikit-learn's, it is caught as either."""


def check_counts(least: int, **counts: object) -> None:
    """Each must be None or a whole number from ``least``."""
    for name, count in counts.items():
        if count is not None and not (isinstance(count, Integral) and int(count) >= least):
            raise ArgumentError(f"{name} must be None or an int of at least {least}, not {count!r}")


def printable_names(argument: str, names: Iterable[object]) -> list[str]:
    """A list of names that are safe to show."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise ArgumentError(f"{argument} must be a list of names, not {names!r}")
    return [printable(name) for name in names]
