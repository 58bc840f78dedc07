"""What each engine makes of literals, column types, collations and names."""

import datetime
import math
import sqlite3

import numpy as np
import polars as pl
import pytest
from export_engines import assert_agrees, classifier, memoriser, regressor

from oxcart.render.export.sql import DIALECTS
from oxcart.schema.spelling import VALUE_MARKERS
from oxcart.schema.types import Reading


@pytest.fixture(params=["duckdb", "postgres"])
def typed(request):
    return request.getfixturevalue(request.param)


def column(values, dtype=None):
    return pl.Series("x", values, dtype=dtype).to_frame()


def test_every_double_is_read_back_exactly(database):
    rng = np.random.default_rng(0)
    any_bits = rng.integers(0, 2**64, 2000, dtype=np.uint64).view(np.float64)
    decimals = rng.integers(-(10**15), 10**15, 2000) / 10.0 ** rng.integers(0, 22, 2000)
    dyadic = rng.integers(-(2**20), 2**20, 1000) / 2.0 ** rng.integers(0, 20, 1000)
    edges = [0.0, 5e-324, 2.0**-1022, 1.7976931348623157e308, 2.0**53, 2.0**63, 1e22, math.inf]
    values = np.concatenate([any_bits[~np.isnan(any_bits)], decimals, dyadic, edges])
    for part in np.array_split(values, 20):
        literals = ", ".join(map(DIALECTS[database.name].double, part.tolist()))
        row = database.connection.execute(f"SELECT {literals}").fetchone()
        assert list(row) == part.tolist()
        assert {type(value) for value in row} == {float}


def fetched(database):
    """The table's column, as the engine's own driver hands it over."""
    return column(database.select("x"))


@pytest.mark.parametrize(
    ("declared", "cells"),
    [
        ("real", [f"{hundredths / 100}" for hundredths in range(0, 200, 5)]),
        ("char(9)", ["Adelie", "Chinstrap", "Gentoo", "a b", "", "Emperor"]),
        ("interval", ["1 year", "361 days", "364 days", "366 days", "1 month", "30 days 1 hour"]),
        ("interval", ["-2 years", "-725 days", "14 months", "423 days", "1 year -1 day", "1 day"]),
        ("time", ["00:00", "00:00:00.000001", "08:30", "12:00", "23:59:59.999999"]),
    ],
)
@pytest.mark.parametrize("step", [1, 2])
def test_a_model_of_fetched_rows_runs_on_their_table(typed, declared, cells, step):
    typed.load(column([*cells, None]), [declared])
    rows = fetched(typed)
    model = memoriser(rows.gather_every(step))
    assert typed.select(model.to_sql(typed.name, "leaf")) == model.apply(rows).tolist()


def test_a_model_of_float32_widens_a_real_column(typed):
    frame = column(np.arange(0, 200, 5) / 100, pl.Float32)
    assert_agrees(typed, memoriser(frame.gather_every(2)), frame)


def test_a_name_that_was_created_unquoted_is_an_error_in_postgres(postgres):
    postgres.load(pl.DataFrame({"age": [1.0]}))
    with pytest.raises(Exception, match='column "Age" does not exist'):
        postgres.select(memoriser(pl.DataFrame({"Age": [1, 2]})).to_sql("postgres"))


def test_codes_in_the_place_of_text_levels_are_an_error(database):
    database.load(column([1, 2]))
    with pytest.raises(Exception, match=r"needs text, not 1|substr|invalid input syntax"):
        database.select(memoriser(column(["Adelie", "Gentoo"])).to_sql(database.name))


def test_numbers_stand_for_their_digits_in_sqlite_unless_that_is_ambiguous(sqlite):
    assert_agrees(sqlite, memoriser(column(["007", "12", "3+"])), column([7, 12, 3, None]))
    with pytest.raises(sqlite3.OperationalError, match="needs text, not 7"):
        sqlite.select(memoriser(column(["007", "7", "3+"])).to_sql("sqlite"))


@pytest.mark.parametrize("space", ["\u3000", "\u200b", "\ufeff"])
def test_rare_padding_is_trimmed_or_refused(database, space):
    frame = column(["a", "b" + space, "c"])
    model = memoriser(frame)
    assert_agrees(database, model, pl.concat([frame, column([f"a{space}b", "b"])]))
    padded = column([f" {space}a", f"c{space} "])
    if database.name == "sqlite":
        assert_agrees(database, model, padded)
    else:
        with pytest.raises(Exception, match="Column x is padded"):
            database.run(model, padded)


def test_words_for_booleans_in_sqlite(sqlite):
    words = column(["t", "F", "yes", " No", "TRUE", "0", "NA"])
    assert_agrees(sqlite, memoriser(column([True, False, None])), words)


def test_a_level_of_many_line_breaks(database):
    frame = column(["a" + "\n" * 1200 + "b", "a\nb", "c"])
    assert_agrees(database, classifier(frame, frame["x"]), frame)


def test_the_expression_can_define_a_generated_column(postgres):
    frame = pl.DataFrame({"x": [0.0, 0.2, 0.0], "kind": ["a", "a", "b"]})
    model = memoriser(frame)
    postgres.load(frame)
    expression = model.to_sql("postgres")
    postgres.connection.execute(
        f"ALTER TABLE t ADD y float8 GENERATED ALWAYS AS ({expression}) STORED"
    )
    assert postgres.select("y") == model.predict(frame).tolist()


@pytest.mark.parametrize(
    ("values", "cell"),
    [
        ([1.0, 2000.0], "$1,200"),
        ([1.0, 2000.0], "698.6K"),
        ([1.0, 2000.0], "-inf"),
        ([1.0, 2000.0], "Infinity"),
        (["a", "b"], "a\0\0"),
        ([datetime.date(2024, 1, 1), datetime.date(2024, 3, 1)], "31/01/2024"),
        ([datetime.time(8), datetime.time(15)], "2:30 PM"),
        ([datetime.timedelta(1), datetime.timedelta(2)], "1 day, 0:00:00"),
    ],
)
def test_text_that_sqlite_would_misread_is_an_error(sqlite, values, cell):
    sqlite.load(column(["NA", cell]))
    with pytest.raises(sqlite3.OperationalError, match="Column x needs") as raised:
        sqlite.select(memoriser(column(values)).to_sql("sqlite"))
    assert cell.rstrip("\0") in str(raised.value)


NOON = datetime.datetime(2024, 1, 31, 12, 30)
STRAYS = [
    *("abc", "nA", "now", "$-", "no", "n.k.", "NA x", b"NA", b"12", 2, 2460000.5, -999, "-999"),
    *("12", " 1e1", "1.5", "0x10", "24:00", "12:305", "12:30:61", "-1:30:00", "1-2:30:00", "9:30"),
    *("12:30:00.0000009", "2024-01-31", "2024-02-30", "0000-01-01", "2024-01-31 00:00:00"),
    *("2024-01-31T12:30", "2024-01-31 24:00", "2024-01-31 12:30:00+01:00", "2024-01-31 12:30:001"),
]


@pytest.mark.parametrize("declared", ["", "text", "numeric"])
@pytest.mark.parametrize(
    ("values", "params"),
    [
        ([1.0, 11.0, 2000.0], {}),
        ([0, 2, 12], {"categorical_features": [0]}),
        ([False, True], {}),
        ([datetime.date(2024, 1, 1), NOON.date()], {}),
        ([NOON, NOON + datetime.timedelta(seconds=1)], {}),
        ([NOON.time(), datetime.time(12, 30, 0, 1)], {}),
        ([datetime.timedelta(hours=-2), datetime.timedelta(hours=2)], {}),
    ],
)
def test_sqlite_answers_as_the_model_does_or_refuses(sqlite, declared, values, params):
    def store(cell):
        sqlite.load(column([None], pl.String), [declared])
        sqlite.connection.execute("UPDATE t SET x = ?", [cell])
        return sqlite.select("x")

    plain = memoriser(column([*values, None]), **params)
    stated = Reading(missing=("n.k.", "no", "-999"), not_missing=("NA",), decimal=",")
    for model, markers in [
        (plain, [None, "", " ", " NA\r", *VALUE_MARKERS]),
        (plain._with_reading(stated), ["n.k."]),
        (plain._with_reading(Reading(numeric=("x",))), ["NA"]),
    ]:
        expression = model.to_sql("sqlite")
        for cell in [*markers, *STRAYS, "NA"]:
            row = store(cell)
            try:
                answer = sqlite.select(expression)
            except sqlite3.OperationalError as error:
                assert "Column x needs" in str(error)
                assert cell not in markers
            else:
                assert answer == [model.predict_one(row)], cell


def test_sqlite_takes_words_as_missing_where_the_model_was_told_to(sqlite):
    model = memoriser(column([1, 2, None]))._with_reading(Reading(numeric=("x",)))
    assert_agrees(sqlite, model, column(["2", "not asked", "1"]))


@pytest.mark.parametrize(
    ("values", "fitting", "stray"),
    [
        ([False, True], [0, 1], 2),
        ([datetime.date(2024, 1, 1), NOON.date()], [datetime.datetime(2024, 1, 31)], NOON),
    ],
)
def test_a_wider_type_may_hold_only_values_of_the_columns_kind(database, values, fitting, stray):
    model = memoriser(column(values))
    assert_agrees(database, model, column([*fitting, None]))
    with pytest.raises(ValueError, match="Column 'x' held"):
        model.predict(column([stray]))
    with pytest.raises(Exception, match="Column x needs"):
        database.run(model, column([stray]))


def test_a_real_column_matches_fractional_levels(typed):
    frame = column([0.1, 0.2, 0.3, 4, None], pl.Float32)
    assert_agrees(typed, memoriser(frame, categorical_features=[0]), frame)


def test_decimal_columns(database):
    model = memoriser(column([8.84, 8.85, 8.86]))
    rows = column([8.844, 8.845, 8.846, 8.855, 8.856, None])
    assert_agrees(database, model, rows, ["numeric(9, 3)"])


def test_a_collation_does_not_merge_levels(database):
    if database.name == "postgres":
        database.connection.execute(
            "CREATE COLLATION pg_temp.nocase "
            "(provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
        )
    frame = column(["a", "A", "b", "B", None])
    collation = "pg_temp.nocase" if database.name == "postgres" else "nocase"
    assert_agrees(database, memoriser(frame), frame, [f"text COLLATE {collation}"])


def test_an_enum_column_that_lacks_a_level(typed):
    typed.connection.execute("CREATE TYPE size AS ENUM ('small', 'large')")
    model = memoriser(column(["large", "medium", "small"]))
    assert_agrees(typed, model, column(["small", "large", None]), ["size"])


@pytest.mark.parametrize("dtype", [pl.Date, pl.Datetime("us")])
def test_dates_as_levels(typed, dtype):
    frame = column([0, 1, 40, None], pl.Date).cast(dtype)
    assert_agrees(typed, memoriser(frame, categorical_features=[0]), frame)


@pytest.mark.parametrize(
    ("levels", "loaded_as"),
    [
        (["yes", "no"], "boolean"),
        (["T", "F"], "boolean"),
        (["007", "010"], "bigint"),
        (["1.10", "2.50"], "double precision"),
        (["2024-02-29T12:30", "2024-02-29T12:45"], "timestamp"),
    ],
)
def test_levels_loaded_as_another_type_fail_rather_than_go_unseen(typed, levels, loaded_as):
    frame = column(levels)
    model = memoriser(frame, categorical_features=[0])
    assert_agrees(typed, model, frame)
    typed.load(frame, [loaded_as])
    with pytest.raises(Exception, match=r"collations are|substr"):
        typed.select(model.to_sql(typed.name))


def test_a_lone_result_stays_whole_beside_an_operator(database):
    frame = column([1, 1])
    database.load(frame)
    expression = regressor(frame, [-0.1, -0.1]).to_sql(database.name)
    assert database.select(f"1 -{expression}") == [1.1, 1.1]
    assert database.select(f"1 / {expression}") == [-10, -10]


def test_backslashes_without_standard_strings(postgres):
    frame = column(["a\\", "\\' OR true --", "\\n", "\n"])
    with postgres.connection.transaction():
        postgres.connection.execute("SET LOCAL standard_conforming_strings = off")
        assert_agrees(postgres, classifier(frame, frame["x"]), frame)


def test_nanoseconds_in_duckdb(duckdb):
    model = memoriser(column([-2, -1, 0, 1, 2], pl.Datetime("us")))
    rows = column([-1001, -1000, -999, -1, 0, 499, 501, 999, 1000, 1999], pl.Datetime("ns"))
    assert_agrees(duckdb, model, rows, ["timestamp_ns"])


def test_a_frames_times_of_day_in_duckdb(duckdb):
    model = memoriser(column([0, 1000, 2000], pl.Time))
    rows = column([0, 999, 1000, 1999, 2000, None], pl.Time)
    assert_agrees(duckdb, model, rows, ["time_ns"])


def test_intervals_in_days_and_hours(typed):
    hours = [-50, -30, -23, -1, 1, 23, 30, 50, 800]
    frame = column([datetime.timedelta(hours=count) for count in hours])
    model = memoriser(frame)
    typed.load(column([f"{count // 24} days {count % 24} hours" for count in hours]), ["interval"])
    assert typed.select(model.to_sql(typed.name, "leaf")) == model.apply(frame).tolist()


def test_a_csv_imported_into_sqlite_as_text(sqlite):
    frame = pl.DataFrame({"x": [9.0, 10.0, 100.0, None] * 2, "flag": [True] * 4 + [False] * 4})
    as_text = pl.DataFrame({"x": ["9", "10.0", "1e2", ""] * 2, "flag": ["True"] * 4 + ["0"] * 4})
    model = memoriser(frame)
    sqlite.load(as_text)
    assert sqlite.select(model.to_sql("sqlite")) == model.predict(frame).tolist()


def test_numeric_levels_kept_as_text_in_sqlite(sqlite):
    # As pandas stores a categorical column of whole numbers that has gaps.
    model = memoriser(column([0.0, 1, 2, 2.5, None], pl.Float64), categorical_features=[0])
    sqlite.load(column(["0.0", "1.0", "2", "2.50", None, "", "NA", "-"]))
    expected = model.predict(column([0.0, 1, 2, 2.5, None, None, None, None], pl.Float64))
    assert sqlite.select(model.to_sql("sqlite")) == expected.tolist()


def test_the_spellings_of_an_instant_in_sqlite(sqlite):
    texts = [
        "2024-02-29",
        "2024-02-29T01:00+00:30",
        "2024-02-29T12:30:59Z",
        "2024-02-29 12:30:59.5",
        "2024-02-29T14:30:59.999998+02:00",
        "2024-02-29T12:30:59.999999999",
        "2024-02-29 07:31:00-05:00",
    ]
    parsed = map(datetime.datetime.fromisoformat, texts)
    frame = column(
        [at.replace(tzinfo=at.tzinfo or datetime.UTC).astimezone(datetime.UTC) for at in parsed]
    )
    model = memoriser(frame)
    sqlite.load(column(texts))
    assert sqlite.select(model.to_sql("sqlite")) == model.predict(frame).tolist()


def test_an_absent_column_is_an_error_in_sqlite(sqlite):
    sqlite.load(pl.DataFrame({"other": [1.0]}))
    with pytest.raises(sqlite3.OperationalError, match="no such column: x"):
        sqlite.select(memoriser(column([1, 2])).to_sql("sqlite"))


def test_a_long_name(database):
    frame = pl.DataFrame({"é" * 40: [1, 2]})
    assert_agrees(database, memoriser(frame), frame)


def test_nul_in_levels(engine):
    frame = column(["a", "a\0", "a\0b", "\0"])
    model = classifier(frame, frame["x"])
    if engine.name == "postgres":
        with pytest.raises(ValueError, match="cannot hold the NUL"):
            model.to_sql("postgres")
    else:
        assert_agrees(engine, model, frame)


@pytest.mark.parametrize(
    ("dialect", "data", "message"),
    [
        ("sqlite", {"a": [0, 0], "A": [1, 2]}, "cannot tell the columns 'a' and 'A' apart"),
        ("duckdb", {"a": [1, 2], "A": [0, 0]}, "cannot tell the columns 'a' and 'A' apart"),
        ("postgres", {"n" * 63 + "a": [1, 2], "n" * 63 + "b": [0, 0]}, "cannot tell the columns"),
        ("postgres", {"": [1, 2]}, "cannot have a column named ''"),
        ("duckdb", {"x": pl.Series([4e6, 5e6]).cast(pl.Date)}, "years 1 to 9999"),
    ],
)
def test_what_an_engine_cannot_express_is_refused(dialect, data, message):
    with pytest.raises(ValueError, match=message):
        memoriser(pl.DataFrame(data)).to_sql(dialect)


def test_levels_of_mixed_types_are_refused():
    model = memoriser(np.array([[1], ["a"]], dtype=object), categorical_features=[0])
    with pytest.raises(ValueError, match="mixes text and numbers"):
        model.to_sql("duckdb")
    with pytest.raises(ValueError, match="levels of column 'x0'"):
        model.to_onnx()


def test_the_default_probability_is_the_second_class(sqlite):
    frame = column([1, 2])
    model = classifier(frame, [3, 8])
    sqlite.load(frame)
    assert sqlite.select(model.to_sql("sqlite", "probability")) == [0.0, 1.0]
    assert sqlite.select(model.to_sql("sqlite", "probability", "3")) == [1.0, 0.0]


@pytest.mark.parametrize(
    ("y", "arguments", "message"),
    [
        ([0, 1, 2], ["mysql"], "dialect must be one of"),
        ([0, 1, 2], ["sqlite", "proba"], "output must be"),
        ([0, 1, 2], ["sqlite", "probability"], "one of 0, 1, 2"),
        ([0, 1, 1], ["sqlite", "probability", 5], "the classes are 0, 1"),
        ([0, 1, 1], ["sqlite", "prediction", 1], "goes with output='probability'"),
        ([[0, 1], [1, 0], [1, 1]], ["sqlite"], r"one of the model.s outputs \(0, 1\)"),
    ],
)
def test_bad_arguments(y, arguments, message):
    with pytest.raises(ValueError, match=message):
        classifier(column([1, 2, 3]), y).to_sql(*arguments)
