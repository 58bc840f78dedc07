"""Pruning: by cross-validation, and of a fitted estimator."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import xlogy
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit, cross_validate

import oxcart
from oxcart import DecisionTreeClassifierCV, DecisionTreeRegressorCV
from oxcart.fitting import Settings
from oxcart.fitting.folds import shuffled_folds
from oxcart.fitting.problem import prepare

LOSSES = {
    "gini": lambda y, p: y != p,
    "entropy": lambda y, p: y != p,
    "squared_error": lambda y, p: (y - p) ** 2,
    "absolute_error": lambda y, p: np.abs(y - p),
    "poisson": lambda y, p: xlogy(y, y / p) - y + p,
}


def problem(criterion, n_rows=150):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["a", "b"])
    X["word"] = rng.choice(list("pqrst"), n_rows)
    signal = X["a"] + X["word"].isin(["p", "s"]) + rng.normal(size=n_rows) / 2
    X.loc[::9, "a"] = np.nan
    classifies = criterion in ("gini", "entropy")
    y = np.digitize(signal, [0, 1]) if classifies else np.exp(signal.to_numpy() / 2)
    task = "DecisionTreeClassifier" if classifies else "DecisionTreeRegressor"
    plain, validated = (getattr(oxcart, task + end)(criterion=criterion) for end in ("", "CV"))
    return X, y, rng.uniform(0.5, 2, n_rows), plain, validated


@pytest.mark.parametrize("criterion", LOSSES)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "cv",
    [KFold(3), TimeSeriesSplit(2), ShuffleSplit(2, test_size=0.4, train_size=0.5, random_state=0)],
    ids=lambda cv: type(cv).__name__,
)
def test_table_equals_refits_at_every_alpha(criterion, weighted, cv):
    X, y, w, plain, validated = problem(criterion)
    w = w if weighted else np.ones(len(y))
    results = validated.set_params(cv=cv, min_samples_leaf=7).fit(X, y, w).cv_results_
    plain.set_params(min_samples_leaf=7)
    alphas, loss = results["ccp_alpha"], LOSSES[criterion]
    assert len(alphas) > 4
    between = np.append(np.sqrt(alphas[:-1] * alphas[1:]), 1e300)

    n_scored = len({row for _, test in cv.split(X) for row in test})

    for row, alpha in enumerate(between):
        whole = plain.set_params(ccp_alpha=alphas[row]).fit(X, y, w)
        assert results["n_leaves"][row] == whole.get_n_leaves()
        assert_allclose(
            results["train_loss"][row], np.average(loss(y, whole.predict(X)), weights=w)
        )
        plain.set_params(ccp_alpha=alpha)
        losses, weights = np.hstack(
            [
                (
                    loss(y[test], plain.fit(X.iloc[fit], y[fit], w[fit]).predict(X.iloc[test])),
                    w[test],
                )
                for fit, test in cv.split(X)
            ]
        )
        assert_allclose(results["cv_loss"][row], np.average(losses, weights=weights))
        if not weighted:
            assert_allclose(results["cv_loss_se"][row], losses.std() / n_scored**0.5)


@pytest.mark.parametrize("criterion", LOSSES)
@pytest.mark.parametrize("rule", ["1se", "min"])
def test_rules(criterion, rule):
    X, y, w, plain, validated = problem(criterion, 400)
    results = pd.DataFrame(validated.set_params(rule=rule).fit(X, y, w).cv_results_)
    best = results.sort_values(["cv_loss", "n_leaves"]).iloc[0]
    limit = best.cv_loss + best.cv_loss_se * (rule == "1se")
    kept = results[results.cv_loss <= limit].iloc[-1]
    assert (validated.ccp_alpha_, validated.get_n_leaves()) == (kept.ccp_alpha, kept.n_leaves)
    plain.set_params(ccp_alpha=validated.ccp_alpha_).fit(X, y, w)
    assert_array_equal(plain.apply(X), validated.apply(X))


def test_repeatable_on_any_threads_and_storage():
    X, y, _, _, validated = problem("gini", 3000)
    X = X[["a", "b"]].to_numpy()
    first = validated.set_params(n_jobs=1).fit(X, y).cv_results_
    np.testing.assert_equal(validated.set_params(n_jobs=3).fit(X, y).cv_results_, first)
    np.testing.assert_equal(validated.fit(sparse.csr_array(X), y).cv_results_, first)
    reshuffled = validated.set_params(random_state=1).fit(X, y).cv_results_
    assert not np.array_equal(reshuffled["cv_loss"], first["cv_loss"])


@pytest.mark.parametrize("scale", [1e-140, 1e-12, 1e12, 1e140])
def test_the_targets_unit_does_not_change_the_choice(scale):
    X, y, _, _, validated = problem("squared_error")
    leaves = validated.fit(X, y).apply(X)
    assert_array_equal(validated.fit(X, y * scale).apply(X), leaves)


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_a_loss_beyond_float64_is_refused(scale):
    X, y, _, _, validated = problem("squared_error")
    with pytest.raises(ValueError, match="cross-validate"):
        validated.fit(X, y * scale)


def test_rare_counts_reach_every_fold():
    X, y = np.arange(20).reshape(-1, 1), np.isin(np.arange(20), [3, 15])
    for seed in range(10):
        validated = DecisionTreeRegressorCV(criterion="poisson", cv=2, random_state=seed)
        assert np.isfinite(validated.fit(X, y).cv_results_["cv_loss"]).all()


@pytest.mark.parametrize(("cv", "groups"), [(TimeSeriesSplit(2), None), (2, [0] * 6 + [1] * 3)])
def test_a_fold_without_counts_is_named(cv, groups):
    validated = DecisionTreeRegressorCV(criterion="poisson", cv=cv)
    with pytest.raises(ValueError, match=r"Fold \d of cv trains on no positive y"):
        validated.fit(np.eye(9), [0] * 6 + [1, 2, 3], groups=groups)


def held_out(y, count, groups=None, weights=None):
    inputs, _ = prepare(np.zeros((len(y), 1)), y, Settings(), weights)
    return [rows for _, rows in shuffled_folds(inputs, count, groups, seed=0)]


def test_folds_are_shuffled_and_stratified():
    y = np.repeat([0, 1, 2], [50, 20, 2])
    folds = held_out(y, 5)
    assert sorted(np.concatenate(folds)) == list(range(72))
    assert (
        sorted(np.bincount(y[rows]).tolist() for rows in folds) == [[10, 4]] * 3 + [[10, 4, 1]] * 2
    )
    assert len(set(np.diff(folds[0][:10]))) > 2


def test_folds_keep_groups_whole_and_skip_weightless_rows():
    groups = np.array(list("aabbbcdddd"))
    folds = held_out([0, 1] * 5, 10, groups, weights=groups != "c")
    assert sorted("".join(groups[rows]) for rows in folds) == ["aa", "bbb", "dddd"]


@pytest.mark.parametrize("cv", [5, GroupKFold(5)])
def test_groups_stop_a_leak(cv):
    rng = np.random.default_rng(0)
    groups = np.arange(100).repeat(5)
    X, y = rng.random((100, 2))[groups], rng.integers(0, 2, 100)[groups]
    assert DecisionTreeClassifierCV().fit(X, y).cv_results_["cv_loss"][0] < 0.05
    assert DecisionTreeClassifierCV(cv=cv).fit(X, y, groups=groups).cv_results_["cv_loss"][0] > 0.3


def test_groups_are_routed():
    X, y, *_ = problem("gini")
    with sklearn.config_context(enable_metadata_routing=True):
        inner = DecisionTreeClassifierCV(cv=GroupKFold(2)).set_fit_request(groups=True)
        scores = cross_validate(inner, X, y, cv=2, params={"groups": np.arange(len(y)) % 4})
    assert scores["test_score"].min() > 0.4


@pytest.mark.parametrize("criterion", LOSSES)
@pytest.mark.parametrize("y", [[1], [0, 1], [1, 1, 1], [0, 0, 0, 1], [0, 1, 2, 3, 4]], ids=str)
def test_tiny_tables(criterion, y):
    X, validated = np.arange(len(y)).reshape(-1, 1), problem(criterion)[-1]
    results = validated.fit(X, y).cv_results_
    assert validated.get_n_leaves() in results["n_leaves"]
    assert results["n_leaves"][-1] == 1
    can_split = (np.count_nonzero(y) if criterion == "poisson" else len(y)) > 1
    assert np.isfinite(results["cv_loss"]).all() == can_split


@pytest.mark.parametrize(
    ("parameters", "groups", "message"),
    [
        ({"cv": 1}, None, "'cv'"),
        ({"cv": "10"}, None, "'cv'"),
        ({"rule": "best"}, None, "'rule'"),
        ({"cv": []}, None, "no folds"),
        ({"cv": [([0, 1], [9])]}, None, "Fold 0"),
        ({"cv": [([], [0])]}, None, "(?i)fold"),
        ({"cv": [([0, 1], [2])]}, [1, 1, 2, 2], "groups"),
        ({}, [1, 1, 1, 1], "2 groups"),
        ({}, [1, 2], "groups has shape"),
        ({}, [1, 2, None, 2], "groups has no value in row 2"),
    ],
)
def test_bad_folds(parameters, groups, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeRegressorCV(**parameters).fit(np.eye(4), [0, 1, 2, 3], groups=groups)


@pytest.mark.parametrize("criterion", LOSSES)
def test_prune_equals_a_fit_at_that_alpha(criterion):
    X, y, w, plain, _ = problem(criterion)
    n_leaves = plain.fit(X, y, w).get_n_leaves()
    for alpha in plain.cost_complexity_pruning_path(X, y, w).ccp_alphas[::5]:
        pruned = plain.prune(ccp_alpha=alpha)
        assert pruned.ccp_alpha == alpha
        assert_array_equal(pruned.apply(X), clone(pruned).fit(X, y, w).apply(X))
    for limit in (1, 6, 20, 10**6):
        pruned = plain.prune(n_leaves=limit)
        assert pruned.get_n_leaves() <= limit
        assert_array_equal(pruned.apply(X), clone(pruned).fit(X, y, w).apply(X))
    assert (plain.get_n_leaves(), plain.ccp_alpha) == (n_leaves, 0)


def test_simplify_keeps_the_predictions():
    X, y, _, plain, _ = problem("gini")
    simple = plain.set_params(min_samples_leaf=8).fit(X, y).simplify()
    assert simple.get_n_leaves() < plain.get_n_leaves()
    assert_array_equal(simple.predict(X), plain.predict(X))
