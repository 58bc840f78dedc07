import datetime as dt
import sqlite3
from collections import defaultdict, namedtuple
from decimal import Decimal
from fractions import Fraction
from types import MappingProxyType
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from model_tables import classifier, mixed_frame, numeric_table, regressor
from numpy.testing import assert_array_equal

from oxcart.data.tables.encoding import encode_for_prediction

CELLS = [
    *(None, np.nan, pd.NA, pd.NaT, np.datetime64("NaT", "s"), np.float32("nan"), Decimal("NaN")),
    *(0, 1, 40, -3.0, -0.0, 0.1, 2**53 + 1, 2**70, 10**400, np.inf, True, False, np.True_),
    *(np.float32(0.1), np.float64(40), np.int8(1), np.uint64(2**63), Decimal("40"), Fraction(1, 3)),
    *("", "7", "0.5", "a'b", "\u00e9", "e\u0301", "unseen", "medium", np.str_("7"), b"7", "\ud800"),
    *(dt.date(1969, 12, 31), dt.date.max, dt.datetime(1971, 1, 2), np.datetime64("1972-01-02")),
    *(dt.datetime(1960, 1, 2, 3, 4, 5, 6), dt.datetime.max, pd.Timestamp(1_500), dt.time(3)),
    dt.datetime(2021, 10, 31, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Oslo")),
    pd.Timestamp("1970-06-01", tz="Asia/Tokyo"),
    *(dt.timedelta(microseconds=-1), dt.timedelta(10**5), np.timedelta64(3, "h"), pd.Timedelta(-1)),
    *("2024-02-29", "2023-02-29", "2024-W09-4", "20240229", "2024-02-29Z", "0000-01-01", "2024-02"),
    *("2024-02-29T08:15", "1960-02-29 08:15:01.250", "2024-02-29T08:15:01.000001-03:30"),
    *("2024-02-29T08:15Z", "2024-02-29T08:15Z+01:00", "2024-02-29T24:00", "2024-02-29x08:15"),
    *(1j, [1], object()),
]


def outcome(encode):
    try:
        return repr(np.array(encode(), dtype=float).ravel().tolist())
    except (TypeError, ValueError) as error:
        return type(error), str(error)


@pytest.mark.parametrize("name", mixed_frame(2).columns)
def test_any_cell_is_encoded_or_refused_as_in_a_table(mixed, name):
    model, _ = mixed
    column = model.schema.columns[model.feature_names.index(name)]
    schema = model.schema._replace(columns=(column._replace(calendar=()),))
    position, blank = model.feature_names.index(name), dict.fromkeys(model.feature_names)
    for cell in CELLS:
        row, matrix = blank | {name: cell}, np.empty((1, 1), dtype=object)
        matrix[0, 0] = cell
        for one, table in (
            (row, pd.DataFrame(matrix, columns=[name], dtype=object)),
            (list(row.values()), matrix),
        ):
            alone = outcome(lambda one=one: model._encode_row(one)[position])
            assert alone == outcome(lambda table=table: encode_for_prediction(table, schema)), cell


def test_rows_are_predicted_as_their_table_is(mixed):
    model, _ = mixed
    frame = mixed_frame(150, seed=9)
    classes, probabilities = model.predict(frame).tolist(), model.predict_proba(frame).tolist()
    for rows in (
        pl.from_pandas(frame.astype({"code": "Int64"})).to_dicts(),
        frame.to_dict("records"),
        [tuple(row) for row in frame.itertuples(index=False)],
    ):
        assert [model.predict_one(row) for row in rows] == classes
        assert [model.predict_proba_one(row) for row in rows] == probabilities


@pytest.fixture(scope="module")
def named():
    return regressor(pd.DataFrame({"a": [0.0, 1.0, 1.0], "b": [5.0, 5.0, 6.0]}), [0, 1, 2])


def database_row():
    connection = sqlite3.connect(":memory:")
    connection.row_factory = sqlite3.Row
    return connection.execute("SELECT 2 AS b, 1 AS a").fetchone()


@pytest.mark.parametrize(
    "row",
    [
        {"extra": "x", "b": 2, "a": 1},
        MappingProxyType({"b": 2, "a": 1}),
        pd.Series({"b": 2, "a": 1}),
        namedtuple("Row", "Index b a")(0, 2, 1),
        database_row(),
        pd.Series([1, 2]),
        range(1, 3),
        np.array([1, 2]),
        np.array([2, 0, 1], dtype=np.float32)[::-2],
        np.array([1, 2], dtype=">f8"),
    ],
    ids=lambda row: type(row).__name__,
)
def test_any_mapping_or_sequence_is_a_row(named, row):
    assert named._encode_row(row) == [1, 2]


def test_a_masked_cell_is_missing(named):
    assert_array_equal(named._encode_row(np.ma.array([1.0, 2.0], mask=[0, 1])), [1, np.nan])


@pytest.mark.parametrize(
    ("row", "error", "cause"),
    [
        ({"a": 1}, ValueError, "missing the column 'b'"),
        (defaultdict(float, a=1), ValueError, "missing the column 'b'"),
        ({"a": 1, "b": "high"}, ValueError, "'b' held numbers"),
        ({"a": 1, "b": 10**400}, ValueError, "'b'"),
        ([1], ValueError, "1 values"),
        (np.zeros(3), ValueError, "3 values"),
        ("12", TypeError, "one row"),
        ({1, 2}, TypeError, "one row"),
        (None, TypeError, "one row"),
        (np.zeros((2, 2)), TypeError, "use predict"),
        (pl.DataFrame({"a": [1, 2], "b": [1, 2]}), TypeError, "use predict"),
    ],
)
def test_what_is_not_a_whole_row_is_refused(named, row, error, cause):
    with pytest.raises(error, match=cause):
        named.predict_one(row)


@pytest.mark.parametrize(
    "labels",
    [[False, True], [3, 2**62], [1.0, 2.0], ["x", "y"], [dt.date(2020, 1, 1), dt.date(2021, 1, 1)]],
)
def test_the_answer_is_a_plain_python_value(labels):
    y = np.array(labels, dtype="M8[D]" if isinstance(labels[0], dt.date) else None)
    answer = classifier([[0], [1]], y).predict_one([1])
    assert (answer, type(answer)) == (labels[1], type(labels[1]))


def test_wide_rows():
    X, y = numeric_table(0, 30, 200)
    model = regressor(X, y)
    assert [model.predict_one(row) for row in X.tolist()] == y.tolist()


def test_a_model_needs_only_the_columns_that_it_tests(mixed):
    model, frame = mixed[0].prune(n_leaves=3), mixed[1]
    used, expected = list(model.used_columns), model.predict(frame).tolist()
    assert set(used) == {frame.columns[at] for at in model.nodes.feature if at >= 0}
    spoilt = frame.assign(**{name: [[1]] * len(frame) for name in frame if name not in used})
    for table in frame[used], spoilt, spoilt.to_numpy():
        assert model.predict(table).tolist() == expected
    for rows in frame[used].to_dict("records"), spoilt.to_numpy(), frame[used].itertuples():
        assert list(map(model.predict_one, rows)) == expected
    assert_array_equal(model.shap_values(frame[used]), model.shap_values(frame))
    with pytest.raises(ValueError, match=f"missing columns that were seen at fit: '{used[0]}'"):
        model.predict(frame[used[1:]])


def test_a_named_tuple_that_happens_to_be_as_long_as_a_row_is_read_by_name():
    X = pd.DataFrame(np.random.default_rng(0).random((50, 3)), columns=list("abc"))
    model = classifier(X, X.a > 0.5)
    rows = X[["a"]].assign(note=0.0).itertuples()
    assert list(map(model.predict_one, rows)) == (X.a > 0.5).tolist()
