"""``oxcart.dask.fit``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from dask.base import is_dask_collection
from distributed import Client, get_client

from oxcart.dask.driver import ClusterFit
from oxcart.dask.partitions import Partitioned
from oxcart.dask.support import unsupported
from oxcart.fitting.settings import Settings
from oxcart.progress import progress_bar

if TYPE_CHECKING:
    from oxcart.estimators.base import TreeEstimator

Estimator = TypeVar("Estimator", bound="TreeEstimator")


def fit(
    estimator: Estimator, X: Any, y: Any, sample_weight: Any = None, client: Client | None = None
) -> Estimator:
    """Fit ``estimator`` on a cluster, to the tree that its own ``fit`` would grow, and return it.

    If this fails or is interrupted, the estimator stays as it was and the workers are freed.

    Parameters
    ----------
    estimator : a `DecisionTreeClassifier` or `DecisionTreeRegressor`. Its ``n_jobs`` counts each
        worker's threads, and ``verbose`` shows progress.
    X : a Dask data frame or array.
    y, sample_weight : a value for each row of ``X``, in its order, in Dask or in memory.
    client : the current ``distributed.Client`` by default.
    """
    settings = _checked_settings(estimator)
    _check_per_row(y, sample_weight)
    table = Partitioned(X, y, sample_weight, settings)
    if names := unsupported(settings, table.n_columns):
        given = ", ".join(f"{name}={getattr(settings, name)!r}" for name in names)
        raise ValueError(f"Not supported on a cluster: {given}.")
    with ClusterFit(_checked_client(client), table) as cluster_fit:
        with progress_bar("Gathering the columns", bool(estimator.verbose)) as progress:
            loaded = cluster_fit.load(progress)
        with progress_bar("Growing the tree", bool(estimator.verbose)) as progress:
            model = cluster_fit.grow(loaded, settings, table.named, progress)
    return estimator._adopt(model)


def _checked_settings(estimator: object) -> Settings:
    # Imported here, since workers import this package too and need no scikit-learn.
    from oxcart.estimators.base import TreeEstimator
    from oxcart.estimators.cross_validated import CrossValidated
    from oxcart.estimators.parameters import checked_settings

    kind = type(estimator)
    if not isinstance(estimator, TreeEstimator):
        raise TypeError(
            "estimator must be oxcart's DecisionTreeClassifier or DecisionTreeRegressor, "
            f"but is a {kind.__module__}.{kind.__name__}."
        )
    if isinstance(estimator, CrossValidated):
        raise ValueError(
            f"{kind.__name__} is not supported on a cluster, which does not cross-validate (cv). "
            "Give a plain tree ccp_alpha or max_leaf_nodes."
        )
    return checked_settings(estimator)


def _check_per_row(y: Any, sample_weight: Any) -> None:
    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    shape = _shape("y", y)
    if len(shape) == 2 and shape[1] > 1:
        raise ValueError(f"y has {shape[1]} columns, but a cluster does not support multi-output.")
    if not shape or shape[1:] not in ((), (1,)):
        raise ValueError(f"y must be one column of targets, but has {len(shape)} dimensions.")
    if len(_shape("sample_weight", sample_weight)) > 1:
        raise ValueError("sample_weight must have one dimension.")


def _shape(name: str, values: Any) -> tuple[Any, ...]:
    """The shape, whose rows may be unknown, without computing anything."""
    if not is_dask_collection(values):
        return tuple(np.shape(values))
    if not (hasattr(values, "to_delayed") and hasattr(values, "ndim")):
        raise TypeError(f"{name} must be a series or an array, but is a {type(values).__name__}.")
    return tuple(values.shape)


def _checked_client(client: Client | None) -> Client:
    try:
        client = client or get_client()
    except ValueError:
        raise ValueError(
            "There is no Dask client. Start one, as with distributed.Client(), or pass client."
        ) from None
    if client.asynchronous:
        raise ValueError("An asynchronous client is not supported.")
    return client
