import os
from unittest import mock

import dask
import pytest
from distributed import Client
from distributed.utils import get_mp_context

from oxcart.dask.local import loopback_cluster

from .clusters import PATIENCE_SECONDS, holds_nothing, wait_until

CONFIG = {
    "distributed.worker.multiprocessing-method": "forkserver",
    # A busy machine may be slow to answer, or to replace a worker.
    "distributed.comm.timeouts.connect": f"{PATIENCE_SECONDS}s",
    "distributed.comm.timeouts.tcp": f"{PATIENCE_SECONDS}s",
    "distributed.deploy.lost-worker-timeout": f"{PATIENCE_SECONDS}s",
    # Dask's own watch on its processes costs as much as these small fits.
    "distributed.worker.profile.enabled": False,
    "distributed.worker.memory.monitor-interval": "1s",
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "1h",
    "distributed.admin.large-graph-warning-threshold": "1GB",
}


@pytest.fixture(scope="package", autouse=True)
def _configured():
    """Workers are forked from one process that has done their imports, which take seconds."""
    # Starting a worker sets OMP_NUM_THREADS=1 in this process, where later tests would find it.
    with dask.config.set(CONFIG), mock.patch.dict(os.environ):
        get_mp_context().set_forkserver_preload(["dask.array", "dask.dataframe", "oxcart.dask"])
        yield


@pytest.fixture(scope="package")
def _client():
    with (
        loopback_cluster(n_workers=0, threads_per_worker=1, memory_limit="2GiB") as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def workers(_client):
    """Gives the shared cluster's client, with so many workers. The test must leave them empty."""
    scheduler = _client.cluster.scheduler

    def scaled(count):
        _client.cluster.scale(count)
        wait_until(lambda: len(scheduler.workers) == len(scheduler.running) == count)
        return _client

    yield scaled
    wait_until(lambda: holds_nothing(_client))


@pytest.fixture
def client(workers):
    return workers(3)
