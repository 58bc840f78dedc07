"""Rows that go through a model together get what each would get alone."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.inspection import partial_dependence

import oxcart


@pytest.mark.parametrize("kind", [oxcart.RandomForestClassifier, oxcart.ExtraTreesRegressor])
def test_shap_values_do_not_depend_on_the_other_rows(kind):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((300, 6)) < 0.1, np.nan, rng.normal(size=(300, 6)))
    forest = kind(3, random_state=0).fit(X, rng.integers(4, size=300))
    alone = np.concatenate([forest.shap_values(row[np.newaxis]) for row in X[:37]])
    assert_array_equal(forest.shap_values(X[:37]), alone)


@pytest.mark.parametrize("kind", [oxcart.RandomForestClassifier, oxcart.ExtraTreesRegressor])
def test_a_wide_sparse_table_gives_the_forest_and_the_results_of_the_dense_one(kind):
    rng = np.random.default_rng(0)
    X = scipy.sparse.random(400, 2000, density=0.01, random_state=0, format="csr")
    X.data = np.where(rng.random(X.nnz) < 0.05, np.nan, X.data - 0.3)
    y, dense = rng.integers(3, size=400), X.toarray()
    forest, twin = (kind(4, max_features="sqrt", random_state=0).fit(it, y) for it in (X, dense))
    assert forest.model_ == twin.model_
    assert_array_equal(forest.apply(X), forest.apply(dense))
    assert_array_equal(forest.predict(X), forest.predict(dense))


def test_partial_dependence_of_more_points_than_one_block_holds():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 4)).astype(np.float32)
    forest = oxcart.RandomForestRegressor(3, random_state=0).fit(X, X[:, 0] * X[:, 1] + X[:, 2])
    ours, theirs = (
        partial_dependence(it, X, [0, 2], grid_resolution=13)["average"]
        for it in (forest, forest.to_sklearn())
    )
    assert_allclose(ours, theirs, atol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("limit", [{"max_depth": 5}, {"max_leaf_nodes": 20}])
def test_small_trees_take_many_rows_as_they_take_one(dtype, limit):
    rng = np.random.default_rng(0)
    odd = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e300, 1e-300, -1e-300]
    X = np.c_[rng.normal(size=600), 1 + rng.integers(9, size=600) / 1e12, rng.choice(odd, 600)]
    X[::7, 0], y = np.nan, rng.normal(size=600)
    forest = oxcart.RandomForestRegressor(12, max_features=1, random_state=0, **limit).fit(X, y)
    thresholds = np.concatenate([tree.nodes.threshold for tree in forest.model_.trees])
    near = np.concatenate([np.nextafter(thresholds, to) for to in (-np.inf, thresholds, np.inf)])
    with np.errstate(over="ignore"):
        rows = np.r_[X, rng.choice(near, (901, 3))].astype(dtype)
    assert_array_equal(forest.predict(rows), [forest.predict_one(it) for it in rows.tolist()])


@pytest.mark.parametrize("n_classes", [2, 3, 4, 9])
def test_small_trees_add_up_any_number_of_classes(n_classes):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(700, 5)), rng.integers(n_classes, size=700)
    forest = oxcart.RandomForestClassifier(8, max_depth=4, random_state=0).fit(X, y)
    few_at_a_time = np.concatenate([forest.predict_proba(part) for part in np.split(X, 7)])
    assert_array_equal(forest.predict_proba(X), few_at_a_time)
