"""What must not change a tree."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from random_tables import (
    CRITERIA,
    assert_same_splits,
    assert_same_tree,
    estimator_for,
    mixed_table,
    noisy_targets,
)
from scipy import sparse

from oxcart import _core
from oxcart.fitting.problem import prepare
from oxcart.fitting.settings import Settings
from oxcart.model.tree import Model

VARIANTS = [
    {},
    {"max_features": 2, "random_state": 3},
    {"splitter": "random", "random_state": 3},
    {"max_leaf_nodes": 40},
    {"categorical_features": [4, 5]},
    {"categorical_features": [4, 5], "splitter": "random", "random_state": 3},
    {"ccp_alpha": 0.002},
]
STRATEGIES = [
    {"presort": True, "block_rows": 4},
    {"presort": False, "packed": False, "pair_rows": 150},
    {"screen": False, "block_rows": 0},
    {"packed": False, "pair_rows": 0, "subtree_rows": 50},
    {"buckets": 3, "subtree_rows": 2},
    {"vector_bits": 128},
    {"vector_bits": 256},
]
each_criterion = pytest.mark.parametrize("criterion", CRITERIA)
each_variant = pytest.mark.parametrize("variant", VARIANTS, ids=str)


def problem(criterion, n_rows=600, n_classes=3):
    rng = np.random.default_rng(n_rows)
    X = mixed_table(rng, n_rows, gaps=0.1)
    y = noisy_targets(rng, X, criterion, n_classes=n_classes)
    if criterion not in ("gini", "entropy"):
        y = y * 0.1
    return X, y, rng.choice([0.1, 0.2, 0.3, 0.7], n_rows)


@each_criterion
@each_variant
def test_row_order(criterion, variant):
    X, y, w = problem(criterion)
    order = np.random.default_rng(0).permutation(len(X))
    first = estimator_for(criterion, **variant).fit(X, y, w)
    second = estimator_for(criterion, **variant).fit(X[order], y[order], w[order])
    assert_same_tree(first, second, rtol=1e-11)


@each_criterion
@each_variant
def test_threads(criterion, variant):
    X, y, w = problem(criterion, 12_000)
    one, two, eight = (
        estimator_for(criterion, n_jobs=n_jobs, **variant).fit(X, y, w) for n_jobs in (1, 2, 8)
    )
    assert_same_tree(one, two)
    assert_same_tree(one, eight)


def test_threads_on_a_tall_table():
    X, y, _ = problem("gini", 150_000, n_classes=2)
    one, two, eight = (estimator_for("gini", n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2, 8))
    assert_same_tree(one, two)
    assert_same_tree(one, eight)


@each_criterion
@each_variant
@pytest.mark.parametrize("weighted", [False, True])
def test_forced_strategies(criterion, variant, weighted):
    X, y, w = problem(criterion, n_classes=2 + weighted)
    inputs, schema, *_ = prepare(X, y, Settings(criterion, **variant), w if weighted else None)
    usual = Model(_core.fit(inputs), schema)
    for strategy in STRATEGIES:
        inputs.params["strategy"] = strategy
        assert_same_tree(Model(_core.fit(inputs, 2), schema), usual, rtol=1e-11)


@pytest.mark.parametrize(
    ("criterion", "offset"), [("gini", 0), ("squared_error", 0), ("squared_error", 1e15)]
)
@pytest.mark.parametrize("decades", [0, 3, 9, 30])
def test_bounds_skip_no_winner_among_lopsided_weights_and_targets(criterion, decades, offset):
    X, y, _ = problem(criterion, 3_000, n_classes=2)
    rng = np.random.default_rng(decades)
    if criterion == "squared_error":
        y = offset + y * rng.standard_cauchy(len(y)) ** 3
    inputs, schema, *_ = prepare(X, y, Settings(criterion), 10 ** rng.uniform(0, decades, len(y)))
    usual = Model(_core.fit(inputs), schema)
    inputs.params["strategy"] = {"screen": False, "block_rows": 0}
    assert Model(_core.fit(inputs), schema) == usual


@each_criterion
@pytest.mark.parametrize("variant", VARIANTS[:4], ids=str)
def test_storage(criterion, variant):
    X, y, w = problem(criterion)
    dense = estimator_for(criterion, **variant).fit(X, y, w)
    backwards = X[::-1, ::-1].copy()[::-1, ::-1]
    for other in (np.asfortranarray(X), backwards, sparse.csc_array(X), sparse.csr_matrix(X)):
        assert_same_tree(estimator_for(criterion, **variant).fit(other, y, w), dense, rtol=1e-11)
        assert_array_equal(dense.apply(other), dense.apply(X))


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
@pytest.mark.parametrize("scale", [1e-300, 1e-9, 3.7, 1e12, 1e300])
@pytest.mark.parametrize("variant", [{}, {"max_leaf_nodes": 40}], ids=str)
def test_scaled_target(criterion, scale, variant):
    X, y, w = problem(criterion)
    plain, scaled = (estimator_for(criterion, **variant).fit(X, y * by, w) for by in (1, scale))
    assert_same_splits(plain, scaled)
    assert_allclose(scaled.predict(X) / scale, plain.predict(X), rtol=1e-11)
    assert_allclose(scaled.feature_importances_, plain.feature_importances_, rtol=1e-9)


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
@pytest.mark.parametrize("shift", [-7, 1e9, 2.0**50])
def test_shifted_target(criterion, shift):
    X, y, w = problem(criterion)
    y = np.round(y * 10)
    plain, shifted = (estimator_for(criterion).fit(X, y + by, w) for by in (0, shift))
    assert_same_splits(plain, shifted)
    assert_allclose(shifted.model_.nodes.impurity, plain.model_.nodes.impurity, rtol=1e-9)


@each_criterion
@pytest.mark.parametrize("scale", [1e-300, 1 / 3, 1e300])
def test_scaled_weights(criterion, scale):
    X, y, w = problem(criterion)
    plain, scaled = (estimator_for(criterion).fit(X, y, w * by) for by in (1, scale))
    assert_same_splits(plain, scaled)
    assert_allclose(scaled.model_.nodes.value, plain.model_.nodes.value, rtol=1e-11)
    assert_same_splits(
        estimator_for(criterion).fit(X, y, scale), estimator_for(criterion).fit(X, y)
    )


@each_criterion
def test_whole_weights_are_repeated_rows(criterion):
    X, y, _ = problem(criterion)
    counts = np.random.default_rng(0).integers(0, 4, len(X))
    weighted = estimator_for(criterion).fit(X, y, counts)
    repeated = estimator_for(criterion).fit(X.repeat(counts, 0), y.repeat(counts))
    assert_array_equal(weighted.apply(X[counts > 0]), repeated.apply(X[counts > 0]))
    assert_allclose(weighted.model_.nodes.value, repeated.model_.nodes.value, rtol=1e-11)


@each_criterion
@pytest.mark.parametrize(
    "transform",
    [lambda X: X * 1e-310, lambda X: X * 1e307, lambda X: X + 1e12, lambda X: X**3],
    ids=["subnormal", "huge", "shifted", "cubed"],
)
def test_columns_in_other_units(criterion, transform):
    X, y, _ = problem(criterion)
    other = transform(X.astype(float))
    plain, changed = estimator_for(criterion).fit(X, y), estimator_for(criterion).fit(other, y)
    assert_same_splits(plain, changed, thresholds=False)
    assert_array_equal(plain.apply(X), changed.apply(other))


def test_random_state_matters_only_with_draws():
    X, y, _ = problem("gini")
    assert_same_tree(*(estimator_for("gini", random_state=seed).fit(X, y) for seed in (0, 1)))
    seeds = (0, np.random.RandomState(0), 1)
    first, again, other = (
        estimator_for("gini", max_features=1, random_state=s).fit(X, y) for s in seeds
    )
    assert_same_tree(first, again)
    with pytest.raises(AssertionError):
        assert_same_splits(first, other)


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_any_two_values_can_be_split(dtype, splitter):
    info = np.finfo(dtype)
    rising = [0, info.smallest_subnormal, 1, 1 + info.eps, 1 + 2 * info.eps, info.max, np.inf]
    X = np.array([-value for value in rising[:0:-1]] + rising, dtype=dtype).reshape(-1, 1)
    y = np.arange(len(X))
    estimator = estimator_for("squared_error", splitter=splitter, random_state=0).fit(X, y)
    assert_array_equal(estimator.predict(X), y)
    nodes = estimator.model_.nodes
    split = nodes.children_left >= 0
    assert ((nodes.below <= nodes.threshold) & (nodes.threshold < nodes.above))[split].all()
    assert estimator_for("gini").fit([[-0.0], [0.0]], [0, 1]).get_n_leaves() == 1
