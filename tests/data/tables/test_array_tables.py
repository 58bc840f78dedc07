import subprocess
import sys
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from oxcart.data.tables.encoding import encode_for_fit, encode_for_prediction
from oxcart.schema.types import Column, Schema, Target

nan = np.nan


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "view",
    [
        lambda X: X,
        np.asfortranarray,
        lambda X: X[::-2, 1::2],
        lambda X: np.broadcast_to(X[0], (3, 4)),
    ],
)
def test_floats_are_not_copied(dtype, view):
    X = view(np.arange(24, dtype=dtype).reshape(6, 4))
    table, columns, named = encode_for_fit(X)
    assert table is X
    assert not named
    assert columns[1][:2] == ("x1", "float32" if dtype == np.float32 else "number")
    assert encode_for_prediction(X, Schema(columns, (Target(),), False)) is X


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", ">i8", "u8", "f2", ">f4", ">f8", "g"])
def test_other_numbers_become_native_floats(dtype):
    table, _, _ = encode_for_fit(np.eye(2).astype(dtype))
    assert table.dtype in (np.float32, np.float64)
    assert_array_equal(table, np.eye(2))


def test_unaligned_floats_are_copied():
    X = np.zeros(33, np.uint8)[1:].view(np.float64).reshape(2, 2)
    assert encode_for_fit(X)[0].flags.aligned


@pytest.mark.parametrize("start", [2**24, -(2**24) - 1, 2**53 - 1])
def test_integers_stay_distinct(start):
    table, _, _ = encode_for_fit([[start], [start + 1]])
    assert [int(value) for value in table[:, 0]] == [start, start + 1]


@pytest.mark.parametrize(
    "X",
    [
        np.array([[0, 2**53], [0, 2**53 + 1]]),
        np.array([[0, 2**64 - 1], [0, 2**64 - 2]], dtype=np.uint64),
        [[0.5, 2**53], [0.5, 2**53 + 1]],
        [[None, 2**70], [1, 2**70 + 1]],
        [[0, Decimal("0.1")], [0, Decimal("0.100000000000000000001")]],
        [["0", str(2**53)], ["0", str(2**53 + 1)]],
    ],
)
def test_values_that_float64_merges_are_refused_by_name(X):
    with pytest.raises(ValueError, match=r"'x1'.*cannot tell apart"):
        encode_for_fit(X)


def test_large_integers_that_stay_apart_are_accepted():
    assert_array_equal(encode_for_fit(np.array([[2**60 + 1], [2**61]]))[0], [[2.0**60], [2.0**61]])


@pytest.mark.parametrize("dtype", [float, int, object, str])
def test_masked_cells_are_missing(dtype):
    X = np.ma.array(np.array([[1, 2], [3, 4]]).astype(dtype), mask=[[0, 1], [0, 0]])
    assert_array_equal(encode_for_fit(X)[0], [[1, 3], [nan, 4]])


@pytest.mark.parametrize("shape", [(1, 1), (7, 5), (70_000, 3), (40, 3_000)])
@pytest.mark.parametrize("form", [np.ascontiguousarray, np.asfortranarray, sparse.csr_array])
def test_whole_and_missing_values_are_recorded(shape, form):
    rng = np.random.default_rng(0)
    X = rng.integers(-3, 3, shape).astype(float)
    for value in (0.5, nan, -1e-9, np.inf):
        columns = rng.permutation(shape[1])[: shape[1] // 3]
        X[rng.integers(0, shape[0], len(columns)), columns] = value
    _, columns, _ = encode_for_fit(form(X))
    assert [column.has_missing for column in columns] == np.isnan(X).any(axis=0).tolist()
    assert [it.missing_share or 0 for it in columns] == np.isnan(X).mean(axis=0).tolist()
    whole = ((np.round(X) == X) | np.isnan(X)).all(axis=0)
    assert [column.whole for column in columns] == whole.tolist()


def test_rows_of_mixed_values():
    table, columns, _ = encode_for_fit(
        [["b", 1.5, True, "7"], [None, None, False, "8"], ["a"] + [1] * 3]
    )
    assert [column.kind for column in columns[:2]] == ["category", "number"]
    assert_array_equal(table, [[1, nan, 0], [1.5, nan, 1], [1, 0, 1], [7, 8, 1]])


def test_chosen_numeric_column_is_matched_by_value():
    table, columns, _ = encode_for_fit(np.array([[30.0, 1], [-5, 2], [nan, 3]]), [0])
    assert columns[0] == Column("x0", "category", (-5, 30), has_missing=True, missing_share=1 / 3)
    assert_array_equal(table[0], [1, 0, nan])
    schema = Schema(columns, (Target(),), False)
    assert_array_equal(encode_for_prediction([[30, 0], [0, 0]], schema)[0], [1, nan])


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        ([[1, 2], [3]], ValueError, "differ in length"),
        (np.ones((2, 2), complex), ValueError, "Complex"),
        (np.ones((0, 2)), ValueError, "0 sample"),
        (np.ones((2, 0)), ValueError, "0 feature"),
        ([1, 2], ValueError, "Reshape"),
        (np.ones((2, 2, 2)), ValueError, "3 dimensions"),
        (None, ValueError, "NoneType"),
        ([[1.5], ["high"]], ValueError, "'x0' holds numbers.*and text.*high"),
        ([[1], [{}]], TypeError, "'x0'"),
        (np.zeros(2, "f8,i8"), TypeError, "structured"),
    ],
)
def test_bad_tables(X, error, message):
    with pytest.raises(error, match=message):
        encode_for_fit(X)


@pytest.mark.parametrize("selection", [[2], [-1], [True], ["x0"], [0.0], "all", [[0]], [0, "a"]])
def test_bad_categorical_features(selection):
    with pytest.raises(ValueError, match="categorical_features"):
        encode_for_fit(np.ones((2, 2)), selection)


def test_an_array_needs_numpy_alone():
    code = (
        "import sys, numpy, oxcart.data.tables.encoding as e; e.encode_for_fit(numpy.eye(2));"
        "assert not {'narwhals', 'scipy', 'sklearn', 'pandas', 'polars'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(("dtype", "scale"), [("M8[s]", 1e6), (">m8[ms]", 1e3), ("M8[W]", 7)])
def test_distant_times_do_not_wrap_around(dtype, scale):
    counts = np.array([[2**62], [-(2**62)], [3]])
    table, _, _ = encode_for_fit(counts.astype(dtype))
    assert_array_equal(table[0], counts[:, 0] * float(scale))
