"""The leaf table's figures equal those that pandas and scipy work out from the same rows."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from described import HOSTILE, hostile_estimator, loans, stump
from scipy import stats

import oxcart
from oxcart.evaluation.summary import Summary
from oxcart.evaluation.tally import Tally
from oxcart.render.wording.conditions import Condition
from oxcart.render.wording.leaves import leaf_frame, leaves_text
from oxcart.render.wording.text import aligned, printable


def by_pandas(table, leaves, y, weights):
    """The figures of these rows, in the table's order."""
    rows = pd.DataFrame({"leaf": leaves, "y": y, "w": 1.0 if weights is None else weights})
    labels = table["label"] if "label" in table.columns else [None] * len(table)
    found = []
    for leaf, label in zip(table["leaf"], labels, strict=True):
        every = rows.assign(y=rows.y if label is None else rows.y == label)
        own = every[every.leaf == leaf]
        rate = np.average(own.y, weights=own.w)
        found.append(
            {
                "label": str(label),
                "rows": len(own),
                "share": own.w.sum() / every.w.sum(),
                "rate": rate,
                "lift": rate / np.average(every.y, weights=every.w),
                "capture": (own.y @ own.w) / (every.y @ every.w),
            }
            | ({} if weights is None else {"weight": own.w.sum()})
            | ({} if weights is None or label is None else {"plain_rate": own.y.mean()})
        )
    found = pd.DataFrame(found)
    so_far = found.groupby("label")[["share", "capture"]].cumsum()
    return found.drop(columns="label").assign(cumulative_share=so_far.share, capture=so_far.capture)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("target", "label", "options"),
    [
        ("status", None, {}),
        ("status", "bad", {"class_weight": "balanced"}),
        ("status", "bad", {"shrinkage": 50}),
        ("grade", None, {}),
        ("grade", "C", {"class_weight": {"C": 3}}),
        ("loss", None, {}),
        ("loss", None, {"criterion": "poisson", "shrinkage": 50}),
    ],
)
def test_the_figures_are_those_of_pandas(target, label, options, weighted):
    (X, outcomes, w), (new, truth, new_w) = loans(0), loans(1)
    w, new_w = (w, new_w) if weighted else (None, None)
    y, truth = outcomes[target], truth[target]
    make = oxcart.DecisionTreeRegressor if target == "loss" else oxcart.DecisionTreeClassifier
    tree = make(max_leaf_nodes=9, min_samples_leaf=30, **options).fit(X, y, w)
    table = tree.leaf_table(new, truth, new_w, label=label)

    assert sorted(table["leaf"]) == sorted(set(tree.apply(X)))
    for prefix, rows, true, weights in (("", X, y, w), ("test_", new, truth, new_w)):
        for name, cells in by_pandas(table, tree.apply(rows), true.to_numpy(), weights).items():
            np.testing.assert_allclose(table[prefix + name], cells, err_msg=prefix + name)
    assert ("weight" in table.columns) == ("test_weight" in table.columns) == weighted

    examples = X[[tree.apply(X).tolist().index(leaf) for leaf in table["leaf"]]]
    assert table["prediction"].to_list() == tree.predict(examples).tolist()
    if target != "loss":
        codes = np.searchsorted(tree.classes_, table["label"].to_list())
        given = tree.predict_proba(examples)[np.arange(len(table)), codes]
        np.testing.assert_allclose(table["probability"], given)
        assert table.equals(table.sort("label", -pl.col("probability"), maintain_order=True))
    if label is None and target == "status":
        assert set(table["label"]) == {"good"}


@pytest.mark.parametrize("target", ["status", "loss"])
def test_the_intervals_are_those_of_scipy(target):
    (X, outcomes, _), (new, truth, _) = loans(0), loans(1)
    make = oxcart.DecisionTreeRegressor if target == "loss" else oxcart.DecisionTreeClassifier
    tree = make(max_leaf_nodes=5, min_samples_leaf=30).fit(X, outcomes[target])
    for leaf in tree.leaf_table(new, truth[target]).iter_rows(named=True):
        for prefix, rows, y in (("", X, outcomes[target]), ("test_", new, truth[target])):
            own = y.to_numpy()[tree.apply(rows) == leaf["leaf"]]
            if target == "loss":
                expected = stats.ttest_1samp(own, 0).confidence_interval()
            else:
                test = stats.binomtest(int((own == "good").sum()), len(own))
                expected = test.proportion_ci(method="wilson")
            found = leaf[f"{prefix}rate_low"], leaf[f"{prefix}rate_high"]
            assert found == pytest.approx(tuple(expected))


def test_uneven_weights_widen_an_interval_and_their_scale_does_not():
    model, X, y = stump([0, 1]).model_, pl.DataFrame({"x": [0] * 100}), np.arange(100) % 2

    def low(weights):
        return model.leaf_table(X, y, weights)["test_rate_low"].drop_nulls().item()

    assert low(np.full(100, 1e6)) == pytest.approx(low(None))
    # Kish's effective size of 50 weights of 1 and 50 of 3 is 80.
    expected = stats.binomtest(40, 80).proportion_ci(method="wilson").low
    assert low(np.repeat([1, 3], 50)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("target", "criterion"),
    [("status", "gini"), ("loss", "squared_error"), ("loss", "absolute_error")],
)
def test_only_the_leaf_that_changed_is_marked(target, criterion):
    (X, outcomes, _), (new, truth, _) = loans(0, 4_000), loans(1, 4_000)
    make = oxcart.DecisionTreeRegressor if target == "loss" else oxcart.DecisionTreeClassifier
    tree = make(criterion=criterion, max_leaf_nodes=5, min_samples_leaf=300)
    model, y = tree.fit(X, outcomes[target]).model_, truth[target].to_numpy().copy()
    assert not model.leaf_table(new, y)["shifted"].any()

    leaf = model.apply(new)[0]
    changed = np.flatnonzero(model.apply(new) == leaf)[::2]
    y[changed] = "bad" if target == "status" else 10 * y[changed]
    assert model.leaf_table(new, y).filter("shifted")["leaf"].to_list() == [leaf]
    text = leaves_text(model, Tally(model).add(new, y))
    assert text.count(" *\n") == 1
    assert "* In 1 of 5 leaves" in text


@pytest.mark.parametrize("target", ["status", "loss"])
def test_reversed_splits_are_those_whose_sides_change_places(target):
    (X, outcomes, w), (new, truth, new_w) = loans(0), loans(1)
    make = oxcart.DecisionTreeRegressor if target == "loss" else oxcart.DecisionTreeClassifier
    model = make(max_leaf_nodes=40).fit(X, outcomes[target], w).model_
    splits, steps = np.flatnonzero(model.nodes.children_left >= 0), []
    for rows, y, weights in ((X, outcomes[target], w), (new, truth[target], new_w)):
        passes = model.decision_path(rows).toarray().T
        values = (y == "bad" if target == "status" else y).to_numpy()
        rates = pd.Series(passes @ (values * weights)) / pd.Series(passes @ weights)
        left, right = (model.nodes.children_left[splits], model.nodes.children_right[splits])
        steps.append(rates.to_numpy()[left] - rates.to_numpy()[right])
    expected = splits[steps[0] * steps[1] < -1e-9]
    tally = Tally(model).add(new, truth[target], new_w)
    assert Summary(model, tally=tally).reversed_splits().tolist() == expected.tolist()
    assert f"In {len(expected)} of 39 splits" in leaves_text(model, tally)


@pytest.mark.parametrize("target", ["grade", "loss"])
def test_batches_give_the_table_of_all_their_rows(target):
    (X, outcomes, _), (new, truth, w) = loans(0), loans(1, 70_000)
    make = oxcart.DecisionTreeRegressor if target == "loss" else oxcart.DecisionTreeClassifier
    model, y = make(max_depth=3).fit(X, outcomes[target]).model_, truth[target]
    first, rest = (Tally(model).add(new[at], y[at], w[at]) for at in (slice(9), slice(9, None)))
    streamed, whole = leaf_frame(model, first.merge(rest)), model.leaf_table(new, y, w)
    pd.testing.assert_frame_equal(streamed.to_pandas(), whole.to_pandas())


def test_costs_change_the_prediction_alone():
    X, outcomes, _ = loans(0)
    model = oxcart.DecisionTreeClassifier(max_depth=2).fit(X, outcomes["status"]).model_
    costly = model.with_costs({"bad": 10})
    before, after = model.leaf_table(label="bad"), costly.leaf_table(label="bad")
    assert before.drop("prediction").equals(after.drop("prediction"))
    assert (after["prediction"] == "bad").to_list() == (after["rate"] > 1 / 11).to_list()
    assert not before["prediction"].equals(after["prediction"])
    claims = dict(after.select("leaf", "prediction").rows())
    assert {rule.leaf: rule.prediction for rule in costly.rules()} == claims
    n_bad = list(claims.values()).count("bad")
    assert oxcart.export_text(costly).count("class: bad") == n_bad
    assert leaves_text(costly).count("predicts bad:") == n_bad


def test_a_class_weighted_rule_gives_the_plain_figures_too():
    X, y = pl.DataFrame({"plan": ["no"] * 20 + ["yes"] * 80}), ["bad"] * 5 + ["good"] * 95
    tree = oxcart.DecisionTreeClassifier(class_weight={"bad": 9}).fit(X, y)
    (rule,) = (str(rule) for rule in tree.rules() if rule.prediction == "bad")
    assert rule.startswith(
        "If plan is no, then the class is bad (20 rows or 20%, weighted support 42.9%, "
        "weighted confidence 75%, right for 25% of its rows)."
    )


def test_a_rule_is_short_and_mentions_only_gaps_that_there_were():
    X = pl.DataFrame({"late": [0, 3, 4, 4, 9, 9], "plan": ["no", "yes"] * 3})
    tree = oxcart.DecisionTreeRegressor(max_leaf_nodes=3).fit(X, [0, 0, 5, 7, 5, 7])
    rules = ["late > 3 and plan is yes", "late > 3 and plan is no", "late <= 3"]
    assert tree.leaf_table()["rule"].to_list() == rules
    gaps = stump([0.5, 1.5, None], [0, 1, 1])
    assert gaps.leaf_table()["rule"].to_list() == ["x > 1 or missing", "x <= 1"]
    assert stump([0, 1], [0, 0]).leaf_table()["rule"].to_list() == ["every row"]


def test_what_the_new_rows_do_not_show_is_null():
    tree, X = stump([0, 1]), pl.DataFrame({"x": [1, 1]})
    table = tree.leaf_table(X, [1, 0])
    assert table.select("test_rows", "test_rate", "test_capture", "shifted").rows() == [
        (2, 0.5, 1, False),
        (0, None, 1, False),
    ]
    assert tree.leaf_table(X).select("test_share", "test_rate").rows() == [(1, None), (0, None)]


def test_one_of_several_outputs_and_durations():
    X, outcomes, _ = loans(0)
    tree = oxcart.DecisionTreeClassifier(max_depth=2).fit(X, outcomes.drop("loss"))
    with pytest.raises(ValueError, match="target must name one of"):
        tree.leaf_table()
    table = tree.leaf_table(X, outcomes.drop("loss"), target="grade", label="B")
    expected = by_pandas(table, tree.apply(X), outcomes["grade"].to_numpy(), None)
    np.testing.assert_allclose(table["rate"], expected.rate)
    np.testing.assert_allclose(table["test_rate"], expected.rate)

    X, waits = [[0], [0], [1]], pl.Series([timedelta(hours=hours) for hours in (1, 2, 4)])
    table = oxcart.DecisionTreeRegressor().fit(X, waits).leaf_table(X, waits)
    assert table["test_rate"].to_list() == [timedelta(hours=4), timedelta(hours=1.5)]


def test_outputs_are_matched_by_name():
    X = pd.DataFrame(np.random.default_rng(0).random((60, 2)), columns=["a", "b"])
    Y = pd.DataFrame({"price": 100 * X.a, "age": X.b})
    tree = oxcart.DecisionTreeRegressor(max_depth=1).fit(X, Y)
    for y in (Y[["age", "price"]], X.join(Y), Y.price, Y.to_numpy(), Y.set_axis([0, 1], axis=1)):
        table = tree.leaf_table(X, y, target="price")
        np.testing.assert_allclose(table["test_rate"], table["rate"])
    for y in (Y.age, Y.rename(columns={"price": "cost"})):
        with pytest.raises(ValueError, match="y lacks the output 'price'"):
            tree.leaf_table(X, y, target="price")


DAYS = np.array(["2024-01-01", "2024-01-02"], "M8[ns]")


@pytest.mark.parametrize(
    ("classes", "spellings"),
    [
        ([0, 1], [1, 1.0, "1", np.int8(1)]),
        (["0", "1"], ["1", 1]),
        ([False, True], [True, "True", "true", 1]),
        (DAYS, [DAYS[1], str(DAYS[1]), DAYS[1].astype("M8[D]"), pd.Timestamp(DAYS[1])]),
        (DAYS.astype("M8[D]"), [date(2024, 1, 2), "2024-01-02", DAYS[1]]),
    ],
)
def test_every_call_takes_the_same_spellings_of_a_class(classes, spellings):
    model = oxcart.DecisionTreeClassifier().fit([[0], [1]], classes).model_
    for label in spellings:
        assert model.leaf_table(label=label)["leaf"].to_list() == [2, 1]
        assert model.to_sql("duckdb", "probability", label) == model.to_sql("duckdb", "probability")
        assert list(model.with_costs({label: 3}).costs.values()) == [1, 3]


def test_a_rule_of_an_ordered_column_does_not_go_through_its_levels(monkeypatch):
    levels = [f"l{at}" for at in range(50)]
    X = pl.DataFrame({"c": pl.Series(levels, dtype=pl.Enum(levels))})
    tree = oxcart.DecisionTreeRegressor().fit(X, np.arange(50.0))
    monkeypatch.delattr(Condition, "holds")
    assert tree.leaf_table()["rule"].to_list() == [f"c is {level}" for level in reversed(levels)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"label": 2}, "but the classes are 0, 1"), ({"y": [0]}, "need the rows X")],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        stump([0, 1]).leaf_table(**arguments)


def test_names_cannot_steer_a_terminal():
    tree, X, y = hostile_estimator()
    text = leaves_text(tree.model_, Tally(tree.model_).add(X, y), width=10_000)
    assert text.replace("\n", "").isprintable()
    assert all(printable(name) in text for name in HOSTILE)


@pytest.mark.parametrize("text, cells", [("日本", 4), ("e\u0301", 1), ("ที่", 1)])
def test_columns_are_aligned_by_a_terminals_cells(text, cells):
    assert aligned([[text, "1"], ["abcd", "2"]])[0] == f"{text}{' ' * (4 - cells)}  1"
