import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from oxcart.data.tables.encoding import encode_for_fit, encode_for_prediction
from oxcart.schema.types import Schema, Target

DENSE = np.array([[0, 2, 0], [np.nan, 0, -1], [0, 0, 0], [4, 0, 5]])


def densify(table):
    layout = sparse.csr_array if table.by_rows else sparse.csc_array
    matrix = layout((table.data, table.indices, table.indptr), shape=table.shape)
    assert matrix.has_canonical_format
    return matrix.toarray()


@pytest.mark.parametrize("container", [sparse.coo_array, sparse.coo_matrix])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
def test_every_format(container, layout):
    X = container(DENSE).asformat(layout)
    table, columns, _ = encode_for_fit(X)
    rows = encode_for_prediction(X, Schema(columns, (Target(),), False))
    assert (table.by_rows, rows.by_rows) == (False, True)
    assert_array_equal(densify(table), DENSE)
    assert_array_equal(densify(rows), DENSE)


@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_array])
def test_duplicates_are_summed_in_a_copy(layout):
    X = layout(([1.0, 2.0, 4.0], np.array([1, 0, 1]), np.array([0, 3, 3])), shape=(2, 2))
    X.has_canonical_format = True
    assert_array_equal(densify(encode_for_fit(X)[0]), X.toarray())
    assert (X.data.tolist(), X.indices.tolist()) == ([1, 2, 4], [1, 0, 1])


@pytest.mark.parametrize("layout", ["csr", "csc", "bsr"])
@pytest.mark.parametrize(
    ("part", "position", "value"),
    [("indices", 0, 10**9), ("indices", 1, -1), ("indptr", 1, 99), ("indptr", -1, 99),
     ("indptr", -1, 0), ("indptr", 0, -3)],
)  # fmt: skip
def test_malformed_indices(layout, part, position, value):
    X = sparse.coo_array(DENSE).asformat(layout)
    getattr(X, part)[position] = value
    with pytest.raises(ValueError, match="malformed sparse"):
        encode_for_fit(X)


def test_malformed_coordinates_and_lists():
    coordinates, lists = sparse.coo_array(DENSE), sparse.lil_array(DENSE)
    coordinates.col[0] = 10**9
    lists.rows[0][0] = 10**9
    for X in (coordinates, lists):
        with pytest.raises(ValueError, match="malformed sparse"):
            encode_for_fit(X)


def test_merged_integers_are_refused():
    with pytest.raises(ValueError, match="'x1'"):
        encode_for_fit(sparse.csr_array(np.array([[1, 2**53], [0, 2**53 + 1]])))


def test_sparse_frame_stays_sparse_and_is_matched_by_name():
    frame = pd.DataFrame(DENSE, columns=list("abc")).astype(pd.SparseDtype(float, 0))
    table, columns, named = encode_for_fit(frame)
    assert_array_equal(densify(table), DENSE)
    rows = encode_for_prediction(frame[list("cab")], Schema(columns, (Target(),), named))
    assert_array_equal(densify(rows), DENSE)


def test_sparse_frame_of_numbers_and_booleans():
    cells = {"count": [0, 2], "flag": [True, False]}
    frame = pd.DataFrame({name: pd.arrays.SparseArray(values) for name, values in cells.items()})
    table = encode_for_fit(frame)[0]
    assert (list(table.indices), list(table.data)) == ([1, 0], [2, 1])
