"""The gain of every candidate cut in one column."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from oxcart.describe.conditions import Cut, Split
from oxcart.describe.wording import level_set, predicate, threshold_writer, trimmed
from oxcart.plots.axes import (
    ACCENT,
    LITERAL,
    MAIN,
    MUTED,
    add_legend,
    axes_or_new,
    caption,
    label_axis,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 15
_GAIN = "drop in impurity"


def plot_split_gains(gains: Mapping[str, Any], *, ax: Axes | None = None) -> Axes:
    """Draw what `split_gains` returns, and mark the best cut.

    Thresholds make a curve for each side that missing values may take. For a category column, the
    best divisions of its levels make bars.
    """
    if not isinstance(gains, Mapping) or "gain" not in gains:
        raise TypeError(f"expected the result of split_gains, not {type(gains).__name__}")
    ax = axes_or_new(ax, "plot_split_gains")
    if not len(gains["gain"]):
        message = f"{caption(gains['column'].name)} has no cut to try"
        ax.text(0.5, 0.5, message, ha="center", transform=ax.transAxes, **LITERAL)
    elif gains["column"].kind == "category":
        _draw_bars(gains, ax)
    else:
        _draw_curves(gains, ax)
    return ax


def _draw_bars(gains: Mapping[str, Any], ax: Axes) -> None:
    order = np.argsort(-gains["gain"], kind="stable")[:_MOST_BARS]
    has_gaps = gains["saw_missing"]
    labels = []
    for cut in order:
        left = gains["column"]._replace(levels=gains["left_levels"][cut])
        gaps = " or missing" if has_gaps and gains["missing_go_to_left"][cut] else ""
        labels.append(caption(level_set(left, range(len(left.levels)), 3)) + gaps)
    places = range(len(order))
    ax.barh(places, gains["gain"][order], color=[ACCENT] + [MAIN] * (len(order) - 1))
    ax.set_yticks(places, labels, **LITERAL)
    ax.set(ylim=(len(order) - 0.4, -0.6), xlabel=_GAIN)
    ax.set_ylabel(f"{caption(gains['column'].name)}: levels on one side", **LITERAL)


def _draw_curves(gains: Mapping[str, Any], ax: Axes) -> None:
    column, threshold, gain = gains["column"], gains["threshold"], gains["gain"]
    has_gaps = gains["saw_missing"]
    missing_left = np.asarray(gains["missing_go_to_left"], bool) & has_gaps
    finite = np.isfinite(threshold)
    handles, labels = [], []
    for chosen, colour, side in ((~missing_left, MAIN, "right"), (missing_left, MUTED, "left")):
        cuts = np.flatnonzero(chosen & finite)
        cuts = cuts[threshold[cuts].argsort()]
        if len(cuts):
            marker = "." if len(cuts) <= 100 else None
            handles += ax.plot(threshold[cuts], gain[cuts], color=colour, marker=marker)
            labels.append(f"missing values go {side}" if has_gaps else "each cut")
    for cut in np.flatnonzero(threshold == np.inf):
        handles.append(ax.axhline(gain[cut], color=MUTED, linestyle=":"))
        labels.append("present against missing")

    best = gain.argmax()
    where = Cut(*(float(gains[key][best]) for key in ("threshold", "below", "above")))
    split = Split(0, column, where, bool(missing_left[best]), has_gaps)
    test = predicate(split, True, threshold_writer(None, 3, trimmed))
    handles += ax.plot(threshold[best], gain[best], "o", color=ACCENT)
    labels.append(f"best: {caption(test, 48)} ({gain[best]:.4g})")
    ax.set(ylim=(0, ax.get_ylim()[1] * (1 + 0.09 * len(labels))), ylabel=_GAIN)
    label_axis(ax.xaxis, column)
    add_legend(ax, handles, labels, loc="upper right", fontsize="small")
