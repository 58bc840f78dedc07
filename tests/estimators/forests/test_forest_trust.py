"""A forest's trees differ, its size follows the noise, and its out-of-bag figures are true."""

import pickle

import numpy as np
import pytest
from numpy.random import default_rng as rng
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import oxcart
from oxcart.ensemble import ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor


def test_extra_trees_differ_where_columns_tie():
    y = np.arange(1024) % 2
    X = np.where(rng(0).random((1024, 300)) < 0.12, 1 - y[:, None], y[:, None])
    assert ExtraTreesRegressor(50, random_state=0).fit(X[:24], y[:24]).score(X[24:], y[24:]) > 0.8
    trees = [oxcart.ExtraTreeRegressor(random_state=k).fit(X[:24], y[:24]) for k in range(20)]
    assert len({tree.tree_.feature[0] for tree in trees}) > 3


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_the_first_columns_get_no_more_splits_than_the_others(form):
    X, y = rng(0).integers(0, 3, (100, 500)), rng(1).normal(size=100)
    forest = RandomForestRegressor(50, random_state=0).fit(form(X), y)
    used = np.concatenate([tree.nodes.feature for tree in forest.model_.trees])
    assert np.mean(used[used >= 0] < 50) < 0.14


def test_equal_columns_share_their_importance():
    x = rng(0).normal(size=500)
    forest = RandomForestRegressor(random_state=0).fit(np.c_[x, x], x + rng(1).normal(size=500))
    assert_allclose(forest.feature_importances_, 0.5, atol=0.1)


def weak(n_rows, noise):
    X = rng(0).normal(size=(n_rows, 3))
    return X, X[:, 0] + noise * rng(1).normal(size=n_rows)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (RandomForestRegressor, {}),
        (RandomForestRegressor, {"criterion": "absolute_error", "max_leaf_nodes": 90}),
        (ExtraTreesRegressor, {"bootstrap": True}),
        (RandomForestClassifier, {}),
        (RandomForestClassifier, {"class_weight": "balanced_subsample"}),
    ],
)
def test_the_chosen_node_size_gives_the_same_forest_in_any_order(kind, options):
    X, y = weak(600, 3)
    y = np.digitize(y, [0, 3]) if kind is RandomForestClassifier else y
    auto = kind(40, min_samples_split="auto", random_state=0, n_jobs=3, **options).fit(X, y)
    assert auto.min_samples_split_ >= 20
    given = kind(40, min_samples_split=auto.min_samples_split_, random_state=0, **options).fit(X, y)
    # A cut tree's class weights are sums over the leaves that it had, which may round otherwise.
    assert_array_equal(auto.apply(X), given.apply(X))
    assert_allclose(auto.feature_importances_, given.feature_importances_)
    assert auto.estimators_[0].min_samples_split == auto.min_samples_split_
    assert auto.to_sklearn().min_samples_split == auto.min_samples_split_
    order, first = rng(2).permutation(600), auto.model_
    assert auto.set_params(n_jobs=1).fit(X[order], y[order]).model_ == first


@pytest.mark.parametrize("noise", [0, 0.5, 4])
def test_the_chosen_node_size_is_about_the_best_on_new_rows(noise):
    X, y = weak(12_000, noise)

    def error(size):
        forest = RandomForestRegressor(min_samples_split=size, random_state=0)
        return np.mean((forest.fit(X[:2000], y[:2000]).predict(X[2000:]) - y[2000:]) ** 2)

    assert error("auto") < 1.02 * min(map(error, (2, 10, 50, 200, 500)))


def test_a_warm_start_keeps_the_chosen_node_size():
    X, y = weak(500, 3)
    forest = RandomForestRegressor(10, min_samples_split="auto", warm_start=True, random_state=0)
    size = forest.fit(X, y).min_samples_split_
    forest.set_params(n_estimators=20).fit(X, y)
    whole = RandomForestRegressor(20, min_samples_split=size, random_state=0).fit(X, y)
    assert forest.model_ == whole.model_


@pytest.mark.parametrize("n_rows", [1, 2, 9])
def test_the_node_size_of_a_tiny_table(n_rows):
    X, y = weak(n_rows, 1)
    assert RandomForestRegressor(3, min_samples_split="auto").fit(X, y).min_samples_split_ == 2


def test_what_needs_a_bootstrap_says_so():
    X, y = weak(20, 1)
    with pytest.raises(ValueError, match="min_samples_split='auto' needs bootstrap=True"):
        ExtraTreesRegressor(min_samples_split="auto").fit(X, y)
    with pytest.raises(ValueError, match="groups needs bootstrap=True"):
        ExtraTreesRegressor().fit(X, y, groups=np.arange(20) % 2)
    with pytest.raises(ValueError, match="at least 2 groups"):
        RandomForestRegressor().fit(X, y, groups=np.zeros(20))


@pytest.mark.parametrize("weighted", [False, True])
def test_a_tree_draws_whole_groups(weighted):
    random, patient = rng(0), np.arange(80).repeat(np.arange(80) % 9 + 4)
    X = random.normal(size=(80, 3))[patient] + 0.02 * random.normal(size=(len(patient), 3))
    y = random.integers(0, 2, 80)[patient]
    w = random.uniform(1, 2, len(y)) if weighted else np.ones(len(y))
    forest = RandomForestClassifier(50, oob_score=True, random_state=0)
    assert forest.fit(X, y, w).oob_score_ > 0.9
    assert forest.fit(X, y, w, groups=patient).oob_score_ < 0.65
    for tree, rows in zip(
        forest.model_.trees, pickle.loads(pickle.dumps(forest)).estimators_samples_, strict=True
    ):
        drawn = np.bincount(rows, minlength=len(y))
        assert len(y) - 12 < len(rows) <= len(y)
        assert not np.diff(drawn)[np.diff(patient) == 0].any()
        weights = drawn * w / (np.bincount(patient, w) / np.bincount(patient))[patient]
        assert_allclose(tree.nodes.value[0, 0, 1], np.average(y, weights=weights))
    order, first = random.permutation(len(y)), forest.model_
    names = np.array([f"p{99 - k}" for k in patient[order]])
    assert forest.fit(X[order], y[order], w[order], groups=names).model_ == first


def test_balanced_classes_have_true_out_of_bag_figures():
    X, z = weak(8000, 1.5)
    y = z > 2.6
    forest = RandomForestClassifier(class_weight="balanced", oob_score=True, random_state=0)
    forest.fit(X[:2000], y[:2000])
    assert abs(forest.oob_score_ - forest.score(X[2000:], y[2000:])) < 0.02
    drawn = np.concatenate(forest.estimators_samples_)
    assert_allclose(y[drawn].mean(), 0.5, atol=0.01)
    rare = weak(2000, 0.5)[1] > 2.4
    assert forest.fit(X[:2000], rare).oob_importances(X[:2000], rare).mean.argmax() == 0
    with pytest.raises(ValueError, match=r"oob_score=True.*balanced_subsample"):
        forest.set_params(oob_score=False).fit(X[:2000], rare).oob_importances(X[:2000], rare)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_importances_refuse_the_rows_in_another_order(form):
    X, y = weak(400, 1)
    forest, order = RandomForestRegressor(30, random_state=0).fit(form(X), y), X[:, 0].argsort()
    assert forest.oob_importances(form(X), y).mean.argmax() == 0
    with pytest.raises(ValueError, match="rows of the fit in the same order"):
        forest.oob_importances(form(X[order]), y[order])


def test_forests_join_only_if_they_have_the_same_classes():
    X, y = weak(100, 1)
    first, same, other = (
        RandomForestClassifier(3, random_state=0).fit(X[rows], np.where(y[rows] > 0, *labels))
        for rows, labels in [(slice(50), "ab"), (slice(50, 100), "ab"), (slice(50), "bc")]
    )
    for trees in (other.estimators_, pickle.loads(pickle.dumps(other.estimators_))):
        with pytest.raises(ValueError, match="a forest with the same classes"):
            first.estimators_ += trees
    own = first.estimators_samples_
    first.estimators_ += same.estimators_
    # The added trees have the same seeds, but none of these rows is known to be out of their bags.
    assert_array_equal(first.estimators_samples_, own + [np.arange(50)] * 3)
