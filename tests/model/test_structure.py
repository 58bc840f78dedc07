"""Splits that the user gives, and the learner's work below them."""

import datetime as dt
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from model_tables import banded, classifier, mixed_frame, numeric_table, regressor
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import oxcart
from oxcart import DecisionTreeClassifierCV, DecisionTreeRegressor, DecisionTreeRegressorCV
from oxcart.render.wording.outline import outline

LEAVES = {"left": "leaf", "right": "leaf"}


def loans(n_rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "income": rng.lognormal(11, 0.5, n_rows).round(),
            "term": rng.choice(["36 months", "60 months", "84 months"], n_rows),
            "noise": rng.random(n_rows),
            "owner": rng.random(n_rows) < 0.5,
            "opened": pd.Timestamp("2024") + pd.to_timedelta(rng.integers(0, 300, n_rows), "D"),
        }
    )
    risk = 0.05 + 0.3 * (X.income <= 50_000) + 0.2 * (X.term == "60 months")
    X.loc[rng.random(n_rows) < 0.05, "income"] = np.nan
    return X, rng.random(n_rows) < risk


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("criterion", ["gini", "squared_error", "absolute_error", "poisson"])
def test_a_models_structure_gives_the_same_model(seed, criterion):
    rng = np.random.default_rng(seed)
    X, y, weights = mixed_frame(300, seed), rng.integers(0, 3, 300), rng.random(300)
    fit = classifier if criterion == "gini" else regressor
    options = {"criterion": criterion, "category_penalty": 0}
    model = fit(X, y, weights, min_samples_leaf=3, **options)
    again = fit(X, y, weights, structure=json.loads(json.dumps(model.structure())), **options)
    for name in ("value", "n_node_samples", "below", "above", "saw_missing", "impurity"):
        assert_array_equal(getattr(again.nodes, name), getattr(model.nodes, name))
    assert_allclose(again.nodes.gain, model.nodes.gain, atol=1e-12)
    assert str(again.rules()) == str(model.rules())
    assert_array_equal(again.predict(new := mixed_frame(300, 9)), model.predict(new))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("make", [DecisionTreeClassifierCV, DecisionTreeRegressorCV])
def test_so_does_that_of_a_cross_validated_tree(seed, make):
    X, y = loans(800, seed)
    for structure in None, {"column": "owner"}:
        model = make(structure=structure).fit(X, y).model_
        again = make(structure=model.structure()).fit(X, y).model_
        assert_array_equal(again.nodes.value, model.nodes.value)
        assert_array_equal(again.apply(X), model.apply(X))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "options", [{}, {"criterion": "absolute_error"}, {"max_leaf_nodes": 10**6}]
)
def test_the_learner_goes_on_as_it_would_from_each_side(form, options):
    X, y = numeric_table(0, 400, gaps=0.05)
    X[np.abs(X) < 0.3] = 0
    structure = {"column": "x2", "at": 0.5, "missing": "right"}
    options = options | {"min_samples_leaf": 8}
    model = regressor(form(X), y, structure=structure, **options)
    for side in X[:, 2] <= 0.5, ~(X[:, 2] <= 0.5):
        assert_allclose(
            model.predict(X[side]), regressor(X[side], y[side], **options).predict(X[side])
        )
    assert model.nodes.given.tolist() == [True] + [False] * (len(model.nodes) - 1)


@pytest.mark.parametrize("missing", [None, "left", "right"])
@pytest.mark.parametrize("at", [None, 0.2])
@pytest.mark.parametrize("seed", range(4))
def test_what_is_left_out_is_the_best_by_brute_force(seed, at, missing):
    X, y = numeric_table(seed, gaps=0.2)
    x, gaps = X[:, 1], np.isnan(X[:, 1])

    def loss(left):
        sides = [y[left], y[~left]]
        return sum(side.var() * len(side) for side in sides) if all(map(len, sides)) else np.inf

    ways = [missing == "left"] if missing else [False, True]
    best = min(
        loss((x <= cut) | (gaps & way)) for cut in ([at] if at else x[~gaps]) for way in ways
    )
    model = regressor(X, y, structure={"column": 1, "at": at, "missing": missing} | LEAVES)
    assert loss(model.apply(X) == 1) == pytest.approx(best)
    assert model.structure()["missing"] == (missing or model.structure()["missing"])


def test_limits_and_pruning_spare_the_given_splits(tmp_path):
    X, y = loans()
    useless = {"column": "noise", "at": 0.001, "left": "leaf", "right": {"column": "owner"}}
    for options in {"ccp_alpha": 1}, {"max_depth": 1}, {"max_leaf_nodes": 2}:
        model = classifier(X, y, structure=useless, min_impurity_decrease=1e-4, **options)
        assert (model.n_leaves, model.nodes.n_node_samples[1]) == (3, (X.noise <= 0.001).sum())
    tree = DecisionTreeClassifierCV(structure=useless).fit(X, y)
    assert tree.cv_results_["n_leaves"][-1] == 3 < tree.get_n_leaves()
    assert {"income", "term"} < set(tree.model_.used_columns)
    tree.save(tmp_path / "m.json")
    for model in oxcart.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(tree)).model_:
        assert model == tree.model_ and model.prune(ccp_alpha=np.inf).n_leaves == 3
    assert tree.prune(n_leaves=2).get_n_leaves() == 2
    assert clone(tree).fit(X, y).model_ == tree.model_


def test_new_rows_give_the_leaves_new_figures():
    model, (X, y) = DecisionTreeClassifierCV().fit(*loans()).model_, loans(seed=1)
    again = classifier(X, y, structure=model.structure())
    assert_array_equal(leaves := again.apply(X), model.apply(X))
    assert_allclose(again.predict_proba(X)[:, 1], pd.Series(y).groupby(leaves).transform("mean"))


@pytest.mark.filterwarnings("ignore::oxcart.data.tables.UnknownLevelsWarning")
@pytest.mark.parametrize("make", [oxcart.DecisionTreeClassifier, DecisionTreeClassifierCV])
@pytest.mark.parametrize("missing", ["left", "right"])
def test_a_model_is_refitted_on_rows_whose_levels_have_changed(make, missing):
    split = {"column": "term", "levels": ["60 months", "84 months"], "missing": missing} | LEAVES
    model, (X, y) = classifier(*loans(), structure=split), loans(seed=1)
    X["term"] = X.term.replace("84 months", "96 months")
    again = clone(make(structure=model)).fit(X, y)
    assert_array_equal(again.apply(X), model.apply(X))
    with pytest.raises(ValueError, match=r"no level '84 months'.*give the model itself"):
        make(structure=model.structure()).fit(X, y)


def graded(levels, order):
    return pd.Categorical(np.resize(list(levels), 60), list(order), ordered=True)


HOURS = pd.date_range("2024-01-01", periods=60, freq="h", tz="America/New_York")


@pytest.mark.parametrize("make", [DecisionTreeRegressor, DecisionTreeRegressorCV])
@pytest.mark.parametrize(
    ("old", "new", "split"),
    [
        (HOURS, HOURS.tz_convert("UTC"), {"part": "hour", "at": 7}),
        (np.arange(60) % 3 / 10, np.float32(np.arange(60) % 3 / 10), {"at": 0.1}),
        (graded("abc", "abc"), graded("abc", "cba"), {"at": "a"}),
        (graded("abc", "abc"), graded("ac", "ac"), {"at": "b"}),
        (pd.Categorical(np.arange(60) % 3), np.arange(60) % 3, {"levels": [1]}),
    ],
)
def test_a_refit_reads_its_rows_as_the_model_does(make, old, new, split):
    y, X = np.arange(60.0), pd.DataFrame({"x": new})
    model = regressor(pd.DataFrame({"x": old}), y, structure={"column": "x"} | split | LEAVES)
    again = make(structure=model, shrinkage=0).fit(X, y).model_
    assert_array_equal(leaves := again.apply(X), model.apply(X))
    assert_allclose(again.predict(X), pd.Series(y).groupby(leaves).transform("mean"))


@pytest.mark.parametrize("make", [oxcart.DecisionTreeClassifier, DecisionTreeClassifierCV])
def test_a_refit_keeps_the_costs_of_its_own_target(make):
    X, y = loans()
    model = classifier(X, pd.Series(y, name="bad"), max_depth=2).with_costs({True: 4})
    again = make(structure=model).fit(X, y)
    assert again.model_.costs == model.costs and again.predict(X).any()
    assert_array_equal(again.predict(X), model.predict(X))
    assert make(structure=model).fit(X, pd.Series(y, name="late")).model_.costs is None


@pytest.mark.parametrize(
    ("split", "cause"),
    [({"column": "opened", "at": 2024}, "must be a date"), ({"column": True}, "no such column")],
)
def test_a_number_is_not_taken_for_something_else(split, cause):
    with pytest.raises(ValueError, match=cause):
        classifier(*loans(), structure=split)


@pytest.mark.parametrize(
    ("values", "at", "shown"),
    [
        ([4e5, 5e5], 453_125, "453,125"),
        (pd.to_datetime(["2024-06-01 01:00", "2024-07-09 02:00"]), "2024-06-30 18:30", "18:30"),
    ],
)
def test_the_picture_shows_a_given_threshold_in_full(values, at, shown):
    model = classifier(pd.DataFrame({"x": values}), [0, 1], structure={"column": "x", "at": at})
    assert shown in outline(model)


@pytest.mark.parametrize(
    ("split", "goes_left"),
    [
        ({"column": "owner", "levels": [True]}, lambda X: X.owner),
        ({"column": "term", "levels": [" 60 months"]}, lambda X: X.term == "60 months"),
        ({"column": "opened", "at": "2024-03-01"}, lambda X: X.opened <= "2024-03-01"),
        ({"column": "opened", "at": dt.date(2024, 3, 1)}, lambda X: X.opened <= "2024-03-01"),
        (
            {"column": "opened", "part": "month", "levels": ["May"]},
            lambda X: X.opened.dt.month == 5,
        ),
        ({"column": "income", "at": "inf"}, lambda X: X.income.notna()),
        ({"column": "income", "at": 0, "missing": "left"}, lambda X: X.income.isna()),
    ],
)
def test_the_left_child_gets_the_rows_that_the_split_names(split, goes_left):
    X, y = loans()
    left = {"column": "noise", "at": 0.5} | LEAVES
    model = classifier(X, y, structure=split | {"left": left, "right": "leaf"})
    assert_array_equal(model.nodes.depth[model.apply(X)] == 2, goes_left(X))
    assert all(rule.matches(X[model.apply(X) == rule.leaf].iloc[0]) for rule in model.rules())
    assert model.to_html() and model.to_sql("duckdb") and str(model.rules())


def test_a_fold_that_lacks_a_rare_level_passes_over_its_split():
    X, y = loans()
    X.loc[0, "term"] = "rare"
    tree = DecisionTreeClassifierCV(structure={"column": "term", "levels": ["rare"]}).fit(X, y)
    free = DecisionTreeClassifierCV().fit(X, y)
    assert tree.get_n_leaves() == free.get_n_leaves() + 1
    assert tree.cv_results_["cv_loss"].min() == pytest.approx(
        free.cv_results_["cv_loss"].min(), 0.01
    )


ITSELF = {"column": "noise"}
ITSELF["left"] = ITSELF


@pytest.mark.parametrize("make", [DecisionTreeRegressor, DecisionTreeRegressorCV])
@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"column": "Incom"}, "the fit has no such column. The nearest is 'income'"),
        ({"column": "term", "levels": ["60 month"]}, "no level '60 month'. The nearest is '60 m"),
        ({"column": "income", "at": 1}, "rows goes left. Give more rows, or do without that split"),
        ({"column": "noise", "at": 2}, "rows goes right"),
        ({"column": "owner"}, "no allowed cut"),
        ({"column": "income", "at": 50_000}, "monotonic constraint: the prediction must rise"),
        ({"column": "income", "at": "65,000"}, "at must be a plain number"),
        ({"column": "income", "at": float("nan")}, "at must be a plain number"),
        ({"column": "income", "levels": [1]}, "the column has no levels"),
        ({"column": "term", "at": 1}, "its levels have no order"),
        ({"column": "term", "levels": "60 months"}, "levels must be a list"),
        ({"column": "opened", "at": "1/2/2024"}, "at must be a datetime"),
        ({"column": "income", "part": "hour"}, "the column has no hour"),
        ({"column": "income", "missing": "up"}, "missing must be 'left' or 'right'"),
        ({"column": "income", "threshold": 1}, "there is no key 'threshold'"),
        ({"at": 1}, "a split needs a column"),
        ("stop", "it must be a split, 'leaf' or 'grow'"),
    ],
)
def test_a_wrong_entry_is_named_by_its_path(make, entry, cause):
    X, y = loans(600)
    structure = {"column": "owner", "right": {"column": "term", "levels": ["36 months"]}}
    structure["right"]["left"] = entry
    tree = make(structure=structure, monotonic_cst={"income": 1})
    X["income"] = X.income.fillna(60_000)
    with pytest.raises(ValueError, match=rf"^In structure\.right\.left[,:].*{cause}"):
        tree.fit(X, y)
    assert not hasattr(tree, "model_")


def test_a_structure_that_holds_itself_is_refused():
    with pytest.raises(ValueError, match="more leaves than the table's 50 rows"):
        regressor(*loans(50), structure=ITSELF)


def test_a_given_split_keeps_the_learner_monotonic():
    X, y = numeric_table(0, 600)
    structure = {"column": "x3", "at": 0, "left": {"column": "x1", "at": 0}}
    model = classifier(X, banded(y, 2), structure=structure, monotonic_cst=[0, 1, 0, 0])
    higher = X + np.float32([0, 0.4, 0, 0])
    assert (model.predict_proba(higher)[:, 1] >= model.predict_proba(X)[:, 1]).all()
