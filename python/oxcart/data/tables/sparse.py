"""scipy's sparse matrices. The caller's arrays are never written to."""

import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oxcart.data.tables.arrays import check_layout
from oxcart.data.tables.floats import Floats, refuse_merged, to_floats


class Compressed(NamedTuple):
    """CSR (``by_rows``) or CSC, with sorted indices and no duplicates."""

    by_rows: bool
    shape: tuple[int, int]
    indptr: NDArray[np.int64]
    indices: NDArray[np.int32]
    data: Floats


def is_sparse(X: object) -> bool:
    """Whether ``X`` is one of scipy's sparse containers, without importing scipy."""
    scipy_sparse = sys.modules.get("scipy.sparse")
    return scipy_sparse is not None and bool(scipy_sparse.issparse(X))


def compress(X: Any, names_at_fit: list[str] | None = None) -> Compressed:
    """CSC to fit, where the columns' names are given for errors; CSR to predict."""
    check_layout(X.shape, X.dtype, type(X).__name__)
    if max(X.shape) >= 2**31:
        raise ValueError(f"A sparse X has fewer than 2**31 rows and columns; got {X.shape}.")
    by_rows = names_at_fit is None
    matrix = _checked(X).asformat("csr" if by_rows else "csc")
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    data, rounded = to_floats(matrix.data)
    if rounded and names_at_fit is not None:
        for name, start, end in zip(names_at_fit, matrix.indptr, matrix.indptr[1:], strict=False):
            refuse_merged(name, matrix.data[start:end], data[start:end])
    indptr = np.require(matrix.indptr, np.int64, ["C", "A"])
    return Compressed(
        by_rows, matrix.shape, indptr, np.require(matrix.indices, np.int32, ["C", "A"]), data
    )


def as_scipy(matrix: Any) -> Any:
    """scipy's array over the same memory as a matrix from `compress`."""
    from scipy import sparse

    kind = sparse.csr_array if matrix.by_rows else sparse.csc_array
    return kind((matrix.data, matrix.indices, matrix.indptr), shape=matrix.shape)


def _checked(X: Any) -> Any:
    """A new matrix over the same arrays, with no cached flags and with indices in range.

    scipy's conversions trust the indices, and write out of bounds when those are wrong.
    """
    from scipy import sparse

    try:
        if X.format == "lil":
            if list(map(len, X.rows)) != list(map(len, X.data)) or len(X.rows) != X.shape[0]:
                raise ValueError("rows and data differ in length")
            X = X.tocsr()
        elif X.format == "dok":
            X = X.tocoo()
        if X.format == "coo":
            return sparse.coo_array((X.data, X.coords), shape=X.shape)
        if X.format == "dia":
            return sparse.dia_array((X.data, X.offsets), shape=X.shape)
        if (X.indptr[1:] < X.indptr[:-1]).any():
            raise ValueError("indptr decreases")
        matrix = getattr(sparse, f"{X.format}_array")((X.data, X.indices, X.indptr), shape=X.shape)
        matrix.check_format(full_check=True)
    except ValueError as error:
        raise ValueError(f"X is a malformed sparse matrix: {error}") from None
    return matrix
