"""The cross-validated estimators' round thresholds."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from oxcart import DecisionTreeClassifierCV, DecisionTreeRegressorCV
from oxcart.fitting.rounding import roundest
from oxcart.schema.types import Column


@pytest.mark.parametrize(
    ("threshold", "low", "high", "expected"),
    [
        (67_245.5, 64_100, 69_000, 65_000),
        (67_245.5, 66_000, 70_001, 70_000),
        (67_245.5, 66_500, 70_000, 67_000),
        (67_245.5, 67_245, 67_246, 67_245),
        (0.0312, -0.01, 0.06, 0),
        (500.0, 0, 1000, 500),
        (-0.405, -0.41, -0.399, -0.4),
        (1.23e-300, 1.1e-300, 1.4e-300, 1.2e-300),
        (1.7e308, 1.69e308, np.inf, 1.7e308),
    ],
)
def test_the_roundest_number_in_a_range(threshold, low, high, expected):
    assert roundest(Column("x", "number"), threshold, low, high) == expected


def noisy(seed, n_rows=2000):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"income": rng.lognormal(11, 0.5, n_rows), "ratio": rng.random(n_rows)})
    return X, 3 / (1 + X.income / 50_000) + X.ratio + rng.normal(size=n_rows)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("options", [{}, {"min_samples_leaf": 150}, {"search": "lookahead"}])
def test_thresholds_are_short_and_the_figures_are_theirs(seed, options):
    X, y = noisy(seed)
    options = options | {"shrinkage": 0, "split_penalty": 0, "max_leaf_nodes": 8}
    model = DecisionTreeRegressorCV(**options).fit(X, y).model_
    exact = DecisionTreeRegressorCV(round_thresholds=False, **options).fit(X, y).model_
    nodes, leaves = model.nodes, model.apply(X)
    assert_array_equal(nodes.feature, exact.nodes.feature)
    assert all(float(f"{it:.3g}") == it for it in nodes.threshold) and not nodes.given.any()
    assert_array_equal(nodes.n_node_samples[nodes.leaves], np.bincount(leaves)[nodes.leaves])
    assert_allclose(model.predict(X), y.groupby(leaves).transform("mean"))
    assert nodes.n_node_samples.min() >= options.get("min_samples_leaf", 1)
    errors = [((each.predict(X) - y) ** 2).sum() for each in (model, exact)]
    assert nodes.gain.sum() == pytest.approx(1 - errors[0] / ((y - y.mean()) ** 2).sum())
    assert errors[0] <= errors[1] * (1 + 8 * model.n_leaves / len(y))


@pytest.mark.parametrize("n_rows", [3000, 200_000])
def test_no_row_moves_where_there_is_no_noise(n_rows):
    X = np.random.default_rng(0).random((n_rows, 2))
    y = (X[:, 0] > 0.5037) & (X[:, 1] > 0.2981)
    tree = DecisionTreeClassifierCV().fit(X, y)
    assert tree.score(X, y) == 1 and tree.get_n_leaves() == 3


def test_leaves_at_their_limit_hold_back_only_the_thresholds_above_them():
    # So many rows are judged by a sample, which cannot see a leaf lose its last rows.
    rng = np.random.default_rng(0)
    side, fine, coarse = rng.random(600_000) < 0.5, *rng.random((2, 600_000))
    y = np.where(side, 40 * (15 * fine % 1 < 0.04) + 50, 3 * (coarse > 0.30003)) + 5 * rng.normal(
        size=len(side)
    )
    tree = DecisionTreeRegressorCV(min_samples_leaf=1000).fit(np.c_[side, fine, coarse], y)
    nodes = tree.model_.nodes
    assert nodes.n_node_samples.min() == 1000 and tree.get_n_leaves() > 12
    assert tree.model_.structure()["left"]["at"] == 0.3


def test_a_single_precision_value_goes_where_its_digits_say():
    X = np.float32(np.arange(400) % 10 / 10 + np.arange(400) % 3 // 2 * 0.04).round(2)[:, None]
    tree = DecisionTreeClassifierCV().fit(X, X[:, 0] > np.float32(0.4))
    assert str(tree.rules()).startswith("If x0 <= 0.4,") and tree.model_.structure()["at"] == 0.4
    assert not tree.predict(np.float32([[0.4]]))[0] and not tree.to_sklearn().predict([[0.4]])[0]


@pytest.mark.parametrize(
    ("kind", "bound"),
    [
        (pl.Date, "2023-12-31"),
        (pl.Datetime("us"), "2023-12-31"),
        (pl.Datetime("us", "Asia/Tokyo"), "2023-12-31 23:59:59+09:00"),
    ],
)
def test_a_date_is_cut_at_the_turn_of_a_year(kind, bound):
    days = pl.Series([dt.date(2023, 6, 2) + dt.timedelta(9 * n) for n in range(60)])
    times = (
        days
        if kind == pl.Date
        else days.cast(pl.Datetime("us")).dt.replace_time_zone(kind.time_zone)
    )
    tree = DecisionTreeClassifierCV(calendar=False).fit(times.to_frame("day"), days.dt.year())
    assert str(tree.rules()).startswith(f"If day <= {bound},")


def test_a_given_threshold_stays_and_a_learnt_one_is_rounded():
    X, y = noisy(0)
    structure = {"column": "income", "at": 67_245, "left": {"column": "ratio"}}
    fitted = DecisionTreeRegressorCV(structure=structure).fit(X, y).model_.structure()
    assert fitted["at"] == 67_245 and round(fitted["left"]["at"], 2) == fitted["left"]["at"]
