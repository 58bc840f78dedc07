"""Which subtree to keep, given the held-out loss of each."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# A row for each subtree of one tree, from the largest.
Results = dict[str, NDArray[Any]]

# Equal losses may differ in their last digits, being sums in different orders.
_ROUNDING = 1e-12
# On pure noise, the best subtree beats the root by one standard error 20% of the time.
_CLEAR_ERRORS = 2
# Weak splits, which could each be chance, may still lower the loss together. A reader cannot trust
# any one of them, so a tree that has only such splits is priced as if it were 32 times as large.
_DOUBLINGS_IF_ALL_WEAK = 5
# A tree ends in weak splits only if they take this share off the loss.
_NEEDED_SHARE = 0.25


def best_candidate(tables: Sequence[Results], rule: str | None) -> int:
    """Which of several trees has the best subtree. With no rule, the unpruned trees compete."""
    price = _price_of_doubling(tables) if rule == "1se" else 0.0
    rows = [slice(_first_allowed(it) if rule == "1se" else 0, None if rule else 1) for it in tables]
    costs = np.array(
        [_costs(table, price)[own].min() for table, own in zip(tables, rows, strict=True)]
    )
    return _last_within(costs, costs.min())


def choose_subtree(results: Results, rule: str | None, root_is_significant: bool) -> int:
    """The row of the subtree to keep.

    No rule takes the whole tree, and "min" takes the smallest with the least loss. "1se" takes the
    smallest within one paired standard error of that, or a still smaller one where more leaves do
    not pay their price. That is the root unless the best subtree clearly beats it, or the root's
    split `is_significant`.
    """
    if rule is None:
        return 0
    loss, errors = results["cv_loss"], np.nan_to_num(results["cv_excess_se"])
    if rule == "min":
        return _last_within(loss, loss.min())
    if not root_is_significant and loss[-1] <= loss.min() + _CLEAR_ERRORS * errors[-1]:
        return len(loss) - 1
    first = _first_allowed(results)
    costs = _costs(results, _price_of_doubling([results]))
    within_error = _last_within(loss, loss.min() + errors)
    return max(within_error, first + _last_within(costs[first:], costs[first:].min()))


def is_significant(chi_square: float, n_columns: int) -> bool:
    """Whether chance would give no column so good a split, in about 19 tables of 20.

    The folds of a small table have little power, and this is a second line of evidence. It is
    Bonferroni's bound, in which a column's many cuts count as ten separate tests.
    """
    return chi_square > 2 * math.log(10 * n_columns / 0.05)


def _price_of_doubling(tables: Sequence[Results]) -> float:
    """The drop in loss that makes a tree worth twice as many leaves.

    On a large table, hundreds of leaves can each bring a gain that is real but too small to matter.
    The price is 1% of the root's loss. It is at most 5% of the least loss, so a table
    without noise gets every leaf that it needs. It is at most an eighth of what the best tree gains
    on the root, so a weak signal is not priced out.
    """
    least, root = min(float(table["cv_loss"].min()) for table in tables), tables[0]["cv_loss"][-1]
    return float(min(root / 100, least / 20, (root - least) / 8))


def _first_allowed(results: Results) -> int:
    """The row of the largest subtree that does not end in weak splits, unless those are needed.

    Pruning takes such splits first. They are needed where they clearly take off much of the loss,
    as in a small table with little noise, in which no split has enough rows to be strong.
    """
    takes_strong = np.diff(results["n_leaves"]) < np.diff(results["n_weak_splits"])
    first, loss = int(np.append(takes_strong, True).argmax()), results["cv_loss"]
    best = first + loss[first:].argmin()
    margin = max(_NEEDED_SHARE * loss[best], _CLEAR_ERRORS * results["cv_excess_se"][best])
    is_needed = first == len(loss) - 1 or loss[best] - loss.min() > margin
    return 0 if is_needed else first


def _costs(results: Results, price: float) -> NDArray[np.float64]:
    leaves = results["n_leaves"]
    weak_share = results["n_weak_splits"] / np.maximum(leaves - 1, 1)
    return np.asarray(
        results["cv_loss"] + price * (np.log2(leaves) + _DOUBLINGS_IF_ALL_WEAK * weak_share)
    )


def _last_within(loss: NDArray[np.float64], limit: Any) -> int:
    return int(np.flatnonzero(loss <= limit * (1 + _ROUNDING))[-1])
