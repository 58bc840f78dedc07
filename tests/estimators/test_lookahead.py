"""The look-ahead search, against brute force and against the greedy tree."""

import itertools
import pickle
import signal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import xlogy

from oxcart import (
    DecisionTreeClassifier,
    DecisionTreeClassifierCV,
    DecisionTreeRegressor,
    DecisionTreeRegressorCV,
)
from oxcart.fitting.problem import fit_model
from oxcart.fitting.pruning import fit_pruned
from oxcart.fitting.settings import Settings

# Each criterion, its objective, and its number of classes.
GOALS = [
    ("gini", "error", 2),
    ("gini", "error", 4),
    ("gini", "impurity", 3),
    ("entropy", "error", 2),
    ("entropy", "impurity", 2),
    ("entropy", "impurity", 3),
    ("squared_error", "impurity", 0),
    ("poisson", "impurity", 0),
]


def tree_for(goal, search="lookahead", **options):
    criterion, objective, classes = goal
    kind = DecisionTreeClassifier if classes else DecisionTreeRegressor
    return kind(criterion=criterion, objective=objective, search=search, **options)


def leaf_loss(goal, y, weights):
    criterion, objective, classes = goal
    if not classes:
        mean = np.average(y, weights=weights)
        return weights @ (xlogy(y, y / mean) if criterion == "poisson" else (y - mean) ** 2)
    totals = np.bincount(y, weights)
    shares = totals / totals.sum()
    if objective == "error":
        return totals.sum() - totals.max()
    return totals @ (1 - shares) if criterion == "gini" else -xlogy(totals, shares).sum()


def training_loss(goal, tree, X, y, weights):
    leaves = tree.apply(X)
    return sum(leaf_loss(goal, y[leaves == at], weights[leaves == at]) for at in np.unique(leaves))


def random_table(seed, goal, rows, values=None):
    """Two columns of numbers and one of categories, with missing values, and a noisy target."""
    rng = np.random.default_rng(seed)
    numbers = rng.integers(0, values, (rows, 2)) / values if values else rng.random((rows, 2))
    X = np.c_[numbers, rng.integers(0, 4 if values else 9, rows)]
    signal = np.sin(7 * X[:, 0] * X[:, 1] + X[:, 2]) + rng.normal(0, 0.5, rows)
    X[rng.random(X.shape) < 0.1 * (seed % 2)] = np.nan
    y = (signal.argsort().argsort() * goal[2] // rows) if goal[2] else np.exp(signal)
    return X, y, rng.exponential(size=rows) if seed % 4 > 1 else np.ones(rows)


def least_loss(goal, X, y, weights, depth):
    """By trying every tree. The last column holds categories."""
    least = leaf_loss(goal, y, weights)
    for column, cells in enumerate(X.T if depth else []):
        values, missing = np.unique(cells[~np.isnan(cells)]), np.isnan(cells)
        subsets = [values[:end] for end in range(1, len(values) + 1)]
        if column == 2:
            marks = itertools.product([False, True], repeat=len(values))
            subsets = [values[np.array(mark, dtype=bool)] for mark in marks]
        for subset, extra in itertools.product(subsets, {False, missing.any()}):
            left = np.isin(cells, subset) | (missing & extra)
            if left.any() and not left.all():
                sides = [(X[side], y[side], weights[side]) for side in (left, ~left)]
                least = min(least, sum(least_loss(goal, *side, depth - 1) for side in sides))
    return least


def parity(bits, rows, seed, binary=False):
    X = np.random.default_rng(seed).random((rows, 12))
    return X.round() if binary else X, (X[:, [7, 2, 9][:bits]] > 0.5).sum(axis=1) % 2


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("objective", ["impurity", "error"])
@pytest.mark.parametrize("bits", [2, 3])
def test_finds_a_parity_among_noise(bits, objective, binary):
    for seed, limit in enumerate([{"max_depth": bits}, {"max_leaf_nodes": 2**bits}] * 2):
        X, y = parity(bits, 2000, seed, binary)
        tree = DecisionTreeClassifier(search="lookahead", objective=objective, **limit).fit(X, y)
        assert tree.score(X, y) == 1
        assert tree.score(*parity(bits, 2000, 99, binary)) > 0.98


# With seed 146, the tree of least entropy has nearly the fewest weighted errors, but not quite.
@pytest.mark.parametrize("seed", [0, 1, 2, 3, 146])
@pytest.mark.parametrize("goal", GOALS)
def test_matches_brute_force_at_depth_two(goal, seed):
    X, y, weights = random_table(seed, goal, 30, values=5)
    tree = tree_for(goal, max_depth=2, effort=100, categorical_features=[2], category_penalty=0)
    found = training_loss(goal, tree.fit(X, y, weights), X, y, weights)
    assert_allclose(found, least_loss(goal, X, y, weights, 2))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("goal", GOALS)
def test_keeps_the_limits_and_beats_the_greedy_tree(goal, seed):
    X, y, weights = random_table(seed, goal, 700)
    limits = {"max_leaf_nodes": 9, "max_depth": 4, "categorical_features": [2]}
    limits |= {"min_samples_leaf": 25, "min_samples_split": 80, "min_weight_fraction_leaf": 0.04}
    found, greedy = (
        tree_for(goal, search, **limits).fit(X, y, weights) for search in ("lookahead", "greedy")
    )
    losses = [training_loss(goal, tree, X, y, weights) for tree in (found, greedy)]
    assert losses[0] < losses[1] * (1 - 1e-6)
    assert (found.get_n_leaves() <= 9, found.get_depth() <= 4) == (True, True)
    passes, nodes = found.decision_path(X).toarray(), found.model_.nodes
    is_leaf = np.isin(np.arange(passes.shape[1]), found.apply(X))
    assert_array_equal(nodes.n_node_samples, passes.sum(axis=0))
    assert_allclose(nodes.weighted_n_node_samples, weights @ passes)
    assert nodes.n_node_samples.min() >= 25
    assert nodes.n_node_samples[~is_leaf].min() >= 80
    assert nodes.weighted_n_node_samples.min() >= 0.04 * weights.sum()


@pytest.mark.parametrize("goal", GOALS)
def test_one_tree_for_any_row_order_and_thread_count(goal):
    X, y, weights = random_table(3, goal, 3000)
    texts = set()
    for n_jobs in (1, 2, 5):
        rows = np.random.default_rng(n_jobs).permutation(len(y))
        tree = tree_for(goal, max_leaf_nodes=12, categorical_features=[2], n_jobs=n_jobs)
        texts.add(pickle.dumps(tree.fit(X[rows], y[rows], weights[rows]).model_))
    assert len(texts) == 1


def test_one_tree_for_any_scale_and_storage():
    goal = ("squared_error", "impurity", 0)
    X, y, weights = random_table(2, goal, 1000)
    X[X < 0.4] = 0
    tree = tree_for(goal, max_leaf_nodes=10)
    leaves = tree.fit(X, y, weights).apply(X)
    assert_array_equal(tree.fit(X, 1e150 * (y + 1000), 1e-200 * weights).apply(X), leaves)
    assert_array_equal(tree.fit(sparse.csc_array(X), y, weights).apply(X), leaves)


def test_thresholds_are_exact_and_not_the_edges_of_bins():
    X = np.random.default_rng(0).random((20_000, 2))
    y = (X[:, 0] > 0.4567) ^ (X[:, 1] > 0.5432)
    tree = DecisionTreeClassifier(search="lookahead", max_leaf_nodes=4).fit(X, y)
    assert tree.score(X, y) == 1


def test_many_levels_are_used_only_where_they_matter():
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(0, 300, (4000, 2)), rng.random(4000)]
    y = X[:, 1] % 2 + np.sin(9 * X[:, 2]) + rng.normal(size=4000)
    tree = DecisionTreeRegressor(search="lookahead", max_leaf_nodes=8, categorical_features=[0, 1])
    assert_array_equal(tree.fit(X, y).feature_importances_ > 0, [False, True, True])


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[0]], [1]),
        ([[0], [0]], [0, 1]),
        ([[0], [1]], [1, 1]),
        ([[np.nan], [np.nan]], [0, 1]),
        ([[np.nan], [1]], [0, 1]),
        ([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]),
    ],
)
@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_the_smallest_tables(kind, X, y):
    tree = kind(search="lookahead", max_leaf_nodes=5).fit(X, y)
    assert_array_equal(tree.predict(X), kind().fit(X, y).predict(X))


@pytest.mark.parametrize("kind", [DecisionTreeRegressor, DecisionTreeRegressorCV])
@pytest.mark.parametrize(
    "options",
    [
        {"criterion": "absolute_error"},
        {"splitter": "random"},
        {"max_features": 1},
        {"min_impurity_decrease": 0.1},
        {"monotonic_cst": [1, 0]},
        {"max_leaf_nodes": 1025},
        {"effort": 1e9},
    ],
)
def test_refuses_by_name_what_it_cannot_take(kind, options):
    tree = kind(search="lookahead", **{"max_leaf_nodes": 4} | options)
    with pytest.raises(ValueError, match=next(iter(options))):
        tree.fit(np.eye(20, 2), np.arange(20))


def test_refuses_several_outputs_and_no_limit():
    with pytest.raises(ValueError, match="several outputs"):
        DecisionTreeRegressor(search="lookahead", max_depth=2).fit(np.eye(4), np.eye(4))
    with pytest.raises(ValueError, match=r"max_leaf_nodes.* unless the depth"):
        DecisionTreeRegressor(search="lookahead").fit(np.eye(4), np.arange(4))


def test_refuses_a_sparse_table_that_it_would_have_to_fill_in():
    X = sparse.eye_array(50_000, format="csc")
    with pytest.raises(ValueError, match="sparse X of at most"):
        DecisionTreeRegressor(search="lookahead", max_depth=2).fit(X, np.arange(50_000))


def test_a_long_search_of_a_small_table_reports_progress_and_stops_on_ctrl_c():
    rng, reports = np.random.default_rng(0), []

    def interrupt(done):
        reports.append(done)
        signal.raise_signal(signal.SIGINT)

    settings = Settings(search="lookahead", max_leaf_nodes=100, effort=10_000)
    with pytest.raises(KeyboardInterrupt):
        fit_model(rng.random((400, 8)), rng.integers(0, 2, 400), settings, progress=interrupt)
    assert 0 < reports[0] < 1


def test_cross_validation_chooses_the_size():
    X, y = parity(3, 1000, 0, binary=True)
    noisy = y ^ (np.random.default_rng(1).random(len(y)) < 0.15)
    tree = DecisionTreeClassifierCV(search="lookahead", cv=4).fit(pd.DataFrame(X), noisy)
    assert tree.get_n_leaves() == 8
    assert_array_equal(tree.predict(X), y)


def test_cross_validation_scores_trees_that_never_saw_the_rows():
    rng = np.random.default_rng(0)
    X, y = rng.random((200, 5)), rng.normal(size=200)
    folds = [(np.arange(100), np.arange(100, 200)), (np.arange(100, 200), np.arange(100))]
    options = {"search": "lookahead", "max_leaf_nodes": 6, "min_samples_leaf": 3}
    pruned = fit_pruned(X, y, Settings("squared_error", **options), cv=folds, rule=None)
    tree = DecisionTreeRegressor(**options)
    errors = [tree.fit(X[a], y[a]).predict(X[b]) - y[b] for a, b in folds]
    assert_allclose(pruned.results["cv_loss"][pruned.chosen], np.mean(np.square(errors)))
    assert_array_equal(pruned.model.predict(X), tree.fit(X, y).predict(X))
