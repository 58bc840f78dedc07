"""Seeded tables, and the comparison of two trees, for the learner's tests."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import oxcart

CLASS_CRITERIA = ["gini", "entropy"]
CRITERIA = [*CLASS_CRITERIA, "squared_error", "absolute_error", "poisson"]


def estimator_for(criterion, library=oxcart, **parameters):
    task = "Classifier" if criterion in CLASS_CRITERIA else "Regressor"
    return getattr(library, f"DecisionTree{task}")(criterion=criterion, **parameters)


def tied_table(rng, n_rows, n_columns, gaps=0.0, most_values=9):
    """Small whole numbers, so that equal values and equal gains are common."""
    counts = rng.integers(2, most_values + 1, n_columns)
    X = (rng.integers(0, counts, (n_rows, n_columns)) - counts // 3).astype(float)
    X[rng.random(X.shape) < gaps] = np.nan
    return X


def mixed_table(rng, n_rows, gaps=0.0):
    """float32 columns with few values, with many, and with mostly zeros."""
    smooth = rng.normal(size=(n_rows, 4)).round(3)
    smooth[:, 3] *= rng.random(n_rows) < 0.2
    X = np.c_[smooth, tied_table(rng, n_rows, 2)].astype(np.float32)
    X[:, ::2][rng.random((n_rows, 3)) < gaps] = np.nan
    return X


def noisy_targets(rng, X, criterion, n_outputs=1, n_classes=3):
    """Counts or classes that depend on the columns."""
    signal = np.nan_to_num(X, nan=1.5) @ rng.normal(size=(X.shape[1], n_outputs))
    signal = signal / (signal.std() or 1) + rng.normal(size=signal.shape) / 2
    if criterion in CLASS_CRITERIA:
        y = np.digitize(signal - signal.mean(), np.linspace(-2, 2, n_classes + 1)[1:-1])
    else:
        y = rng.poisson(2 * np.exp(signal.clip(-2, 2))) + (np.arange(len(X)) == 0)[:, None]
    return y[:, 0] if n_outputs == 1 else y


def assert_same_splits(first, second, thresholds=True):
    a, b = (getattr(tree, "model_", tree).nodes for tree in (first, second))
    for name in ["children_left", "feature", "missing_go_to_left"] + ["threshold"] * thresholds:
        assert_array_equal(getattr(a, name), getattr(b, name), err_msg=name)
    assert a.left_levels == b.left_levels


def assert_same_tree(first, second, rtol=0):
    assert_same_splits(first, second)
    a, b = (getattr(tree, "model_", tree).nodes for tree in (first, second))
    for name in ("n_node_samples", "weighted_n_node_samples", "impurity", "value"):
        assert_allclose(getattr(a, name), getattr(b, name), rtol=rtol, atol=rtol, err_msg=name)
