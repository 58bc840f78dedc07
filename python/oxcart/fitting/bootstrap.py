"""The rows that each tree of a forest drew. They are drawn again when asked for, not stored."""

from __future__ import annotations

import warnings
import zlib
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from oxcart import _core
from oxcart.data.tables.encoding import callers_level, shape_of
from oxcart.data.tables.keys import Keys, Rows, are_rising, row_keys, sums_by_group
from oxcart.data.tables.weights import Weights
from oxcart.fitting.settings import draw_seed

if TYPE_CHECKING:
    from oxcart._core import _Table

_MOST_DRAWS = 2**31 - 1
# A row that is expected so often in a sample is out of bag for under one tree in twenty.
_OFTEN_DRAWN = 3
# Such rows may hold this share of the weight before out-of-bag figures mislead.
_UNSCORED_WEIGHT = 0.05


class Samples(NamedTuple):
    """What repeats the draws of a fit on ``n_rows`` rows.

    ``order``, ``weights`` and ``groups`` are those of `_core.Urn`. Each tree has an entry in
    ``random_states``, and one in ``draws``, which is 0 if it took every row once. ``reserving``
    lists the random states of the trees that first set some rows aside. ``digest`` is that of
    `digest_of`, if any rows were drawn.
    """

    n_rows: int
    order: Rows | None
    weights: Weights | None
    random_states: NDArray[np.int64]
    draws: NDArray[np.int64]
    groups: Rows | None = None
    reserving: tuple[int, ...] = ()
    digest: int | None = None

    def counts(self) -> Iterator[NDArray[np.uint32]]:
        """For each tree, how often it drew each row."""
        urn = None
        if self.order is not None:
            urn = _core.Urn(self.order, self.n_rows, self.weights, self.groups)
        reserves = np.isin(self.random_states, self.reserving).tolist()
        trees = zip(self.draws.tolist(), reserves, core_seeds(self.random_states), strict=True)
        for tree in trees:
            yield urn.counts(*tree) if urn and tree[0] else np.ones(self.n_rows, np.uint32)

    def check_out_of_bag(self, table: _Table, n_jobs: int | None) -> None:
        """Refuse if the rows that the trees left out of ``table`` would give false figures."""
        if self.order is None or shape_of(table)[0] != self.n_rows:
            return
        # The order sorts the rows of the fit by their keys, and would not sort any others.
        keys = row_keys(table, range(shape_of(table)[1]), self.weights, n_jobs)[self.order]
        if not are_rising(keys):
            raise ValueError(
                "X must hold the rows of the fit in the same order, since each tree knows its "
                "out-of-bag rows by their positions."
            )
        if not self.reserving and is_lopsided(self.weights, self.groups, int(self.draws.max())):
            raise ValueError(
                "The heaviest rows were drawn by nearly every tree, so the out-of-bag rows are no "
                "fair sample. Fit with oob_score=True, which keeps some of them out of each tree, "
                "or balance classes with class_weight='balanced_subsample'."
            )

    def in_bag(self) -> NDArray[np.uint8]:
        """Trees by rows of `counts`, capped at 255, for a `Forest`'s out-of-bag calls."""
        in_bag = np.empty((len(self.draws), self.n_rows), np.uint8)
        for bag, counts in zip(in_bag, self.counts(), strict=True):
            bag[:] = np.minimum(counts, 255)
        return in_bag

    def of_trees(self, random_states: Sequence[object]) -> Self:
        """The samples of these trees. One that is not from this fit counts as having every row."""
        known = dict(zip(self.random_states.tolist(), self.draws.tolist(), strict=True))
        states = [state if isinstance(state, Integral) else 0 for state in random_states]
        draws = [known.get(state, 0) for state in random_states]
        return self._replace(random_states=np.array(states, np.int64), draws=np.array(draws))


def digest_of(keys: Keys, y: NDArray[Any], weights: Weights | None, groups: Rows | None) -> int:
    """A hash of all that decides which rows a seed draws. The order of the rows does not."""
    rows = keys + y.astype(np.float64).view(np.uint64).sum(axis=1)
    if weights is not None:
        rows += weights.view(np.uint64)
    if groups is not None:
        rows += sums_by_group(groups, rows)[groups]
    return zlib.crc32(np.sort(rows).data)


def core_seeds(random_states: NDArray[np.int64]) -> Sequence[int]:
    """The seed that a single tree would take from each of these values of ``random_state``."""
    # Seeding one generator again is many times quicker than making a new one.
    generator, seeds = np.random.RandomState(0), []
    for state in random_states.tolist():
        generator.seed(state)
        seeds.append(draw_seed(generator))
    return seeds


def is_lopsided(weights: Weights | None, groups: Rows | None, draws: int) -> bool:
    """Whether much of the weight is in rows so heavy that they are hardly ever out of bag."""
    if weights is None:
        return False
    shares = weights / weights.max()
    shares /= np.sort(shares).sum()
    chances = shares
    if groups is not None:
        # A group is drawn by the mean weight of its rows.
        chances = (np.bincount(groups, shares) / np.bincount(groups, shares > 0).clip(1))[groups]
    is_heavy = (chances * draws > _OFTEN_DRAWN) & (chances > shares[shares > 0].min())
    return bool(shares[is_heavy].sum() > _UNSCORED_WEIGHT)


def count_draws(max_samples: float | None, n_rows: int, weights: Weights | None) -> int:
    """How many rows a tree draws. A share is of the total weight, as if weights counted copies."""
    if max_samples is None:
        return n_rows
    # Sorted weights have the same sum however the rows are ordered.
    total = n_rows if weights is None else float(np.sort(weights).sum())
    is_share = not isinstance(max_samples, Integral)
    wanted = float(max_samples) * total if is_share else max_samples
    basis = f" of a total weight of {total:g}" if is_share else ""
    if wanted > _MOST_DRAWS:
        raise ValueError(
            f"max_samples={max_samples}{basis} is more than the {_MOST_DRAWS} rows that a tree "
            "can draw. Give a smaller number of rows."
        )
    draws = max(1, int(wanted))
    if is_share and draws < max(10, n_rows ** (1 / 3)):
        warnings.warn(
            f"max_samples={max_samples}{basis} gives a low number ({draws}) of bootstrap samples "
            "for each tree. A whole number sets the rows directly.",
            stacklevel=callers_level(),
        )
    return draws
