"""Parquet and Arrow files give the columns that their writer held."""

import io
from datetime import UTC, datetime

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest

import oxcart

pytestmark = pytest.mark.filterwarnings("error")


def as_stream(table, file):
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table)


@pytest.fixture(params=[pyarrow.parquet.write_table, pyarrow.feather.write_feather, as_stream])
def saved(request, read):
    def saved(table, **options):
        request.param(pa.table(table), content := io.BytesIO())
        return read(content.getvalue(), **options)

    return saved


def test_pandas_categories_give_the_model_of_the_frame(saved):
    frame = pd.DataFrame(
        {
            "grade": pd.Categorical(
                [None, "high", "low"] * 4, ["low", "mid", "high"], ordered=True
            ),
            "store": pd.Categorical([10, 30, 20, 40] * 3),
            "town": pd.Categorical(list("ab") * 6),
        }
    )
    y = range(12)
    direct, from_file = (oxcart.DecisionTreeRegressor().fit(X, y) for X in (frame, saved(frame)))
    for own, read in zip(*(it.model_.schema.columns for it in (direct, from_file)), strict=True):
        assert (read.kind, read.levels) == (own.kind, tuple(map(str, own.levels)))
    for model in (direct, from_file):
        assert model.predict(frame).tolist() == model.predict(saved(frame)).tolist() == list(y)


def test_an_order_holds_across_row_groups_and_among_numbers(read):
    grades = pd.Categorical([None, None, "c", "a", "b"], list("bcad"), ordered=True)
    frame = pd.DataFrame(
        {"grade": grades, "rank": pd.Categorical([1] * 5, [3, 1, 2], ordered=True)}
    )
    assert read(frame.to_parquet(row_group_size=2)).dtypes == [pl.Enum(list("bcad")), pl.Int64]
    frame.to_feather(content := io.BytesIO(), chunksize=2)
    assert read(content.getvalue()).dtypes == [pl.Enum(list("bcad")), pl.Enum(list("312"))]


def test_an_offset_that_is_no_whole_hour_is_read_as_utc(saved):
    moment = datetime(2024, 1, 31, 8, tzinfo=UTC)
    table = {"t": pa.array([moment], pa.timestamp("us", "+05:30")), "k": ["a"]}
    assert saved(table).rows() == [(moment, "a")]
    assert saved(table, drop="t").rows() == [("a",)]


def test_sparks_timestamps_keep_their_distant_days(read):
    days = [datetime(9999, 12, 31), datetime(1500, 1, 1), datetime(2020, 1, 1, 1, 1, 1, 5), None]
    how = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pyarrow.parquet.write_table(pa.table({"t": days}), content := io.BytesIO(), **how)
    assert read(content.getvalue())["t"].to_list() == days


def test_an_extension_is_its_storage_or_is_refused_by_name(saved):
    assert saved({"flag": pa.array([0, 1], pa.bool8())}).rows() == [(False,), (True,)]
    months = pd.DataFrame({"month": pd.period_range("2024-01", periods=2, freq="M"), "k": 1})
    with pytest.raises(ValueError, match=r"(?s)'month' has the type pandas\.period.*drop="):
        saved(months)
    assert saved(months, drop="month").columns == ["k"]


def test_types_that_one_of_the_two_readers_lacks(read, tmp_path):
    wide = pl.DataFrame({"h": pl.Series([2**100], dtype=pl.Int128)})
    wide.write_parquet(content := io.BytesIO())
    assert read(content.getvalue()).equals(wide)
    duckdb.sql("SELECT INTERVAL 1 DAY AS i, 1 AS k").write_parquet(str(tmp_path / "d.parquet"))
    assert oxcart.read_table(tmp_path / "d.parquet", drop="i").rows() == [(1,)]


def test_bins_are_refused_by_name_unless_they_are_dropped(read):
    pd.DataFrame({"v": pd.cut([1, 2, 3], 2), "k": 1}).to_feather(content := io.BytesIO())
    assert read(content.getvalue(), drop="v").columns == ["k"]
    with pytest.raises(ValueError, match=r"'v' has the type pandas\.interval"):
        read(content.getvalue())


def test_a_category_whose_order_was_not_saved_keeps_its_values(read):
    frame = pd.DataFrame({"v": pd.Categorical(list("baca"), list("cba"), ordered=True)})
    column = read(frame.to_parquet(use_dictionary=False))["v"]
    assert (column.dtype, column.to_list()) == (pl.Categorical, list("baca"))
