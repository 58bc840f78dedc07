"""Text that spells numbers, padded levels and levels that the model never saw."""

import datetime as dt
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from oxcart import DecisionTreeClassifier, RandomForestClassifier
from oxcart.data.tables import UnknownLevelsWarning
from oxcart.data.tables.encoding import encode_for_fit, encode_for_prediction
from oxcart.schema.types import Column, Reading, Schema, Target

nan = np.nan


def encoded(column, cells, reading=None):
    schema = Schema((column,), (Target(),), True, reading)
    return np.ravel(encode_for_prediction(pd.DataFrame({"c": cells}), schema))


@pytest.mark.parametrize(
    ("cells", "selection", "kind"),
    [
        (["1", " ", "2.5", "n/a", None], "from_dtype", "number"),
        (["1", "?"], None, "number"),
        (pd.Series([1, "2", "?"], dtype=object), "from_dtype", "number"),
        (["0", "0.5", "10"], "from_dtype", "number"),
        (["1", "2"], ["c"], "category"),
        (pd.Categorical(["1", "2"]), "from_dtype", "category"),
        (["01234", "98765"], "from_dtype", "category"),
        (["1", "2", "3+"], "from_dtype", "category"),
        (["1_000", "2"], "from_dtype", "category"),
        ([str(2**53 + 1), str(2**53)], "from_dtype", "category"),
        (["9" * 400, "1"], "from_dtype", "category"),
        (["none", "-"], "from_dtype", "category"),
    ],
)
def test_text_is_fitted_as_numbers_unless_it_is_codes(cells, selection, kind):
    assert encode_for_fit(pd.DataFrame({"c": cells}), selection)[1][0].kind == kind


def test_a_polars_categorical_of_digits_stays_levels():
    frame = pl.DataFrame({"c": ["2", "1"]}).cast(pl.Categorical)
    assert encode_for_fit(frame)[1][0].levels == ("1", "2")


@pytest.mark.parametrize(
    ("kind", "reading", "cells", "floats"),
    [
        ("number", None, ["1.5", " 2 ", "", "NA"], [1.5, 2, nan, nan]),
        ("number", None, ["$1,200.50", "698.6K", "3"], [1200.5, 698_600, 3]),
        ("number", Reading(separator=";", decimal=","), ["1.234", "7"], [1234, 7]),
        ("number", Reading(separator=";", decimal=","), ["0,5", "1.234,5"], [0.5, 1234.5]),
        ("number", Reading(numeric=("c",), units=(("c", "kg"),)), ["1.4kg", "lost"], [1.4, nan]),
        ("number", Reading(missing=("-999", "gone")), ["-999.0", "gone", "5"], [nan, nan, 5]),
        ("number", Reading(missing=("-99.9",)), np.float32([-99.9, 1]), [nan, 1]),
        ("boolean", None, [" TRUE", "false", "?"], [1, 0, nan]),
        ("date", None, ["1970-01-03", "1970-01-04 00:00:00"], [2, 3]),
        ("date", Reading(day_first=True), ["02/01/1970"], [1]),
        ("date", Reading(missing=("1/2/1900",), day_first=True), [dt.date(1900, 2, 1)], [nan]),
        ("time", None, ["0:01", "00:00:02.5"], [60e6, 2.5e6]),
        ("time", None, ["1:00 PM"], [13 * 3600e6]),
        ("duration", None, ["25:00:00", "-0:00:01"], [25 * 3600e6, -1e6]),
    ],
)
def test_values_are_read_as_the_models_file_was(kind, reading, cells, floats):
    assert_array_equal(encoded(Column("c", kind), cells, reading), floats)


@pytest.mark.parametrize(
    ("reading", "cell"), [(None, "high"), (Reading(numeric=("c",), units=(("c", "kg"),)), "3lb")]
)
def test_text_that_the_file_reader_refuses_is_refused(reading, cell):
    with pytest.raises(ValueError, match=f"'c' held numbers.*{cell}"):
        encoded(Column("c", "number"), ["1", cell], reading)


def test_text_is_a_level_but_for_its_padding():
    column = Column("c", "category", ("007", " a", "a", "b  ", "\xe9"))
    cells = [" a", "a", "a ", "b", "\tb\xa0", "e\u0301", "7", "A"]
    assert_array_equal(encoded(column, cells), [1, 2, 2, 3, 3, 4, 0, nan])


@pytest.mark.parametrize(
    ("cells", "floats"),
    [
        ([7, 12, 99], [0, 1, nan]),
        ([12.0, nan], [1, nan]),
        ([99], [nan]),
        (pd.Series([7, "3+", 12.0, "007"], dtype=object), [0, 2, 1, 0]),
    ],
)
def test_a_number_is_the_level_that_spells_it(cells, floats):
    assert_array_equal(encoded(Column("c", "category", ("007", "12", "3+")), cells), floats)


@pytest.mark.parametrize("levels", [("007", "7"), ("7", "1.50"), ("7", "9" * 17)])
def test_numbers_are_refused_where_they_may_have_lost_a_level(levels):
    with pytest.raises(ValueError, match=r"'c' held levels.*numbers.*Read it as text"):
        encoded(Column("c", "category", (*levels, "a")), pd.Series(["a", 7], dtype=object))


COLOURS = pd.DataFrame({"colour": ["Red", "Blue", "Green"] * 10, "size": "L"})


def test_a_column_of_mostly_unknown_levels_is_named():
    tree = DecisionTreeClassifier().fit(COLOURS, COLOURS["colour"])
    lower = COLOURS.assign(colour=COLOURS["colour"].str.lower())
    for predict in (tree.predict, tree.model_.predict_proba):
        with pytest.warns(UnknownLevelsWarning, match="'colour', 30 of 30.*'red'.*'Blue'") as said:
            predict(lower)
        assert [warning.filename for warning in said] == [__file__]


@pytest.mark.parametrize(
    "later",
    [
        COLOURS.replace("Red", "Pink"),
        COLOURS.replace(["Red", "Blue"], "NA"),
        COLOURS.assign(colour="Pink")[:2],
    ],
)
def test_a_few_unknown_levels_and_missing_markers_are_ordinary(later):
    tree = DecisionTreeClassifier().fit(COLOURS, COLOURS["colour"])
    with warnings.catch_warnings(action="error"):
        assert len(tree.predict(later)) == len(later)


def test_one_respelt_level_is_named():
    X = pd.DataFrame({"term": ["short", "short", "long"] * 200})
    for kind in (DecisionTreeClassifier, RandomForestClassifier):
        with pytest.warns(UnknownLevelsWarning, match="'term', 200 of 600.*'Long'"):
            kind().fit(X, X["term"] == "long").predict(X.replace("long", "Long"))


@pytest.mark.parametrize("n_names", [30, 300, 3000, 30_000])
def test_new_levels_are_ordinary_as_often_as_training_predicts(n_names):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"name": [f"n{k}" for k in rng.zipf(1.1, 2000) % n_names]})
    tree = DecisionTreeClassifier().fit(X[:1000], rng.random(1000) < 0.5)
    with warnings.catch_warnings(action="error"):
        assert len(tree.predict(X[1000:])) == 1000
