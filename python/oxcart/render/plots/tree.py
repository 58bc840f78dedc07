"""A tree as boxes and arrows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from oxcart.docstrings import described, docstring_parts
from oxcart.render.checks import check_counts, require_matplotlib
from oxcart.render.colours import ink_on
from oxcart.render.diagram.placement import BOX_PADDING, BoxLayout
from oxcart.render.plots.axes import LITERAL, MUTED
from oxcart.render.sklearn.boxes import Boxes, Limits, node_colours, with_brackets
from oxcart.render.sklearn.graphviz import export_graphviz
from oxcart.render.sklearn.view import view_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.text import Annotation

_LIMITS = Limits(width=36, levels=6, classes=12)
_STUB = "\n  (...)  \n"
_STUB_COLOUR = "#e8e8e8"
_LARGEST_NEW_FIGURE = (48, 24)

# The boxes take the same options as in DOT.
documented = partial(described, shared=docstring_parts(export_graphviz)[1])


@documented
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
    ax
        The axes to clear and draw on: by default the current ones, or if no figure is open, those
        of a new figure that fits the tree.
    fontsize
        By default, the largest at which no boxes overlap, also after the figure is resized.
    """
    require_matplotlib("plot_tree")
    from matplotlib import rcParams

    from oxcart.render.plots.canvas import size_annotations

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
    texts = {
        node: _STUB if depth == stub_depth else with_brackets("\n".join(boxes.lines(node)))
        for node, _, depth, _ in visits
    }
    layout = BoxLayout(view.children(stub_depth), texts)

    ax = _current_axes(layout) if ax is None else ax
    ax.clear()
    ax.set_axis_off()
    ink = rcParams["text.color"]
    shared = {"xycoords": "axes fraction", "va": "center", **LITERAL}
    frame = {
        "boxstyle": f"{'round' if rounded else 'square'},pad={BOX_PADDING}",
        "edgecolor": MUTED,
    }
    arrow = {"arrowstyle": "<|-", "color": MUTED, "relpos": (0.5, 1)}

    annotations = []
    for node, parent, depth, is_left in visits:
        is_stub = depth == stub_depth
        face = _STUB_COLOUR if is_stub else colour(node) if colour else None
        place = layout.centres[node]
        origin = layout.centres.get(parent, place)
        # An arrow starts behind its parent, so it stays joined when the figure is resized.
        box = ax.annotate(
            texts[node],
            origin,
            place,
            ha="center",
            color=ink_on(face) if face else ink,
            bbox={**frame, "facecolor": face or ax.get_facecolor()},
            arrowprops=arrow if parent >= 0 else None,
            zorder=4 + 1 / (1 + depth),
            **shared,
        )
        box.set_in_layout(False)
        annotations.append(box)
        if parent == 0 and not is_stub:
            text, side = ("True  ", "right") if is_left else ("  False", "left")
            beside_arrow = (0.1 * origin[0] + 0.9 * place[0], layout.below_root)
            annotations.append(ax.annotate(text, beside_arrow, ha=side, zorder=6, **shared))
    size_annotations(ax, annotations, layout, fontsize)
    return annotations


def _current_axes(layout: BoxLayout) -> Axes:
    import matplotlib.pyplot as plt

    if plt.get_fignums():
        return plt.gca()
    size = np.clip(layout.inches, plt.rcParams["figure.figsize"], _LARGEST_NEW_FIGURE)
    return plt.figure(figsize=tuple(size)).add_axes((0.01, 0.01, 0.98, 0.98))
