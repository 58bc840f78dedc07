"""Every node of small random trees, against exact arithmetic."""

import numpy as np
import pytest
from exact_oracle import Oracle
from random_tables import CRITERIA, estimator_for, noisy_targets, tied_table
from scipy import sparse

SEEDS = range(8)
LIMITS = [
    {"max_depth": 2},
    {"min_samples_split": 7},
    {"min_samples_leaf": 3},
    {"min_weight_fraction_leaf": 0.125},
    {"min_impurity_decrease": 0.0137},
]
pytestmark = pytest.mark.parametrize("criterion", CRITERIA)


def check(
    seed,
    criterion,
    *,
    gaps=0.0,
    weighted=False,
    n_outputs=1,
    n_classes=3,
    most_values=9,
    container=np.asarray,
    **parameters,
):
    rng = np.random.default_rng(seed)
    X = tied_table(rng, rng.integers(2, 30), 3, gaps, most_values)
    y = noisy_targets(rng, X, criterion, n_outputs, n_classes)
    weights = None
    if weighted:
        weights = rng.choice([0, 0.25, 1, 1, 2, 7], len(X))
        weights[0] = 1
    estimator = estimator_for(criterion, **parameters).fit(container(X), y, weights)
    Oracle(estimator, X, y, weights).check()


@pytest.mark.parametrize("gaps", [0, 0.25])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_full_trees(criterion, gaps, weighted, n_classes):
    for seed in SEEDS:
        check([seed, n_classes], criterion, gaps=gaps, weighted=weighted, n_classes=n_classes)


@pytest.mark.parametrize("limit", LIMITS, ids=str)
def test_limits(criterion, limit):
    for seed in SEEDS:
        check(seed, criterion, gaps=0.1, weighted=seed % 2, **limit)


def test_several_outputs(criterion):
    for seed in SEEDS:
        check(seed, criterion, gaps=0.1, weighted=seed % 2, n_outputs=2 + seed % 3)


@pytest.mark.parametrize("constraints", [[1, 0, -1], [1, 1, 1], [-1, -1, 0]], ids=str)
def test_monotonic_constraints(criterion, constraints):
    for seed in SEEDS:
        options = {"gaps": 0.1 * (seed % 3), "weighted": seed % 2, "n_classes": 2}
        check(seed, criterion, monotonic_cst=constraints, **options)


def test_sparse_input(criterion):
    for seed in SEEDS:
        check(seed, criterion, gaps=0.1, weighted=seed % 2, container=sparse.csr_array)


@pytest.mark.parametrize(
    "options",
    [
        {"n_classes": 2},
        {"n_classes": 4},
        {"n_outputs": 2},
        {"n_classes": 2, "min_samples_leaf": 4},
        {"n_classes": 2, "min_weight_fraction_leaf": 0.25},
        {"n_classes": 2, "monotonic_cst": [0, 1, 0]},
    ],
    ids=str,
)
def test_categories(criterion, options):
    for seed in SEEDS:
        table = {"gaps": 0.15 * (seed % 3), "weighted": seed % 2, "most_values": 5}
        check(seed, criterion, categorical_features=[0, 2], category_penalty=0, **table, **options)


def test_the_most_levels_that_are_enumerated(criterion):
    rng = np.random.default_rng(0)
    levels = 6 if criterion == "absolute_error" else 12
    X = np.arange(2 * levels).reshape(-1, 1) % levels
    y = rng.integers(1, 5, len(X))
    estimator = estimator_for(criterion, max_depth=1, categorical_features=[0]).fit(X, y)
    Oracle(estimator, X, y).check()


@pytest.mark.parametrize("min_samples_leaf", [1, 5, 7])
def test_levels_of_one_class_are_parted_only_to_keep_a_limit(criterion, min_samples_leaf):
    levels = 6 if criterion == "absolute_error" else 9
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X = np.r_[np.arange(levels), rng.integers(levels, size=15 - levels)].reshape(-1, 1)
        y = np.where(X[:, 0] < 2, rng.integers(1, 4, len(X)), 1 + X[:, 0] % 3)
        options = {"categorical_features": [0], "category_penalty": 0, "max_depth": 1}
        estimator = estimator_for(criterion, min_samples_leaf=min_samples_leaf, **options)
        Oracle(estimator.fit(X, y), X, y).check()


def test_the_oracle_rejects_a_tree_of_other_data(criterion):
    X, y = np.arange(8.0).reshape(-1, 1), np.repeat([1, 2], 4)
    with pytest.raises(AssertionError):
        Oracle(estimator_for(criterion).fit(X, y), X, np.roll(y, 1)).check()
