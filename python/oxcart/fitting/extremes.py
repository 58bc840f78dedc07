"""Targets so extreme that a few rows would decide a regression tree.

One mistyped value can hold nearly all the squared error. Splits then chase that row, and the folds
compare little else. So the tree is grown and sized on winsorized targets, in which those rows are
pulled in. Its nodes then get their true means back, so that a skewed target's predictions are not
biased. Only a row that would ruin the prediction for the rest of its leaf stays pulled in.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oxcart import _core
from oxcart.data.tables.keys import Rows, with_weight
from oxcart.data.tables.weights import Weights
from oxcart.evaluation.sums import Floats
from oxcart.fitting.settings import Settings
from oxcart.fitting.shrinkage import variances

if TYPE_CHECKING:
    from oxcart._core import _Targets


# A skewed target often has a few extreme rows. One with this share of the variation dominates.
_DOMINANT_SHARE = 0.25
# So do several that together hold this share, as a code such as 99999 does.
_NEARLY_ALL = 0.99
# In a small table, a row must lie the root of this many standard deviations out to be extreme.
_LEAST_SQUARED_DISTANCE = 12
# Such a row ruins a leaf whose mean it moves by so many of the leaf's standard deviations.
_RUINOUS_SHIFT = 0.5
# In a leaf with fewer rows than this for each extreme one, the extreme ones are what it is about.
_ROWS_FOR_EACH = 10


class Extremes(NamedTuple):
    """The extreme ``rows`` of a table, from the most extreme, and the limits that they pass.

    ``shares`` has each row's share of the squared distances from the median. ``low`` and ``high``
    have an entry for each output. ``cells``, rows by columns, is filled in by whoever holds them.
    """

    rows: Rows
    targets: Floats
    weights: Floats
    shares: Floats
    low: Floats
    high: Floats
    cells: Floats | None = None

    @property
    def used(self) -> Floats:
        """The targets that the trees are grown on."""
        return self.targets.clip(self.low, self.high)

    @property
    def dominate(self) -> NDArray[np.bool_]:
        """Whether each row holds much of the variation, alone or with the other extreme ones."""
        return np.asarray((self.shares > _DOMINANT_SHARE) | (self.shares.sum() > _NEARLY_ALL))

    @np.errstate(over="ignore")
    def stay_winsorized(self, tree: _core.Tree) -> NDArray[np.bool_]:
        """Whether each row dominates, and would leave its leaf's mean true of none of its rows."""
        assert self.cells is not None
        leaves, nodes = tree.apply(self.cells), tree.node_arrays()
        shares = self.weights / nodes["weighted_n_node_samples"][leaves]
        shifts = np.abs(self.targets - self.used).max(axis=1) * shares
        spreads = np.sqrt(variances(tree)[leaves].max(axis=1))
        is_rare = nodes["n_node_samples"][leaves] >= _ROWS_FOR_EACH * np.bincount(leaves)[leaves]
        return np.asarray(self.dominate & is_rare & (shifts > _RUINOUS_SHIFT * spreads))

    def restored(self, tree: _core.Tree, trained: NDArray[np.bool_] | None = None) -> _core.Tree:
        """The tree with the true targets of the rows that it was ``trained`` on, by default all."""
        assert self.cells is not None
        chosen = ~self.stay_winsorized(tree) & (True if trained is None else trained)
        parts = (
            part[chosen].tolist() for part in (self.cells, self.weights, self.used, self.targets)
        )
        # The sums' rounding then follows the rows' values, and not their order in the table.
        return tree.with_restored(sorted(zip(*parts, strict=True), key=_outcome))


def find_extremes(
    targets: _Targets, weights: Weights | None, settings: Settings
) -> Extremes | None:
    """None if no row is extreme, or if the settings leave the targets alone.

    Medians need no help. A monotonic constraint bounds the means, which could then not be restored.
    """
    takes_means = settings.criterion in ("squared_error", "poisson")
    if not (settings.winsorize and takes_means and settings.monotonic_cst is None):
        return None
    assert not isinstance(targets, tuple)
    rows = with_weight(np.arange(len(targets), dtype=np.uint32), weights)
    y = with_weight(targets, weights)
    if settings.criterion == "poisson" and weights is not None and (y != y.round()).any():
        # These are rates, and one event in a short exposure gives an extreme rate by right.
        return None
    low, high, shares = (np.array(each) for each in zip(*map(_limits, y.T), strict=True))
    found = np.flatnonzero(((y < low) | (y > high)).any(axis=1))
    if not len(found):
        return None
    largest = shares[:, found].max(axis=0)
    order = np.argsort(-largest, kind="stable")
    rows = rows[found[order]]
    own_weights = np.ones(len(rows)) if weights is None else weights[rows]
    return Extremes(rows, targets[rows], own_weights, largest[order], low, high)


def winsorized(targets: _Targets, extremes: Extremes | None) -> _Targets:
    """The targets, with any extreme ones pulled in."""
    if extremes is None or isinstance(targets, tuple):
        return targets
    return targets.clip(extremes.low, extremes.high)


def _limits(y: Floats) -> tuple[float, float, Floats]:
    """The least and greatest value to keep, and each row's share of the squared distances.

    A row is extreme beyond the distance at which it would hold 1 / ln(rows) of the sum of the
    squared distances, each capped there. That is the tuning-free threshold of Huber's loss (Wang,
    Zheng, Zhou and Zhou, 2021). Fewer than ln(rows) rows can pass it.
    """
    # Halves cannot overflow when they are subtracted.
    centre = float(np.median(y / 2))
    distances = np.abs(y / 2 - centre)
    unit = distances.max() or 1.0
    squares = np.square(distances / unit)
    rising = np.sort(squares)
    shares, most = (
        squares / (rising.sum() or 1.0),
        min(math.log(len(y)), len(y) / _LEAST_SQUARED_DISTANCE),
    )
    for count in range(math.ceil(most)):
        ordinary = rising[: len(y) - count]
        threshold = float(ordinary.sum()) / (most - count)
        if ordinary[-1] <= threshold:
            # If all other rows are equal, these few are all that there is to learn.
            if not (count and threshold):
                break
            kept = y[squares <= ordinary[-1]]
            # One extreme row may be a mistake, and goes back to the next one. Several are likelier
            # to be a real group, so they stay far enough out to earn a split.
            reach = math.sqrt(threshold) * unit * (count - 1) / most
            return (
                min(kept.min(), 2 * (centre - reach)),
                max(kept.max(), 2 * (centre + reach)),
                shares,
            )
    return -math.inf, math.inf, shares


def _outcome(row: Sequence[Any]) -> tuple[Any, ...]:
    return row[3], row[1]
