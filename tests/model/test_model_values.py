"""Shrinkage, costs, plain counts, recorded scores and duration targets."""

import datetime as dt
import pickle

import numpy as np
import pytest
from model_tables import banded, classifier, numeric_table, regressor
from numpy.testing import assert_allclose, assert_array_equal

import oxcart
from oxcart.schema.types import DURATION, Score, Target

X, Y = numeric_table(0, 300, gaps=0.05)
CLASSES = np.array(["bad", "fair", "good"])[banded(Y, 3)]
WEIGHTS = np.random.default_rng(0).uniform(0.1, 3, len(Y))


@pytest.fixture(params=["classes", "numbers", "two outputs"])
def model(request):
    if request.param == "classes":
        return classifier(X, CLASSES, WEIGHTS, min_samples_leaf=4)
    return regressor(X, Y if request.param == "numbers" else np.c_[Y, Y**2], min_samples_leaf=4)


def values(model):
    predict = model.predict if model.classes is None else model.predict_proba
    return predict(X).reshape(len(X), -1)


def round_trips(model, folder):
    model.save(folder / "model")
    return oxcart.load(folder / "model"), pickle.loads(pickle.dumps(model))


def test_shrinkage_follows_its_definition(model):
    nodes, raw = model.nodes, model.nodes.value.reshape(len(model.nodes), -1)
    expected = []
    for row in X:
        path = np.array(model.row_path(row))
        divisors = 1 + 25 / nodes.n_node_samples[path[:-1], np.newaxis]
        expected.append(raw[0] + (np.diff(raw[path], axis=0) / divisors).sum(axis=0))
    shrunken = model.with_shrinkage(25)
    assert_allclose(values(shrunken), expected, atol=1e-12)
    assert_array_equal(shrunken.nodes.value[model.apply(X)].reshape(len(X), -1), values(shrunken))
    one = shrunken.predict_one if model.classes is None else shrunken.predict_proba_one
    assert_array_equal(np.reshape([one(row) for row in X], (len(X), -1)), values(shrunken))
    assert_allclose(shrunken.nodes.observed, nodes.value, atol=1e-14)
    assert_array_equal(shrunken.nodes.observed_of(3), shrunken.nodes.observed[3])
    assert shrunken.with_shrinkage(0) == model != shrunken


def test_shrinkage_holds_in_shap_pruning_and_files(model, tmp_path):
    shrunken = model.with_shrinkage(25)
    total = shrunken.shap_values(X).sum(axis=1) + shrunken.expected_value
    assert_allclose(total.reshape(len(X), -1), values(shrunken), atol=1e-12)
    assert shrunken.prune(n_leaves=7) == model.prune(n_leaves=7).with_shrinkage(25)
    assert_array_equal(shrunken.simplify().predict(X), shrunken.predict(X))
    assert round_trips(shrunken, tmp_path) == (shrunken, shrunken)


def test_infinite_shrinkage_predicts_the_root(model, tmp_path):
    flat = model.with_shrinkage(np.inf)
    assert_array_equal(np.unique(values(flat), axis=0), model.nodes.value[0].reshape(1, -1))
    assert flat.simplify().n_leaves == 1
    assert round_trips(flat, tmp_path) == (flat, flat)


@pytest.mark.parametrize("fit", [regressor, lambda X, y, **kept: classifier(X, y > 0, **kept)])
def test_shrinkage_keeps_monotonic_constraints(fit):
    X, y = numeric_table(1, 400)
    model = fit(X, y, monotonic_cst=[0, 1, 0, 0]).with_shrinkage(10)
    grid = np.repeat(X[:60, np.newaxis], 50, axis=1)
    grid[..., 1] = np.linspace(-3, 3, 50)
    leaves = model.apply(grid.reshape(-1, 4)).reshape(60, 50)
    steps = np.diff(model.nodes.value[leaves, 0, -1])
    assert steps.min() > -1e-15 and steps.max() > 0


def test_shrinkage_survives_values_whose_difference_overflows():
    model = regressor([[0], [1], [2], [3]], [-1.7e308, 1.7e308, 1.7e308, 1.7e308])
    assert_allclose(model.with_shrinkage(4).predict([[0]]), [-0.425e308])


@pytest.mark.parametrize("shrinkage", [-1, np.nan])
def test_bad_shrinkage_is_refused(model, shrinkage):
    with pytest.raises(ValueError, match="shrinkage must be at least 0"):
        model.with_shrinkage(shrinkage)


@pytest.mark.parametrize("shrinkage", [0, 5])
def test_every_label_obeys_the_costs(shrinkage, tmp_path):
    plain = classifier(X, CLASSES, min_samples_leaf=15).with_shrinkage(shrinkage)
    model, costs = plain.with_costs({"bad": 6, "good": 0.5}), [6, 1, 0.5]
    assert model.costs == {"bad": 6, "fair": 1, "good": 0.5}
    assert_array_equal(model.predict_proba(X), plain.predict_proba(X))
    expected = model.classes[(plain.predict_proba(X) * costs).argmax(axis=1)]
    assert (expected != plain.predict(X)).any()
    for same in (model, model.simplify(), model.prune(0), *round_trips(model, tmp_path)):
        assert_array_equal(same.predict(X), expected)
        assert [same.predict_one(row) for row in X] == expected.tolist()
    nodes = model.nodes
    assert_array_equal(nodes.predicted_class, (nodes.value * costs).argmax(axis=2))
    chosen = np.take_along_axis(nodes.value[:, 0], nodes.predicted_class, axis=1)
    assert_array_equal(nodes.confidence, chosen)
    assert model.with_costs(None) == plain and plain.costs is None


def test_each_output_has_its_own_costs():
    plain = classifier(X, np.c_[banded(Y, 2), banded(-Y, 3)], max_depth=2)
    first, second = plain.predict_proba(X)
    expected = np.c_[first.argmax(axis=1), (second * [1, 1, 9]).argmax(axis=1)]
    assert_array_equal(plain.with_costs([{}, {2: 9}]).predict(X), expected)
    with pytest.raises(ValueError, match="a list of 2 dicts"):
        plain.with_costs({2: 9})


@pytest.mark.parametrize(
    ("costs", "cause"),
    [
        ({"awful": 2}, "'awful', but the classes are"),
        *[({"bad": cost}, "cost of 'bad'") for cost in (0, -1, np.nan, np.inf, "3")],
        ([1, 2, 3], "must be a dict"),
    ],
)
def test_bad_costs_are_named(costs, cause):
    with pytest.raises(ValueError, match=cause):
        classifier(X, CLASSES, max_depth=1).with_costs(costs)


def test_a_regression_takes_no_costs():
    with pytest.raises(ValueError, match="no costs"):
        regressor(X, Y, max_depth=1).with_costs({1: 2})


@pytest.mark.parametrize("weights", [None])
def test_plain_counts_ignore_the_weights(weights, tmp_path):
    grown = classifier(X, CLASSES, weights)
    for model in (grown, grown.prune(n_leaves=9), *round_trips(grown, tmp_path)):
        assert model.weighted == (weights is not None)
        expected = model.decision_path(X).T @ (CLASSES[:, np.newaxis] == model.classes)
        assert_array_equal(model.nodes.class_counts[:, 0], expected)
        assert_array_equal(model.nodes.class_counts_of(2), model.nodes.class_counts[2])


def test_scores_are_saved_and_dropped_once_stale(model, tmp_path):
    auc = Score("auc", 0.8, "test", 50, 0.5, 0.01)
    scored = model.with_scores([auc, Score("log_loss", np.inf, "test", 50)])
    assert all(again.scores == (auc,) for again in round_trips(scored, tmp_path))
    assert scored.prune(0).scores == (auc,)
    assert scored.prune(n_leaves=2).scores == scored.with_shrinkage(1).scores == ()


def test_a_duration_target_predicts_durations(tmp_path):
    plain = regressor([[0], [0], [1]], [1e6, 2e6, 36e8])
    model = oxcart.Model(plain.tree, plain.schema._replace(targets=(Target("t", None, DURATION),)))
    expected = [dt.timedelta(seconds=1.5), dt.timedelta(hours=1)]
    for again in round_trips(model, tmp_path):
        assert again.predict([[0], [1]]).tolist() == expected
        assert [again.predict_one([0]), again.predict_one([1])] == expected
