"""A cluster grows the very model that a local fit does."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import oxcart
from oxcart import DecisionTreeClassifier, DecisionTreeRegressor

from .clusters import (
    PUBLIC_TABLES,
    assert_same_as_local,
    features,
    mixed_table,
    of_partitions,
    public_table,
    uneven,
)

TABLE = mixed_table()


@pytest.mark.parametrize("name", ["mixed", *PUBLIC_TABLES])
@pytest.mark.parametrize("n_workers", [1, 2, 3])
def test_any_number_of_workers(request, workers, n_workers, name):
    if name == "mixed":
        X, y = uneven(features(TABLE)), uneven(TABLE).label
        local = DecisionTreeClassifier().fit(features(TABLE), TABLE.label)
    else:
        X, y, local = public_table(request.getfixturevalue("shared"), name)
    assert oxcart.dask.fit(clone(local), X, y, client=workers(n_workers)).model_ == local.model_


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "criterion", ["gini", "entropy", "squared_error", "absolute_error", "poisson"]
)
def test_every_criterion(client, criterion, weighted):
    table = uneven(TABLE)
    kind, y = DecisionTreeRegressor, table.amount
    if criterion in ("gini", "entropy"):
        kind, y = DecisionTreeClassifier, table.label
    weights = table.weight if weighted else None
    assert_same_as_local(client, kind(criterion=criterion), features(table), y, weights)


@pytest.mark.parametrize(
    "parameters",
    [
        {"max_depth": 4, "min_samples_split": 0.1, "max_features": 1.0},
        {"min_samples_leaf": 0.02, "min_impurity_decrease": 0.004, "n_jobs": 2},
        {"min_weight_fraction_leaf": 0.05, "class_weight": "balanced"},
        {"max_leaf_nodes": 17, "class_weight": {"low": 3}},
        {"ccp_alpha": 0.005, "categorical_features": ["town", "colour", "count"]},
    ],
    ids=lambda parameters: "-".join(parameters),
)
def test_parameters(client, parameters):
    table = uneven(TABLE)
    assert_same_as_local(client, DecisionTreeClassifier(**parameters), features(table), table.label)


def test_a_column_of_random_codes_wins_only_without_the_penalty(client):
    codes = np.random.default_rng(0).integers(0, 150, len(TABLE))
    table = uneven(TABLE.assign(noise=[f"n{code}" for code in codes]))
    for penalty, wins in (({}, False), ({"category_penalty": 0}, True)):
        tree = DecisionTreeClassifier(max_depth=2, **penalty)
        assert_same_as_local(client, tree, features(table), table.label)
        assert (tree.feature_importances_[-1] > 0) == wins


def test_partitions_whose_types_differ(client):
    frames = [
        {"number": [1, 2, 3], "word": pd.Categorical(["z", "y", "z"]), "note": [None] * 3},
        {"number": [0.5, None, 7], "word": pd.Categorical(["a", "z", "a"]), "note": list("pqp")},
    ]
    X = of_partitions([pd.DataFrame(frame) for frame in frames])
    assert_same_as_local(client, DecisionTreeRegressor(), X, [1, 2, 3, 4, 5, 6])


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64, np.uint8])
def test_arrays_in_any_chunks(client, dtype):
    rng = np.random.default_rng(1)
    X = rng.integers(0, 2**24, (300, 5)) * [1, 1, 1, 1, 2**10]
    X, y = da.from_array(X.astype(dtype), ((100, 0, 200), (2, 3))), rng.integers(0, 3, 300)
    assert_same_as_local(client, DecisionTreeClassifier(), X, da.from_array(y, 70), 2.0)


def test_masked_array_of_unknown_length_with_categories(client):
    X = da.from_array(np.random.default_rng(2).integers(0, 9, (300, 4)), (90, 4))
    X = X[X[:, 0] > 1]
    estimator = DecisionTreeRegressor(categorical_features=[2])
    assert_same_as_local(client, estimator, da.ma.masked_equal(X, 4), X.sum(axis=1))


def test_more_workers_than_columns(client):
    table = uneven(TABLE)
    assert_same_as_local(client, DecisionTreeRegressor(), table[["double"]], table[["amount"]])


def test_labels_in_memory(client):
    X = uneven(features(TABLE))
    assert_same_as_local(client, DecisionTreeClassifier(), X, TABLE.label, TABLE.weight.tolist())


def test_rows_and_labels_stay_together_through_a_shuffle(client):
    table = uneven(TABLE[["double", "single", "town", "label"]]).shuffle("town")
    fitted = oxcart.dask.fit(DecisionTreeClassifier(), table.iloc[:, :2], table.label, None, client)
    assert fitted.model_ == DecisionTreeClassifier().fit(TABLE.iloc[:, :2], TABLE.label).model_


def test_each_partition_is_computed_once(client, tmp_path):
    def note(part):
        with (tmp_path / "computed").open("a") as log:
            log.write(".")
        return part

    table = uneven(TABLE).map_partitions(note, meta=TABLE[:0])
    oxcart.dask.fit(DecisionTreeClassifier(), features(table), table.label, table.weight, client)
    assert len((tmp_path / "computed").read_text()) == table.npartitions


def test_two_fits_at_once(client):
    table = uneven(TABLE)

    def fit(depth):
        estimator = DecisionTreeClassifier(max_depth=depth)
        return oxcart.dask.fit(estimator, features(table), table.label, client=client).get_depth()

    with ThreadPoolExecutor() as threads:
        assert list(threads.map(fit, [5, 7])) == [5, 7]


def test_an_ordinary_estimator_from_the_current_client_with_progress(client, capsys):
    table = uneven(TABLE)
    with client.as_current():
        fitted = oxcart.dask.fit(DecisionTreeClassifier(verbose=1), features(table), table.label)
    assert "Growing the tree" in capsys.readouterr().err
    assert list(fitted.classes_) == ["low", "mid", "top"]
    assert list(fitted.feature_names_in_) == list(features(TABLE))
    assert pickle.loads(pickle.dumps(fitted)).score(features(TABLE), TABLE.label) == 1
