"""A model from a raw file gives one answer: on the command line, in Python and in every export."""

import csv
import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import oxcart
from oxcart import cli
from oxcart.schema.types import Reading

LEVELS = ["office", "field work", "caf\xe9", "01234", "77", "None"]
OTHER_SPELLINGS = ["field\xa0work", "cafe\u0301", "1234", "77.0"]
UNSEEN = ["Office", "sea", "1"]
DAYS = [str(datetime.date(2024, 1, 1) + datetime.timedelta(7 * week)) for week in range(8)]
TIMES = ["00:00", "8:30", "12:15:30", "23:59"]
NO_DAY = "1900-01-01"


def run(*words):
    result = CliRunner().invoke(cli.oxcart, list(map(str, words)))
    assert result.exit_code == 0, result.output
    return result.stdout


def raw_table(rng, n_rows, marker, paddings, levels):
    def padded(text):
        return rng.choice(paddings) + text + rng.choice(paddings)

    def pick(values):
        return [values[at] for at in rng.integers(0, len(values), n_rows)]

    amounts = [f"{amount:.1f}" for amount in rng.normal(0, 500, 8)]
    return {
        "amount": pick([*amounts, marker, marker, "", "NA"]),
        "work": list(map(padded, pick([*levels, marker, "", "?"]))),
        "day": pick([*DAYS, NO_DAY, ""]),
        "start": pick([*TIMES, ""]),
    }


def write(path, columns):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def as_loaded(cells):
    """The table as a database would type it, knowing nothing of the model's markers or padding."""
    return pl.DataFrame(cells).with_columns(
        pl.col("amount").cast(pl.Float64, strict=False),
        pl.col("day").str.to_date("%Y-%m-%d", strict=False),
        pl.col("start").replace_strict({text: parsed_time(text) for text in TIMES}, default=None),
    )


def parsed_time(text):
    return datetime.time(*map(int, text.split(":")))


@pytest.mark.filterwarnings("ignore::oxcart.data.tables.UnknownLevelsWarning")
@settings(max_examples=10, suppress_health_check=[HealthCheck.too_slow])
@given(
    seed=st.integers(0, 2**32),
    marker=st.sampled_from(["-999", "9999", "-99.9", "0", "unknown"]),
    paddings=st.sampled_from([[""], ["", " "], ["", "   ", "\t", "\xa0"]]),
)
def test_every_route_agrees_on_a_raw_file(engine, tmp_path_factory, seed, marker, paddings):
    if engine.name == "onnx":
        paddings = [padding for padding in paddings if not padding.strip(" ")]
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("raw")
    training, later, saved = folder / "training.csv", folder / "later.csv", folder / "model.json"
    target = {"y": [f"{value:.3f}" for value in rng.uniform(1, 9, 80)]}
    write(training, raw_table(rng, 80, marker, paddings, LEVELS) | target)
    cells = raw_table(rng, 120, marker, paddings, LEVELS + OTHER_SPELLINGS + UNSEEN)
    write(later, cells)
    markers = [f"--missing={marker}", f"--missing={NO_DAY}"]
    run("fit", training, "--target", "y", "--prune=none", *markers, "-o", saved)
    printed = pl.read_csv(run("predict", saved, later).encode())
    expected, model = printed.to_series(-1).to_list(), oxcart.load(saved)
    assert model.n_leaves > 20

    loaded = as_loaded(cells)
    assert engine.run(model, loaded)["prediction", 0] == expected
    if engine.name in ("sqlite", "python"):
        assert engine.run(model, pl.DataFrame(cells))["prediction", 0] == expected
    if engine.name == "python":
        by_pandas = pd.read_csv(later, keep_default_na=False, na_values=["", "NA"])
        for frame in (loaded.to_pandas(), by_pandas, pd.DataFrame(cells)):
            assert model.predict(frame).tolist() == expected
            assert list(map(model.predict_one, frame.to_dict("records"))) == expected
        assert model.predict(loaded).tolist() == expected


def moments(start, step):
    return [start + at * step for at in range(12)]


@pytest.mark.parametrize(
    ("values", "form"),
    [
        *(
            (moments(datetime.date(1999, 12, 1), datetime.timedelta(45)), form)
            for form in ("%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%d.%m.%Y", "%m/%d/%y")
        ),
        (moments(datetime.datetime(1999, 12, 1, 13), datetime.timedelta(45)), "%d %b %Y %I:%M %p"),
        ([datetime.time(hour, 30) for hour in range(8, 20)], "%I:%M %p"),
    ],
)
def test_a_marker_of_a_time_is_missing_however_the_file_writes_it(engine, tmp_path, values, form):
    # The marker lies among the early values, so it predicts "late" only if it is missing.
    y, saved = ["early", "late", *["early"] * 4, *["late"] * 6], tmp_path / "model.json"
    texts = [value.strftime(form) for value in values]
    write(tmp_path / "t.csv", {"x": texts, "y": y})
    run("fit", tmp_path / "t.csv", "-t", "y", "--missing", texts[1], "--prune=none", "-o", saved)
    model, typed = oxcart.load(saved), pl.DataFrame({"x": values})
    assert model.n_leaves == 2
    assert model.predict(typed).tolist() == [model.predict_one([it]) for it in values] == y
    assert engine.run(model, typed)["prediction", 0] == y
    for spelling in (texts[1], values[1]) if form.endswith("Y") else texts[1:2]:
        undone = run("predict", saved, tmp_path / "t.csv", "--not-missing", spelling)
        assert pl.read_csv(undone.encode()).to_series(-1)[1] == "early"


@pytest.mark.parametrize("form", ["{:,}", "${}.0", "{}.0%", "{}.0kg", "({}.0)", "{}.0 €"])
def test_a_marker_of_a_number_is_missing_however_the_file_writes_it(engine, tmp_path, form):
    numbers, y, saved = [100, 9999, 10_000, 20_000], ["lo", "hi", "lo", "lo"], tmp_path / "m.json"
    texts = list(map(form.format, numbers))
    write(tmp_path / "t.csv", {"x": texts, "y": y})
    options = "--missing", texts[1], "--numeric=x", "--prune=none"
    run("fit", tmp_path / "t.csv", "-t", "y", *options, "-o", saved)
    model, X = oxcart.load(saved), pl.DataFrame({"x": numbers}) * (-1 if "(" in form else 1)
    assert model.predict(X).tolist() == engine.run(model, X)["prediction", 0] == y


def test_a_marker_with_a_unit_spares_columns_without_it(tmp_path):
    write(tmp_path / "t.csv", {"price": ["$0.00", "$5"], "count": [0, 1]})
    assert oxcart.read_table(tmp_path / "t.csv", missing="$0").rows() == [(None, 0), (5, 1)]


def test_a_marker_of_two_readings_follows_the_cells_or_is_refused(tmp_path):
    days, saved = ["02/01/2020", "01/02/2020", "15/03/2020", ""], tmp_path / "model.json"
    write(tmp_path / "t.csv", {"x": days, "y": "abcm"})
    write(tmp_path / "new.csv", {"x": days[:2]})
    run("fit", tmp_path / "t.csv", "-t", "y", "--prune=none", "-o", saved)
    printed = run("predict", saved, tmp_path / "new.csv", "--missing", days[1])
    assert pl.read_csv(printed.encode()).to_series(-1).to_list() == ["a", "m"]
    write(tmp_path / "iso.csv", {"x": ["2020-01-02", "2020-02-01"]})
    with pytest.raises(ValueError, match="'01/02/2020' is a date that reads in two ways"):
        oxcart.read_table(tmp_path / "iso.csv", missing=days[1])


def test_a_marker_of_a_date_matches_its_other_spellings_at_fit(tmp_path):
    write(
        tmp_path / "t.csv", {"x": ["1 Jan 1900", "2 Feb 2020"], "y": ["1900-01-01", "2020-02-02"]}
    )
    table = oxcart.read_table(tmp_path / "t.csv", missing="1900/01/01")
    assert table.rows() == [(None, None), (datetime.date(2020, 2, 2),) * 2]


@pytest.mark.parametrize(
    ("marker", "value"),
    [("31/12/9999", datetime.date(9999, 12, 31)), ("99:00", datetime.timedelta(hours=99))],
)
def test_markers_without_a_plain_spelling_hold_as_they_were_released(marker, value):
    X = pl.DataFrame({"x": [value, None]})
    fitted = oxcart.DecisionTreeClassifier().fit(X, ["present", "missing"]).model_
    reading = Reading(missing=(marker,), day_first=True)
    model = oxcart.Model(fitted.tree, fitted.schema._replace(reading=reading))
    assert model.predict(X).tolist() == ["missing", "missing"]


@pytest.mark.parametrize("microsecond", [0, 997_000, 999_999])
def test_a_marker_at_the_end_of_time(engine, tmp_path, microsecond):
    marker = datetime.datetime(9999, 12, 31, 23, 59, 59, microsecond)
    values, y = [marker, datetime.datetime(2020, 1, 5, 10), datetime.datetime(2050, 1, 1)], "aac"
    write(tmp_path / "t.csv", {"x": values, "y": y})
    saved = tmp_path / "model.json"
    run("fit", tmp_path / "t.csv", "-t", "y", "--missing", marker, "--prune=none", "-o", saved)
    model, X = oxcart.load(saved), pl.DataFrame({"x": values})
    assert engine.run(model, X)["prediction", 0] == list(y)


@pytest.mark.parametrize("later", [["2020-01-02", "2020-03-15"], ["1/2/2020", "3/15/2020"]])
def test_a_models_marker_keeps_its_meaning_in_a_file_of_other_habits(tmp_path, later):
    days, saved = ["02/01/2020", "01/02/2020", "15/03/2020", "15/03/2019"], tmp_path / "model.json"
    write(tmp_path / "t.csv", {"x": days, "y": "abcc"})
    write(tmp_path / "new.csv", {"x": later})
    run("fit", tmp_path / "t.csv", "-t", "y", "--missing", days[1], "--prune=none", "-o", saved)
    printed = pl.read_csv(run("predict", saved, tmp_path / "new.csv").encode())
    assert printed.to_series(-1).to_list() == ["a", "c"]


@pytest.mark.parametrize(
    ("columns", "marker", "n_missing"),
    [
        ({"run": ["4:13", "1:02:03"], "start": ["00:23:59", "12:00:00"]}, "23:59", (0, 0)),
        ({"run": ["4:13", "59:59", "1:02:03", "59:59:00", "0:59:59"]}, "59:59", (2,)),
        ({"start": ["11:59 PM", "9:00 AM"], "wait": ["23:59:00", "30:00:00"]}, "11:59 PM", (1, 0)),
        ({"start": ["02:00", "9:00"], "wait": ["2:00:00", "26:00:00"]}, "1 day 02:00:00", (0, 1)),
    ],
)
def test_a_clock_marks_only_what_it_means_in_each_column(tmp_path, columns, marker, n_missing):
    write(tmp_path / "t.csv", columns)
    assert oxcart.read_table(tmp_path / "t.csv", missing=marker).null_count().row(0) == n_missing
