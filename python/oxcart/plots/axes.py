"""What every plot does with its axes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from oxcart.describe.boxes import shortened
from oxcart.describe.conditions import TIME_KINDS, levels_of
from oxcart.describe.wording import DAY, printable, time_text
from oxcart.plots import require_matplotlib
from oxcart.schema import Column

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.legend import Legend

# Dollar signs and backslashes in names are not mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
MAIN, ACCENT, MUTED = "#2f7fc1", "#d9662b", "#7a7a7a"

_MOST_LEVEL_TICKS = 30


def axes_or_new(ax: Axes | None, caller: str, size: tuple[float, float] | None = None) -> Axes:
    """The given axes, or the current figure's if it is still empty, or a new figure's."""
    if ax is not None:
        return ax
    require_matplotlib(caller)
    import matplotlib.pyplot as plt

    if plt.get_fignums() and not plt.gca().has_data() and not plt.gca().texts:
        return plt.gca()
    return plt.figure(figsize=size, layout="constrained").add_subplot()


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
    axis.set_label_text(caption(column.name, 60), **LITERAL)
    low, high = axis.get_view_interval()
    ticks: Sequence[int]
    if levels := levels_of(column):
        ticks = range(0, len(levels), math.ceil(len(levels) / _MOST_LEVEL_TICKS))
        labels = [caption(levels[code], 20) for code in ticks]
    elif column.kind in TIME_KINDS:
        ticks = _time_ticks(low, high, 1 if column.kind == "date" else DAY)
        labels = [time_text(column, tick).removesuffix(" 00:00:00") for tick in ticks]
    else:
        return
    axis.set_ticks(ticks, labels, **LITERAL)
    if axis is axis.axes.xaxis and sum(map(len, labels)) > 45:
        for label in axis.get_ticklabels():
            label.set(rotation=35, horizontalalignment="right", rotation_mode="anchor")


def _time_ticks(low: float, high: float, day: int) -> range:
    """A handful of whole days, hours, minutes or smaller units."""
    wanted = (high - low) / 6
    units = (day, day // 24, day // 1_440, day // 86_400, day // 86_400_000)
    unit = next((unit for unit in units if 0 < unit <= wanted), 1)
    step = unit * max(math.ceil(wanted / unit), 1)
    return range(math.ceil(low / step) * step, math.floor(high) + 1, step)
