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
