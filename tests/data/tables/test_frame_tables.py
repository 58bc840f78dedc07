import datetime as dt
import os
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from oxcart.data.tables.encoding import (
    TableEncoder,
    column_of,
    encode_for_fit,
    encode_for_prediction,
    shape_of,
)
from oxcart.schema.types import Column, Schema, Target

nan = np.nan
EPOCH = dt.datetime(1970, 1, 1)
TICK = dt.timedelta(microseconds=1)

LIBRARIES = {
    "pyarrow": lambda table: table,
    "chunked": lambda table: pa.concat_tables([table[:1], table[1:]]),
    "batch": lambda table: table.to_batches()[0],
    "polars": pl.from_arrow,
    "pandas": lambda table: table.to_pandas(),
    "pandas-arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas-nullable": lambda table: table.to_pandas().convert_dtypes(),
    "pandas-object": lambda table: pd.DataFrame(table.to_pydict(), dtype=object),
}
CASES = {
    "text": (pa.array(["b", None, ""]), ("category", ("", "b")), [1, nan, 0]),
    "dictionary": (
        pa.DictionaryArray.from_arrays([0, None, 2], ["z", "unused", "a"]),
        ("category", ("a", "z")),
        [1, nan, 0],
    ),
    "boolean": (pa.array([True, None, False]), ("boolean",), [1, nan, 0]),
    "integer": (pa.array([2**40 + 1, None, -1]), ("number",), [2**40 + 1, nan, -1]),
    "float": (pa.array([0.1, None, -np.inf]), ("number",), [0.1, nan, -np.inf]),
    "decimal": (
        pa.array([Decimal("8.845"), None, Decimal("-1234567.891")]),
        ("number",),
        [8.845, nan, -1234567.891],
    ),
    "date": (pa.array([dt.date(1970, 1, 3), None, dt.date(1969, 12, 31)]), ("date",), [2, nan, -1]),
    "datetime": (pa.array([EPOCH + TICK, None, EPOCH - TICK]), ("datetime",), [1, nan, -1]),
    "nanoseconds": (pa.array([1999, None, -1], pa.timestamp("ns")), ("datetime",), [1, nan, -1]),
    "zoned": (
        pa.array([5, None, 7], pa.timestamp("ms", "Asia/Tokyo")),
        ("datetime", (), "Asia/Tokyo"),
        [5000, nan, 7000],
    ),
    "time": (pa.array([dt.time(0, 0, 1, 5), None, dt.time(1)]), ("time",), [1e6 + 5, nan, 3600e6]),
    "spelled": (pa.array([" 1.5", "", "-2e1"]), ("number",), [1.5, nan, -20]),
    "duration": (pa.array([3, None, -2], pa.duration("s")), ("duration",), [3e6, nan, -2e6]),
    "nothing": (pa.nulls(3), ("number",), [nan] * 3),
}


def encoded(frame, schema):
    return columns_of(encode_for_prediction(frame, schema))


def columns_of(table):
    return [column_of(table, position) for position in range(shape_of(table)[1])]


def schema_of(frame, categorical_features="from_dtype"):
    _, columns, named = encode_for_fit(frame, categorical_features)
    return Schema(columns, (Target(),), named)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("case", CASES)
def test_every_library_gives_the_same_column(case, library):
    values, description, floats = CASES[case]
    frame = LIBRARIES[library](pa.table({"c": values}))
    table, columns, named = encode_for_fit(frame)
    whole = case in ("integer", "nothing")
    facts = {"has_missing": True, "missing_share": np.isnan(floats).mean()}
    assert columns == (Column("c", *description, whole=whole, flag=case == "nothing", **facts),)
    assert_array_equal(columns_of(table), [floats])
    again = encode_for_prediction(frame, Schema(columns, (Target(),), named))
    assert_array_equal(columns_of(again), [floats])


@pytest.mark.parametrize("case", sorted(CASES.keys() - {"spelled"}))
def test_any_column_can_be_a_category_in_any_library(case):
    source = pa.table({"c": CASES[case][0]})
    table, columns, _ = encode_for_fit(source, ["c"])
    assert np.isnan(table[0]).tolist() == np.isnan(CASES[case][2]).tolist()
    for convert in LIBRARIES.values():
        again = encode_for_prediction(convert(source), Schema(columns, (Target(),), True))
        assert_array_equal(columns_of(again), table)


@pytest.mark.parametrize("library", ["pyarrow", "pandas", "pandas-arrow"])
def test_float32_levels_match_whether_or_not_they_are_coded(library):
    values = pa.array([0.1, None, 0.2], pa.float32())
    schema = schema_of(LIBRARIES[library](pa.table({"c": values.dictionary_encode()})))
    assert schema.columns[0].levels == (0.1, 0.2)
    assert_array_equal(encoded(pa.table({"c": values}), schema), [[0, nan, 1]])


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("case", CASES)
def test_gaps_alone_and_no_rows_suit_every_kind(case, library):
    schema = schema_of(pa.table({"c": CASES[case][0]}))
    for dtype in (pa.null(), pa.string(), pa.float64(), pa.int64()):
        gaps = LIBRARIES[library](pa.table({"c": pa.nulls(2, dtype)}))
        assert_array_equal(columns_of(encode_for_prediction(gaps, schema)), [[nan, nan]])
    empty = LIBRARIES[library](pa.table({"c": CASES[case][0]}))[:0]
    assert shape_of(encode_for_prediction(empty, schema)) == (0, 1)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"c": pd.Categorical(["hi", None, "lo"], ["lo", "mid", "hi"], ordered=True)}),
        pl.DataFrame({"c": pl.Series(["hi", None, "lo"], dtype=pl.Enum(["lo", "mid", "hi"]))}),
        pa.table(
            {"c": pa.DictionaryArray.from_arrays([2, None, 0], ["lo", "mid", "hi"], ordered=True)}
        ),
    ],
)
def test_ordered_levels_keep_their_order(frame):
    table, columns, _ = encode_for_fit(frame)
    assert columns == (
        Column("c", "ordered", ("lo", "mid", "hi"), has_missing=True, missing_share=1 / 3),
    )
    assert_array_equal(table, [[2, nan, 0]])
    later = pd.DataFrame({"c": ["mid", "new"]})
    assert_array_equal(encoded(later, schema_of(frame)), [[1, nan]])


def test_binned_column():
    frame = pd.DataFrame({"c": pd.cut([15, 3], [0, 5, 10, 20])})
    assert schema_of(frame).columns[0].levels == ("(0, 5]", "(5, 10]", "(10, 20]")
    assert_array_equal(encoded(frame, schema_of(frame)), [[2, 0]])


def test_levels_are_matched_by_value_not_code():
    schema = schema_of(pd.DataFrame({"c": pd.Categorical(["a", "b"], ["b", "a"])}))
    later = pl.DataFrame({"c": pl.Series(["z", "b", "a"], dtype=pl.Categorical)})
    assert_array_equal(encoded(later, schema), [[nan, 1, 0]])


def test_columns_are_matched_by_name():
    schema = schema_of(pd.DataFrame({"a": [1.0], "b": [2.0]}))
    later = pl.DataFrame({"extra": [[1]], "b": [4], "a": [3]})
    assert_array_equal(encoded(later, schema), [[3], [4]])
    assert_array_equal(encoded(pl.DataFrame({"b": 4, " a": 3, " b": 5}), schema), [[3], [4]])
    with pytest.raises(ValueError, match=r"missing.*'a'"):
        encode_for_prediction(later.drop("a"), schema)


KINDS = ["text", "integer", "date", "zoned", "duration"]


@pytest.mark.parametrize(
    ("before", "after"),
    [(a, b) for a in KINDS for b in KINDS if a != b]
    + [("time", "duration"), ("time", "integer"), ("integer", "time")]
    + [("boolean", "float"), ("date", "datetime"), ("datetime", "zoned"), ("zoned", "datetime")],
)
def test_a_changed_kind_is_named(before, after):
    schema = schema_of(pa.table({"c": CASES[before][0]}))
    with pytest.raises(ValueError, match=r"'c' held .* at fit, but now holds"):
        encode_for_prediction(pa.table({"c": CASES[after][0]}), schema)


def test_dates_survive_conversion_to_pandas():
    frame = pl.DataFrame({"c": [dt.date(1970, 1, 3), None]})
    assert_array_equal(encoded(frame.to_pandas(), schema_of(frame)), [[2, nan]])
    schema = schema_of(frame.to_pandas())
    assert_array_equal(encoded(frame, schema), [[2 * 86_400e6, nan]])


@pytest.mark.parametrize("library", ["pyarrow", "polars", "pandas-arrow", "pandas-object"])
@pytest.mark.parametrize(
    "values",
    [
        pa.array([2**53, None, 2**53 + 1]),
        pa.array([1001, None, 1002], pa.timestamp("ns")),
        pa.array([1001, None, 1002], pa.duration("ns")),
        pa.array([Decimal(2**53), None, Decimal(2**53 + 1)]),
    ],
)
def test_merged_values_are_refused_by_name(values, library):
    with pytest.raises(ValueError, match=r"'c' holds .* cannot tell apart"):
        encode_for_fit(LIBRARIES[library](pa.table({"c": values})))


def test_nullable_identifiers_keep_every_digit_as_levels():
    frame = pd.DataFrame({"c": pd.array([2**53 + 1, None, 2**53], dtype="Int64")})
    table, columns, _ = encode_for_fit(frame, ["c"])
    assert columns[0].levels == (2**53, 2**53 + 1)
    assert_array_equal(table, [[1, nan, 0]])


@pytest.mark.parametrize("library", LIBRARIES)
def test_wide_frame_equals_its_columns(library):
    parts = {f"{case}{i}": CASES[case][0] for i in range(20) for case in CASES}
    parts |= {f"whole{i}": pa.array([i, 1, 2]) for i in range(20)}
    table, _, _ = encode_for_fit(LIBRARIES[library](pa.table(parts)))
    expected = [case[2] for case in CASES.values()] * 20 + [[i, 1, 2] for i in range(20)]
    assert_array_equal(table, expected)
    frame = LIBRARIES[library](pa.table(parts))
    assert_array_equal(columns_of(encode_for_prediction(frame, schema_of(frame))), expected)


@pytest.mark.parametrize("library", LIBRARIES)
def test_frame_of_floats_keeps_its_names_and_kinds(library):
    frame = LIBRARIES[library](pa.table({"extra": [9.5, 9.5], "b": [0.5, None], "a": [2.5, 3.5]}))
    assert [column.name for column in schema_of(frame).columns] == ["extra", "b", "a"]
    numbers = schema_of(pd.DataFrame({"a": [1], "b": [1]}))
    assert_array_equal(columns_of(encode_for_prediction(frame, numbers)), [[2.5, 3.5], [0.5, nan]])
    levels = schema_of(pd.DataFrame({"a": [3.5], "b": [1]}), ["a"])
    assert_array_equal(columns_of(encode_for_prediction(frame, levels)), [[nan, 0], [0.5, nan]])
    with pytest.raises(ValueError, match="'b' held booleans"):
        encode_for_prediction(frame, schema_of(pd.DataFrame({"a": [1], "b": [True]})))


def test_float_columns_are_not_copied():
    frame = pd.DataFrame({"a": np.ones(5, np.float32), "b": np.ones(5)})
    table, columns, _ = encode_for_fit(frame)
    assert [column.kind for column in columns] == ["float32", "number"]
    assert all(map(np.shares_memory, table, [frame["a"].to_numpy(), frame["b"].to_numpy()]))
    one_block = pd.DataFrame(np.ones((30_000, 2)))
    assert np.shares_memory(encode_for_fit(one_block)[0], one_block.to_numpy())


@pytest.mark.parametrize("selection", [["a"], [0], [True, False], np.array([0]), pd.Index(["a"])])
def test_forms_of_categorical_features(selection):
    frame = pd.DataFrame({"a": [5, 7], "b": pd.Categorical([1, 3])})
    table, columns, _ = encode_for_fit(frame, selection)
    assert [column.kind for column in columns] == ["category", "number"]
    assert_array_equal(table, [[0, 1], [1, 3]])


def test_positions_are_not_names():
    _, columns, named = encode_for_fit(pd.DataFrame([[1, "a"]], columns=[1, 0]))
    assert [column[:2] for column in columns] == [("x0", "number"), ("x1", "category")]
    assert not named


@pytest.mark.parametrize(
    ("frame", "selection", "error", "message"),
    [
        (pd.DataFrame({"c": ["a"]}), None, ValueError, "'c' holds text"),
        (pd.DataFrame({"c": [1, "a"]}), "from_dtype", ValueError, "'c' holds numbers.*and text"),
        (pd.DataFrame({"c": [1j]}), None, ValueError, "Complex.*'c'"),
        (pd.DataFrame({"c": [1]}), ["d"], ValueError, "'d'"),
        (pd.DataFrame([[1, 2]], columns=["c", "c"]), None, ValueError, "'c'"),
        (pd.DataFrame([[1, 2]], columns=["c", 0]), None, TypeError, "strings"),
        (pl.DataFrame({"c": [[1]]}), None, TypeError, "'c'"),
        (pd.DataFrame({"c": [dt.time(1, tzinfo=dt.UTC)]}), None, ValueError, "'c' holds times"),
        (pl.LazyFrame({"c": [1]}), None, ValueError, "LazyFrame"),
        (pl.DataFrame({"c": []}), None, ValueError, "0 sample"),
    ],
)
def test_bad_frames(frame, selection, error, message):
    with pytest.raises(error, match=message):
        encode_for_fit(frame, selection)


def test_a_frame_of_mixed_numbers_is_encoded_as_at_fit():
    frame = pd.DataFrame({"a": np.float32([0.1, nan]), "b": [True, False], "c": [2**40 + 1, 3]})
    table, columns, _ = encode_for_fit(frame)
    assert [column.kind for column in columns] == ["float32", "boolean", "number"]
    shuffled = frame[["c", "a", "b"]].assign(extra=1)
    assert_array_equal(columns_of(encode_for_prediction(shuffled, schema_of(frame))), table)
    with pytest.raises(ValueError, match="'b' held booleans"):
        encode_for_prediction(frame.assign(b=[0, 2]), schema_of(frame))


def test_chunks_whose_dictionaries_together_outgrow_their_indices():
    indices = np.arange(100, dtype=np.int8)
    chunks = [pa.DictionaryArray.from_arrays(indices, [f"{p}{n}" for n in indices]) for p in "ab"]
    towns = pa.chunked_array(chunks)
    table, columns, _ = encode_for_fit(pa.table({"c": towns}))
    assert [columns[0].levels[int(code)] for code in table[0]] == towns.to_pylist()


def test_the_columns_of_a_wide_frame_are_not_views_of_one_array():
    """The extension would compare each such view with every other."""
    frame = pd.DataFrame(np.ones((3, 300))).add_prefix("c").assign(kind="a")
    table, _, _ = encode_for_fit(frame)
    assert not any(isinstance(column.base, np.ndarray) for column in table)


@pytest.mark.parametrize("values", [[1.5, 2], [1, 2], pd.array([1, None]), pd.Categorical([3, 4])])
def test_a_small_frame_is_encoded_as_a_large_one(values):
    frame = pd.DataFrame({"a": np.float32([0.1, nan]), "b": values})
    schema = schema_of(pd.DataFrame({"a": [1.0], "b": [1.0]}))
    large = columns_of(encode_for_prediction(pd.concat([frame] * 11_000), schema))
    assert_array_equal(columns_of(encode_for_prediction(frame, schema)), np.array(large)[:, :2])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_polars_frame_is_refused_in_a_forked_child_only_if_it_would_hang():
    program = """if True:
        import os, signal, oxcart, polars as pl
        from oxcart.data.tables.encoding import encode_for_fit

        def use():
            encode_for_fit(pl.DataFrame({"a": [1.0, 2.0], "b": [3.0, 4.0]}))

        for _ in range(2):
            if not (child := os.fork()):
                signal.alarm(20)
                try:
                    use()
                    print("works", flush=True)
                except RuntimeError as error:
                    print(error, flush=True)
                os._exit(0)
            os.waitpid(child, 0)
            use()
    """
    before, after = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()
    assert before == "works" or sys.platform != "linux"
    assert "spawn" in after


def test_threads_encode_long_columns_as_one_does_and_the_first_error_wins():
    random = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "text": random.choice(["a", "b", "c"], 100_000),
            "whole": random.integers(0, 9, 100_000),
            "day": random.integers(0, 999, 100_000).astype("M8[D]"),
        }
    )
    (alone, columns, _), (shared, same, _) = (encode_for_fit(frame, n_jobs=n) for n in (1, 3))
    assert columns == same
    assert_array_equal(alone, shared)
    encoder = TableEncoder(schema_of(frame))
    assert_array_equal(encoder.encode(frame, n_jobs=3), alone)
    with pytest.raises(ValueError, match="Column 'whole' held numbers"):
        encoder.encode(frame.with_columns(whole=pl.col("day"), day=pl.col("whole")), n_jobs=3)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_one_odd_cell_marks_its_column_alone(order, dtype):
    X = np.ones((70_000, 9), dtype, order)
    X[-1, 2], X[40_000, 8], X[0, 5] = 0.5, np.nan, np.inf
    for table in X, X[::-1], X[:, ::-1][:, ::-1], scipy.sparse.csr_array(X):
        columns = encode_for_fit(table, n_jobs=2)[1]
        assert [at for at, column in enumerate(columns) if not column.whole] == [2]
        assert [at for at, column in enumerate(columns) if column.has_missing] == [8]
