import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import oxcart
from oxcart import DecisionTreeClassifier, DecisionTreeRegressor

from .clusters import features, mixed_table, uneven

TABLE = mixed_table().set_axis(range(1000, 1600))
CASES = {
    "classes": (DecisionTreeClassifier(max_depth=5), TABLE.label),
    "numbers": (DecisionTreeRegressor(max_depth=5), TABLE.amount),
    "forest": (oxcart.RandomForestClassifier(3), TABLE.label),
    "outputs": (DecisionTreeRegressor(max_depth=5), TABLE[["amount", "weight"]]),
}


@pytest.mark.parametrize(("estimator", "y"), CASES.values(), ids=CASES)
def test_a_frame_gives_predictions_with_its_index(client, estimator, y):
    estimator.fit(features(TABLE), y)
    lazy = oxcart.dask.predict(estimator, uneven(TABLE.iloc[:, ::-1]))
    predicted = lazy.compute(scheduler=client)
    assert_array_equal(predicted, estimator.predict(TABLE))
    assert predicted.index.equals(TABLE.index)
    assert np.all(lazy.dtypes == predicted.dtypes if y.ndim == 2 else lazy.dtype == predicted.dtype)


@pytest.mark.parametrize(("estimator", "y"), CASES.values(), ids=CASES)
def test_an_array_gives_an_array(client, estimator, y):
    X = TABLE[["double", "single"]].to_numpy()
    model = estimator.fit(X, y).model_
    lazy = oxcart.dask.predict(model, da.from_array(X, ((100, 0, 500), (1, 1))))
    assert lazy.shape == y.shape
    assert_array_equal(lazy.compute(scheduler=client), model.predict(X), strict=True)


def test_probabilities_have_a_column_for_each_class():
    numbers = TABLE[["double", "single"]]
    model = DecisionTreeClassifier(max_depth=4).fit(numbers, TABLE.label).model_
    frame = oxcart.dask.predict_proba(model, uneven(numbers)).compute(scheduler="sync")
    array = oxcart.dask.predict_proba(model, da.from_array(numbers.to_numpy(), 250))
    assert list(frame) == ["low", "mid", "top"]
    assert_array_equal(frame, model.predict_proba(numbers))
    assert_array_equal(array.compute(scheduler="sync"), frame)


def test_a_missing_column_is_refused_at_once():
    model = DecisionTreeRegressor().fit(features(TABLE), TABLE.amount)
    with pytest.raises(ValueError, match="missing columns that were seen at fit: 'town'"):
        oxcart.dask.predict(model, uneven(TABLE.drop(columns="town")))
