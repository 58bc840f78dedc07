import dask
import pytest
from distributed import Client

from oxcart.dask.local import loopback_cluster

from .clusters import holds_nothing, wait_until


@pytest.fixture(scope="package")
def _client():
    quiet = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "1s"}
    with (
        dask.config.set(quiet | {"distributed.admin.large-graph-warning-threshold": "1GB"}),
        loopback_cluster(n_workers=0, threads_per_worker=1, memory_limit="2GiB") as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def workers(_client):
    """Gives the client of a cluster with so many workers, which the test must leave empty.

    Starting a process is slow, so the tests share one cluster.
    """

    def scaled(count):
        _client.cluster.scale(count)
        wait_until(lambda: len(_client.nthreads()) == count)
        return _client

    yield scaled
    wait_until(lambda: holds_nothing(_client))


@pytest.fixture
def client(workers):
    return workers(3)
