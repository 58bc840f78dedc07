"""Tables and models that the tests of `oxcart.Model` share."""

import datetime as dt
import json
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from scipy import sparse

import oxcart
from oxcart import _core


def mixed_frame(n_rows, seed=0):
    """A column of every kind, with gaps."""
    rng = np.random.default_rng(seed)
    seconds = pd.to_timedelta(rng.integers(-(10**14), 10**14, (3, n_rows)).ravel(), unit="us")
    start = dt.datetime(1971, 3, 4)
    sizes = pd.CategoricalDtype(["small", "medium", "large"], ordered=True)
    frame = pd.DataFrame(
        {
            "number": rng.normal(size=n_rows),
            "single": rng.normal(size=n_rows).astype(np.float32),
            "count": pd.array(rng.integers(-5, 5, n_rows), dtype="Int64"),
            "flag": pd.array(rng.random(n_rows) < 0.5, dtype="boolean"),
            "text": rng.choice(["", "a'b", "\u00e9", "e\u0301", "None", "7"], n_rows),
            "code": pd.Categorical(rng.choice([-3, 0, 1, 40], n_rows)),
            "size": pd.Series(rng.choice(sizes.categories, n_rows), dtype=sizes),
            "day": [start.date() + dt.timedelta(int(n)) for n in rng.integers(-900, 900, n_rows)],
            "moment": start + seconds[:n_rows],
            "zoned": (start.replace(tzinfo=dt.UTC) + seconds[n_rows:-n_rows]).tz_convert(
                ZoneInfo("Europe/Oslo")
            ),
            "span": seconds[-n_rows:],
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.1)


def numeric_table(seed, n_rows=120, n_columns=4, gaps=0.0):
    """float32 values that scikit-learn sees as oxcart does, and a noisy numeric target."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)).astype(np.float32)
    y = X[:, 0] * X[:, -1] + X[:, 1] + rng.normal(size=n_rows)
    X[rng.random(X.shape) < gaps] = np.nan
    return X, y


def banded(y, n_classes):
    """Classes of equal size, by the rank of a numeric target."""
    return y.argsort().argsort() * n_classes // len(y)


def classifier(X, y, sample_weight=None, **parameters):
    return oxcart.DecisionTreeClassifier(**parameters).fit(X, y, sample_weight).model_


def regressor(X, y, sample_weight=None, **parameters):
    return oxcart.DecisionTreeRegressor(**parameters).fit(X, y, sample_weight).model_


def bagged(fit, X, y, n_trees=7, **parameters):
    """A forest of trees that were fitted one by one, and how often each drew each row."""
    in_bag = np.random.default_rng(0).poisson(size=(n_trees, len(y)))
    trees = [fit(X, y, counts, **parameters) for counts in in_bag]
    return oxcart.Forest(_core.Forest([tree.tree for tree in trees]), trees[0].schema), in_bag


def chain_over_columns(count):
    """Each split sends one row off, by a column of its own."""
    X = sparse.eye_array(count + 1, count, format="csr")
    model = regressor(X, np.r_[np.ones(count), 0], np.r_[np.ones(count), 1e-3 * count + 2])
    assert model.depth == count
    return model


def as_document(model):
    """The model file, parsed."""
    return json.loads(_core.encode_model(model.tree, model.schema))
