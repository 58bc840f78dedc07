"""The rivals of each split, and their support."""

from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from model_tables import banded, classifier, mixed_frame, numeric_table, regressor
from polars.testing import assert_frame_equal
from scipy import sparse

import oxcart


def loss(y, weights, criterion):
    if criterion == "gini":
        shares = np.bincount(y, weights) / weights.sum()
        return weights.sum() * (1 - shares @ shares)
    if criterion == "absolute_error":
        return min(weights @ np.abs(y - centre) for centre in y)
    return weights @ (y - np.average(y, weights=weights)) ** 2


def divisions(column, least):
    gaps, values = column.isna().to_numpy(), sorted(set(column.dropna()))
    if isinstance(values[0], str):
        subsets = (it for size in range(len(values) + 1) for it in combinations(values, size))
        sides = [column.isin(subset).to_numpy() for subset in subsets]
    else:
        sides = [(column <= value).to_numpy() for value in values]
    every = (side | (gaps & way) for side in sides for way in (False, True))
    return [side for side in every if least <= side.sum() <= len(side) - least]


@pytest.mark.parametrize("criterion", ["gini", "squared_error", "absolute_error"])
@pytest.mark.parametrize("seed", range(2))
def test_the_gains_and_agreements_are_those_of_brute_force(criterion, seed):
    rng, (X, y) = np.random.default_rng(seed), numeric_table(seed, 70, 3, gaps=0.1)
    X = pd.DataFrame(X).add_prefix("x").assign(text=rng.choice(list("abc"), 70))
    y, weights = banded(y, 3) if criterion == "gini" else y, rng.uniform(0.5, 2, 70)
    fit = classifier if criterion == "gini" else regressor
    model = fit(X, y, weights, criterion=criterion, max_leaf_nodes=4, min_samples_leaf=8)
    inside, table = model.decision_path(X).toarray() > 0, model.split_table(X, y, weights)
    assert table.group_by("node").len()["len"].to_list() == [4, 4, 4]
    for row in table.iter_rows(named=True):
        rows = inside[:, row["node"]]
        used, own, w = inside[rows, model.nodes.children_left[row["node"]]], y[rows], weights[rows]
        options = [used] if row["used"] else divisions(X[row["column"]][rows], 8)
        after = [sum(loss(own[s], w[s], criterion) for s in (it, ~it)) for it in options]
        gains = (loss(own, w, criterion) - np.array(after)) / loss(y, weights, criterion)
        assert row["gain"] == pytest.approx(gains.max())
        best = [options[at] for at in np.flatnonzero(np.isclose(gains, gains.max(), rtol=1e-9))]
        alike = [np.average(it == used, weights=w) for it in best]
        assert row["agreement"] in [pytest.approx(max(it, 1 - it)) for it in alike]


def planted(n_rows=2000):
    rng = np.random.default_rng(0)
    X = pl.DataFrame({name: rng.random(n_rows) for name in ("real", "first", "noise")})
    X = X.with_columns(twin=-2 * pl.col("first"))
    return X, (X[:, :2].to_numpy() > [0.3, 0.6]) @ [2, 1] + rng.normal(size=n_rows)


def test_a_real_split_has_high_support_and_twins_share_theirs():
    X, y = planted()
    table = oxcart.DecisionTreeRegressor(max_depth=2).fit(X, y).split_table(X, y)
    root = table.row(0, named=True)
    assert (root["column"], root["used"], root["support"]) == ("real", True, 1)
    assert 0.29 < root["low"] < 0.3 < root["high"] < 0.31
    for node in 1, 4:
        twins = table.filter(pl.col("node") == node)[:2]
        assert twins["condition"].str.extract(r"(\w+ \S+)").to_list() == ["first <=", "twin >"]
        assert twins["agreement"].to_list() == [1, 1] and twins["support"].sum() == 1
        assert twins["support"].is_between(0.35, 0.65).all()


def test_the_support_is_that_of_a_plain_bootstrap():
    X, y = numeric_table(3, 150)
    rng, wins = np.random.default_rng(0), np.zeros(4)
    for rows in rng.integers(0, 150, (600, 150)):
        wins[regressor(X[rows], y[rows], max_depth=1).nodes.feature[0]] += 1 / 600
    table = regressor(X, y, max_depth=1).split_table(X, y, resamples=2000).sort("column")
    assert 0.1 < wins.max() < 0.95
    assert table["support"].to_numpy() == pytest.approx(wins, abs=0.06)


def test_neither_order_nor_threads_nor_storage_matter():
    X, y = numeric_table(1, 3000, 6)
    X[X < 0.2] = 0
    model, order = regressor(X, y, max_leaf_nodes=6), np.random.default_rng(0).permutation(3000)
    table = model.split_table(X, y, resamples=20, n_jobs=1)
    assert_frame_equal(model.split_table(X[order], y[order], resamples=20, n_jobs=2), table)
    assert_frame_equal(model.split_table(sparse.csr_array(X), y, resamples=20), table)


def test_every_kind_of_column_can_be_a_rival(mixed):
    model, frame = mixed
    y = model.predict(frame)
    table = model.split_table(frame, y, resamples=5)
    assert set(table.filter(~pl.col("used"))["column"]) == set(frame.columns)
    assert table["used"].sum() == model.n_leaves - 1
    assert len(model.split_table(mixed_frame(3), y[:3], resamples=5)) < len(table)
    assert model.prune(n_leaves=1).split_table(frame, y).schema == table.schema
    with pytest.raises(ValueError, match="X has 300 rows, but y has 2"):
        model.split_table(frame, y[:2])


@pytest.mark.parametrize("make", [oxcart.DecisionTreeClassifier, oxcart.DecisionTreeClassifierCV])
def test_counts_are_resampled_as_the_cases_that_they_count(make):
    rng = np.random.default_rng(0)
    cases = pl.DataFrame(rng.integers(0, 2, (20_000, 3)), ["a", "b", "c"])
    cases = cases.with_columns(y=pl.Series(rng.random(20_000)) < 0.2 + 0.1 * pl.col("a"))
    cells = cases.group_by(cases.columns, maintain_order=True).len()
    X, y, counts = cells.drop("y", "len"), cells["y"], cells["len"]
    table = make(max_depth=1).fit(X, y, counts).split_table(X, y, counts)
    assert table.select("column", "support").row(0) == ("a", 1)


@pytest.mark.parametrize("limit", [{"min_samples_leaf": 30}, {"monotonic_cst": [0, -1]}])
def test_a_rival_keeps_to_the_limits_of_the_fit(limit, tmp_path):
    rng = np.random.default_rng(0)
    X = np.c_[rng.random(400), np.arange(400) >= 390]
    y = (X[:, 0] > 0.5) + 20 * X[:, 1] + rng.normal(0, 0.1, 400)
    regressor(X, y, max_depth=1, **limit).save(tmp_path / "m.json")
    table = oxcart.load(tmp_path / "m.json").split_table(X, y)
    assert table.select("column", "support").rows() == [("x0", 1)]
