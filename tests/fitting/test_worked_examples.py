"""Trees whose figures are known from teaching material."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split

import oxcart


@pytest.fixture(scope="module")
def admissions(shared):
    frame = pd.read_csv(shared / "data/tables/admissions.csv")
    X = frame.loc[:, "GRE_Score":"Research"]
    return train_test_split(X, frame["Admit"], random_state=0, test_size=0.2)


def test_who_is_admitted(admissions):
    X, X_test, y, y_test = admissions
    estimator = oxcart.DecisionTreeClassifier(max_depth=2, ccp_alpha=0.01).fit(X, y >= 0.8)
    nodes = estimator.model_.nodes
    split = nodes.children_left >= 0
    assert nodes.impurity[0] == approx(0.443, abs=5e-4)
    assert list(X.columns[nodes.feature[split]]) == ["CGPA", "GRE_Score"]
    assert list(nodes.threshold[split]) == [8.845, 313.5]
    assert estimator.score(X_test, y_test >= 0.8) == 0.925


def test_chance_of_admission(admissions):
    X, X_test, y, y_test = admissions
    estimator = oxcart.DecisionTreeRegressor(max_depth=3, ccp_alpha=0.001).fit(X, y)
    assert estimator.model_.nodes.value[0, 0, 0] == approx(0.727, abs=5e-4)
    assert len(set(estimator.predict(X_test))) == 4
    assert estimator.score(X_test, y_test) == approx(0.523, abs=5e-4)


@pytest.mark.parametrize(
    ("criterion", "below", "gain"),
    [
        ("gini", [8.84, 8.85, 8.88], [0.296932, 0.291464, 0.290704]),
        ("squared_error", [8.84, 8.80, 8.83], [0.011065, 0.011037, 0.011023]),
    ],
)
def test_best_cuts_of_the_grade_average(admissions, criterion, below, gain):
    X, _, y, _ = admissions
    cuts = oxcart.split_gains(X, y >= 0.8 if criterion == "gini" else y, "CGPA", criterion)
    best = np.argsort(-cuts.gain)[:3]
    assert list(cuts.below[best]) == below
    assert cuts.gain[best] == approx(gain, abs=5e-7)


def test_iris_sepals():
    iris = load_iris()
    X, X_test, y, y_test = train_test_split(
        iris.data[:, :2], iris.target_names[iris.target], random_state=42, test_size=0.2
    )
    estimator = oxcart.DecisionTreeClassifier(max_depth=3, min_samples_split=40).fit(X, y)
    assert list(estimator.model_.nodes.threshold[:2]) == [5.45, 2.8]
    assert estimator.score(X_test, y_test) == 0.8
    assert estimator.predict([[3.9, 3]]) == ["setosa"]
