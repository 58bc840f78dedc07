"""Pruning: by cross-validation, and of a fitted estimator."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import xlogy
from sklearn.base import clone
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit, cross_validate

import oxcart
from oxcart import DecisionTreeClassifierCV, DecisionTreeRegressorCV
from oxcart.data.tables.keys import row_keys
from oxcart.fitting.folds import make_folds
from oxcart.fitting.grouping import RowFacts, find_groups
from oxcart.fitting.problem import prepare
from oxcart.fitting.pruning import fit_pruned
from oxcart.fitting.settings import Settings

CRITERIA = ["gini", "entropy", "squared_error", "absolute_error", "poisson"]
# Each row's loss, from its target and its probabilities or predicted number.
LOSSES = {
    "neg_brier_score": lambda y, p: ((np.eye(3)[y] - p) ** 2).sum(axis=1),
    "neg_log_loss": lambda y, p: -np.log(p[np.arange(len(y)), y].clip(np.finfo(float).eps)),
    "accuracy": lambda y, p: 1.0 * (y != p.argmax(axis=1)),
    "neg_mean_squared_error": lambda y, p: (y - p) ** 2,
    "neg_mean_absolute_error": lambda y, p: np.abs(y - p),
    "neg_mean_poisson_deviance": lambda y, p: xlogy(y, y / p) - y + p,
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
    plain.set_params(split_penalty=validated.split_penalty)
    return X, y, rng.uniform(0.5, 2, n_rows), plain, validated


def outcome(model, X):
    return model.predict_proba(X) if model.schema.targets[0].classes else model.predict(X)


@pytest.mark.parametrize(
    ("criterion", "scoring", "weighted", "cv"),
    [
        ("gini", None, False, KFold(3)),
        ("gini", "accuracy", True, TimeSeriesSplit(2)),
        ("entropy", "neg_log_loss", True, KFold(2)),
        ("squared_error", None, True, ShuffleSplit(2, test_size=0.4, random_state=0)),
        ("squared_error", "neg_mean_absolute_error", False, KFold(2)),
        ("absolute_error", None, False, TimeSeriesSplit(2)),
        ("poisson", None, True, KFold(2)),
    ],
)
def test_table_equals_refits_at_every_alpha(criterion, scoring, weighted, cv):
    X, y, w, plain, validated = problem(criterion)
    w = w if weighted else np.ones(len(y))
    validated.set_params(cv=cv, scoring=scoring, min_samples_leaf=7).fit(X, y, w)
    assert not len(validated.extreme_rows_)
    results, loss = pd.DataFrame(validated.cv_results_), LOSSES[validated.scoring_]
    assert len(results) > 4
    plain.set_params(min_samples_leaf=7)
    whole = plain.fit(X, y, w).model_
    folds = [(plain.fit(X.iloc[a], y[a], w[a]).model_, X.iloc[b], b) for a, b in cv.split(X)]
    scored = np.concatenate([rows for *_, rows in folds])
    alphas, shares = results.ccp_alpha.to_numpy(), w[scored] / w[scored].sum()
    between = np.append(np.sqrt(alphas[:-1] * alphas[1:]), 1e300)

    def held_out_losses(row, shrinkage):
        parts = [
            outcome(tree.prune(between[row]).with_shrinkage(shrinkage), part)
            for tree, part, _ in folds
        ]
        return loss(y[scored], np.concatenate(parts))

    def standard_error(losses):
        repeats = len(scored) / len(set(scored))
        return np.linalg.norm(shares * (losses - shares @ losses)) * repeats**0.5

    best = results.round(12).sort_values(["cv_loss", "n_leaves"]).index[0]
    reference = held_out_losses(best, results.shrinkage[best])
    for row, line in results.iterrows():
        subtree = whole.prune(line.ccp_alpha).with_shrinkage(line.shrinkage)
        assert line.n_leaves == subtree.n_leaves
        assert_allclose(line.train_loss, np.average(loss(y, outcome(subtree, X)), weights=w))
        losses = held_out_losses(row, line.shrinkage)
        assert_allclose(line.cv_loss, shares @ losses)
        assert_allclose(line.cv_loss_se, standard_error(losses))
        assert_allclose(line.cv_excess_se, standard_error(losses - reference), atol=1e-8)
        assert line.cv_loss <= shares @ held_out_losses(row, 10) * (1 + 1e-9)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("rule", ["1se", "min", None])
def test_the_chosen_parameters_give_the_same_tree(criterion, rule):
    X, y, w, plain, validated = problem(criterion, 400)
    validated.set_params(rule=rule, round_thresholds=False)
    results = pd.DataFrame(validated.fit(X, y, w).cv_results_)
    excess = results.cv_loss - results.cv_loss.min()
    kept = results.index[results.n_leaves == validated.get_n_leaves()][0]
    if rule == "1se":
        assert kept >= results.index[excess <= results.cv_excess_se][-1]
    else:
        assert kept == (0 if rule is None else results.index[excess <= 1e-14][-1])
    names = ("ccp_alpha", "shrinkage", "min_samples_leaf")
    plain.set_params(**{name: getattr(validated, name + "_") for name in names}).fit(X, y, w)
    assert_array_equal(outcome(plain.model_, X), outcome(validated.model_, X))


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_held_out_predictions_are_those_that_were_scored(criterion):
    X, y, *_ = problem(criterion, 400)
    pruned = fit_pruned(X, y, Settings(criterion, min_samples_leaf="auto", shrinkage="auto"))
    rows, values = pruned.predict_held_out()
    assert sorted(rows) == list(range(400))
    losses = LOSSES[pruned.scoring](y[rows], values.squeeze())
    assert_allclose(losses.mean(), pruned.results["cv_loss"][pruned.chosen])


def test_brier_score_of_two_classes_and_two_outputs():
    X, y, *_ = problem("gini")
    Y = np.c_[y > 0, y]
    root = DecisionTreeClassifierCV().fit(X, Y).cv_results_["train_loss"][-1]
    shares = np.tile(np.bincount(y) / len(y), (len(y), 1))
    each = [brier_score_loss(y > 0, 1 - shares[:, 0]), LOSSES["neg_brier_score"](y, shares).mean()]
    assert_allclose(root, np.mean(each))


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize("grouped", [False, True])
def test_row_order_and_units_do_not_matter(criterion, grouped):
    X, y, w, _, validated = problem(criterion, 300)
    rows = np.r_[0:300, 0:100]
    X, y, w, groups = X.iloc[rows].round(1), y[rows], w[rows].round(), rows % 37

    def results(X, order):
        by = groups[order] if grouped else None
        return pd.DataFrame(validated.fit(X.iloc[order], y[order], w[order], groups=by).cv_results_)

    first = results(X, np.arange(400))
    pd.testing.assert_frame_equal(results(X, np.random.default_rng(0).permutation(400)), first)
    pd.testing.assert_frame_equal(results(X.assign(b=X.b * 1024), np.arange(400)), first)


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


def folds_of(X, y, weights=None, groups=None, **options):
    table, targets, weights, _ = prepare(np.reshape(X, (-1, 1)), y, Settings(), weights).problem
    keys = row_keys(table, [0], weights)
    grouping = find_groups(RowFacts(keys, None, None), targets, weights, Settings(), groups)
    return make_folds(keys, targets, weights, Settings(), grouping, **options)


def held_out(y, count, groups=None, weights=None):
    return [rows for _, rows in folds_of(np.arange(len(y)), y, weights, cv=count, groups=groups)]


def test_identical_rows_are_spread_over_the_folds():
    X = np.arange(100) % 20
    assert all(sorted(X[rows]) == list(range(20)) for _, rows in folds_of(X, X % 2, cv=5))


@pytest.mark.parametrize(
    ("n_rows", "count", "size"), [(500, 10, 50), (6000, 5, 1200), (800_000, 1, 160_000)]
)
def test_larger_tables_get_fewer_folds(n_rows, count, size):
    rows = np.arange(n_rows)
    assert [len(held) for _, held in folds_of(rows, rows % 2)] == [size] * count


def test_folds_in_time_order_train_on_the_past():
    days = np.datetime64("2020-01-01") + np.random.default_rng(0).integers(0, 30, 200)
    folds = folds_of(np.arange(200), np.arange(200) % 2, cv=4, times=days)
    assert len(folds) == 4
    for train, held in folds:
        assert sorted(train) == np.flatnonzero(days < days[held].min()).tolist()


def test_the_keys_of_shards_add_up():
    X = np.random.default_rng(0).integers(0, 3, (50, 4)).astype(float)
    parts = row_keys(X[:, :1], [0], None) + row_keys(X[:, 1:], [1, 2, 3], None)
    assert_array_equal(parts, row_keys(X, range(4), None))
    assert len(set(parts)) == len(np.unique(X, axis=0))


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
    X = rng.random((100, 2))[groups] + rng.random((500, 2)) / 1e6
    y = rng.integers(0, 2, 100)[groups]
    assert DecisionTreeClassifierCV().fit(X, y).cv_results_["cv_loss"][0] < 0.05
    assert DecisionTreeClassifierCV(cv=cv).fit(X, y, groups=groups).cv_results_["cv_loss"][0] > 0.2


def test_groups_are_routed():
    X, y, *_ = problem("gini")
    with sklearn.config_context(enable_metadata_routing=True):
        inner = DecisionTreeClassifierCV(cv=GroupKFold(2)).set_fit_request(groups=True)
        scores = cross_validate(inner, X, y, cv=2, params={"groups": np.arange(len(y)) % 4})
    assert scores["test_score"].min() > 0.4


@pytest.mark.parametrize("criterion", CRITERIA)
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
        ({"scoring": "accuracy"}, None, "'scoring'"),
        ({"shrinkage": -1}, None, "'shrinkage'"),
        ({"category_penalty": "auto"}, None, "'category_penalty'"),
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


@pytest.mark.parametrize("criterion", CRITERIA)
def test_prune_equals_a_fit_at_that_alpha(criterion):
    X, y, w, plain, _ = problem(criterion)
    n_leaves = plain.fit(X, y, w).get_n_leaves()
    for alpha in plain.cost_complexity_pruning_path(X, y, w).ccp_alphas[::5]:
        pruned = plain.prune(ccp_alpha=alpha)
        assert pruned.ccp_alpha == alpha
        assert_array_equal(pruned.apply(X), clone(pruned).fit(X, y, w).apply(X))
    for limit in (1, 6, 20, 10**6):
        pruned = plain.prune(n_leaves=limit)
        assert pruned.get_n_leaves() == min(limit, n_leaves)
    assert (plain.get_n_leaves(), plain.ccp_alpha) == (n_leaves, 0)


def test_simplify_keeps_the_predictions():
    X, y, _, plain, _ = problem("gini")
    simple = plain.set_params(min_samples_leaf=8).fit(X, y).simplify()
    assert simple.get_n_leaves() < plain.get_n_leaves()
    assert_array_equal(simple.predict(X), plain.predict(X))
