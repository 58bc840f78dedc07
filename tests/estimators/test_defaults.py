"""The default settings give a good tree on tables that mislead plain CART."""

import doctest

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chi2_contingency

import oxcart
from oxcart import (
    DecisionTreeClassifier,
    DecisionTreeClassifierCV,
    DecisionTreeRegressor,
    DecisionTreeRegressorCV,
)


def held_out_score(tree, X, y):
    half = len(y) // 2
    return tree.fit(X[:half], y[:half]).score(X[half:], y[half:])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("criterion", "classes", "outputs"),
    [
        ("gini", 2, 1),
        ("gini", 3, 2),
        ("entropy", 5, 1),
        ("squared_error", 0, 1),
        ("squared_error", 0, 3),
        ("poisson", 0, 1),
        ("absolute_error", 0, 1),
    ],
)
def test_many_levels_win_only_where_they_matter(criterion, classes, outputs, weighted):
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(0, 300, 3000), rng.random(3000)]
    weights = rng.exponential(size=3000) if weighted else None
    kind = DecisionTreeClassifier if classes else DecisionTreeRegressor

    def root_column(signal, **options):
        z = signal[:, None] + rng.normal(size=(3000, outputs))
        y = (
            np.digitize(z, np.quantile(z, np.arange(1, classes) / classes))
            if classes
            else abs(z + 4)
        )
        tree = kind(criterion=criterion, max_depth=1, categorical_features=[0], **options)
        return tree.fit(X, y, weights).model_.nodes.feature[0]

    assert root_column(0.5 * X[:, 1], category_penalty=0) == 0
    assert root_column(0.5 * X[:, 1]) == 1
    assert root_column(0.5 * X[:, 1] + X[:, 0] % 2 * 2) == 0


def stump_alpha(kind, codes, y, **options):
    stump = kind(max_depth=1, categorical_features=[0], **options).fit(codes[:, None], y)
    return stump.model_.nodes.collapse_alpha[0], stump.apply(codes[:, None])


def test_pruning_sees_the_gain_less_the_variance_for_each_level():
    rng = np.random.default_rng(0)
    codes = np.arange(900.0) % 30
    y = codes % 3 + rng.normal(size=900)
    codes[codes == 7] = np.nan
    plain, _ = stump_alpha(DecisionTreeRegressor, codes, y, category_penalty=0)
    charged, _ = stump_alpha(DecisionTreeRegressor, codes, y)
    assert_allclose(charged, plain - 1.5 * (30 - 4) * y.var() / 900)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("classes", [2, 6])
def test_classes_are_charged_by_pearsons_statistic(criterion, classes):
    rng = np.random.default_rng(0)
    codes = np.arange(900) % 30
    y = np.where(rng.random(900) < 0.6, codes, rng.integers(0, 30, 900)) % classes
    plain, _ = stump_alpha(
        DecisionTreeClassifier, codes, y, criterion=criterion, category_penalty=0
    )
    charged, side = stump_alpha(DecisionTreeClassifier, codes, y, criterion=criterion)
    statistic = chi2_contingency(pd.crosstab(side, y), correction=False).statistic
    assert_allclose(charged, plain * (1 - 1.5 * (30 - 4) / statistic))


def test_each_level_is_charged_the_squared_residual_of_its_side():
    rng = np.random.default_rng(0)
    codes = rng.geometric(0.15, 900)
    y = 3.0 * (codes > 8) + rng.normal(size=900)
    plain, _ = stump_alpha(DecisionTreeRegressor, codes, y, category_penalty=0)
    charged, side = stump_alpha(DecisionTreeRegressor, codes, y)
    means = pd.Series(y).groupby(side).transform("mean")
    squares = (np.var(y - means) + (means - y.mean()) ** 2).groupby(codes).first()
    assert_allclose(charged, plain - 1.5 * (len(squares) - 4) * squares.mean() / 900)


def test_rare_levels_that_differ_as_a_group_are_not_memorised():
    """Few passengers have a cabin, each their own. Having one matters, but which one does not."""
    rng = np.random.default_rng(0)
    has_cabin = np.arange(1500) < 150
    X = pd.DataFrame({"cabin": [f"c{k}" for k in range(150)] + [None] * 1350, "first": has_cabin})
    y = rng.random(1500) < np.where(has_cabin, 0.5, 0.05)
    tree = DecisionTreeClassifierCV().fit(X, y)
    assert tree.feature_importances_.tolist() == [0, 1]


def test_an_identifier_is_the_last_resort_and_is_pruned_first():
    X, y = pd.DataFrame({"name": [f"n{k}" for k in range(200)]}), np.arange(200) % 2
    full = DecisionTreeClassifier().fit(X, y)
    assert full.score(X, y) == 1
    assert full.prune(ccp_alpha=1e-12).get_n_leaves() == 1
    assert DecisionTreeClassifierCV().fit(X, y).get_n_leaves() == 1


def test_a_drawn_subset_is_not_charged():
    X, y = np.arange(300)[:, None] % 50, np.random.default_rng(0).normal(size=300)
    options = {"random_state": 0, "categorical_features": [0], "ccp_alpha": 1e-3}
    trees = [oxcart.ExtraTreeRegressor(category_penalty=p, **options).fit(X, y) for p in (0, 1.5)]
    assert trees[0].get_n_leaves() > 1
    assert_array_equal(trees[0].apply(X), trees[1].apply(X))


def test_a_rare_class_gets_its_rates():
    X, y = np.repeat([0.0, 1.0], 2000)[:, None], np.r_[np.arange(2000) < 40, np.arange(2000) < 600]
    rates = DecisionTreeClassifierCV().fit(X, y).predict_proba([[0], [1]])[:, 1]
    assert_allclose(rates, [0.02, 0.3], atol=0.01)


def test_a_few_huge_targets_do_not_hide_clear_steps():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 4, 8000)
    y = 100.0 * x + rng.normal(0, 20, 8000) + 8000 * (rng.random(8000) < 0.002)
    steps = DecisionTreeRegressorCV().fit(x[:, None], y).predict(np.arange(4)[:, None])
    assert np.diff(steps).min() > 40


def test_a_table_without_noise_gets_every_leaf_that_it_needs():
    product = np.random.default_rng(0).integers(0, 300, 9000)
    X, tree = pd.DataFrame({"product": [f"p{k}" for k in product]}), DecisionTreeClassifierCV()
    assert held_out_score(tree, X, product % 60) == 1
    assert (tree.get_n_leaves(), tree.shrinkage_) == (60, 0)


def test_pure_noise_gives_next_to_no_tree():
    rng = np.random.default_rng(0)
    trees = [DecisionTreeRegressorCV().fit(rng.random((300, 5)), rng.random(300)) for _ in range(9)]
    assert np.median([tree.get_n_leaves() for tree in trees]) == 1


def test_a_large_table_gets_small_leaves_only_where_they_are_needed(monkeypatch):
    rng, grow_folds, tried = np.random.default_rng(0), oxcart._core.grow_folds, []
    monkeypatch.setattr(oxcart._core, "grow_folds", lambda *a: tried.extend(a[2]) or grow_folds(*a))
    X = rng.permutation(102_400)[:, None] // 20
    unrounded = DecisionTreeRegressorCV(cv=2, round_thresholds=False)
    unrounded.fit(X, (X[:, 0] > 999) + rng.normal(size=len(X)))
    assert tried == [32]
    tree = unrounded.fit(X, rng.normal(size=X.max() + 1)[X[:, 0]])
    assert (tried[1:], tree.min_samples_leaf_) == ([32, 5], 5)


def test_chosen_shrinkage_keeps_a_monotonic_constraint():
    rng = np.random.default_rng(0)
    X = rng.random((1500, 2))
    tree = DecisionTreeRegressorCV(monotonic_cst=[1, 0], rule="min")
    tree.fit(X, X[:, 0] + np.sin(6 * X[:, 1]) + rng.normal(size=1500))
    assert tree.shrinkage_ > 0
    grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 60)] * 2), axis=-1).reshape(-1, 2)
    assert np.diff(tree.predict(grid).reshape(60, 60)).min() >= -1e-12


def test_a_regression_on_durations():
    y = pd.Series(pd.to_timedelta([1, 1, 3, 3], unit="h"))
    model = DecisionTreeRegressor().fit([[0], [1], [2], [3]], y).model_
    assert_array_equal(model.predict([[0], [3]]), y.to_numpy()[[0, 3]])


@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
@pytest.mark.parametrize("name", ["DecisionTree{}", "DecisionTree{}CV", "ExtraTree{}"])
def test_docstrings_are_complete_and_true(name, task):
    kind = getattr(oxcart, name.format(task))
    fitted = kind().fit(pd.DataFrame({"a": [0, 1, 2, 3]}), [0, 0, 1, 1])
    public = [key for key in vars(fitted) if not key.startswith("_")]
    assert [key for key in public if f"\n{key} : " not in kind.__doc__] == []
    example = doctest.DocTestParser().get_doctest(kind.__doc__, {kind.__name__: kind}, "", "", 0)
    outcome = doctest.DocTestRunner().run(example)
    assert (outcome.failed, outcome.attempted > 1) == (0, True)
