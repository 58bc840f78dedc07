"""A cluster chooses a tree's size on the rows that a local fit would hold out."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import oxcart
from oxcart import DecisionTreeClassifierCV, DecisionTreeRegressorCV
from oxcart.dask import driver, hub

from .clusters import features, mixed_table, uneven

TABLE = mixed_table()


def fit(client, estimator, table, target="label"):
    spread = uneven(table)
    return oxcart.dask.fit(
        clone(estimator), features(spread), spread[target], spread.weight, client
    )


def fit_locally(estimator, target="label"):
    return clone(estimator).fit(features(TABLE), TABLE[target], TABLE.weight)


@pytest.mark.parametrize(
    ("n_workers", "estimator", "target"),
    [
        (1, DecisionTreeClassifierCV(), "label"),
        (2, DecisionTreeRegressorCV(cv=3, criterion="poisson", min_samples_leaf=0.02), "amount"),
        (3, DecisionTreeClassifierCV(cv=2, class_weight="balanced", scoring="accuracy"), "label"),
    ],
)
def test_shuffled_rows_give_the_local_estimator(workers, n_workers, estimator, target):
    local = fit_locally(estimator, target)
    found = fit(workers(n_workers), estimator, TABLE.sample(frac=1, random_state=1), target)
    assert 1 < found.get_n_leaves() < found.cv_results_["n_leaves"][0]
    assert found.model_ == local.model_
    assert found.cv_results_["cv_loss"] == pytest.approx(local.cv_results_["cv_loss"])


def test_a_large_table_sends_the_client_a_sample_that_ignores_order_and_workers(
    workers, monkeypatch
):
    monkeypatch.setattr(driver, "MOST_HELD_OUT_CELLS", 1200)
    estimator = DecisionTreeClassifierCV(cv=2, min_samples_leaf=5)
    first, second = fit(workers(2), estimator, TABLE), fit(workers(3), estimator, TABLE[::-1])
    assert first.model_ == second.model_
    assert first.cv_results_["cv_loss"] == pytest.approx(second.cv_results_["cv_loss"])
    # A third of the rows leave a larger standard error.
    whole = fit_locally(estimator)
    assert first.cv_results_["cv_loss_se"][0] > 1.3 * whole.cv_results_["cv_loss_se"][0]


def test_a_worker_is_lost_while_the_folds_are_made(client, monkeypatch):
    scheduler, start = client.cluster.scheduler, driver.ClusterFit._pass_round
    victims = [min(scheduler.workers)]

    def start_and_lose(*arguments):
        tasks = start(*arguments)
        if victims:
            plugin = scheduler.plugins[hub.Hub.name]
            scheduler.loop.add_callback(plugin.remove_worker, scheduler, victims.pop())
        return tasks

    monkeypatch.setattr(driver.ClusterFit, "_pass_round", start_and_lose)
    estimator = DecisionTreeClassifierCV(cv=2, min_samples_leaf=5)
    assert fit(client, estimator, TABLE).model_ == fit_locally(estimator).model_
    assert not victims


def test_one_row_of_weight_gives_a_leaf(client):
    table = TABLE.assign(weight=np.arange(len(TABLE)) == 7)
    assert fit(client, DecisionTreeRegressorCV(), table, "amount").get_n_leaves() == 1


def test_copies_times_and_extreme_targets_give_the_local_estimator(workers):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(0, 40, (1500, 3)), columns=["a", "b", "c"])
    X["born"] = np.datetime64("1950-01-01") + random.integers(0, 20_000, 1500)
    X["at"] = pd.date_range("2020-01-01", periods=1500, freq="h").where(X["a"] > 9)
    wander = np.convolve(random.normal(size=1511), np.ones(12), "valid")
    table = X.assign(y=wander + X["b"] / 4).iloc[np.r_[0:1500, 0:300]]
    table.iloc[700, -1] = 5000
    spread = uneven(table.sample(frac=1, random_state=0))
    estimator = DecisionTreeRegressorCV(cv=3, min_samples_leaf=5)
    with pytest.warns(UserWarning, match="y is 5000"):
        local = clone(estimator).fit(table[list(X)], table["y"])
        found = oxcart.dask.fit(estimator, spread[list(X)], spread["y"], client=workers(3))
    assert (found.n_copies_, found.time_column_, len(found.extreme_rows_)) == (300, "at", 1)
    assert (found.model_, found.get_n_leaves() > 1) == (local.model_, True)
    assert found.cv_results_["cv_excess_se"] == pytest.approx(local.cv_results_["cv_excess_se"])


@pytest.mark.parametrize(
    "estimator",
    [
        oxcart.DecisionTreeClassifier(max_depth=2),
        DecisionTreeClassifierCV(cv=2, min_samples_leaf=5, class_weight="balanced"),
    ],
)
def test_counts_give_the_local_estimator(workers, estimator):
    rows = [(f"d{k}", g, y, 9 + 40 * k * y + g) for k in range(6) for g in (0, 1) for y in (0, 1)]
    table = pd.DataFrame(rows, columns=["dept", "g", "y", "n"])
    spread, columns = uneven(table), ["dept", "g"]
    local = clone(estimator).fit(table[columns], table["y"], table["n"])
    found = oxcart.dask.fit(clone(estimator), spread[columns], spread["y"], spread["n"], workers(2))
    assert (found.weight_kind_, found.get_n_leaves() > 1) == ("counts", True)
    assert found.model_ == local.model_
