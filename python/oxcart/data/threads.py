"""Work on each column of a table, which threads share if the columns are long."""

from collections.abc import Callable
from typing import TypeVar

from oxcart import _core

_Result = TypeVar("_Result")

# Shorter columns take most of their time in Python, where only one thread can run.
_LONG_ROWS = 100_000


def for_each_column(
    work: Callable[[int], _Result], shape: tuple[int, int], n_jobs: int | None
) -> list[_Result]:
    """``work`` on the position of each column of a table of this ``shape``."""
    n_rows, n_columns = shape
    if n_rows < _LONG_ROWS or n_columns < 2:
        return list(map(work, range(n_columns)))
    return _core.in_threads(work, n_columns, n_jobs)
