"""What is refused before any work starts. There is no cluster here."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse
import sklearn.tree

import oxcart
from oxcart import DecisionTreeClassifier, DecisionTreeRegressor

X, Y = da.ones((8, 4), chunks=(4, 4)), da.ones(8, chunks=4)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (DecisionTreeClassifier(max_features="sqrt"), "max_features='sqrt'"),
        (DecisionTreeRegressor(monotonic_cst=[1, 0, 0, 0]), "monotonic_cst"),
        (oxcart.RandomForestClassifier(), "RandomForestClassifier, which is a forest"),
        (DecisionTreeRegressor(search="lookahead", max_depth=2), "search='lookahead'"),
        (oxcart.ExtraTreeRegressor(), "splitter='random'"),
        (oxcart.DecisionTreeClassifierCV(cv=[([0], [1])]), "a cv that is not 'auto' or a number"),
        (oxcart.DecisionTreeRegressorCV(scoring="accuracy"), "scoring"),
        (DecisionTreeClassifier(max_depth=-1), "max_depth"),
        (DecisionTreeClassifier(categorical_features=[9]), "categorical_features"),
        (DecisionTreeClassifier(), "no Dask client"),
    ],
)
def test_parameters(estimator, message):
    with pytest.raises(ValueError, match=message):
        oxcart.dask.fit(estimator, X, Y)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((np.ones((8, 4)), Y), TypeError, "Dask data frame or array"),
        ((X.map_blocks(scipy.sparse.csr_matrix), Y), TypeError, "Sparse"),
        ((Y, Y), ValueError, "Expected 2D"),
        ((X[:, :0], Y), ValueError, "0 feature"),
        ((X * 1j, Y), ValueError, "Complex"),
        ((X, X), ValueError, "multi-output"),
        ((X, None), ValueError, "y is None"),
        ((X, "label"), ValueError, "one column of targets"),
        ((X, Y, X), ValueError, "sample_weight"),
    ],
)
def test_inputs(arguments, error, message):
    with pytest.raises(error, match=message):
        oxcart.dask.fit(DecisionTreeRegressor(), *arguments)


def test_another_librarys_estimator():
    theirs = sklearn.tree.DecisionTreeRegressor()
    with pytest.raises(TypeError, match="is a sklearn"):
        oxcart.dask.fit(theirs, X, Y)
    with pytest.raises(TypeError, match="got a sklearn"):
        oxcart.dask.predict(theirs, X)
