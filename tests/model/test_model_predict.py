import copy
import tracemalloc

import numpy as np
import pytest
from model_tables import banded, classifier, numeric_table, regressor
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import oxcart


@pytest.mark.parametrize("max_leaf_nodes", [None, 25])
@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
def test_predictions_equal_scikit_learns_walk_of_the_same_tree(task, n_outputs, max_leaf_nodes):
    X, y = numeric_table(0, 300, gaps=0.1)
    y = np.c_[banded(y, 4) * 10, banded(-(y**2), 2)] if task == "Classifier" else np.c_[y, y**2]
    estimator = getattr(oxcart, f"DecisionTree{task}")(max_leaf_nodes=max_leaf_nodes, max_depth=7)
    model, peer = estimator.fit(X, y[:, :n_outputs]).model_, estimator.to_sklearn()
    new = numeric_table(1, 9_000, gaps=0.2)[0]

    assert_array_equal(model.apply(new), peer.apply(new), strict=True)
    assert_array_equal(model.predict(new), peer.predict(new), strict=True)
    assert (model.decision_path(new) != peer.decision_path(new)).nnz == 0
    assert_allclose(model.feature_importances, peer.feature_importances_, atol=1e-12)
    if task == "Classifier":
        for rows in (new[:1], new[:9], new[:400]):
            for pair in zip(model.predict_proba(rows), peer.predict_proba(rows), strict=True):
                assert_allclose(*pair, strict=True)


def test_node_values_are_the_weighted_shares_of_the_rows_that_pass():
    X, y = numeric_table(2)
    labels, weights = np.c_[banded(y, 2), banded(y**2, 7)], np.exp(y)
    model = classifier(X, labels, weights, min_samples_leaf=3)
    nodes, passed = model.nodes, model.decision_path(X).toarray().T * weights
    expected = np.stack([passed @ np.eye(7)[output] for output in labels.T], axis=1)
    expected /= expected.sum(axis=2, keepdims=True)

    assert_allclose(nodes.value, expected)
    assert_array_equal(nodes.predicted_class, expected.argmax(axis=2))
    assert_array_equal(nodes.confidence, nodes.value.max(axis=2))
    assert_array_equal([nodes.value_of(node) for node in range(len(nodes))], nodes.value)
    assert_array_equal(model.predict_proba(X)[1], nodes.value[model.apply(X), 1])


@pytest.mark.parametrize("scale", [1.0, 0.1, 1 / 3, 0.7, 1e-200])
def test_equal_weights_give_the_first_class_however_their_sums_round(scale):
    model = classifier([[0], [1], [2]], ["b", "a", "b"], np.array([1, 3, 2]) * scale)
    root = model.prune(n_leaves=1)
    assert root.predict([[0]]).tolist() == ["a"]
    first, second = root.predict_proba([[0]])[0]
    assert first == second == pytest.approx(0.5)


def test_every_layout_gives_the_same_leaves():
    X, y = numeric_table(3, 500, gaps=0.1)
    X[np.abs(X) < 0.5] = 0
    model = regressor(X, y)
    expected = model.apply(X)
    for layout in (
        np.asfortranarray(X, dtype=float),
        np.repeat(X, 2, axis=1)[:, ::2],
        X[::-1, ::-1].copy()[::-1, ::-1],
        sparse.csr_array(X),
        X.tolist(),
    ):
        assert_array_equal(model.apply(layout), expected)


@pytest.mark.parametrize("n_levels", [5, 40, 3_000])
@pytest.mark.parametrize("gaps", [0.01, 0.5])
def test_batches_follow_the_routing_rule_through_categories_and_missing_values(n_levels, gaps):
    X, y = numeric_table(4, 4_000, gaps=gaps)
    X[:, 2] = (X[:, 2] * 10_007).round() % n_levels
    model = regressor(X[:3_000], y[:3_000], categorical_features=[2], category_penalty=0)
    expected = [model.row_path(row)[-1] for row in X.tolist()]
    assert model.nodes.left_codes
    assert_array_equal(model.apply(X), expected)
    assert_array_equal(
        [model.predict_one(row) for row in X.tolist()], model.nodes.value[expected, 0, 0]
    )


def test_outputs_keep_their_own_kinds_of_class():
    y = np.array([["a", 1], ["b", 2]], dtype=object)
    model = classifier([[0], [1]], y)
    assert model.predict([[1], [0]]).tolist() == [["b", 2], ["a", 1]]
    assert model.predict_one([1]) == ["b", 2]
    assert model.predict_proba_one([1]) == [[0, 1], [0, 1]]


def test_no_rows_give_empty_answers():
    X, y = numeric_table(0)
    model = classifier(X, banded(y, 3))
    assert model.predict(X[:0]).shape == (0,)
    assert model.predict_proba(X[:0]).shape == (0, 3)
    assert model.shap_values(X[:0]).shape == (0, 4, 3)
    assert model.decision_path(X[:0]).shape == (0, len(model.nodes))


def test_the_input_is_not_copied():
    X, y = numeric_table(0, n_columns=40)
    model, new = classifier(X, banded(y, 3)), np.tile(X, (200, 1))
    tracemalloc.start()
    model.predict(new)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < new.nbytes / 4


def test_a_model_cannot_be_changed(mixed):
    model, _ = mixed
    nodes = model.nodes
    with pytest.raises(AttributeError, match="immutable"):
        model.schema = None
    with pytest.raises(AttributeError, match="immutable"):
        nodes.threshold = None
    for array in (nodes.threshold, nodes.value, model.classes, model.feature_importances):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = array[1]
    assert copy.deepcopy(model) is model


def test_category_splits_name_their_levels():
    fruit = np.array([["fig"], ["kiwi"], ["plum"], ["fig"]], dtype=object)
    nodes = classifier(fruit, [0, 1, 0, 0], categorical_features=[0]).nodes
    assert {nodes.left_levels[0], nodes.right_levels[0]} == {("fig", "plum"), ("kiwi",)}
    assert {nodes.left_codes[0], nodes.right_codes[0]} == {(0, 2), (1,)}
    assert_array_equal(nodes.threshold, [np.nan, -2, -2])


def test_wrong_calls_name_their_cause():
    model = regressor(*numeric_table(0))
    with pytest.raises(ValueError, match="no classes"):
        model.predict_proba([[0, 0, 0, 0]])
    with pytest.raises(ValueError, match="no classes"):
        model.predict_proba_one([0, 0, 0, 0])
    with pytest.raises(ValueError, match="3 features"):
        model.tree.apply(np.zeros((2, 3)))
    with pytest.raises(IndexError):
        model.nodes.value_of(10**6)
