"""Plain SQL gives the model's answer in each engine, or is refused."""

import datetime as dt
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from export_engines import classifier, memoriser, regressor

import oxcart

pytestmark = pytest.mark.filterwarnings("ignore:In column .* never saw")


def tidy_table(seed, n_rows=400, levels=("web", "it's", "branch", "木")):
    rng = np.random.default_rng(seed)
    days = np.datetime64("2023-01-01") + rng.integers(0, 500, n_rows)
    table = pl.DataFrame(
        {
            "income": rng.lognormal(11, 1, n_rows),
            "ratio": rng.integers(-99, 99, n_rows) / 100,
            "single": rng.random(n_rows, np.float32).round(1),
            'the "late" count': rng.poisson(2, n_rows),
            "channel": rng.choice(levels, n_rows),
            "grade": pl.Series(rng.choice(["C", "B", "A"], n_rows), dtype=pl.Enum(["C", "B", "A"])),
            "owner": rng.random(n_rows) < 0.5,
            "opened": days,
        }
    )
    gaps = [pl.Series(rng.random(n_rows) < 0.1) for _ in table.columns]
    return pl.DataFrame(
        [
            column.set(gap, None) if column.dtype != pl.Enum else column
            for column, gap in zip(table, gaps, strict=True)
        ]
    )


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("rounded", [False, True])
def test_each_engine_gives_the_models_answer(database, seed, rounded):
    X, y = tidy_table(seed), np.random.default_rng(seed).choice(["a", "b'"], 400)
    make = (
        oxcart.DecisionTreeClassifierCV(rule=None) if rounded else oxcart.DecisionTreeClassifier()
    )
    model = make.set_params(max_leaf_nodes=40, calendar=False).fit(X, y).model_
    rows = pl.concat([X, tidy_table(seed + 100, levels=("web", "new"))])
    database.load(rows)
    assert database.select(model.to_sql("ansi", "leaf")) == model.apply(rows).tolist()
    assert database.select(model.to_sql("ansi")) == model.predict(rows).tolist()
    shares = map(float, database.select(model.to_sql("ansi", "probability")))
    assert list(shares) == model.predict_proba(rows)[:, 1].tolist()


@pytest.mark.parametrize("values", [[4.18, 4.19, 4.2], [2**24 + 2, 2**24 + 4, 2**24 + 4]])
def test_a_threshold_is_not_rounded_to_its_columns_precision(database, values):
    rows = pl.DataFrame({"x": np.float32(values)})
    model = classifier(rows[::2], [0, 1])
    database.load(rows)
    assert database.select(model.to_sql("ansi", "leaf")) == model.apply(rows).tolist()


def test_it_has_a_line_for_each_leaf_in_the_order_of_the_picture():
    X = pl.DataFrame({"late": [0, 0, 0, 3, 3], "plan": ["a", "b", "c", "a", "b"]})
    late = {"column": "late", "at": 1, "missing": "right", "right": "leaf"}
    late["left"] = {"column": "plan", "levels": ["a", "b"], "left": "leaf", "right": "leaf"}
    assert classifier(X, list("xxyzz"), structure=late).to_sql("ansi").splitlines() == [
        "CASE",
        """  WHEN "late" <= 1 AND "plan" = 'c' THEN 'y' /* leaf 3 */""",
        """  WHEN "late" <= 1 AND ("plan" <> 'c' OR "plan" IS NULL) THEN 'x' /* leaf 2 */""",
        """  WHEN ("late" > 1 OR "late" IS NULL) THEN 'z' /* leaf 4 */""",
        "END",
    ]


@pytest.mark.parametrize("y", ["aabbaa", "aabbbb", "aaaabb"])
def test_a_marker_of_missing_values_is_missing(database, tmp_path, y):
    rows = pl.DataFrame({"x": [1, 2, 3, 4, -999, None], "y": list(y)})
    rows.write_csv(path := Path(tmp_path, "t.csv"))
    model = oxcart.fit_file(path, "y", missing="-999", prune="none").model
    database.load(rows)
    assert "".join(database.select(model.to_sql("ansi"))) == y


def test_a_timestamp_is_cut_between_days(database):
    rng = np.random.default_rng(0)
    times = pl.Series(np.datetime64("2023-09-01", "ms") + 1000 * rng.integers(0, 2 * 10**7, 500))
    X, y = times.to_frame("at"), times >= dt.datetime(2024, 1, 1)
    model = oxcart.DecisionTreeClassifierCV().fit(X, y).model_
    assert """"at" < '2024-01-01'""" in model.to_sql("ansi")
    rows = pl.DataFrame({"at": [dt.datetime(2024, 1, 1) + dt.timedelta(0, 0, n) for n in (-1, 0)]})
    database.load(rows)
    assert database.select(model.to_sql("ansi", "leaf")) == model.apply(rows).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([dt.datetime(2024, 1, 1, hour) for hour in (1, 2)], "cut within a day"),
        ([dt.datetime(2024, 1, day, tzinfo=dt.UTC) for day in (1, 2)], "zone of 'x'"),
        ([dt.timedelta(1), dt.timedelta(2)], "times of 'x'"),
        (["a\\", "b\\"], "the text"),
        ([-np.inf, 0.0], "an infinite number"),
        (np.arange(1001.0), "more than 1,000 leaves"),
    ],
)
def test_what_is_not_plain_is_refused(values, cause):
    with pytest.raises(ValueError, match=f"Plain SQL cannot express.* {cause}"):
        memoriser(pl.DataFrame({"x": values})).to_sql("ansi")


def test_a_calendar_part_is_refused():
    days = pl.Series(np.arange("2024-01-01", "2024-03-01", dtype="M8[D]"))
    with pytest.raises(ValueError, match="the weekday of 'x'"):
        regressor(days.to_frame("x"), days.dt.weekday() > 5).to_sql("ansi")
