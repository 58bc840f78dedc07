from itertools import combinations
from math import comb

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from model_tables import (
    banded,
    chain_over_columns,
    classifier,
    mixed_frame,
    numeric_table,
    regressor,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import oxcart

seeds = st.integers(0, 2**32 - 1)


def expectation(nodes, row, known, node=0):
    left, right = nodes.children_left[node], nodes.children_right[node]
    if left < 0:
        return nodes.value[node, 0]
    if nodes.feature[node] not in known:
        weights = nodes.weighted_n_node_samples[[left, right]]
        sides = [expectation(nodes, row, known, child) for child in (left, right)]
        return np.average(sides, axis=0, weights=weights)
    value = row[nodes.feature[node]]
    if value <= nodes.threshold[node] or value in nodes.left_codes.get(node, ()):
        goes_left = True
    elif value > nodes.threshold[node] or value in nodes.right_codes.get(node, ()):
        goes_left = False
    else:
        goes_left = nodes.missing_go_to_left[node]
    return expectation(nodes, row, known, left if goes_left else right)


def shapley_by_definition(nodes, row):
    count = len(row)
    subsets = [
        frozenset(it) for size in range(count + 1) for it in combinations(range(count), size)
    ]
    worth = {known: expectation(nodes, row, known) for known in subsets}
    return [
        sum(
            (worth[known | {column}] - worth[known]) / (count * comb(count - 1, len(known)))
            for known in subsets
            if column not in known
        )
        for column in range(count)
    ]


@settings(max_examples=15)
@given(seeds)
def test_categories_and_gaps_follow_the_definition(seed):
    rng, columns = np.random.default_rng(seed), ["text", "code", "size", "number", "flag"]
    frame = mixed_frame(40, seed)[columns]
    model = classifier(frame, rng.integers(0, 3, 40), rng.uniform(0.1, 3, 40))
    new = mixed_frame(3, seed // 2)[columns].assign(text=["unseen", None, "7"])
    for row, values in zip(new.to_dict("records"), model.shap_values(new), strict=True):
        expected = shapley_by_definition(model.nodes, model._encode_row(row))
        assert_allclose(values, expected, atol=1e-13)


@given(seeds, st.sampled_from(["squared_error", "absolute_error"]), st.sampled_from([1, 3, None]))
def test_values_add_up_to_the_prediction(seed, criterion, max_depth):
    X, y = numeric_table(seed, n_columns=6, gaps=0.1)
    model = regressor(X, y, criterion=criterion, max_depth=max_depth)
    new = numeric_table(seed // 2, 30, 6, gaps=0.2)[0]
    total = model.shap_values(new).sum(axis=1) + model.expected_value
    assert_allclose(total, model.predict(new), atol=1e-12)


@pytest.mark.parametrize("target", ["number", "two numbers", "two classes", "five classes"])
def test_values_and_shapes_equal_the_shap_packages(target):
    shap = pytest.importorskip("shap")
    X, y = numeric_table(0, 400, 7, gaps=0.05)
    task = oxcart.DecisionTreeClassifier if "class" in target else oxcart.DecisionTreeRegressor
    y = {
        "number": y,
        "two numbers": np.c_[y, y**2],
        "two classes": banded(y, 2),
        "five classes": banded(y, 5),
    }[target]
    estimator = task(min_samples_leaf=2).fit(X, y)
    explainer, model = shap.TreeExplainer(estimator.to_sklearn()), estimator.model_
    assert_allclose(model.shap_values(X), explainer.shap_values(X), atol=1e-10, strict=True)
    assert_allclose(model.expected_value, np.squeeze(explainer.expected_value), atol=1e-10)


def test_several_class_outputs_give_a_list():
    X, y = numeric_table(0)
    model = classifier(X, np.c_[banded(y, 2), banded(y**2, 3)], max_depth=4)
    outputs = zip(model.shap_values(X), model.expected_value, model.predict_proba(X), strict=True)
    for values, expected, probabilities in outputs:
        assert_allclose(values.sum(axis=1) + expected, probabilities, atol=1e-13)


def test_threads_and_sparse_rows_change_nothing():
    X, y = numeric_table(0, 600)
    X[X < 0] = 0
    model = regressor(X, y)
    assert_array_equal(model.shap_values(sparse.csr_array(X), 3), model.shap_values(X, 1))


def test_a_large_offset_costs_no_digits():
    X, y = numeric_table(0)
    y = (y * 64).round()
    assert_allclose(
        regressor(X, y + 2**45).shap_values(X), regressor(X, y).shap_values(X), atol=1e-9
    )


def test_a_lone_leaf_gives_zeros():
    model = regressor([[0], [1]], [3, 3])
    assert (model.shap_values([[5]]).tolist(), model.expected_value) == ([[0]], 3)


def test_hundreds_of_columns_on_a_path_stay_exact():
    model = chain_over_columns(400)
    rows = np.random.default_rng(0).random((5, 400)) < np.c_[[0, 0.002, 0.01, 0.5, 1]]
    values = model.shap_values(rows)
    assert_allclose(values.sum(axis=1) + model.expected_value, model.predict(rows), atol=1e-12)
    # With no column set, each can only lower the prediction.
    assert (values[0] < 0).all()
