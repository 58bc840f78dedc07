"""Depth-3 trees and a pruning table from R's rpart."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import PredefinedSplit

import oxcart


def load(shared, name):
    reference = json.loads((shared / "data/rpart" / f"{name}.json").read_text())
    frame = pd.read_csv(shared / "data/tables" / reference["file"])
    frame = frame[[reference["target"], *reference["predictors"]]].dropna()
    y = frame.pop(reference["target"])
    assert len(frame) == reference["n"]
    limits = {
        "max_depth": reference["control"]["maxdepth"],
        "min_samples_split": reference["control"]["minsplit"],
        "min_samples_leaf": reference["control"]["minbucket"],
        "category_penalty": 0,
        "shrinkage": 0,
    }
    logged = reference.get("target_transform", "none") != "none"
    return reference, frame, np.log(y) if logged else y, limits


@pytest.mark.parametrize("name", ["adult_binary", "hitters", "penguins_multiclass"])
def test_depth_3_trees(shared, name):
    reference, X, y, limits = load(shared, f"{name}_depth3")
    task = "Classifier" if reference["method"] == "class" else "Regressor"
    estimator = getattr(oxcart, f"DecisionTree{task}")(**limits).fit(X, y)
    nodes, reaches = estimator.model_.nodes, estimator.decision_path(X).toarray().T == 1
    theirs = {node["id"]: node for node in reference["nodes"]}

    compared, pending = 0, [(0, theirs[1])]
    while pending:
        node, twin = pending.pop()
        assert nodes.n_node_samples[node] == twin["n"]
        children = [nodes.children_left[node], nodes.children_right[node]]
        assert (children[0] < 0) == twin["leaf"]
        if twin["leaf"]:
            continue
        loss = nodes.impurity * nodes.weighted_n_node_samples
        gain = loss[node] - loss[children].sum()
        assert_allclose(gain if task == "Classifier" else gain / loss[node], twin["improve"])
        if X.columns[nodes.feature[node]] != twin["variable"]:
            assert twin["runner_up"]["tied"]
        elif "threshold" in twin:
            assert_allclose(nodes.threshold[node], twin["threshold"])
        values = X[twin["variable"]]
        if "threshold" in twin:
            their_left = (values < twin["threshold"]) == (twin["left_is"] == "<")
        else:
            their_left = values.isin(np.atleast_1d(twin["left_levels"]))
        their_left = their_left.to_numpy() & reaches[node]
        if not np.array_equal(reaches[children[0]], their_left):
            children.reverse()
        if not np.array_equal(reaches[children[0]], their_left):
            assert twin["runner_up"]["tied"]
            continue
        compared += 1
        pending += zip(children, (theirs[twin["left"]], theirs[twin["right"]]), strict=True)
    assert compared >= 4


def test_cross_validated_pruning_table(shared):
    reference, X, y, limits = load(shared, "california_cptable")
    folds = PredefinedSplit(np.arange(len(X)) % 10)
    results = (
        oxcart.DecisionTreeRegressorCV(cv=folds, split_penalty=0, **limits).fit(X, y).cv_results_
    )
    row_of = {leaves - 1: row for row, leaves in enumerate(results["n_leaves"])}
    root_loss = reference["root_risk"] / len(X)

    # rpart's last row is where it stopped growing, not a pruning point.
    common = [line for line in reference["cptable"][:-1] if line["nsplit"] in row_of]
    assert len(common) > 0.8 * len(reference["cptable"])
    for line in common:
        row = row_of[line["nsplit"]]
        if line["nsplit"] == 53:
            # rpart's tree of this size is not the best one, which is ours and scikit-learn's, and
            # lives at other alphas. Its score at our alphas is in another line.
            assert results["train_loss"][row] / root_loss < line["rel_error"] - 1e-4
            cp = np.sqrt(results["ccp_alpha"][row : row + 2].prod()) / root_loss
            line = next(other for other in reference["cptable"] if other["CP"] < cp)
        else:
            assert_allclose(results["train_loss"][row] / root_loss, line["rel_error"], rtol=1e-9)
        assert_allclose(results["cv_loss"][row] / root_loss, line["xerror"], rtol=0.005)
        assert_allclose(results["cv_loss_se"][row] / root_loss, line["xstd"], rtol=0.005)
