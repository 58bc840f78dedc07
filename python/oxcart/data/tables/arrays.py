"""Dense input: numpy arrays, nested lists and whatever else numpy can read."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oxcart.data.tables.floats import FLOAT64_WHOLE
from oxcart.data.tables.sources import Coded, Plain, Source, from_objects


def as_matrix(X: Any) -> NDArray[Any]:
    """``X`` with two dimensions and every value intact. A mask is kept only if it hides a cell."""
    matrix = X if type(X) is np.ndarray else _convert(X)
    check_layout(matrix.shape, matrix.dtype, type(X).__name__)
    return matrix


def _convert(X: Any) -> NDArray[Any]:
    if hasattr(X, "mask") and isinstance(X, np.ndarray) and np.ma.is_masked(X):
        return X
    if not isinstance(X, list | tuple):
        return np.asarray(X)
    try:
        matrix = np.asarray(X)
    except ValueError as error:
        raise ValueError(f"The rows of X differ in length: {error}") from None
    # To find one type for all cells, numpy turns numbers into text and rounds large integers.
    if matrix.dtype.kind in "US" or may_be_rounded(matrix):
        return np.array(X, dtype=object)
    return matrix


def may_be_rounded(from_lists: NDArray[Any]) -> bool:
    """Whether numpy may have rounded integers to make this array."""
    return from_lists.dtype == np.float64 and bool((np.abs(from_lists) >= FLOAT64_WHOLE).any())


def check_layout(shape: tuple[int, ...], dtype: np.dtype[Any], container: str) -> None:
    """Refuse what is not a table of real values."""
    if len(shape) == 1 and dtype.kind != "V":
        raise ValueError(
            f"Expected 2D array, got 1D array of shape {shape}. Reshape your data: "
            "X.reshape(-1, 1) is one column, and X.reshape(1, -1) is one row."
        )
    if dtype.kind == "V":
        raise TypeError("X is a structured array. Make a data frame of it.")
    if len(shape) != 2:
        raise ValueError(
            f"Expected a 2D array, a sparse matrix or an eager data frame, but X is a {container} "
            f"with {len(shape)} dimensions."
        )
    if dtype.kind == "c":
        raise ValueError(f"Complex data not supported: X has dtype {dtype}.")


def is_numeric(matrix: NDArray[Any]) -> bool:
    """Whether the matrix can be converted whole."""
    return matrix.dtype.kind in "fiub" and type(matrix) is np.ndarray


def array_column(name: str, values: NDArray[Any], keep_text: bool) -> Source:
    """One column of a matrix. Unless ``keep_text``, text that spells numbers is read as such."""
    present = None
    if type(values) is not np.ndarray:
        present, values = ~np.ma.getmaskarray(values), np.ma.getdata(values)
    if values.dtype.kind in "fiubMm":
        return Plain(values if present is None else values[present], present)
    if values.dtype.kind == "S":
        values = values.astype(str)
    if present is not None:
        values = np.where(present, values.astype(object), np.array(None))
    source = from_objects(name, values)
    return source if keep_text else with_spelled_numbers(source)


def with_spelled_numbers(source: Source) -> Source:
    """The same column as numbers, if all its text spells them as Python would read them."""
    if isinstance(source, Coded):
        with suppress(ValueError):
            return source._replace(distinct=list(map(_spelled_number, source.distinct)))
    return source


def _spelled_number(value: object) -> object:
    if not isinstance(value, str):
        return value
    try:
        return int(value)
    except ValueError:
        return float(value)
