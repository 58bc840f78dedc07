"""The Python export stands alone, and reads a row's cells as the model does."""

import datetime
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from export_engines import assert_agrees, classifier, memoriser

DAY = datetime.date(2024, 2, 29)
NOON = datetime.datetime(2024, 2, 29, 12)


def predictor(model):
    module = {}
    exec(model.to_python(), module)
    return module["predict"]


def test_it_runs_without_any_package(tmp_path):
    frame = pl.DataFrame({"île": ["é", "b", "b"], "day": [DAY, DAY, DAY.replace(day=1)]})
    (tmp_path / "tree.py").write_text(classifier(frame, [5, 6, 7]).to_python(), encoding="ascii")
    program = f"import datetime, tree; print([tree.predict(row) for row in {frame.to_dicts()!a}])"
    printed = subprocess.check_output([sys.executable, "-S", "-E", "-c", program], cwd=tmp_path)
    assert printed.strip() == b"[5, 6, 7]"


@pytest.mark.parametrize(
    "values",
    [
        pl.Series([0, 1, 59], dtype=pl.Date),
        pl.Series([0, 1, 1000, 10**6, 6 * 10**7, 36 * 10**8], dtype=pl.Datetime("us")),
        pl.Series([0, 1, 36 * 10**8], dtype=pl.Datetime("us", "Asia/Tokyo")),
        pl.Series([-1, 0, 10**12], dtype=pl.Duration("us")),
        pl.Series([1, 2**63 - 1, 2**63, 2**64 - 1], dtype=pl.UInt64),
        pl.Series([True, False]),
    ],
)
def test_other_types_as_levels(python, values):
    frame = values.alias("x").to_frame()
    assert_agrees(python, memoriser(frame, categorical_features=[0]), frame)


@pytest.mark.parametrize(
    ("values", "cell", "same_as"),
    [
        ([0.0, 0.2, None], np.float32(0.1), 0.2),
        ([0.0, 0.2, None], Decimal("0.1"), 0.0),
        ([0.0, 0.2, None], pd.NA, None),
        ([0.0, 0.2, None], " 0.15", 0.2),
        ([0.0, 0.2, None], "n/a", None),
        ([DAY, DAY.replace(day=1), None], "2024-02-01", DAY.replace(day=1)),
        ([datetime.time(8), datetime.time(9), None], "8:45", datetime.time(9)),
        ([datetime.timedelta(1), datetime.timedelta(2), None], "36:00:01", datetime.timedelta(2)),
        ([False, True, None], 1.0, True),
        ([False, True, None], "Yes", True),
        (["01", "3+", None], 1.0, "01"),
        (["01", "3+", None], 2, None),
        ([DAY, DAY.replace(day=1), None], datetime.datetime(2024, 2, 1), DAY.replace(day=1)),
        ([NOON, NOON.replace(day=1), None], DAY, NOON),
        ([NOON, NOON.replace(day=1), None], pd.Timestamp(NOON), NOON),
        ([NOON, NOON.replace(day=1), None], pd.NaT, None),
        (["a", "b", None], float("nan"), None),
    ],
)
def test_a_cell_of_a_kindred_type(values, cell, same_as):
    model = memoriser(pl.DataFrame({"x": values}))
    assert predictor(model)({"x": cell}) == model.predict_one({"x": same_as})


@pytest.mark.parametrize(
    ("values", "cell"),
    [
        ([1.0, 2.0], "$1.5"),
        ([False, True], "maybe"),
        (["01", "1"], 1),
        ([DAY, DAY.replace(day=1)], NOON),
        ([NOON, NOON.replace(day=1)], NOON.replace(tzinfo=datetime.UTC)),
        ([datetime.timedelta(1), datetime.timedelta(2)], 5),
    ],
)
def test_a_cell_of_another_kind_is_an_error(values, cell):
    predict = predictor(memoriser(pl.DataFrame({"x": values})))
    with pytest.raises(ValueError, match="Column 'x' needs"):
        predict({"x": cell})
    with pytest.raises(KeyError, match="x"):
        predict({})
