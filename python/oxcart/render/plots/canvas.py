"""Paints with matplotlib, and keeps text in scale. Importing this module imports matplotlib."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch, Patch
from matplotlib.text import Annotation, Text

from oxcart.render.diagram.placement import BOX_PADDING, BoxLayout
from oxcart.render.diagram.scene import FONT_SIZE, INK, LINE_HEIGHT, Box, Label, Line, Part, Scene
from oxcart.render.plots.axes import LITERAL

_MARGIN = 8.0
_STROKE = 0.7
_SMALLEST_FONT, _LARGEST_FONT = 1, 20

_Sized = list[tuple[Text | Line2D | Patch, float]]
"""Artists, each with its font size or line width at scale 1."""


def fitted_axes(figure: Figure, scene: Scene) -> Axes:
    """Give a figure the scene's own size, and axes that fill it."""
    figure.set_size_inches((scene.width + 2 * _MARGIN) / 72, (scene.height + 2 * _MARGIN) / 72)
    figure.set_layout_engine("none")
    return figure.add_axes((0, 0, 1, 1))


def paint(ax: Axes, scene: Scene) -> None:
    """Fill the axes with a scene, whose points become their units."""
    ax.set_axis_off()
    ax.set(xlim=(-_MARGIN, scene.width + _MARGIN), ylim=(scene.height + _MARGIN, -_MARGIN))
    ax.set_aspect("equal")
    sized: _Sized = []
    for x, y, shape in _flattened(scene, 0, 0):
        if isinstance(shape, Label):
            sized.append((_text(ax, x, y, shape), shape.size))
        elif isinstance(shape, Line):
            xs, ys = zip(*((x + across, y + down) for across, down in shape.points), strict=True)
            line = Line2D(xs, ys, color=_colour(shape.colour), solid_capstyle="butt", zorder=1)
            sized.append((ax.add_line(line), shape.width))
        elif shape.width > 0:
            patch = FancyBboxPatch(
                (x + shape.x, y + shape.y),
                shape.width,
                shape.height,
                f"round,pad=0,rounding_size={shape.radius}",
                facecolor=shape.fill,
                edgecolor=shape.stroke,
            )
            ax.add_artist(patch)
            sized.append((patch, _STROKE))
    # Lines and boxes are painted in the scene's order, below all text.
    for order, (artist, _) in enumerate(sized):
        artist.set(zorder=1 + isinstance(artist, Text) + order / len(sized), in_layout=False)
    ax.apply_aspect()
    ax.add_artist(_Scaling(ax, sized, partial(_points_per_unit, ax)))


def _points_per_unit(ax: Axes, _: RendererBase | None) -> float:
    low, high = ax.get_xlim()
    return ax.bbox.width * 72 / ax.figure.dpi / abs(high - low)


def size_annotations(
    ax: Axes, annotations: Sequence[Annotation], layout: BoxLayout, font_size: float | None
) -> None:
    """Give `plot_tree`'s annotations this font size, or keep them as large as the axes allow."""
    patches = (patch for it in annotations for patch in (it.get_bbox_patch(), it.arrow_patch))
    # The scale is the font size.
    sized: _Sized = [(text, 1) for text in annotations]
    sized += [(patch, _STROKE / FONT_SIZE) for patch in patches if patch]
    if font_size is None:
        ax.add_artist(_Scaling(ax, sized, partial(_largest_font, ax, sized, layout)))
    else:
        _rescale(sized, font_size)


def _largest_font(
    ax: Axes, sized: _Sized, layout: BoxLayout, renderer: RendererBase | None
) -> float:
    """The largest font size at which no boxes overlap."""
    points = 72 / ax.figure.dpi
    boxes = [text for text, _ in sized if isinstance(text, Text) and text.get_bbox_patch()]
    room = layout.widths * ax.bbox.width * points
    size: float = min(*(FONT_SIZE * (ax.bbox.size / layout.inches) / ax.figure.dpi), _LARGEST_FONT)
    while size > _SMALLEST_FONT:
        _rescale(sized, size)
        # The layout estimates widths, and small glyphs are rounded to whole pixels, so measure.
        widths = [Text.get_window_extent(box, renderer).width * points for box in boxes]
        if (widths < room - 2 * BOX_PADDING * size).all():
            break
        size *= 0.9
    return size


def _text(ax: Axes, x: float, y: float, label: Label) -> Text:
    # Aligning on the last baseline keeps the position independent of ascenders and descenders.
    baseline = label.y + label.size * (LINE_HEIGHT * label.text.count("\n") / 2 + 0.35)
    return ax.text(
        x + label.x,
        y + baseline,
        label.text,
        ha=label.align,
        va="baseline",
        color=_colour(label.colour),
        fontweight="bold" if label.bold else "normal",
        linespacing=1.15,
        clip_on=True,
        **LITERAL,
    )


def _colour(colour: str) -> str:
    return to_hex(rcParams["text.color"]) if colour == INK else colour


def _flattened(
    scene: Scene, x: float, y: float
) -> Iterator[tuple[float, float, Label | Box | Line]]:
    for shape in scene.shapes:
        if isinstance(shape, Part):
            yield from _flattened(shape.scene, x + shape.x, y + shape.y)
        else:
            yield x, y, shape


class _Scaling(Artist):
    """Draws nothing, but rescales text and lines when the axes have been resized or zoomed."""

    zorder = -1

    def __init__(
        self, ax: Axes, sized: _Sized, scale: Callable[[RendererBase | None], float]
    ) -> None:
        super().__init__()
        self._ax, self._sized, self._scale = ax, sized, scale
        self._view: tuple[float, ...] = ()
        self._font_sizes: list[float | str] = []
        self.set_in_layout(False)
        self._update(None)

    def draw(self, renderer: RendererBase) -> None:
        self._update(renderer)

    def _update(self, renderer: RendererBase | None) -> None:
        view = (*self._ax.bbox.size, *self._ax.get_xlim(), self._ax.figure.dpi)
        if view == self._view:
            return
        texts = [artist for artist, _ in self._sized if isinstance(artist, Text)]
        # A font size that the caller has set since is theirs to keep.
        if not self._view or self._font_sizes == [text.get_fontsize() for text in texts]:
            _rescale(self._sized, self._scale(renderer))
            self._view, self._font_sizes = view, [text.get_fontsize() for text in texts]


def _rescale(sized: _Sized, scale: float) -> None:
    for artist, size in sized:
        if isinstance(artist, Text):
            artist.set_fontsize(max(size * scale, _SMALLEST_FONT))
        else:
            artist.set_linewidth(size * scale)
