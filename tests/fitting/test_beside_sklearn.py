"""Both trees walked together: at each node the split is the same, or gains the same."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from random_tables import CRITERIA, estimator_for, mixed_table, noisy_targets
from scipy.special import xlogy
from sklearn import datasets, tree


def total_loss(criterion, y, w):
    if y.ndim == 2:
        return np.mean([total_loss(criterion, output, w) for output in y.T])
    if criterion in ("gini", "entropy"):
        p = np.bincount(np.unique(y, return_inverse=True)[1], w) / w.sum()
        return w.sum() * (1 - p @ p if criterion == "gini" else -p @ np.log2(p))
    if criterion == "absolute_error":
        return w @ np.abs(y - np.quantile(y, 0.5, weights=w, method="inverted_cdf"))
    mean = np.average(y, weights=w)
    return w @ (y - mean) ** 2 if criterion == "squared_error" else w @ xlogy(y, y / mean)


def exact_weights(rng, n_rows):
    """Weights whose sums are exact. Rounded sums make scikit-learn split pure nodes, or stop."""
    return rng.integers(2**17, 2**22, n_rows) / 2**20


def goes_left(nodes, node, X):
    x = X[:, nodes.feature[node]].astype(float)
    return np.where(np.isnan(x), nodes.missing_go_to_left[node] == 1, x <= nodes.threshold[node])


def walk(X, y, criterion, w=None, **parameters):
    """Returns the share of splits that are the same. Below a tie, scikit-learn starts again."""
    ours = estimator_for(criterion, **parameters).fit(X, y, w).model_.nodes
    w = np.ones(len(X)) if w is None else w

    def grow_theirs(rows, depth):
        below, scale = dict(parameters), w.sum() / w[rows].sum()
        for name in {"min_weight_fraction_leaf", "min_impurity_decrease"} & below.keys():
            below[name] *= scale
        if "max_depth" in below:
            below["max_depth"] -= depth
        if below.get("max_depth") == 0 or below.get("min_weight_fraction_leaf", 0) > 0.5:
            below = {"min_samples_split": len(rows) + 2}
        reference = estimator_for(criterion, tree, random_state=0, **below)
        return reference.fit(X[rows], y[rows], w[rows]).tree_

    same, pending = [], [(0, np.arange(len(X)), 0, None, 0)]
    while pending:
        node, rows, depth, theirs, twin = pending.pop()
        assert ours.n_node_samples[node] == len(rows)
        if (y[rows] == y[rows[0]]).all():
            assert ours.children_left[node] < 0
            continue
        theirs = theirs or grow_theirs(rows, depth)
        assert_allclose(ours.impurity[node], theirs.impurity[twin], rtol=1e-6, atol=1e-9)
        if criterion in ("squared_error", "poisson"):
            assert_allclose(ours.value[node], theirs.value[twin], rtol=1e-9)
        assert (ours.children_left[node] < 0) == (theirs.children_left[twin] < 0)
        if ours.children_left[node] < 0:
            continue

        left, their_left = goes_left(ours, node, X[rows]), goes_left(theirs, twin, X[rows])
        same.append(np.array_equal(left, their_left))
        twins = (theirs.children_left[twin], theirs.children_right[twin])
        if not same[-1]:
            our_loss, their_loss = (
                sum(total_loss(criterion, y[rows[part]], w[rows[part]]) for part in (side, ~side))
                for side in (left, their_left)
            )
            assert abs(our_loss - their_loss) <= 1e-10 * total_loss(criterion, y[rows], w[rows])
            theirs, twins = None, (0, 0)
        elif ours.feature[node] == theirs.feature[twin]:
            assert_allclose(ours.threshold[node], theirs.threshold[twin], rtol=1e-15)
        pending.append((ours.children_left[node], rows[left], depth + 1, theirs, twins[0]))
        pending.append((ours.children_right[node], rows[~left], depth + 1, theirs, twins[1]))
    return np.mean(same)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("messy", [False, True])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"max_depth": 4},
        {"min_samples_leaf": 7},
        {"min_samples_split": 30},
        {"min_weight_fraction_leaf": 0.0312},
        {"min_impurity_decrease": 0.00312},
    ],
    ids=str,
)
def test_generated_tables(criterion, messy, parameters):
    rng = np.random.default_rng(1)
    X = mixed_table(rng, 400, gaps=0.15 * messy)
    y = noisy_targets(rng, X, criterion, n_classes=2 + 3 * messy)
    weights = exact_weights(rng, len(X)) if messy else None
    assert walk(X, y, criterion, weights, **parameters) > 0.4


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(("n_rows", "n_outputs"), [(500, 3), (20_000, 1)])
def test_several_outputs_and_large_nodes(criterion, n_rows, n_outputs):
    rng = np.random.default_rng(2)
    X = mixed_table(rng, n_rows, gaps=0.05)
    y = noisy_targets(rng, X, criterion, n_outputs, n_classes=2)
    assert walk(X, y, criterion, max_depth=5) > 0.4


@pytest.mark.parametrize(
    ("name", "criterion"),
    [("iris", "gini"), ("wine", "entropy"), ("breast_cancer", "gini"), ("digits", "entropy")]
    + [("diabetes", criterion) for criterion in CRITERIA[2:]],
)
def test_bundled_tables(name, criterion):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    assert walk(X.astype(np.float32), y, criterion) > 0.3


@pytest.mark.parametrize(
    ("file", "target", "criterion"),
    [
        ("magic.csv.gz", "class", "gini"),
        ("spambase.csv.gz", "spam", "entropy"),
        ("higgs_sample.csv.gz", "signal", "gini"),
        ("letter.csv.gz", "letter", "entropy"),
        ("california_housing.csv.gz", "median_house_value", "squared_error"),
        ("california_housing.csv.gz", "median_house_value", "absolute_error"),
        ("hitters.csv", "Salary", "poisson"),
    ],
)
def test_real_tables(shared, file, target, criterion):
    frame = pd.read_csv(shared / "data/tables" / file).dropna(subset=target)
    y = frame.pop(target)
    y = y.to_numpy() if y.dtype.kind in "if" else y.factorize()[0]
    X = frame.select_dtypes("number").to_numpy(np.float32)
    assert walk(X, y, criterion, max_depth=7, min_samples_leaf=3) > 0.4


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
@pytest.mark.parametrize(
    "parameters",
    [{"max_leaf_nodes": 17}, {"ccp_alpha": 0.004}, {"monotonic_cst": [1, -1, 0, 0, 1, 0]}],
    ids=str,
)
def test_whole_trees_where_random_weights_leave_no_ties(criterion, parameters):
    rng = np.random.default_rng(3)
    X = mixed_table(rng, 2000)
    y, w = noisy_targets(rng, X, criterion, n_classes=2), exact_weights(rng, len(X))
    parameters = {"max_depth": 5, "min_samples_leaf": 40, **parameters}
    ours, theirs = (
        estimator_for(criterion, **parameters),
        estimator_for(criterion, tree, **parameters),
    )
    for estimator in (ours, theirs):
        estimator.fit(X, y, w)
    for name in ("children_left", "feature", "threshold", "value", "weighted_n_node_samples"):
        assert_allclose(getattr(ours.tree_, name), getattr(theirs.tree_, name), atol=1e-12)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-12)
    our_path, their_path = (e.cost_complexity_pruning_path(X, y, w) for e in (ours, theirs))
    for name in ("ccp_alphas", "impurities"):
        assert_allclose(our_path[name], their_path[name], atol=1e-12)
