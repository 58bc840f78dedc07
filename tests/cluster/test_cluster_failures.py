"""Workers that die, fits that fail or are cancelled, and what each leaves behind."""

import _thread
import os
import signal

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import oxcart
from oxcart import DecisionTreeClassifier, DecisionTreeRegressor
from oxcart.dask import driver, hub, watch
from oxcart.dask.local import loopback_cluster

from .clusters import features, holds_nothing, mixed_table, public_table, uneven, wait_until

TABLE = mixed_table()


@pytest.fixture
def in_round(monkeypatch):
    """Arranges for an action when the first shard reaches a round. The scheduler runs here."""
    actions, gather = {}, hub.Exchange.gather

    def watched(exchange, shard, number, *message):
        if action := actions.pop(number, None):
            action(shard)
        return gather(exchange, shard, number, *message)

    monkeypatch.setattr(hub.Exchange, "gather", watched)
    yield actions.__setitem__
    assert not actions


@pytest.fixture
def kill(client):
    """Kills the worker of a shard. Its nanny starts another."""
    scheduler, killed = client.cluster.scheduler, []

    def kill(shard):
        worker = scheduler.tasks[shard].processing_on
        killed.append(worker.address)
        os.kill(worker.pid, signal.SIGKILL)

    yield kill
    wait_until(lambda: len(client.nthreads().keys() - killed) == 3)


@pytest.fixture
def lose(client):
    """Tells the fit that a shard's worker is gone, without the cost of starting another."""
    scheduler = client.cluster.scheduler

    def lose(shard):
        plugin = scheduler.plugins[hub.Hub.name]
        (state,) = plugin.fits.values()
        # The others must wait for it, or they could finish the tree before the client has heard.
        state.exchange.seat(state.exchange.shards - {shard} | {"silent"})
        plugin.remove_worker(scheduler, scheduler.tasks[shard].processing_on.address)

    return lose


@pytest.fixture
def ctrl_c():
    """Presses Ctrl-C, which a process that a shell started in the background would ignore."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda _: _thread.interrupt_main()
    signal.signal(signal.SIGINT, before)


def fit(client, estimator, frame=TABLE):
    table = uneven(frame)
    return oxcart.dask.fit(estimator, features(table), table.label, table.weight, client)


def test_the_users_tasks_may_run_anywhere(client, in_round):
    tasks, pinned = client.cluster.scheduler.tasks.values(), set()
    in_round(0, lambda _: pinned.update(t.prefix.name for t in tasks if t.worker_restrictions))
    fit(client, DecisionTreeClassifier(max_depth=1))
    assert pinned == {"receive", "join_columns", "announce", "oxcart-shard"}


def test_a_worker_dies_on_a_public_table(shared, client, in_round, kill):
    X, y, local = public_table(shared, "adult")
    in_round(20, kill)
    assert oxcart.dask.fit(clone(local), X, y, client=client).model_ == local.model_


def test_workers_die_in_either_half_of_a_level(client, in_round, kill):
    in_round(4, kill)
    in_round(11, kill)
    local = DecisionTreeClassifier().fit(features(TABLE), TABLE.label, TABLE.weight)
    assert fit(client, DecisionTreeClassifier()).model_ == local.model_


def test_a_worker_dies_while_the_columns_are_gathered(client, kill, tmp_path):
    def die_once(block):
        if block.size and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    X, y = TABLE[["double", "single"]].to_numpy(), TABLE.amount.to_numpy()
    fatal = da.from_array(X, -1).map_blocks(die_once, meta=X[:0]).rechunk(200)
    fitted = oxcart.dask.fit(DecisionTreeRegressor(), fatal, y, client=client)
    assert (tmp_path / "died").exists()
    assert fitted.model_ == DecisionTreeRegressor().fit(X, y).model_


def test_rows_that_come_back_in_another_order_are_refused(client, in_round, lose):
    table = uneven(TABLE).map_partitions(lambda part: part.sample(frac=1), meta=TABLE[:0])
    in_round(3, lose)
    with pytest.raises(ValueError, match="came out differently"):
        oxcart.dask.fit(DecisionTreeClassifier(), features(table), table.label, client=client)


def test_the_fit_gives_up_after_too_many_deaths(client, in_round, lose):
    in_round(3, lose)
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        pytest.raises(MemoryError, match="Workers died"),
    ):
        fit(client, DecisionTreeClassifier())


def test_ctrl_c_frees_the_workers_and_keeps_the_estimator(client, in_round, ctrl_c):
    estimator = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    before = estimator.model_
    in_round(5, ctrl_c)
    with pytest.raises(KeyboardInterrupt) as kept_traceback:
        fit(client, estimator)
    wait_until(lambda: holds_nothing(client))
    assert kept_traceback.tb
    assert estimator.model_ is before


def test_a_client_that_goes_away_frees_the_workers(client, in_round, monkeypatch):
    scheduler = client.cluster.scheduler
    with Client(client.cluster, set_as_default=False) as other:
        monkeypatch.setattr(watch.Watch, "end", lambda _: None)
        in_round(5, lambda _: scheduler.remove_client(other.id))
        with pytest.raises(ConnectionError, match="dropped this fit"):
            fit(other, DecisionTreeClassifier())
        wait_until(lambda: holds_nothing(client))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": TABLE.label.where(TABLE.index != 400)}, "NaN or None, first in row 400"),
        ({"weight": -TABLE.weight}, "Negative values in sample_weight"),
        ({"count": 2**53 + TABLE.index}, "Column 'count' holds"),
    ],
)
def test_bad_data_gives_the_local_error(client, change, message):
    estimator = DecisionTreeClassifier()
    with pytest.raises(ValueError, match=message):
        fit(client, estimator, TABLE.assign(**change))
    with pytest.raises(NotFittedError):
        estimator.get_depth()


def test_labels_of_another_length_and_tables_without_rows(client):
    with pytest.raises(ValueError, match="labels=5 does not match number of samples=600"):
        oxcart.dask.fit(DecisionTreeRegressor(), uneven(features(TABLE)), np.ones(5), None, client)
    with pytest.raises(ValueError, match="0 sample"):
        fit(client, DecisionTreeClassifier(), TABLE[:0])


def test_an_error_in_the_users_graph_comes_through(client):
    X = da.ones((9, 2), chunks=3).map_blocks(lambda _: 1 / 0, meta=np.ones((0, 0)))
    with pytest.raises(ZeroDivisionError):
        oxcart.dask.fit(DecisionTreeRegressor(), X, np.arange(9), client=client)


def test_columns_that_cannot_fit_a_worker_are_refused(client, monkeypatch):
    for worker in client.cluster.scheduler.workers.values():
        monkeypatch.setattr(worker, "memory_limit", 10_000)
    X = da.ones((600, 6), chunks=100, dtype=np.float32)
    with pytest.raises(MemoryError, match=r"needs at least .* its memory limit is 9\.77 kiB"):
        oxcart.dask.fit(DecisionTreeRegressor(), X, np.arange(600), client=client)


def test_a_worker_that_stays_paused_ends_the_fit(client, monkeypatch):
    def pause_above(share, dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = share

    monkeypatch.setattr(watch, "PATIENCE_SECONDS", 0)
    client.run(pause_above, 1e-9)
    try:
        wait_until(lambda: not client.cluster.scheduler.running)
        with pytest.raises(MemoryError, match="has been paused"):
            fit(client, DecisionTreeClassifier())
    finally:
        client.run(pause_above, 0.8)


def test_a_cluster_without_workers(monkeypatch):
    monkeypatch.setattr(driver, "PATIENCE_SECONDS", 0)
    with (
        loopback_cluster(n_workers=0) as cluster,
        Client(cluster, set_as_default=False) as empty,
        pytest.raises(TimeoutError, match="no workers"),
    ):
        fit(empty, DecisionTreeClassifier())


def test_an_adaptive_cluster_starts_a_worker_and_keeps_it(monkeypatch, in_round):
    monkeypatch.setattr(driver, "PATIENCE_SECONDS", 60)
    with (
        loopback_cluster(n_workers=0, threads_per_worker=1) as cluster,
        Client(cluster, set_as_default=False) as adaptive,
    ):
        scheduler, offered = cluster.scheduler, []

        def offer_to_retire(_):
            plugin = scheduler.plugins[hub.Hub.name]
            offered.append(plugin.valid_workers_downscaling(scheduler, [*scheduler.workers]))

        cluster.adapt(minimum=0, maximum=1, interval="50ms")
        in_round(1, offer_to_retire)
        assert fit(adaptive, DecisionTreeClassifier(max_depth=2)).get_n_leaves() == 4
        assert offered == [[]]
