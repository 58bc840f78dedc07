"""A tree as an image file."""

from __future__ import annotations

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from oxcart.evaluation.tally import Tally
from oxcart.files import replacing
from oxcart.predictor import TreePredictor
from oxcart.render.checks import check_counts, require_matplotlib
from oxcart.render.diagram.nodes import DrawnTree
from oxcart.render.diagram.placement import BoxLayout
from oxcart.render.diagram.scene import FONT_SIZE
from oxcart.render.diagram.tree import SLIDE, tree_scene
from oxcart.render.plots.tree import plot_tree
from oxcart.render.sklearn.view import view_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUFFIXES = (".png", ".svg", ".pdf")
_MOST_BOXES = 400
_DEEPEST = 30
_MOST_PIXELS = 50_000_000
_DPI = 150


def save_drawing(
    model: TreePredictor,
    path: str | os.PathLike[str],
    tally: Tally | None = None,
    label: Any = None,
    max_depth: int | None = None,
) -> int:
    """Write `draw_tree`'s picture to a .png, .svg or .pdf file.

    Returns how many leaves are not drawn, for want of room or because of ``max_depth``.
    """
    figure = _new_figure(path, max_depth)
    from oxcart.render.plots.canvas import fitted_axes, paint

    drawn = DrawnTree(model, tally=tally, label=label, max_depth=max_depth)
    scene = tree_scene(drawn, SLIDE)
    paint(fitted_axes(figure, scene), scene)
    _save(figure, path)
    return drawn.n_hidden_leaves


def save_tree(
    decision_tree: object, path: str | os.PathLike[str], max_depth: int | None = None
) -> int:
    """Write `plot_tree`'s picture to a .png, .svg or .pdf file as large as the tree needs.

    Returns the depth that was drawn. That is less than the tree's, or than ``max_depth``, where
    the picture would pass 400 boxes or depth 30.
    """
    figure = _new_figure(path, max_depth)
    view = view_of(decision_tree)
    boxes_by_depth = np.bincount([visit.depth for visit in view.walk(_DEEPEST + 1)]).cumsum()
    # A cut tree has a level of stubs below its last boxes.
    fitting = int((np.append(boxes_by_depth[1:], boxes_by_depth[-1]) <= _MOST_BOXES).sum()) - 1
    depth = min(fitting, _DEEPEST, _DEEPEST if max_depth is None else max_depth)

    annotations = plot_tree(
        decision_tree,
        max_depth=depth,
        class_names=view.classes and view.classes[0],
        filled=True,
        rounded=True,
        ax=figure.add_axes((0, 0, 1, 1)),
        fontsize=FONT_SIZE,
    )
    boxes = (box for box in annotations if box.get_bbox_patch())
    texts = {at.node: box.get_text() for at, box in zip(view.walk(depth + 1), boxes, strict=True)}
    figure.set_size_inches(*BoxLayout(view.children(depth + 1), texts).inches)
    _save(figure, path)
    return depth


def _new_figure(path: str | os.PathLike[str], max_depth: int | None) -> Figure:
    if Path(path).suffix.lower() not in _SUFFIXES:
        raise ValueError(f"{os.fspath(path)!r} must end in one of {', '.join(_SUFFIXES)}")
    check_counts(0, max_depth=max_depth)
    require_matplotlib("a picture of a tree")
    from matplotlib.figure import Figure

    return Figure()


def _save(figure: Figure, path: str | os.PathLike[str]) -> None:
    from matplotlib import rc_context

    width, height = figure.get_size_inches()
    # Keep an SVG's text as text, so that it can be searched and can use the viewer's fonts.
    with replacing(path) as draft, rc_context({"svg.fonttype": "none"}):
        figure.savefig(draft, dpi=min(_DPI, math.sqrt(_MOST_PIXELS / (width * height))))
