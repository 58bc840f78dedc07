"""The loss of each subtree on the pruning path."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from oxcart.docstrings import described
from oxcart.render.plots.axes import ACCENT, MAIN, MUTED, axes_or_new, check_drawable, lighten
from oxcart.render.sklearn.view import model_of
from oxcart.text import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@described
def plot_pruning(estimator: Any, *, ax: Axes | None = None) -> Axes:
    """Draw training and cross-validated loss against the number of leaves.

    The band rises from the least loss by the standard error of each subtree's difference from the
    best, so a subtree inside it is not clearly worse. The ring marks the tree that was kept.

    Parameters
    ----------
    estimator
        A fitted `DecisionTreeClassifierCV` or `DecisionTreeRegressorCV`.
    """
    model = model_of(estimator)
    if not hasattr(estimator, "cv_results_"):
        raise TypeError(
            "plot_pruning needs a DecisionTreeClassifierCV or DecisionTreeRegressorCV, "
            f"not a {type(estimator).__name__}"
        )
    results = estimator.cv_results_
    leaves, train, loss = (
        np.asarray(results[key]) for key in ("n_leaves", "train_loss", "cv_loss")
    )
    # An estimator that version 0.1 pickled has only each loss's own error, and no `scoring_`.
    error = np.asarray(results.get("cv_excess_se", results["cv_loss_se"]))
    # A fit on a cluster does not measure the training loss.
    check_drawable([np.where(np.isnan(train), 0, train), loss, error], "The losses")
    least, kept = loss.min(), np.abs(leaves - model.n_leaves).argmin()

    ax = axes_or_new(ax, "plot_pruning")
    marker = "." if len(leaves) <= 60 else None
    ax.plot(leaves, loss, color=MAIN, marker=marker, label="cross-validated")
    if not np.isnan(train).all():
        ax.plot(leaves, train, color=MUTED, marker=marker, label="training")
    band: dict[str, Any] = {"color": MAIN, "alpha": 0.18, "linewidth": 0}
    ax.fill_between(leaves, least, least + error, label="within 1 SE of the best", **band)
    ring: dict[str, Any] = {"markersize": 11, "fillstyle": "none", "markeredgewidth": 2}
    size = counted(leaves[kept], "leaf")
    ax.plot(leaves[kept], loss[kept], "o", color=ACCENT, label=f"kept: {size}", **ring)
    if leaves.max() > 20:
        ax.set_xscale("log")
        ax.locator_params("x", subs=(1, 2, 5) if leaves.max() < 1_000 else (1,))
        ax.tick_params("x", which="minor", labelbottom=False)
        ax.xaxis.set_major_formatter("{x:,.0f}")
    else:
        ax.locator_params("x", integer=True)
    usual = "accuracy" if model.classes is not None else model.criterion
    ax.set(xlabel="leaves", ylabel=_loss_name(getattr(estimator, "scoring_", usual)))
    lighten(ax, "y")
    ax.legend(loc="best", fontsize="small")
    return ax


def _loss_name(scoring: str) -> str:
    names = {"accuracy": "misclassification rate", "neg_brier_score": "Brier score"}
    return names.get(scoring, scoring.removeprefix("neg_").replace("_", " "))
