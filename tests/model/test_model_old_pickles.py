"""Pickles that version 0.1 made, of its six estimators and a model, from the table below."""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning

X = pd.DataFrame(
    {
        "fruit": ["fig", "kiwi", "plum"] * 8,
        "days": [float(i * 7 % 11) if i % 9 else None for i in range(24)],
    }
)
Y = np.array([(i * 7 % 11 > 4) + (i % 3 == 1) for i in range(24)])


@pytest.fixture(scope="module")
def old():
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        return pickle.loads((Path(__file__).parent / "saved" / "version-1.pickle").read_bytes())


def test_a_model_predicts_as_it_did(old):
    model = old["model"]
    assert model.predict_proba(X).tolist() == old["probabilities"]
    assert model.weighted and model.nodes.class_counts is None
    assert pickle.loads(pickle.dumps(model)) == model


def test_estimators_predict_as_they_did_and_refit(old):
    for name, estimator in old["estimators"].items():
        assert estimator.predict(X).tolist() == old["predictions"][name]
        assert estimator.model_.weighted == ("Classifier" in name)
        assert clone(estimator).fit(X, Y).model_ == estimator.fit(X, Y).model_
