"""The columns' importances as bars."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from oxcart.docstrings import described
from oxcart.predictor import Predictor
from oxcart.render.checks import check_counts
from oxcart.render.plots.axes import MAIN, MUTED, axes_or_new, bars_size, caption, draw_bars
from oxcart.render.sklearn.view import view_of
from oxcart.render.wording.numbers import percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@described
def plot_importances(
    decision_tree: object, *, max_features: int | None = 20, ax: Axes | None = None
) -> Axes:
    """Draw each column's share of the impurity that the tree removes, largest first.

    Parameters
    ----------
    decision_tree
        A `Model`, a fitted tree from oxcart or scikit-learn, or an oxcart forest.
    max_features
        The most columns that get a bar of their own. The others, and those that remove nothing,
        share one. None sets no limit.
    """
    check_counts(1, max_features=max_features)
    model: Any = getattr(decision_tree, "model_", decision_tree)
    if isinstance(model, Predictor):
        importances, names = model.feature_importances, list(model.feature_names)
    else:
        view = view_of(decision_tree)
        importances = np.asarray(model.feature_importances_)
        names = view.feature_names or [f"x{index}" for index in range(view.n_features)]
    order = np.argsort(-importances, kind="stable")
    shown = order[: np.count_nonzero(importances)][:max_features]
    bars = [(caption(names[index]), importances[index], MAIN) for index in shown]
    if len(rest := importances[order[len(shown) :]]):
        bars.append((f"({len(rest):,} more)", rest.sum(), MUTED))

    ax = axes_or_new(ax, "plot_importances", bars_size(len(bars)))
    draw_bars(ax, bars, percent)
    ax.xaxis.set_major_formatter(lambda share, _: percent(share))
    ax.set_xlabel("share of the impurity removed")
    return ax
