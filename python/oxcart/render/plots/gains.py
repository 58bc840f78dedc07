"""The gain of every candidate cut in one column."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from oxcart.docstrings import described
from oxcart.render.plots.axes import (
    ACCENT,
    LITERAL,
    MAIN,
    MUTED,
    add_legend,
    axes_or_new,
    bars_size,
    caption,
    check_drawable,
    draw_bars,
    label_axis,
    lighten,
)
from oxcart.render.wording.conditions import sklearn_branch
from oxcart.render.wording.numbers import trimmed
from oxcart.render.wording.text import some_of, wrapped
from oxcart.render.wording.values import level_text, to_decimals
from oxcart.schema.conditions import Cut, Split

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 12
_MOST_TITLE_LEVELS = 12
_MOST_BAR_LEVELS = 2
_OTHER_SIDE = "#b0b0b0"
_GAIN = "drop in impurity"


@described
def plot_split_gains(gains: Mapping[str, Any], *, ax: Axes | None = None) -> Axes:
    """Draw what `split_gains` returns, and mark the best cut.

    Thresholds make a curve for each side that missing values may take. For a category column, the
    best divisions of its levels make bars, each named by its smaller side or by the levels that it
    moves across the best division.

    Parameters
    ----------
    gains
        The result of `split_gains`.
    """
    if not isinstance(gains, Mapping) or "gain" not in gains:
        raise TypeError(f"expected the result of split_gains, not {type(gains).__name__}")
    check_drawable(gains["gain"], "The gains")
    thresholds, name = gains["threshold"], f"column {gains['column'].name!r}"
    check_drawable(thresholds[np.isfinite(thresholds)], f"The values of {name}", "it")
    by_levels = gains["column"].kind == "category"
    size = bars_size(min(len(gains["gain"]), _MOST_BARS) + 2) if by_levels else None
    ax = axes_or_new(ax, "plot_split_gains", size)
    if not len(gains["gain"]):
        message = f"{caption(gains['column'].name)} has no cut to try"
        ax.text(0.5, 0.5, message, ha="center", transform=ax.transAxes, **LITERAL)
    elif by_levels:
        _draw_partitions(gains, ax)
    else:
        _draw_curves(gains, ax)
    return ax


def _gain_text(gain: float) -> str:
    return f"{gain:,.0f}" if 1e3 <= gain < 1e9 else f"{gain:.4g}"


def _draw_partitions(gains: Mapping[str, Any], ax: Axes) -> None:
    column = gains["column"]
    # None stands for the missing values.
    levels = [*column.levels, *[None] * gains["saw_missing"]]

    def smaller(side: set[Any]) -> set[Any]:
        return min(side, set(levels) - side, key=len)

    def listed(side: set[Any], most: int) -> str:
        words = [
            "(missing)" if level is None else caption(level_text(level), 20)
            for level in levels
            if level in side
        ]
        return some_of(words[:most], len(words))

    order = np.argsort(-gains["gain"], kind="stable")[:_MOST_BARS]
    missing_left = gains["missing_go_to_left"] & gains["saw_missing"]
    sides = [
        smaller({*gains["left_levels"][cut], *[None] * int(missing_left[cut])}) for cut in order
    ]
    bars = []
    for cut, side in zip(order, sides, strict=True):
        moved = smaller(side ^ sides[0])
        if len(side) <= _MOST_BAR_LEVELS:
            name = "{" + listed(side, _MOST_BAR_LEVELS) + "}"
        else:
            name = f"move {listed(moved, _MOST_BAR_LEVELS)}" if moved else "best"
        bars.append((name, gains["gain"][cut], MAIN if moved else ACCENT))
    draw_bars(ax, bars, _gain_text)
    ax.set_xlabel(_GAIN)
    title = f"best: {caption(column.name)} in {{{listed(sides[0], _MOST_TITLE_LEVELS)}}}"
    ax.set_title("\n".join(wrapped(title, 48)), fontsize="small", **LITERAL)


def _draw_curves(gains: Mapping[str, Any], ax: Axes) -> None:
    column, threshold, gain = gains["column"], gains["threshold"], gains["gain"]
    saw_missing = gains["saw_missing"]
    missing_left = np.asarray(gains["missing_go_to_left"], bool) & saw_missing
    finite = np.isfinite(threshold)
    best = gain.argmax()
    handles, labels = [], []
    for left, colour in ((not missing_left[best], _OTHER_SIDE), (missing_left[best], MAIN)):
        cuts = np.flatnonzero((missing_left == left) & finite)
        side = "left" if left else "right"
        cuts = cuts[threshold[cuts].argsort()]
        if len(cuts):
            marker = "." if len(cuts) <= 100 else None
            handles += ax.plot(threshold[cuts], gain[cuts], color=colour, marker=marker)
            labels.append(f"missing values go {side}" if saw_missing else "each cut")
    for cut in np.flatnonzero(threshold == np.inf):
        handles.append(ax.axhline(gain[cut], color=MUTED, linestyle=":"))
        labels.append("present against missing")

    where = Cut(*(float(gains[key][best]) for key in ("threshold", "below", "above")))
    split = Split(0, column, where, bool(missing_left[best]), saw_missing)
    test = sklearn_branch(split, True, to_decimals(None, 3, trimmed))
    handles += ax.plot(threshold[best], gain[best], "o", color=ACCENT)
    labels.append(f"best: {caption(test, 48)} ({_gain_text(gain[best])})")
    with_legend = gain[best] * (1.05 + 0.12 * len(labels))
    ax.set(ylim=(0, max(with_legend, ax.get_ylim()[1])), ylabel=_GAIN)
    label_axis(ax.xaxis, column)
    lighten(ax, "y")
    add_legend(ax, handles, labels, loc="upper right", fontsize="small")
