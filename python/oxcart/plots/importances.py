"""The columns' importances as bars."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from oxcart.describe.arguments import check_counts
from oxcart.describe.view import view_of
from oxcart.describe.wording import percent
from oxcart.plots.axes import LITERAL, MAIN, MUTED, axes_or_new, caption

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_importances(
    decision_tree: object, *, max_features: int | None = 20, ax: Axes | None = None
) -> Axes:
    """Draw each column's share of the impurity that the tree removes, largest first.

    ``decision_tree`` is a `Model`, or a fitted tree from oxcart or scikit-learn. The columns past
    ``max_features`` share one bar.
    """
    check_counts(1, max_features=max_features)
    view = view_of(decision_tree)
    importances = view.importances()
    order = np.argsort(-importances, kind="stable")
    shown = order[:max_features]
    names = [caption(view.feature_names[i]) if view.feature_names else f"x{i}" for i in shown]
    shares, colours = importances[shown].tolist(), [MAIN] * len(shown)
    if len(rest := order[len(shown) :]):
        names.append(f"({len(rest):,} more)")
        shares.append(importances[rest].sum())
        colours.append(MUTED)

    ax = axes_or_new(ax, "plot_importances", (6.4, min(1.2 + 0.28 * len(names), 100)))
    bars = ax.barh(range(len(names)), shares, color=colours)
    ax.bar_label(bars, [percent(share) for share in shares], padding=3, **LITERAL)
    ax.set_yticks(range(len(names)), names, **LITERAL)
    ax.set(xlim=(0, 1.15 * max(shares) or 1), ylim=(len(names) - 0.4, -0.6))
    ax.set_xlabel("share of the impurity removed")
    return ax
