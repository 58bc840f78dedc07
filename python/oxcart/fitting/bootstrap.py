"""The rows that each tree of a forest drew. They are drawn again when asked for, not stored."""

import warnings
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from oxcart import _core
from oxcart.data.tables.encoding import callers_level
from oxcart.fitting.settings import draw_seed
from oxcart.fitting.weights import Weights

_MOST_DRAWS = 2**31 - 1


class Samples(NamedTuple):
    """What repeats the draws of a fit on ``n_rows`` rows.

    ``order`` and ``weights`` are those of `_core.Urn`. Each tree has an entry in ``random_states``,
    and one in ``draws``, which is 0 if it took every row once.
    """

    n_rows: int
    order: NDArray[np.uint32] | None
    weights: Weights | None
    random_states: NDArray[np.int64]
    draws: NDArray[np.int64]

    def counts(self) -> Iterator[NDArray[np.uint32]]:
        """For each tree, how often it drew each row."""
        urn = None if self.order is None else _core.Urn(self.order, self.n_rows, self.weights)
        for seed, draws in zip(core_seeds(self.random_states), self.draws.tolist(), strict=True):
            yield urn.counts(draws, seed) if urn and draws else np.ones(self.n_rows, np.uint32)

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


def core_seeds(random_states: NDArray[np.int64]) -> Sequence[int]:
    """The seed that a single tree would take from each of these values of ``random_state``."""
    # Seeding one generator again is many times quicker than making a new one.
    generator, seeds = np.random.RandomState(0), []
    for state in random_states.tolist():
        generator.seed(state)
        seeds.append(draw_seed(generator))
    return seeds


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
