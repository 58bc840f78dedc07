"""A tree as boxes and arrows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from oxcart.describe.arguments import check_counts
from oxcart.describe.boxes import Boxes, Limits, with_brackets
from oxcart.describe.colours import node_colours
from oxcart.describe.view import Visit, view_of
from oxcart.plots import require_matplotlib
from oxcart.plots.axes import LITERAL
from oxcart.plots.layout import centres

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.text import Annotation

_LIMITS = Limits(width=32, levels=6, classes=12)
_STUB = "\n  (...)  \n"
_POINTS_PER_INCH = 72

# Lengths in points, at the font size that the layout is made for.
FONT_SIZE = 10
_SIDE_GAP = 18
_LEVEL_GAP = 34

_LARGEST_FONT_SIZE = 20
_LARGEST_NEW_FIGURE = (24, 16)


class Sketch:
    """Where a tree's boxes stand, as fractions of a picture of ``size`` inches."""

    def __init__(self, visits: Sequence[Visit], texts: Sequence[str]) -> None:
        extents = np.array([_extent(text) for text in texts])
        widths = extents[:, 0] + _SIDE_GAP
        depths = np.array([visit.depth for visit in visits])
        heights = np.zeros(depths.max() + 1)
        np.maximum.at(heights, depths, extents[:, 1] + _LEVEL_GAP)
        x = np.array(centres(visits, widths.tolist()))
        y = (heights.cumsum() - heights / 2)[depths]
        width, height = (x + widths / 2).max(), heights.sum()
        self.size = np.array([width, height]) / _POINTS_PER_INCH
        self.places = {
            visit.node: (across / width, 1 - down / height)
            for visit, across, down in zip(visits, x, y, strict=True)
        }
        self.below_root = 1 - heights[0] / height


def _extent(text: str) -> tuple[float, float]:
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    font, lines = FontProperties(size=FONT_SIZE), text.split("\n")
    width = max(text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines)
    # Hinting widens small text.
    return 1.05 * width, 1.2 * FONT_SIZE * len(lines)


def plot_tree(
    decision_tree: object,
    *,
    max_depth: int | None = None,
    feature_names: Iterable[object] | None = None,
    class_names: Iterable[object] | bool | None = None,
    label: str = "all",
    filled: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = False,
    precision: int | None = None,
    ax: Axes | None = None,
    fontsize: float | None = None,
    fill_colors: Sequence[Any] | None = None,
) -> list[Annotation]:
    """Draw a tree, in the manner of `sklearn.tree.plot_tree`, and return its annotations.

    Parameters
    ----------
    decision_tree
        A `Model`, or a fitted tree from oxcart or scikit-learn.
    max_depth
        The depth of the last boxes that are filled in, the root's being 0.
    feature_names
        Names to show in place of the fitted ones.
    class_names
        Names for a line with each node's class, or True to number the classes.
    label
        Which boxes name their figures: ``"all"``, ``"root"`` or ``"none"``.
    filled
        Whether boxes are coloured by class or value, or with several outputs by purity.
    impurity, node_ids
        Whether boxes show these.
    proportion
        Whether rows and classes are shown as shares.
    rounded
        Whether boxes have round corners.
    precision
        The most decimals of any number. By default 3, and for each threshold as many more as it
        takes to sort the training rows as the model does.
    ax
        The axes to clear and draw on: by default the current ones, or if no figure is open, those
        of a new figure that fits the tree.
    fontsize
        By default, the largest at which no boxes overlap.
    fill_colors
        A matplotlib colour for each class, for ``filled``.
    """
    require_matplotlib("plot_tree")
    from matplotlib import rcParams

    check_counts(0, max_depth=max_depth)
    view = view_of(decision_tree)
    boxes = Boxes(
        view,
        _LIMITS,
        feature_names=feature_names,
        class_names=class_names,
        label=label,
        impurity=impurity,
        node_ids=node_ids,
        proportion=proportion,
        precision=precision,
    )
    colour = node_colours(view, fill_colors) if filled else None
    stub_depth = None if max_depth is None else max_depth + 1
    visits = list(view.walk(stub_depth))
    texts = [
        _STUB if depth == stub_depth else with_brackets("\n".join(boxes.lines(node)))
        for node, _, depth, _ in visits
    ]
    sketch = Sketch(visits, texts)

    ax = _current_axes(sketch) if ax is None else ax
    ax.clear()
    ax.set_axis_off()
    if fontsize is None:
        room = np.array(ax.get_window_extent().size) / ax.figure.dpi
        fontsize = np.clip(FONT_SIZE * (room / sketch.size).min(), 1, _LARGEST_FONT_SIZE)
    ink = rcParams["text.color"]
    shared = {"xycoords": "axes fraction", "fontsize": fontsize, "va": "center", **LITERAL}
    frame = {"boxstyle": "round" if rounded else "square", "linewidth": min(fontsize / 10, 1)}
    arrow = {"arrowstyle": "<-", "color": ink, "relpos": (0.5, 1), "linewidth": frame["linewidth"]}

    annotations = []
    for (node, parent, depth, is_left), text in zip(visits, texts, strict=True):
        is_stub = depth == stub_depth
        face = "lightgrey" if is_stub else colour(node) if colour else ax.get_facecolor()
        place = sketch.places[node]
        origin = sketch.places.get(parent, place)
        # An arrow starts behind its parent, so it stays joined when the figure is resized.
        box = ax.annotate(
            text,
            origin,
            place,
            ha="center",
            color="black" if is_stub or colour else ink,
            bbox={**frame, "facecolor": face, "edgecolor": ink},
            arrowprops=arrow if parent >= 0 else None,
            zorder=4 + 1 / (1 + depth),
            **shared,
        )
        box.set_in_layout(False)
        annotations.append(box)
        if parent == 0 and not is_stub:
            text, side = ("True  ", "right") if is_left else ("  False", "left")
            beside_arrow = (0.1 * origin[0] + 0.9 * place[0], sketch.below_root)
            annotations.append(ax.annotate(text, beside_arrow, ha=side, zorder=6, **shared))
    return annotations


def _current_axes(sketch: Sketch) -> Axes:
    import matplotlib.pyplot as plt

    if plt.get_fignums():
        return plt.gca()
    size = np.clip(sketch.size, plt.rcParams["figure.figsize"], _LARGEST_NEW_FIGURE)
    return plt.figure(figsize=tuple(size)).add_axes((0.01, 0.01, 0.98, 0.98))
