"""What every plot does with its axes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from oxcart.render.checks import require_matplotlib
from oxcart.render.plots.ticks import time_ticks
from oxcart.render.wording.text import printable, shortened
from oxcart.render.wording.values import full_name
from oxcart.schema.conditions import TIME_KINDS, levels_of
from oxcart.schema.types import Column

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.legend import Legend

# Stops matplotlib from reading dollar signs and backslashes in names as mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
MAIN, ACCENT, MUTED = "#2f7fc1", "#d9662b", "#7a7a7a"

_MOST_LEVEL_TICKS = 30
# Past this, matplotlib's own arithmetic on an axis overflows.
_LARGEST = 1e300


def axes_or_new(ax: Axes | None, caller: str, size: tuple[float, float] | None = None) -> Axes:
    """The given axes, or the current figure's if it is still empty, or a new figure's."""
    if ax is not None:
        return ax
    require_matplotlib(caller)
    import matplotlib.pyplot as plt

    if plt.get_fignums() and not plt.gca().has_data() and not plt.gca().texts:
        return plt.gca()
    return plt.figure(figsize=size, layout="constrained").add_subplot()


def check_drawable(values: ArrayLike, what: str, source: str = "the target") -> None:
    """Refuse numbers that no axis can hold. ``source`` is what they grow with."""
    if not (np.abs(values) < _LARGEST).all():
        raise ValueError(f"{what} are too large to draw. Scale {source} down.")


def lighten(ax: Axes, grid: Literal["x", "y"]) -> None:
    """Leave out the top and right of the frame, and put a faint grid behind the data."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis=grid, color=MUTED, alpha=0.2)
    ax.set_axisbelow(True)


def draw_bars(
    ax: Axes, bars: Sequence[tuple[str, float, str]], write: Callable[[float], str]
) -> None:
    """Bars from the top down, each given as its name, length and colour."""
    names, lengths, colours = zip(*bars, strict=True)
    drawn = ax.barh(range(len(bars)), lengths, height=0.7, color=colours)
    ax.bar_label(drawn, [write(length) for length in lengths], padding=3, **LITERAL)
    ax.set_yticks(range(len(bars)), names, **LITERAL)
    ax.tick_params(axis="y", length=0)
    ax.set(xlim=(0, 1.2 * max(lengths) or 1), ylim=(len(bars) - 0.4, -0.6))
    lighten(ax, "x")


def bars_size(count: int) -> tuple[float, float]:
    """The inches of a figure for so many bars."""
    return 6.4, min(1.2 + 0.28 * count, 100)


def caption(name: object, width: int = 40) -> str:
    """A name at a length that a picture has room for."""
    return shortened(printable(name), width)


def add_legend(ax: Axes, handles: Sequence[Any], labels: Sequence[str], **options: Any) -> Legend:
    """A legend whose labels are shown as they are."""
    legend = ax.legend(handles, ["-"] * len(labels), **options)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **LITERAL)
    legend.get_title().set(**LITERAL)
    return legend


def label_axis(axis: Axis, column: Column) -> None:
    """Name an axis of encoded values, and mark it in the column's own terms."""
    zone = (
        f" ({caption(column.time_zone, 30) if column.part else 'UTC'})" if column.time_zone else ""
    )
    axis.set_label_text(full_name(column, caption(column.name, 60)) + zone, **LITERAL)
    if levels := levels_of(column):
        codes = range(0, len(levels), math.ceil(len(levels) / _MOST_LEVEL_TICKS))
        ticks = {code: caption(levels[code], 20) for code in codes}
    elif column.kind in TIME_KINDS:
        ticks = time_ticks(column, *axis.get_view_interval())
    else:
        return
    axis.set_ticks(list(ticks), list(ticks.values()), **LITERAL)
    if axis is axis.axes.xaxis and sum(map(len, ticks.values())) > 50:
        for label in axis.get_ticklabels():
            label.set(rotation=35, horizontalalignment="right", rotation_mode="anchor")
