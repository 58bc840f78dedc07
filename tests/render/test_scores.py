"""The scores of a tally equal scikit-learn's, however the rows arrive."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from described import loans
from sklearn import metrics

import oxcart
from oxcart.evaluation.scorers import Ranking
from oxcart.evaluation.tally import Tally
from oxcart.render.wording.scores import scores_table


def in_batches(model, X, y, weights):
    """Two workers' tallies of two batches each, pickled and merged."""
    tallies = [Tally(model), Tally(model)]
    for number, rows in enumerate(np.split(np.arange(len(y)), [1, 50, 300])):
        tallies[number % 2].add(X[rows], y[rows], None if weights is None else weights[rows])
    return tallies[0].merge(pickle.loads(pickle.dumps(tallies[1])))


def class_scores(y, probabilities, predicted, weights):
    ranked = probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities
    return {
        "accuracy": metrics.accuracy_score(y, predicted, sample_weight=weights),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, predicted, sample_weight=weights),
        "auc": metrics.roc_auc_score(y, ranked, sample_weight=weights, multi_class="ovr"),
        "log_loss": metrics.log_loss(y, probabilities, sample_weight=weights),
        "brier": metrics.brier_score_loss(y, probabilities, sample_weight=weights),
    }


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("target", ["status", "grade"])
def test_class_scores_and_their_baseline(target, weighted):
    (X, outcomes, w), (new, truth, new_w) = loans(0), loans(1)
    w, new_w = (w, new_w) if weighted else (None, None)
    y, truth = outcomes[target].to_numpy(), truth[target].to_numpy()
    model = oxcart.DecisionTreeClassifier(max_leaf_nodes=40).fit(X, y, w).model_
    tally = in_batches(model, new, truth, new_w)
    assert (tally.rows, tally.weighted) == (len(truth), weighted)
    probabilities, predicted = model.predict_proba(new), model.predict(new)
    assert tally.scores() == pytest.approx(class_scores(truth, probabilities, predicted, new_w))
    root = model.prune(n_leaves=1)
    expected = class_scores(truth, root.predict_proba(new), root.predict(new), new_w)
    assert tally.baseline() == pytest.approx(expected)
    assert Tally(model).add_predictions(probabilities, truth, new_w).scores() == pytest.approx(
        tally.scores()
    )

    matrix = metrics.confusion_matrix(truth, predicted, sample_weight=new_w)
    found = [[tally.confusion().get((a, b), 0) for b in model.classes] for a in model.classes]
    np.testing.assert_allclose(found, matrix)
    precision, recall, _, weight = metrics.precision_recall_fscore_support(
        truth, predicted, sample_weight=new_w
    )
    rows = [row[1:] for row in tally.per_class()]
    np.testing.assert_allclose(rows, np.c_[weight, precision, recall])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
def test_regression_scores_and_their_baseline(criterion, weighted):
    (X, outcomes, w), (new, truth, new_w) = loans(0), loans(1)
    w, new_w = (w, new_w) if weighted else (None, None)
    y, truth = outcomes["loss"].to_numpy(), truth["loss"].to_numpy()
    model = oxcart.DecisionTreeRegressor(criterion=criterion, max_depth=3).fit(X, y, w).model_
    tally = in_batches(model, new, truth, new_w)
    oracles = {
        "r2": metrics.r2_score,
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
    }
    if criterion == "poisson":
        oracles["poisson_deviance"] = metrics.mean_poisson_deviance
        oracles["d2"] = partial(metrics.d2_tweedie_score, power=1)
    for found, tree in ((tally.scores(), model), (tally.baseline(), model.prune(n_leaves=1))):
        predicted = tree.predict(new)
        assert found == pytest.approx(
            {name: score(truth, predicted, sample_weight=new_w) for name, score in oracles.items()}
        )


def test_a_score_that_the_rows_do_not_define_is_none():
    X = np.arange(4.0).reshape(-1, 1)
    regression = oxcart.DecisionTreeRegressor().fit(X, [1, 2, 3, 4]).model_
    assert Tally(regression).add(X, [0.1] * 4).add(X[:3], [0.1] * 3).scores()["r2"] is None
    classifier = oxcart.DecisionTreeClassifier().fit(X, list("aabb")).model_
    scores = Tally(classifier).add(X, list("aaaa")).scores()
    assert (scores["auc"], scores["accuracy"]) == (None, 0.5)
    assert set(Tally(classifier).add(X, list("aabb"), 0).scores().values()) == {None}
    assert scores_table([("new", scores, {"auc": 0.5})]).splitlines()[:2] == [
        "                         new  no tree",
        "AUC                undefined    0.500",
    ]


def test_labels_that_the_model_lacks_are_wrong_in_any_order():
    X = np.arange(4.0).reshape(-1, 1)
    model = oxcart.DecisionTreeClassifier().fit(X, list("aabb")).model_
    tally = Tally(model).add(X, list("aybz")).merge(Tally(model).add(X, list("zzbb")))
    assert tally.scores()["accuracy"] == 0.5
    assert tally.confusion() == {
        ("a", "a"): 1, ("b", "b"): 3, ("y", "a"): 1, ("z", "a"): 2, ("z", "b"): 1,
    }  # fmt: skip
    assert tally.baseline()["accuracy"] == 1 / 8


@pytest.mark.parametrize(
    "labels", [["no", "yes"], [False, True], [-3, 7], np.array(["2024-01", "2025-01"], "M8[ms]")]
)
def test_labels_come_in_any_container(labels):
    X, y = np.arange(4.0).reshape(-1, 1), np.repeat(labels, 2)
    model = oxcart.DecisionTreeClassifier().fit(X, y).model_
    forms = [y, y[:, None], list(y), pd.Series(y), pd.Series(y, dtype="category"), pl.Series(y)]
    for form in [*forms, pd.DataFrame({"y": y})]:
        assert Tally(model).add(X, form).scores()["accuracy"] == 1


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        ([0, 1, 1], None, "X has 2 rows, but y has 3"),
        ([0, None], None, "first in row 1"),
        (np.array([np.nan, 1]), None, "first in row 0"),
        (["a", "b"], None, "y holds 'a'|Regression needs numbers"),
        ([0, 1], [1, -1], "Negative values"),
        ([0, 1], [1, np.nan], "contains NaN"),
        ([0, 1], [1], r"expected \(2,\)"),
        ([0, 1], np.ma.array([1, 1], mask=[0, 1]), "masked"),
    ],
)
@pytest.mark.parametrize("make", [oxcart.DecisionTreeClassifier, oxcart.DecisionTreeRegressor])
def test_bad_outcomes_and_weights_are_refused(make, y, weights, message):
    with pytest.raises(ValueError, match=message):
        Tally(make().fit([[0], [1]], [0, 1]).model_).add([[0], [1]], y, weights)


def test_a_ranking_of_many_probabilities_stays_small_and_close():
    rng = np.random.default_rng(0)
    probabilities = rng.random(20_000)
    is_positive = rng.random(20_000) < probabilities
    areas = []
    for parts in (1, 7):
        whole = Ranking(2_000)
        for rows in np.array_split(np.arange(20_000), parts):
            part = Ranking(2_000)
            part.add(probabilities[rows], is_positive[rows], np.ones(len(rows)))
            whole.merge(part)
        areas.append(whole.auc())
        assert len(pickle.dumps(whole)) < 60_000
    assert areas[0] == areas[1]
    assert areas[0] == pytest.approx(metrics.roc_auc_score(is_positive, probabilities), abs=1e-4)
