"""Dask's data frames and arrays, from partitions of rows to whole columns.

A column's owner joins its pieces as ``X.compute()`` would, and then encodes it as a local fit
does. It sees every row, so no other worker has a say in the column's kind or levels.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
from dask.base import is_dask_collection
from dask.delayed import Delayed, delayed

from oxcart.dask.graph import join_anywhere, join_on
from oxcart.dask.loads import Columns, Labels, with_calendars
from oxcart.data.tables.arrays import array_column, check_layout
from oxcart.data.tables.columns import learn_column
from oxcart.data.tables.frames import column_names, series_source
from oxcart.data.tables.selection import categorical_positions
from oxcart.fitting.settings import Settings


class Partitioned:
    """A `SpreadTable` of Dask collections. ``y`` and ``sample_weight`` may be in memory."""

    def __init__(self, X: Any, y: Any, sample_weight: Any, settings: Settings) -> None:
        X = in_whole_rows(X)
        self.n_columns: int = X.shape[1]
        if not self.n_columns:
            raise ValueError("X has 0 feature(s) while a minimum of 1 is required.")
        names = column_names(nw.from_native(X._meta)) if is_frame(X) else None
        self.named = names is not None
        self._names = names or [f"x{position}" for position in range(self.n_columns)]
        self._chosen = categorical_positions(settings.categorical_features, self._names, self.named)
        self._partitions = _partitions(X)
        self._per_row = y, sample_weight
        self._settings = settings

    def labels(self) -> Delayed:
        y, weights = (
            [delayed(_copy)(partition) for partition in _partitions(values)]
            if is_dask_collection(values)
            else [delayed(values, traverse=False)]
            for values in self._per_row
        )
        return join_anywhere(partial(_join_labels, self._settings), y, weights)

    def columns(self, positions: Sequence[int], worker: str) -> Delayed:
        cut = delayed(partial(_cut, list(positions)))
        names = {position: self._names[position] for position in positions}
        join = partial(_join_columns, names, self._chosen, self._settings.calendar)
        return join_on(worker, join, [cut(partition) for partition in self._partitions])


def is_frame(collection: Any) -> bool:
    return nw.dependencies.is_dask_dataframe(collection)


def in_whole_rows(X: Any) -> Any:
    """``X``, checked, with every column in each partition."""
    if is_frame(X):
        return X
    if not (is_dask_collection(X) and hasattr(X, "chunks")):
        raise TypeError(
            f"X must be a Dask data frame or array, but is a {type(X).__name__}. "
            "For a table in memory, call the estimator's own method."
        )
    check_layout(X.shape, X.dtype, "Dask array")
    if not isinstance(X._meta, np.ndarray):
        raise TypeError(
            f"X has chunks of type {type(X._meta).__name__}. Sparse and GPU arrays are not "
            "supported on a cluster."
        )
    if np.isnan(X.shape[1]):
        raise ValueError("X has an unknown number of columns. Call X.compute_chunk_sizes().")
    return X.rechunk({1: -1})


def _partitions(collection: Any) -> list[Delayed]:
    # Optimised apart, X and y would each run its own shuffle, and their rows might not match.
    partitions = collection.to_delayed(optimize_graph=False)
    return list(partitions.flat if isinstance(partitions, np.ndarray) else partitions)


def _cut(positions: list[int], partition: Any) -> Any:
    """A copy of some columns: a view would keep the whole partition alive."""
    if isinstance(partition, np.ndarray):
        return np.require(partition.T[positions], requirements="C").T
    return _copy(partition.iloc[:, positions])


def _copy(piece: Any) -> Any:
    return piece.copy() if isinstance(piece, np.ndarray) else piece.reset_index(drop=True).copy()


def _join(pieces: list[Any]) -> Any:
    if len(pieces) == 1:
        return pieces[0]
    # An empty partition's types are a guess.
    pieces = [piece for piece in pieces if len(piece)] or pieces[:1]
    if isinstance(pieces[0], np.ndarray):
        is_masked = any(map(np.ma.is_masked, pieces))
        return np.ma.concatenate(pieces) if is_masked else np.asarray(np.concatenate(pieces))
    from dask.dataframe.dispatch import concat

    return concat(pieces, uniform=True, ignore_index=True)


def _join_labels(settings: Settings, y: list[Any], weights: list[Any]) -> Labels:
    return Labels.of(_join(y), _join(weights), settings)


def _join_columns(
    names: dict[int, str], chosen: set[int] | None, calendar: bool, pieces: list[Any]
) -> Columns:
    learnt = {}
    for slot, (position, name) in enumerate(names.items()):
        categorical = None if chosen is None else position in chosen
        if isinstance(pieces[0], np.ndarray):
            values = _join([piece[:, slot] for piece in pieces])
            source = array_column(name, values, keep_text=bool(categorical))
        else:
            series = _join([piece.iloc[:, slot] for piece in pieces])
            source = series_source(name, nw.from_native(series, series_only=True))
        learnt[position] = learn_column(name, source, categorical)
    return Columns.of(with_calendars(learnt) if calendar else learnt)
