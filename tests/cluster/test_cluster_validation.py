"""A cluster chooses a tree's size on the rows that a local fit would hold out."""

import numpy as np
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


def test_a_worker_is_lost_while_the_folds_are_dealt(client, monkeypatch):
    scheduler, start = client.cluster.scheduler, driver.ClusterFit._start_dealing
    victims = [min(scheduler.workers)]

    def start_and_lose(*arguments):
        tasks = start(*arguments)
        if victims:
            plugin = scheduler.plugins[hub.Hub.name]
            scheduler.loop.add_callback(plugin.remove_worker, scheduler, victims.pop())
        return tasks

    monkeypatch.setattr(driver.ClusterFit, "_start_dealing", start_and_lose)
    estimator = DecisionTreeClassifierCV(cv=2, min_samples_leaf=5)
    assert fit(client, estimator, TABLE).model_ == fit_locally(estimator).model_
    assert not victims


def test_one_row_of_weight_gives_a_leaf(client):
    table = TABLE.assign(weight=np.arange(len(TABLE)) == 7)
    assert fit(client, DecisionTreeRegressorCV(), table, "amount").get_n_leaves() == 1
