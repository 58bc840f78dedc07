"""Events over an exposure, and intervals that suit counts and uneven weights."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import d2_tweedie_score

import oxcart
from oxcart import DecisionTreeClassifier, DecisionTreeRegressor, DecisionTreeRegressorCV
from oxcart.evaluation.tally import Tally


def claims(seed, n_rows=2000, rate=0.3, shape=None):
    """X, the rates and the exposures. With a ``shape``, the counts are negative binomial."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"young": rng.random(n_rows) < 0.4, "x": rng.random(n_rows)})
    years = rng.uniform(0.02, 1, n_rows) ** 2
    frailty = rng.gamma(shape, 1 / shape, n_rows) if shape else 1
    return X, rng.poisson(rate * (1 + 2 * X["young"]) * years * frailty) / years, years


def poisson(*rows, **parameters):
    return DecisionTreeRegressor(criterion="poisson", **parameters).fit(*rows)


@pytest.mark.parametrize("years", [None, np.r_[[2.0] * 12, [0.6] * 30]])
def test_twelve_events_in_42_years_get_the_exact_interval(years):
    X, y = np.zeros((42, 1)), (np.arange(42) < 12) / (1 if years is None else years)
    row = poisson(X, y, years).leaf_table(X, y, years).row(0, named=True)
    exact = stats.chi2.ppf([0.025, 0.975], [24, 26]) / 84
    for prefix in ("", "test_"):
        assert [row[f"{prefix}rate_low"], row[f"{prefix}rate_high"]] == pytest.approx(exact)
        assert years is None or (row[f"{prefix}events"], row[f"{prefix}exposure"]) == (
            12,
            pytest.approx(42),
        )


def test_new_rows_without_events_have_an_interval_from_zero():
    X, y, years = claims(0)
    table = poisson(X, y, years, max_depth=1).leaf_table(X, y * 0, years)
    assert table["test_rate_low"].to_list() == table["test_events"].to_list() == [0, 0]
    assert_allclose(table["test_rate_high"] * table["test_exposure"], -np.log(0.025))
    assert table["shifted"].all()


@pytest.mark.parametrize(("rate", "shape"), [(0.3, None), (0.3, 0.2), (20, 1)])
def test_intervals_hold_the_true_rate_however_dispersed_the_counts(rate, shape):
    hits, marks = [], []
    for seed in range(100):
        (X, *old), (later, *new) = (claims(own, 400, rate, shape) for own in (seed, seed + 100))
        table = poisson(X[["young"]], *old).leaf_table(later[["young"]], *new)
        true = np.where(table["rule"].str.contains("True"), 3 * rate, rate)
        for prefix in ("", "test_"):
            hits += list((table[f"{prefix}rate_low"] < true) & (table[f"{prefix}rate_high"] > true))
        marks += list(table["shifted"])
    assert 0.92 < np.mean(hits) < 0.99 and np.mean(marks) < 0.03


@pytest.mark.parametrize(
    "shrink", [lambda it: it, lambda it: it.prune(n_leaves=5), lambda it: it.simplify()]
)
@pytest.mark.parametrize(
    "parameters", [{}, {"max_leaf_nodes": 30}, {"search": "lookahead", "max_leaf_nodes": 6}]
)
def test_the_kept_scatter_is_that_of_each_nodes_rows(shrink, parameters, tmp_path):
    X, y, years = claims(0, 300, 4, 1)
    model = shrink(poisson(X, y, years, **parameters).model_)
    inside = model.decision_path(X).toarray().T * years
    rates = inside @ y / inside.sum(axis=1)
    squares = ((inside * (y - rates[:, None])) ** 2).sum(axis=1)
    assert_allclose(model.tree.rate_variances(), squares / inside.sum(axis=1) ** 2, atol=1e-9)
    model.save(tmp_path / "m.json")
    assert oxcart.load(tmp_path / "m.json") == pickle.loads(pickle.dumps(model)) == model


def test_a_restored_extreme_count_is_in_the_scatter():
    X, y = np.zeros((500, 1)), np.r_[np.random.default_rng(0).poisson(30, 499), 120.0]
    tree = DecisionTreeRegressorCV(criterion="poisson").fit(X, y)
    assert len(tree.extreme_rows_) == 1
    assert_allclose(tree.model_.tree.rate_variances(), y.var() / 500)


@pytest.mark.parametrize(
    "tree",
    [
        DecisionTreeRegressor(max_depth=2),
        DecisionTreeClassifier(max_depth=2),
        DecisionTreeClassifier(max_depth=2, class_weight={True: 7, False: 0.5}),
        DecisionTreeRegressor(max_depth=2, criterion="poisson"),
    ],
)
def test_under_uneven_weights_the_training_rows_get_the_intervals_that_new_ones_would(tree):
    X, y, _ = claims(0)
    weights = np.random.default_rng(0).lognormal(0, 2, len(y))
    table = tree.fit(X, y > 0, weights).leaf_table(X, y > 0, weights)
    assert_allclose(
        table.select("rate_low", "rate_high"), table.select("test_rate_low", "test_rate_high")
    )


def test_the_share_of_the_deviance_is_scikit_learns_in_any_batches():
    X, y, years = claims(0)
    model = poisson(X, y, years, max_depth=2).model_
    tally = Tally(model)
    for rows in (np.flatnonzero(y == 0)[:50], np.flatnonzero(y == 0)[50:], np.flatnonzero(y > 0)):
        tally.merge(Tally(model).add(X.iloc[rows], y[rows], years[rows]))
    expected = d2_tweedie_score(y, model.predict(X), sample_weight=years, power=1)
    assert tally.scores()["d2"] == pytest.approx(expected)
    assert tally.baseline()["d2"] == pytest.approx(0, abs=1e-12)


def test_whole_exposures_are_not_taken_for_repeats_of_a_row():
    X = pd.DataFrame({"age": np.repeat(range(5), 2), "smokes": [False, True] * 5})
    years = np.array([18, 52, 10, 43, 5, 28, 2, 12, 1, 5]) * 1000
    deaths = np.array([2, 32, 12, 104, 28, 206, 28, 186, 31, 102])
    tree = DecisionTreeRegressorCV(criterion="poisson").fit(X, deaths / years, years)
    assert (tree.model_.nodes.n_node_samples[0], len(tree.extreme_rows_)) == (10, 0)


def test_chance_gives_a_split_of_rare_events_little_evidence():
    found = []
    for seed in range(200):
        X, y, years = claims(seed, rate=0.1)
        found.append(poisson(X[["x"]] > 0.5, y, years).model_.tree.chi_squares()[0])
    assert 0.7 < np.mean(found) < 1.2
