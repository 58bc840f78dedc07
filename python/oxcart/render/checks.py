"""Checks of arguments, without the cost of importing scikit-learn's, and of matplotlib."""

from numbers import Integral


class ArgumentError(ValueError, TypeError):
    """An argument of the wrong type or value. Like scikit-learn's, it is caught as either."""


def check_counts(least: int, **counts: object) -> None:
    """Each must be None or a whole number from ``least``."""
    for name, count in counts.items():
        if count is not None and not (isinstance(count, Integral) and int(count) >= least):
            raise ArgumentError(f"{name} must be None or an int of at least {least}, not {count!r}")


def require_matplotlib(caller: str) -> None:
    """Say how to get matplotlib, if it is absent."""
    try:
        import matplotlib  # noqa: F401
    except ImportError as error:
        raise ImportError(
            f"{caller} requires matplotlib: install it, or oxcart with its `plot` extra"
        ) from error
