"""The loss of each subtree on the pruning path."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from oxcart.render.describe.view import model_of
from oxcart.render.plots.axes import ACCENT, MAIN, MUTED, axes_or_new, check_drawable, lighten

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_pruning(estimator: Any, *, ax: Axes | None = None) -> Axes:
    """Draw training and cross-validated loss against the number of leaves.

    ``estimator`` is a fitted `DecisionTreeClassifierCV` or `DecisionTreeRegressorCV`. The dashed
    line is one standard error above the least loss, and the ring marks the tree that was kept.
    """
    model = model_of(estimator)
    if not hasattr(estimator, "cv_results_"):
        raise TypeError(
            "plot_pruning needs a DecisionTreeClassifierCV or DecisionTreeRegressorCV, "
            f"not a {type(estimator).__name__}"
        )
    leaves, train, loss, error = (
        np.asarray(estimator.cv_results_[key])
        for key in ("n_leaves", "train_loss", "cv_loss", "cv_loss_se")
    )
    check_drawable([train, loss, error], "The losses")
    best, kept = np.lexsort((leaves, loss))[0], np.abs(leaves - model.n_leaves).argmin()

    ax = axes_or_new(ax, "plot_pruning")
    marker = "." if len(leaves) <= 60 else None
    ax.fill_between(leaves, loss - error, loss + error, color=MAIN, alpha=0.18, linewidth=0)
    ax.plot(leaves, loss, color=MAIN, marker=marker, label="cross-validated, ± 1 SE")
    ax.plot(leaves, train, color=MUTED, marker=marker, label="training")
    ax.axhline(loss[best] + error[best], color=ACCENT, linestyle="--", label="least loss + 1 SE")
    ring: dict[str, Any] = {"markersize": 11, "fillstyle": "none", "markeredgewidth": 2}
    size = f"{leaves[kept]:,} {'leaf' if leaves[kept] == 1 else 'leaves'}"
    ax.plot(leaves[kept], loss[kept], "o", color=ACCENT, label=f"kept: {size}", **ring)
    if leaves.max() > 20:
        ax.set_xscale("log")
        ax.locator_params("x", subs=(1, 2, 5) if leaves.max() < 1_000 else (1,))
        ax.tick_params("x", which="minor", labelbottom=False)
        ax.xaxis.set_major_formatter("{x:,.0f}")
    else:
        ax.locator_params("x", integer=True)
    measure = model.criterion.replace("_", " ") + " loss" * (model.criterion == "poisson")
    regression = model.schema.targets[0].classes is None
    ax.set(xlabel="leaves", ylabel=measure if regression else "misclassification rate")
    ax.set_ylim(bottom=0)
    lighten(ax, "y")
    ax.legend(loc="best", fontsize="small")
    return ax
