"""``oxcart fit --scheduler``."""

# First, for its message where Dask is not installed.
import oxcart.dask  # noqa: F401
from oxcart.cli.cluster.command import fit_on_cluster

__all__ = ["fit_on_cluster"]
