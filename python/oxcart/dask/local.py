"""A cluster on this machine alone."""

import logging
from typing import Any

from distributed import LocalCluster

_LOOPBACK = "127.0.0.1"


def loopback_cluster(**options: Any) -> LocalCluster:
    """A quiet `LocalCluster` of processes, without a dashboard, that no other machine can reach."""
    return LocalCluster(
        host=_LOOPBACK,
        dashboard_address=None,
        # The scheduler serves its health checks even so, by default on a well-known port.
        scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0"},
        silence_logs=logging.CRITICAL,
        **options,
    )
