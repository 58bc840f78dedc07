"""``oxcart.dask.fit``."""

from __future__ import annotations

from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from dask.base import is_dask_collection
from distributed import Client, get_client

from oxcart.dask.driver import ClusterFit
from oxcart.dask.learning import fit_model, fit_pruned, unsupported
from oxcart.dask.partitions import Partitioned
from oxcart.fitting.settings import Settings
from oxcart.progress import progress_bar

if TYPE_CHECKING:
    from oxcart.estimators.cross_validated import CrossValidated
    from oxcart.estimators.tree_base import TreeEstimator

Estimator = TypeVar("Estimator", bound="TreeEstimator")


def fit(
    estimator: Estimator, X: Any, y: Any, sample_weight: Any = None, client: Client | None = None
) -> Estimator:
    """Fit ``estimator`` on a cluster, to the tree that its own ``fit`` would grow, and return it.

    If this fails or is interrupted, the estimator stays as it was and the workers are freed.

    Parameters
    ----------
    estimator
        A `DecisionTreeClassifier` or `DecisionTreeRegressor`, or either's CV form, which chooses
        its size on held-out rows. Its ``n_jobs`` counts each worker's threads, and ``verbose``
        shows progress.
    X
        A Dask data frame or array.
    y, sample_weight
        A value for each row of ``X``, in its order, in Dask or in memory.
    client
        The ``distributed.Client`` of the cluster. By default it is the current one.
    """
    settings, validation = _checked_parameters(estimator)
    _check_per_row(y, sample_weight)
    table = Partitioned(X, y, sample_weight, settings)
    if names := unsupported(settings, table.n_columns):
        given = ", ".join(f"{name}={getattr(settings, name)!r}" for name in names)
        raise ValueError(f"Not supported on a cluster: {given}.")
    with ClusterFit(_checked_client(client), table) as cluster:
        with progress_bar("Gathering the columns", bool(estimator.verbose)) as progress:
            loaded = cluster.load(progress)
        with progress_bar("Growing the tree", bool(estimator.verbose)) as progress:
            if validation is None:
                model, weight_kind = fit_model(cluster, loaded, settings, table.named, progress)
                return estimator._adopt(model, weight_kind_=weight_kind)
            pruned = fit_pruned(cluster, loaded, settings, table.named, progress, **validation)
    cast("CrossValidated", estimator)._adopt_pruned(pruned)
    return estimator


def _checked_parameters(estimator: object) -> tuple[Settings, dict[str, Any] | None]:
    """The settings and, of a CV estimator, the arguments of `fit_pruned`."""
    # Imported here, since workers import this package too and need no scikit-learn.
    from oxcart.estimators.base import Estimator as AnyEstimator
    from oxcart.estimators.cross_validated import CrossValidated
    from oxcart.estimators.parameters import checked_settings
    from oxcart.estimators.tree_base import TreeEstimator

    kind = type(estimator)
    if not isinstance(estimator, TreeEstimator):
        if isinstance(estimator, AnyEstimator):
            raise ValueError(f"Not supported on a cluster: {kind.__name__}, which is a forest.")
        raise TypeError(
            "estimator must be oxcart's DecisionTreeClassifier or DecisionTreeRegressor, "
            f"but is a {kind.__module__}.{kind.__name__}."
        )
    settings = checked_settings(estimator)
    if not isinstance(estimator, CrossValidated):
        return settings, None
    validation = estimator._validation(settings)
    if not isinstance(estimator.cv, str | Integral):
        raise ValueError(
            "Not supported on a cluster: a cv that is not 'auto' or a number of folds."
        )
    return settings, validation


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
