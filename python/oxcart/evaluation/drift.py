"""How new rows differ from the training rows, which needs none of their outcomes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oxcart.data.tables.encoding import Unseen, column_of, shape_of
from oxcart.data.tables.weights import sample_weights
from oxcart.evaluation.intervals import share_interval
from oxcart.evaluation.output import Output
from oxcart.evaluation.sums import Floats, Keys
from oxcart.predictor import Predictor, TreePredictor
from oxcart.schema.types import Scalar

_MOST_EXAMPLES = 3
_CELLS_DRAWN = 200_000
# A share has grown if it is clearly higher, and has doubled or has risen by this much.
_NOTABLE_RISE = 0.01


class Shares(NamedTuple):
    """Each leaf's share of the training rows and of the new ones, and its part of the index."""

    leaves: Keys
    then: Floats
    now: Floats
    terms: Floats
    n_rows: float
    """How many rows of equal weight would tell as much as the new ones."""
    training_rows: int

    @property
    def psi(self) -> float:
        """The population stability index."""
        return float(self.terms.sum())

    def by_chance(self) -> float:
        """The index that chance alone exceeds in one batch of twenty, found by drawing batches.

        The usual chi-square is far too high where leaves get few rows.
        """
        rng, n_rows = np.random.default_rng(0), max(round(self.n_rows), 1)
        batches = min(max(_CELLS_DRAWN // len(self.then), 20), 1_000)
        # The training rows are a sample too, so each batch has its own true shares.
        true = rng.dirichlet(self.then * self.training_rows, batches)
        drawn = rng.multinomial(n_rows, true) / n_rows
        return float(np.quantile(_terms(self.then, drawn, n_rows).sum(axis=1), 0.95))


def _terms(then: Floats, now: Floats, n_rows: float) -> Floats:
    # An empty leaf would make the index infinite, so it counts as having half a row.
    counted = np.where(now > 0, now, np.minimum(then, 0.5 / n_rows))
    return np.asarray((counted - then) * np.log(counted / then))


class Change(NamedTuple):
    """A column whose "missing" values or "unseen" levels have grown, as shares of the rows."""

    column: str
    kind: str
    then: float
    now: float
    rows: int
    levels: list[Scalar]
    """The commonest of the unseen levels."""


class Drift:
    """Counts the new rows of each leaf, and the gaps and unseen levels of each tested column."""

    def __init__(self, model: Predictor[Any]) -> None:
        self.model, self.rows = model, 0
        self._slots = np.flatnonzero(model._is_used).tolist()
        self._unknown = np.zeros(len(self._slots), np.int64)
        self._unseen: Unseen = {}
        self._amounts = np.zeros(model.tree.node_count if isinstance(model, TreePredictor) else 0)
        self._squared_weight, self._weighted = 0.0, False

    def add(self, X: Any, sample_weight: Any = None, n_jobs: int | None = None) -> NDArray[Any]:
        """Add rows, and return their leaves if the model is one tree."""
        model, unseen = self.model, self._unseen
        table = model.encoder.encode(X, n_jobs=n_jobs, reads="used", unseen=unseen)
        self.rows += (n_rows := shape_of(table)[0])
        if isinstance(table, list | np.ndarray) or np.isnan(table.data).any():
            for at, slot in enumerate(self._slots):
                self._unknown[at] += np.count_nonzero(np.isnan(column_of(table, slot)))
        if not isinstance(model, TreePredictor):
            return np.empty(0, np.int64)
        leaves = model.tree.apply(table, n_jobs)
        # An exposure need not be known yet, so the rows of a rate are counted plainly.
        is_rate = model.schema.targets[0].exposure is not None
        weights = None if is_rate else sample_weights(sample_weight, n_rows, may_all_be_zero=True)
        self._amounts += np.bincount(leaves, weights, len(self._amounts))
        self._squared_weight += n_rows if weights is None else float(weights @ weights)
        self._weighted |= weights is not None
        return leaves

    def shares(self) -> Shares | None:
        """The leaves' shares. A forest has none, and nor have rows without any weight."""
        model, total = self.model, self._amounts.sum()
        if not (isinstance(model, TreePredictor) and total > 0):
            return None
        leaves, output = model.nodes.leaves, Output(model, 0)
        then = output.weights(leaves) if self._weighted else model.nodes.n_node_samples[leaves]
        then, now = then / then.sum(), self._amounts[leaves] / total
        n_rows = total**2 / self._squared_weight
        trained = int(model.nodes.n_node_samples[0])
        return Shares(leaves, then, now, _terms(then, now, n_rows), n_rows, trained)

    def changes(self) -> list[Change]:
        """The missing values and unseen levels that have clearly grown, from the largest rise."""
        found, trained = [], self.model._fitted.training_rows
        for slot, unknown in zip(self._slots, self._unknown.tolist(), strict=True):
            column, unseen = self.model.schema.columns[slot], self._unseen.get(slot)
            n_unseen = unseen.total() if unseen else 0
            # An older model knows only whether any value was missing.
            then = column.missing_share or (0.0 if column.has_missing is False else None)
            if then is not None and self._has_grown(then, rows := unknown - n_unseen, trained):
                found.append(Change(column.name, "missing", then, rows / self.rows, rows, []))
            # As in the encoder's warning, the levels bound the share of new ones to expect.
            if unseen and self._has_grown(min(len(column.levels) / trained, 1), n_unseen, trained):
                levels = sorted(unseen, key=lambda it: (-unseen[it], str(it)))[:_MOST_EXAMPLES]
                found.append(
                    Change(column.name, "unseen", 0, n_unseen / self.rows, n_unseen, levels)
                )
        return sorted(found, key=lambda change: change.then - change.now)

    def _has_grown(self, then: float, rows: int, trained: int) -> bool:
        shares, sizes = np.array([then, rows / max(self.rows, 1)]), np.array([trained, self.rows])
        low, high = share_interval(shares, sizes)
        return bool(low[1] > high[0] and shares[1] >= min(2 * then, then + _NOTABLE_RISE))
