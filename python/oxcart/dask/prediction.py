"""A model's predictions, partition by partition. Nothing runs until the result is computed."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from dask.delayed import delayed
from numpy.typing import NDArray

from oxcart.dask.partitions import in_whole_rows, is_frame
from oxcart.predictor import Predictor

if TYPE_CHECKING:
    from oxcart.estimators.base import Estimator

_Method = Callable[[Predictor[Any], Any, int], NDArray[Any]]


def predict(model: Predictor[Any] | Estimator[Any], X: Any) -> Any:
    """Each row's class or value: a Dask array for an array, and a series for a data frame.

    With several outputs, each gets a column.

    Parameters
    ----------
    model
        A tree, a forest or a fitted estimator.
    X
        A Dask data frame or array.
    """
    model = _model_of(model)
    return _map(Predictor.predict, model, X, [target.name for target in model.schema.targets])


def predict_proba(model: Predictor[Any] | Estimator[Any], X: Any) -> Any:
    """Each row's probabilities, with a column for each class: a Dask array or data frame.

    Parameters
    ----------
    model, X
        As in `oxcart.dask.predict`. The model must be a classifier with one output.
    """
    model = _model_of(model)
    first, *others = model.schema.targets
    if others:
        raise ValueError("predict_proba on a cluster does not support multi-output models.")
    return _map(Predictor.predict_proba, model, X, list(first.classes or ()))


def _model_of(model: Predictor[Any] | Estimator[Any]) -> Predictor[Any]:
    if isinstance(model, Predictor):
        return model
    from oxcart.estimators.base import Estimator

    if not isinstance(model, Estimator):
        kind = type(model)
        raise TypeError(f"Expected an oxcart model, but got a {kind.__module__}.{kind.__name__}.")
    fitted: Predictor[Any] = model._model
    return fitted


def _map(method: _Method, model: Predictor[Any], X: Any, names: list[Any]) -> Any:
    X = in_whole_rows(X)
    # As a task of its own, the model goes to each worker once.
    shared = delayed(model, traverse=False)
    # Predicting no rows gives the result's type, and refuses the wrong columns at once.
    if is_frame(X):
        on_frame = partial(_on_frame, method, names)
        return X.map_partitions(on_frame, shared, meta=on_frame(X._meta, model))
    empty = _on_array(method, X._meta.reshape(0, X.shape[1]), model)
    return X.map_blocks(
        partial(_on_array, method),
        shared,
        chunks=(X.chunks[0], *empty.shape[1:]),
        drop_axis=[1] if empty.ndim == 1 else [],
        meta=empty,
    )


def _on_array(method: _Method, partition: Any, model: Predictor[Any]) -> NDArray[Any]:
    # Dask runs a partition on each of a worker's threads.
    return method(model, partition, 1)


def _on_frame(method: _Method, names: list[Any], partition: Any, model: Predictor[Any]) -> Any:
    import pandas as pd

    values = _on_array(method, partition, model)
    # Inferred, the type of text would depend on whether the partition is empty.
    dtype = "str" if values.dtype.kind in "OU" and values.ndim == 1 else None
    if values.ndim == 1:
        return pd.Series(values, partition.index, dtype, names[0])
    labels = [position if name is None else name for position, name in enumerate(names)]
    return pd.DataFrame(values, partition.index, labels)
