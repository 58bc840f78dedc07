"""A default tree shows only the splits and the values that new rows bear out."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng as rng
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import xlogy

from oxcart import DecisionTreeClassifierCV, DecisionTreeRegressor, DecisionTreeRegressorCV

pytestmark = pytest.mark.filterwarnings("ignore:y is .* in row")


@pytest.mark.parametrize("columns", [3, 100])
def test_shuffled_labels_give_one_leaf(columns):
    tables = [
        (rng(k).normal(size=(250, columns)), rng(k + 99).random(250) < 0.3) for k in range(60)
    ]
    leaves = np.array([DecisionTreeClassifierCV().fit(X, y).get_n_leaves() for X, y in tables])
    assert np.mean(leaves > 1) <= 0.1


def test_a_small_table_keeps_a_split_that_chance_would_not_give():
    """The folds of 60 rows often cannot tell rates of 10% and 70% from chance, but a test can."""
    found = 0
    for random in map(rng, range(20)):
        X = random.random((60, 2))
        y = random.random(60) < np.where(X[:, 0] > 0.5, 0.7, 0.1)
        found += DecisionTreeClassifierCV().fit(X, y).get_n_leaves() > 1
    assert found >= 18


def test_a_tiny_table_without_noise_gets_leaves_of_one_row():
    x = np.arange(16.0)
    tree = DecisionTreeRegressorCV().fit(x[:, None], x)
    assert_array_equal(tree.predict(x[:, None]), x)


def test_a_few_huge_costs_get_no_leaves_of_their_own():
    rows = []
    for random in map(rng, range(20)):
        X = random.random((4000, 8))
        y = np.exp(4 + (X[:, 0] > 0.5) + 0.7 * (X[:, 1] > 0.7) + 1.8 * random.normal(size=4000))
        rows += DecisionTreeRegressorCV().fit(X, y).leaf_table()["rows"].to_list()
    assert len(rows) >= 40
    assert np.sum(np.array(rows) < 25) <= 2


def test_a_large_leaf_is_predicted_within_its_own_interval():
    for random in map(rng, range(10)):
        X = random.random((10_000, 5))
        wild, tame = np.exp(9 + 2.2 * random.normal(size=10_000)), random.exponential(400, 10_000)
        leaves = DecisionTreeRegressorCV().fit(X, np.where(X[:, 0] > 0.97, wild, tame)).leaf_table()
        assert len(leaves) > 1
        large = leaves.filter(leaves["rows"] >= 100)
        assert large["prediction"].is_between(large["rate_low"], large["rate_high"]).all()


@pytest.mark.parametrize("weighted", [False, True])
def test_the_split_penalty_is_a_charge_on_welchs_statistic(weighted):
    random = rng(0)
    x = np.arange(200) < 30
    y = np.where(x, 4 + 5 * random.normal(size=200), random.normal(size=200))
    w = random.uniform(0.5, 2, 200) if weighted else np.ones(200)
    plain, charged = (
        DecisionTreeRegressor(split_penalty=penalty).fit(x[:, None], y, w).model_
        for penalty in (0, 3)
    )
    means = [np.average(y[side], weights=w[side]) for side in (x, ~x)]
    variance = 0
    for side, mean in zip((x, ~x), means, strict=True):
        own = np.average((y[side] - mean) ** 2, weights=w[side])
        variance += (own + (mean - np.average(y, weights=w)) ** 2 / side.sum()) / side.sum()
    statistic = (means[0] - means[1]) ** 2 / variance
    assert statistic > 3
    alphas, impurities = charged.pruning_path()
    assert_allclose(alphas, plain.pruning_path()[0] * (1 - 3 / statistic))
    assert_allclose(impurities, plain.pruning_path()[1])


def test_pruning_takes_a_noisy_split_before_a_smaller_sure_one():
    random = rng(1)
    X = np.c_[np.arange(400) < 200, random.random(400), random.integers(0, 2, 400)]
    y = np.where(X[:, 0], 100 + 10 * random.normal(size=400), X[:, 2] + random.normal(size=400) / 9)
    plain, charged = (
        DecisionTreeRegressor(max_depth=2, split_penalty=penalty).fit(X, y).prune(n_leaves=3)
        for penalty in (0, 12)
    )
    assert np.ptp(plain.predict(X[200:])) == 0
    assert np.ptp(charged.predict(X[:200])) == 0


def waves(seed):
    random = rng(seed)
    X = random.normal(size=(4000, 4))
    return X, 3 * np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.3 * random.normal(size=4000)


@pytest.mark.parametrize("typos", [[1000], [-99_999_999], [999, 999, -999], [99_999] * 5])
def test_mistyped_targets_do_not_cost_the_other_rows_their_tree(typos):
    for X, y in map(waves, range(3)):
        y[: len(typos)] = typos
        tree = DecisionTreeRegressorCV().fit(X[:2000], y[:2000])
        errors = abs(tree.predict(X[2000:]) - y[2000:])
        assert (np.median(errors) < 0.65, errors.max() < 15) == (True, True)
        assert sorted(tree.extreme_rows_) == list(range(len(typos)))


def test_a_row_that_holds_most_of_the_variation_is_named():
    X, y = waves(0)
    with warnings.catch_warnings(action="error"):
        assert not len(DecisionTreeRegressorCV().fit(X, y).extreme_rows_)
    y[17] = 1234.5
    with pytest.warns(
        UserWarning, match="y is 1234.5 in row 17, which alone holds 9.*counts it as"
    ) as said:
        DecisionTreeRegressorCV().fit(X, y)
    assert said[0].filename == __file__
    assert not len(DecisionTreeRegressorCV(winsorize=False).fit(X, y).extreme_rows_)


def test_a_few_huge_targets_that_a_column_explains_keep_their_split():
    random = rng(0)
    X = np.c_[np.arange(5000) < 6, random.random(5000)]
    y = 1000 * X[:, 0] + 3 * X[:, 1] + random.normal(size=5000)
    assert DecisionTreeRegressorCV().fit(X, y).score(X, y) > 0.99


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize(
    ("criterion", "outputs"), [("squared_error", 1), ("squared_error", 2), ("poisson", 1)]
)
def test_the_nodes_hold_the_true_targets_of_winsorized_rows(criterion, outputs, form):
    random = rng(0)
    X, w = random.random((1000, 3)), random.uniform(0.5, 2, 1000)
    y = random.poisson(1 + 9 * X[:, :outputs]).astype(float)
    # These are extreme, but do not dominate the variation.
    extreme = [3, 7, 70, 500, 900]
    y[extreme] = np.c_[[200, 199, 198, 197, 196]]
    tree = DecisionTreeRegressorCV(criterion=criterion).fit(form(X), y, w)
    assert tree.extreme_rows_.tolist() == extreme
    nodes, paths = tree.model_.nodes, tree.decision_path(form(X)).toarray().T > 0
    assert len(nodes) > 3
    for node, rows in enumerate(paths):
        mean = np.average(y[rows], axis=0, weights=w[rows])
        deviance = xlogy(y[rows], y[rows] / mean) - y[rows] + mean
        losses = deviance if criterion == "poisson" else (y[rows] - mean) ** 2
        assert_allclose(nodes.observed[node].ravel(), mean)
        assert_allclose(nodes.impurity[node], np.average(losses.mean(axis=1), weights=w[rows]))
    order = random.permutation(1000)
    again = DecisionTreeRegressorCV(criterion=criterion).fit(form(X[order]), y[order], w[order])
    assert again.model_ == tree.model_
