"""Sums by integer key, gathered a batch at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.int64]
Floats = NDArray[np.float64]


def sums_by_key(keys: Keys, columns: Sequence[NDArray[Any] | None]) -> tuple[Keys, Floats]:
    """The distinct keys, rising, and each column's sum for each. A column of None counts rows.

    Keys are not negative.
    """
    if len(keys) and keys.max() <= 4 * len(keys):
        counts = np.bincount(keys)
        distinct = np.flatnonzero(counts)
        sums = [(counts if c is None else np.bincount(keys, c))[distinct] for c in columns]
    else:
        distinct, places = np.unique(keys, return_inverse=True)
        sums = [np.bincount(places, column) for column in columns]
    return distinct, np.array(sums, np.float64)


class KeyedSums:
    """A running `sums_by_key`, whose memory grows with the distinct keys and not with the rows."""

    def __init__(self, n_columns: int) -> None:
        self._parts = [(np.empty(0, np.int64), np.empty((n_columns, 0)))]
        self._n_waiting = 0

    def __len__(self) -> int:
        """The number of distinct keys when the parts were last joined."""
        return len(self._parts[0][0])

    def add(self, keys: Keys, columns: Sequence[NDArray[Any] | None] | Floats) -> None:
        self._parts.append(sums_by_key(keys, list(columns)))
        self._n_waiting += len(self._parts[-1][0])
        # Joining only when the size may have doubled keeps many small batches cheap.
        if self._n_waiting > len(self):
            self.totals()

    def totals(self) -> tuple[Keys, Floats]:
        """The distinct keys, rising, and a row of sums for each column."""
        if len(self._parts) > 1:
            keys, sums = zip(*self._parts, strict=True)
            self._parts = [sums_by_key(np.concatenate(keys), list(np.hstack(sums)))]
            self._n_waiting = 0
        return self._parts[0]
