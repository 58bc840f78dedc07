"""Which subtree to keep, given the held-out loss of each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# A row for each subtree of one tree, from the largest.
Results = dict[str, NDArray[Any]]

# Equal losses may differ in their last digits, being sums in different orders.
_ROUNDING = 1e-12


def choose_table(tables: Sequence[Results], rule: str | None) -> int:
    """Which of several trees has the best subtree, or without a rule is the best whole."""
    price = _price_of_doubling(tables) if rule == "1se" else 0.0
    costs = np.array([_costs(table, price)[: None if rule else 1].min() for table in tables])
    return _last_within(costs, costs.min())


def choose_subtree(results: Results, rule: str | None) -> int:
    """The row of the subtree to keep.

    "min" takes the smallest with the least loss. "1se" takes the smallest within one paired
    standard error of that, or a still smaller one where more leaves do not pay their price.
    No rule takes the whole tree.
    """
    if rule is None:
        return 0
    loss = results["cv_loss"]
    if rule == "min":
        return _last_within(loss, loss.min())
    costs = _costs(results, _price_of_doubling([results]))
    within_error = _last_within(loss, loss.min() + np.nan_to_num(results["cv_excess_se"]))
    return max(within_error, _last_within(costs, costs.min()))


def _price_of_doubling(tables: Sequence[Results]) -> float:
    """The drop in loss that makes a tree worth twice as many leaves.

    On a large table, hundreds of leaves can each bring a gain that is real but too small to matter.
    The price is 1% of the least loss, so a table without noise gets every leaf that it needs. It is
    at most 10% of what the best tree gains on the root, so a weak signal is not priced out.
    """
    least = min(float(table["cv_loss"].min()) for table in tables)
    return min(0.01 * least, 0.1 * (float(tables[0]["cv_loss"][-1]) - least))


def _costs(results: Results, price: float) -> NDArray[np.float64]:
    return np.asarray(results["cv_loss"] + price * np.log2(results["n_leaves"]))


def _last_within(loss: NDArray[np.float64], limit: Any) -> int:
    return int(np.flatnonzero(loss <= limit * (1 + _ROUNDING))[-1])
