"""Which rows count as separate evidence: copies, rows close in time, and counts as weights."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng as rng
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.model_selection import KFold

from oxcart import (
    DecisionTreeClassifier,
    DecisionTreeClassifierCV,
    DecisionTreeRegressorCV,
    RandomForestClassifier,
    RandomForestRegressor,
)
from oxcart.data.tables import counts
from oxcart.data.tables.keys import ranking_of


def noise(n_rows, seed=0):
    return rng(seed).normal(size=(n_rows, 4)).round(2), rng(seed + 99).random(n_rows) < 0.5


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_copies_do_not_vouch_for_each_other(form):
    X, y = noise(200)
    X, y = form(np.tile(X, (3, 1))), np.tile(y, 3)
    tree = DecisionTreeClassifierCV().fit(X, y)
    assert (tree.get_n_leaves(), tree.n_copies_) == (1, 400)
    forest = RandomForestClassifier(50, oob_score=True, random_state=0).fit(X, y)
    assert (forest.oob_score_ < 0.6, forest.n_copies_) == (True, 400)
    apart = DecisionTreeClassifierCV().fit(X, y, groups=np.arange(600))
    assert (apart.get_n_leaves() > 20, apart.n_copies_) == (True, 0)


def test_noise_many_times_over_seldom_gets_a_split():
    tables = [noise(100, seed) for seed in range(30)]
    trees = [DecisionTreeClassifierCV().fit(X.repeat(10, 0), y.repeat(10)) for X, y in tables]
    assert sum(tree.get_n_leaves() > 1 for tree in trees) <= 3


def test_an_oversampled_class_is_not_memorised():
    X, _ = noise(1020)
    rows = np.r_[np.arange(1000), np.arange(1000, 1020).repeat(50)]
    forest = RandomForestClassifier(50, oob_score=True, random_state=0).fit(X[rows], rows >= 1000)
    assert (forest.oob_score_ < 0.6, forest.n_copies_) == (True, 980)


def test_rows_that_are_alike_by_chance_are_separate_evidence():
    random, code = rng(0), np.arange(300).repeat(8)
    X, effect = pd.DataFrame({"town": [f"t{k}" for k in code]}), random.normal(size=300)[code]
    tree = DecisionTreeRegressorCV().fit(X, effect + random.normal(size=len(X)))
    assert (tree.score(X, effect) > 0.6, tree.n_copies_) == (True, 0)
    # Each of these rows is unlikely, but so many of them match here and there.
    X = random.integers(0, 50, (5000, 3))
    assert len(np.unique(X, axis=0)) < 4950
    assert DecisionTreeClassifierCV().fit(X, X[:, 0] > 9).n_copies_ == 0


@pytest.mark.parametrize("kind", [DecisionTreeRegressorCV, DecisionTreeClassifierCV])
def test_cases_from_one_town_are_not_copies_though_its_coordinates_repeat(kind):
    random = rng(0)
    places, effects, town = (
        random.normal(size=(200, 2)),
        random.normal(size=200),
        np.arange(3000) % 200,
    )
    y = effects[town] + random.normal(size=3000)
    y = y if kind is DecisionTreeRegressorCV else y > 0
    tree = kind().fit(places[town], y)
    assert (tree.n_copies_, tree.get_n_leaves() > 10) == (0, True)
    if kind is DecisionTreeRegressorCV:
        rows = np.r_[0:3000, 0:500]
        assert tree.fit(places[town[rows]], y[rows]).n_copies_ == 500


def test_copies_are_found_though_a_few_have_another_label():
    X, y = noise(200)
    y = np.tile(y, 3) ^ (np.arange(600) < 40)
    assert DecisionTreeClassifierCV().fit(np.tile(X, (3, 1)), y).n_copies_ == 400


def test_a_rows_surprisal_is_the_sum_over_its_cells_and_over_shards():
    X = rng(0).integers(0, 4, (300, 3)).astype(float)
    X[X == 3], weights = np.nan, (np.arange(300) % 5 > 0) * 1.0
    kept = pd.DataFrame(X[weights > 0]).fillna(-1)
    expected = -sum(np.log2(kept[c].map(kept[c].value_counts(normalize=True))) for c in kept)
    whole = ranking_of(X, weights).surprisals(3)
    assert_allclose(whole[weights > 0], expected, atol=1e-4)
    parts = ranking_of(X, weights).surprisals(1) + ranking_of(X[:, 1:], weights).surprisals(2)
    assert np.array_equal(parts, whole)


def hourly(n_rows=8000):
    """The target wanders for a day or so at a time, and depends on age and on one column."""
    random = rng(0)
    wander = np.convolve(random.normal(size=n_rows + 23), np.ones(24), "valid") / 3
    days = random.integers(0, 20_000, n_rows)
    X = pd.DataFrame({"born": np.datetime64("1950-01-01") + days, "x": random.random(n_rows)})
    X["at"] = pd.date_range("2020-01-01", periods=n_rows, freq="h")
    return X, wander + (X["x"] > 0.5) + 2.0 * (days > 9000)


@pytest.mark.parametrize("form", ["datetime", "zone", "date", "missing"])
def test_a_timestamp_is_not_memorised(form):
    X, y = hourly()
    X["at"] = {
        "datetime": X["at"],
        "zone": X["at"].dt.tz_localize("UTC"),
        "date": X["at"].dt.date,
        "missing": X["at"].where(np.arange(len(X)) % 50 > 0),
    }[form]
    tree = DecisionTreeRegressorCV().fit(X[:6000], y[:6000])
    assert (tree.time_column_, tree.get_n_leaves() < 10) == ("at", True)
    claimed = 1 - tree.cv_results_["cv_loss"].min() / tree.cv_results_["cv_loss"][-1]
    assert abs(claimed - tree.score(X[6000:], y[6000:])) < 0.1
    forest = RandomForestRegressor(30, min_samples_split="auto", oob_score=True, random_state=0)
    one_by_one = forest.fit(X[:6000], y[:6000], groups=np.arange(6000)).oob_score_
    assert claimed + 0.05 > forest.fit(X[:6000], y[:6000]).oob_score_ < one_by_one - 0.2
    order = rng(0).permutation(6000)
    assert DecisionTreeRegressorCV().fit(X.iloc[order], y[order]).model_ == tree.model_


def test_a_forest_that_needs_no_out_of_bag_rows_draws_times_one_by_one():
    X, y = hourly(2000)
    forest = RandomForestRegressor(3, max_samples=30).fit(X, y)
    assert (forest.time_column_, set(map(len, forest.estimators_samples_))) == (None, {30})


def test_a_date_of_birth_keeps_its_splits():
    X, _ = hourly()
    steps = (X["born"].dt.year - 1950) // 12
    tree = DecisionTreeRegressorCV().fit(X[["born", "x"]], steps + rng(1).normal(size=len(X)))
    assert (tree.time_column_, tree.score(X[["born", "x"]], steps) > 0.99) == ("born", True)


def test_a_few_dates_are_ordinary_values():
    X = pd.DataFrame({"wave": pd.to_datetime(["2020", "2021", "2022"] * 100)})
    tree = DecisionTreeClassifierCV().fit(X, X["wave"].dt.year == 2021)
    assert (tree.time_column_, tree.get_n_leaves()) == (None, 3)


def test_counts_that_all_fall_in_one_stretch_give_a_leaf():
    X, _ = hourly(1000)
    tree = DecisionTreeRegressorCV(criterion="poisson").fit(X[["at"]], np.arange(1000) < 5)
    assert tree.get_n_leaves() == 1


def admissions():
    """Berkeley's 1973 admissions (Bickel, Hammel and O'Connell, 1975), as 24 counts."""
    men = [512, 313, 353, 207, 120, 205, 138, 279, 53, 138, 22, 351]
    women = [89, 19, 17, 8, 202, 391, 131, 244, 94, 299, 24, 317]
    rows = [(d, g, a) for g in ("Male", "Female") for d in "ABCDEF" for a in ("yes", "no")]
    X = pd.DataFrame(rows, columns=["dept", "gender", "admit"])
    return X, X.pop("admit"), np.array(men + women)


@pytest.mark.parametrize(
    "tree",
    [
        DecisionTreeClassifier(max_depth=1),
        DecisionTreeClassifierCV(),
        DecisionTreeClassifierCV(class_weight="balanced"),
    ],
)
def test_counts_give_the_tree_of_the_people(tree):
    X, y, n = admissions()
    people = tree.fit(X.loc[X.index.repeat(n)], y.repeat(n)).model_
    assert (people.nodes.feature[0], people.n_leaves > 1) == (0, True)
    assert tree.fit(X, y, n).model_ == people
    assert tree.weight_kind_ == "counts"


def test_counts_follow_given_folds_and_groups():
    X, y, n = admissions()
    whole = DecisionTreeClassifierCV().fit(X, y, n).cv_results_["cv_loss"].min()
    for options, groups in [({"cv": KFold(2)}, None), ({}, X["dept"])]:
        tree = DecisionTreeClassifierCV(**options).fit(X, y, n, groups=groups)
        assert tree.cv_results_["cv_loss"].min() > whole


def test_rows_that_are_each_a_group_leave_their_cases_apart():
    X, y, n = admissions()
    assert DecisionTreeClassifierCV().fit(X, y, n, groups=np.arange(24)).get_n_leaves() >= 3


def test_huge_counts_keep_their_rates_in_bounded_rows(monkeypatch):
    monkeypatch.setattr(counts, "_MOST_ROWS", 2000)
    X, y, n = admissions()
    tree = DecisionTreeClassifierCV(shrinkage=0).fit(X, y, n * 1e12)
    assert tree.get_n_leaves() >= 3
    assert 2000 <= tree.model_.nodes.n_node_samples[0] <= 2024
    assert_allclose(n @ tree.predict_proba(X)[:, 1], n @ (y == "yes"))


def test_survey_weights_are_no_evidence_for_random_codes():
    random = rng(0)
    codes = [f"c{k}" for k in random.integers(0, 600, 3000)]
    X = pd.DataFrame({"age": random.random(3000), "code": codes})
    y, weights = random.random(3000) < 0.4 + 0.2 * (X.age > 0.5), random.integers(500, 5000, 3000)
    for tree in (DecisionTreeClassifier(max_depth=1), DecisionTreeClassifierCV()):
        assert tree.fit(X, y, weights).feature_importances_.tolist() == [1, 0]
        assert tree.weight_kind_ == "sampling"


def test_a_panel_weighted_by_population_is_not_a_table_of_counts():
    X = pd.DataFrame([(f"s{s}", year) for s in range(50) for year in range(10)])
    y, population = rng(0).random(500) < 0.5, rng(1).integers(1000, 9000, 500)
    with pytest.warns(UserWarning, match="weight_kind='counts'"):
        tree = DecisionTreeClassifierCV().fit(X, y, population)
    assert (tree.weight_kind_, tree.get_n_leaves()) == ("sampling", 1)


def test_the_kind_of_weights_can_be_stated():
    X, y, n = admissions()
    with warnings.catch_warnings(action="error"):
        assert DecisionTreeClassifierCV(weight_kind="sampling").fit(X, y, n).get_n_leaves() == 1
        # Without gender, rows repeat, as they would in a survey.
        stated = DecisionTreeClassifierCV(weight_kind="counts").fit(X[["dept"]], y, n)
    assert stated.get_n_leaves() >= 3


def test_a_plain_tree_of_numbers_counts_rows_as_scikit_learn_does():
    X, y, n = admissions()
    tree = DecisionTreeClassifier().fit(pd.get_dummies(X), y, n)
    assert (tree.weight_kind_, tree.tree_.n_node_samples[0]) == (None, 24)


def test_a_column_of_times_is_judged_on_the_rows_that_have_one():
    random = rng(2)
    (a, b), gap = random.integers(0, 300, (2, 3000)), random.random(3000) < 0.7
    X = pd.DataFrame(
        {"a": pd.to_datetime(a, unit="D").where(~gap), "b": pd.to_datetime(b, unit="D")}
    )
    # The rows without a date lie above all the others, and would hide what those share.
    y = np.where(gap, 20 + random.normal(size=3000), 3 * random.normal(size=300)[a])
    y += 0.5 * random.normal(size=300)[b]
    assert DecisionTreeRegressorCV(random_state=0).fit(X, y).time_column_ == "a"
