"""The size of a tree's picture, and the places of its boxes."""

from collections.abc import Sequence

import numpy as np

from oxcart.render.describe.view import Visit
from oxcart.render.plots.layout import centres

_POINTS_PER_INCH = 72

# Lengths in points, at the font size that the layout is made for.
FONT_SIZE = 10
_SIDE_GAP = 20
_LEVEL_GAP = 40

PADDING = 0.5
"""Between a box and its text, in font sizes."""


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
        self.widths = widths / width
        self.below_root = 1 - heights[0] / height


def _extent(text: str) -> tuple[float, float]:
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    font, lines = FontProperties(size=FONT_SIZE), text.split("\n")
    width = max(text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines)
    # Hinting widens small text.
    return 1.05 * width, 1.2 * FONT_SIZE * len(lines)
