"""Where a binary tree's nodes stand in a picture."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from oxcart.render.diagram.scene import text_scene

BOX_PADDING = 0.5
"""Between a box and its text, in font sizes."""
# In points.
_SIDE_GAP, _LEVEL_GAP = 20, 40


def place_nodes(
    children: Mapping[int, tuple[int, int]],
    extents: Mapping[int, tuple[float, float]],
    *,
    interlock: bool = False,
) -> tuple[dict[int, float], float]:
    """Each node's position across the direction of growth, and the breadth of the whole tree.

    ``extents`` lists the nodes, parents first, with how far each reaches before and after its
    position. A parent stands midway between its children. Every subtree gets a band of its own, so
    that the leaves can stand in one line. With ``interlock``, subtrees are only kept apart level by
    level, as Reingold and Tilford do, which is narrower.
    """
    # A subtree's contour is its reach on both sides of its root, with a row for each level. A band
    # is a contour of one row.
    contours: dict[int, NDArray[np.float64]] = {}
    offsets = {}
    for node in reversed(list(extents)):
        contour = np.array([extents[node]])
        if node in children:
            first, second = (contours.pop(child) for child in children[node])
            shared = min(len(first), len(second))
            offset = offsets[node] = float((first[:shared, 1] + second[:shared, 0]).max()) / 2
            first, second = (
                first + np.array([offset, -offset]),
                second + np.array([-offset, offset]),
            )
            both = np.maximum(first[:shared], second[:shared])
            contour = np.concatenate([contour, both, first[shared:], second[shared:]])
        contours[node] = contour if interlock else contour.max(axis=0, keepdims=True)

    before, after = contours[0].max(axis=0).tolist()
    positions = {0: before}
    for node in extents:
        if node in children:
            middle, offset = positions[node], offsets[node]
            positions.update(zip(children[node], (middle - offset, middle + offset), strict=True))
    return positions, before + after


class BoxLayout:
    """Boxes of text with a row for each depth, as `plot_tree` draws them.

    Positions and widths are fractions of a picture whose natural size is ``inches``.
    """

    def __init__(self, children: Mapping[int, tuple[int, int]], texts: Mapping[int, str]) -> None:
        """``texts`` lists the nodes, parents first."""
        depths, extents, heights = {0: 0}, {}, np.zeros(len(texts))
        for node, text in texts.items():
            box, depth = text_scene(text), depths[node]
            depths |= dict.fromkeys(children.get(node, ()), depth + 1)
            half = (box.width + _SIDE_GAP) / 2
            extents[node], heights[depth] = (
                (half, half),
                max(heights[depth], box.height + _LEVEL_GAP),
            )
        xs, width = place_nodes(children, extents, interlock=True)
        ys, height = heights.cumsum() - heights / 2, heights.sum()
        self.inches = np.array([width, height]) / 72
        self.centres = {node: (xs[node] / width, 1 - ys[depths[node]] / height) for node in texts}
        self.widths = np.sum(list(extents.values()), axis=1) / width
        self.below_root = 1 - heights[0] / height
