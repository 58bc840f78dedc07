"""Keeps a tree's text as large as its axes allow. Importing this module imports matplotlib."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.text import Annotation, Text

from oxcart.render.plots.sketch import FONT_SIZE, PADDING, Sketch

_SMALLEST, _LARGEST = 1, 20


class Lettering(Artist):
    """Draws nothing, but resizes the annotations when a window or a layout has resized the axes."""

    zorder = -1

    def __init__(self, ax: Axes, sketch: Sketch, annotations: Sequence[Annotation]) -> None:
        super().__init__()
        self._ax, self._sketch, self._annotations = ax, sketch, annotations
        self._room: tuple[float, ...] = ()
        self._font_size: float | None = None
        self.set_in_layout(False)
        ax.add_artist(self)
        self._fit(None)

    def draw(self, renderer: RendererBase) -> None:
        self._fit(renderer)

    def _fit(self, renderer: RendererBase | None) -> None:
        pixels, dpi = np.array(self._ax.bbox.size), self._ax.figure.dpi
        if (*pixels, dpi) == self._room:
            return
        self._room = (*pixels, dpi)
        # A size that the caller has set since is theirs to keep.
        if self._font_size is not None and any(
            text.get_fontsize() != self._font_size for text in self._annotations
        ):
            return
        size = min(FONT_SIZE * (pixels / dpi / self._sketch.size).min(), _LARGEST)
        boxes = [text for text in self._annotations if text.get_bbox_patch()]
        while True:
            size = max(size, _SMALLEST)
            resize(self._annotations, size)
            # Small glyphs are rounded to whole pixels, so their widths have to be measured.
            spare = self._sketch.widths * pixels[0] - 2 * PADDING * size * dpi / 72
            widths = (Text.get_window_extent(box, renderer).width for box in boxes)
            if size == _SMALLEST or (np.fromiter(widths, float) < spare).all():
                break
            size *= 0.9
        self._font_size = size


def resize(annotations: Sequence[Annotation], size: float) -> None:
    """Set the font size, with lines and arrowheads to match."""
    for text in annotations:
        text.set_fontsize(size)
        for patch in (text.get_bbox_patch(), text.arrow_patch):
            if patch is not None:
                patch.set_linewidth(min(size / 12, 1))
