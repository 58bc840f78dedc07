import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from model_tables import banded, classifier, numeric_table, regressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree._tree import ccp_pruning_path

import oxcart

seeds = st.integers(0, 2**32 - 1)


def leaf_impurity(model):
    nodes = model.nodes
    leaves = nodes.children_left < 0
    return np.average(nodes.impurity[leaves], weights=nodes.weighted_n_node_samples[leaves])


@pytest.mark.parametrize("criterion", ["squared_error", "poisson"])
def test_the_path_equals_scikit_learns_on_the_same_tree(criterion):
    X, y = numeric_table(0, 300)
    estimator = oxcart.DecisionTreeRegressor(criterion=criterion, min_samples_leaf=2)
    alphas, impurities = estimator.fit(X, np.abs(y)).model_.pruning_path(distinct=False)
    expected = ccp_pruning_path(estimator.to_sklearn().tree_)
    assert_allclose(alphas, expected["ccp_alphas"], atol=1e-12)
    assert_allclose(impurities, expected["impurities"], atol=1e-12)


@given(seeds, st.sampled_from(["gini", "entropy"]), st.sampled_from([None, 20]))
def test_each_alpha_of_the_path_gives_its_subtree_as_a_fit_does(seed, criterion, max_leaf_nodes):
    X, y = numeric_table(seed, 60, gaps=0.1)
    settings = {"criterion": criterion, "max_leaf_nodes": max_leaf_nodes}
    model = stepwise = classifier(X.round(), banded(y, 3), **settings)
    alphas, impurities = model.pruning_path()
    assert alphas[0] == 0
    assert (np.diff(alphas) > 0).all()
    for alpha, impurity in zip(alphas, impurities, strict=True):
        pruned, stepwise = model.prune(ccp_alpha=alpha), stepwise.prune(alpha)
        assert leaf_impurity(pruned) == pytest.approx(impurity, abs=1e-12)
        assert pruned == stepwise
    assert pruned.n_leaves == 1
    alpha = alphas[len(alphas) // 2]
    assert model.prune(alpha) == classifier(X.round(), banded(y, 3), ccp_alpha=alpha, **settings)


@pytest.mark.parametrize("scale", [0.1, 1e-9, 7e11])
def test_rounding_does_not_break_ties_between_collapses(scale):
    X, y = numeric_table(5, 400)
    y = banded(y, 3).astype(float)
    alphas = regressor(X, y).pruning_path()[0]
    scaled = regressor(X, y * scale, np.full(400, 0.3)).pruning_path()[0]
    assert_allclose(scaled / scale**2, alphas, atol=1e-200)


def test_alpha_zero_keeps_a_useless_split_and_any_other_removes_it():
    model = classifier([[0], [0], [1], [1]], [0, 1, 0, 1])
    assert [model.prune(alpha).n_leaves for alpha in (0, 1e-300)] == [2, 1]
    assert [model.prune(alpha).n_leaves for alpha in model.pruning_path()[0]] == [2, 1]


def every_subtree(nodes, node=0):
    """The leaves of each subtree."""
    yield (node,)
    if nodes.children_left[node] >= 0:
        sides = (
            every_subtree(nodes, side[node]) for side in (nodes.children_left, nodes.children_right)
        )
        yield from (left + right for left, right in itertools.product(*sides))


@given(seeds, st.sampled_from(["impurity", "error"]), st.sampled_from([None, {0: 3}]))
def test_a_leaf_count_gives_the_smallest_best_subtree_of_all(seed, objective, costs):
    X, y = numeric_table(seed, 80, gaps=0.1)
    y, weights = banded(y, 3), np.random.default_rng(seed).integers(1, 4, 80)
    model = classifier(X, y, weights, max_leaf_nodes=10).with_costs(costs)

    def losses(model):
        if objective == "impurity":
            return model.nodes.impurity * model.nodes.weighted_n_node_samples
        wrong = model.nodes.predicted_class != y
        cost = weights * np.where(y == 0, 3 if costs else 1, 1)
        return (model.decision_path(X).toarray().T * wrong) @ cost

    loss = losses(model)
    subtrees = [(round(loss[list(it)].sum(), 8), len(it)) for it in every_subtree(model.nodes)]
    for most in range(1, model.n_leaves):
        pruned = model.prune(n_leaves=most, objective=objective)
        least, size = min(subtree for subtree in subtrees if subtree[1] <= most)
        assert losses(pruned)[pruned.nodes.children_left < 0].sum() == pytest.approx(least)
        assert pruned.n_leaves == size


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_a_leaf_count_gives_the_same_subtree_at_any_scale(scale):
    X, y = numeric_table(1, 50)
    plain, model = regressor(X, y), regressor(X, y * scale)
    for most in (*range(1, 52), 10**30):
        pruned = model.prune(n_leaves=most, objective="error")
        assert pruned.n_leaves == min(most, 50)
        assert_array_equal(pruned.apply(X), plain.prune(n_leaves=most).apply(X))


def test_a_leaf_count_reaches_sizes_that_the_path_skips():
    model = regressor([[0], [1], [2], [3]], [0, 1, 10, 11])
    assert [model.prune(n_leaves=most).n_leaves for most in (4, 3, 2, 1)] == [4, 3, 2, 1]
    assert [model.tree.prune_to_leaves(most).n_leaves for most in (4, 3, 2, 1)] == [4, 2, 2, 1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "exactly one"),
        ({"ccp_alpha": 0.1, "n_leaves": 2}, "exactly one"),
        ({"ccp_alpha": -1}, "ccp_alpha"),
        ({"ccp_alpha": np.nan}, "ccp_alpha"),
        ({"ccp_alpha": "0.1"}, "ccp_alpha"),
        ({"n_leaves": 2, "objective": "gini"}, "objective"),
        ({"ccp_alpha": 0.1, "objective": "error"}, "needs n_leaves"),
        ({"n_leaves": 0}, "n_leaves"),
        ({"n_leaves": -4}, "n_leaves"),
        ({"n_leaves": 2.5}, "n_leaves"),
    ],
)
def test_bad_arguments_are_named(mixed, arguments, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        mixed[0].prune(**arguments)


@given(seeds, st.sampled_from([None, [1, 0, 0, 0]]))
def test_simplify_keeps_predictions_and_leaves_no_split_of_one_class(seed, monotonic):
    X, y = numeric_table(seed, gaps=0.1)
    model = classifier(X, banded(y, 2), max_depth=5, min_samples_leaf=4, monotonic_cst=monotonic)
    simple, new = model.simplify(), numeric_table(seed // 2, 500, gaps=0.2)[0]
    assert_array_equal(simple.predict(new), model.predict(new))
    passed, predicted = simple.decision_path(X).toarray().T.astype(bool), simple.predict(X)
    for rows in passed[simple.nodes.children_left >= 0]:
        assert len(set(predicted[rows])) == 2


def test_simplify_merges_equal_numbers():
    model = regressor([[0], [0], [1], [1], [2]], [0, 2, 0, 2, 9], max_depth=2)
    simple = model.simplify()
    assert (model.n_leaves, simple.n_leaves) == (3, 2)
    assert simple.predict([[0], [1], [2]]).tolist() == [1, 1, 9]


def test_one_huge_target_does_not_hide_the_other_gains():
    X, y = numeric_table(0, 500)
    clean, y[0] = y.copy(), 99_999_999
    model = regressor(X, y)
    others = np.arange(500) > 0
    sizes = range(len(model.row_path(X[0])), 60)
    trees = [model.prune(n_leaves=k) for k in sizes]
    errors = [np.mean((tree.predict(X) - clean)[others] ** 2) for tree in trees]
    assert [tree.n_leaves for tree in trees] == list(sizes)
    assert (np.diff(errors) < 0).all()
