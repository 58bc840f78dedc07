"""Paints a scene with matplotlib. Importing this module imports matplotlib."""

from collections.abc import Iterator

from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch
from matplotlib.text import Text

from oxcart.render.diagram.scene import INK, LINE_HEIGHT, Box, Label, Line, Part, Scene
from oxcart.render.plots.axes import LITERAL

_MARGIN = 8.0
_STROKE = 0.7


def frame(figure: Figure, scene: Scene) -> Axes:
    """Give a figure the scene's own size, and axes that fill it."""
    figure.set_size_inches((scene.width + 2 * _MARGIN) / 72, (scene.height + 2 * _MARGIN) / 72)
    figure.set_layout_engine("none")
    return figure.add_axes((0, 0, 1, 1))


def paint(ax: Axes, scene: Scene) -> None:
    """Fill the axes with a scene, whose points become their units."""
    ax.set_axis_off()
    ax.set(xlim=(-_MARGIN, scene.width + _MARGIN), ylim=(scene.height + _MARGIN, -_MARGIN))
    ax.set_aspect("equal")
    sized: list[tuple[Text | Line2D | FancyBboxPatch, float]] = []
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
    ax.add_artist(_Scaling(ax, sized))


def _text(ax: Axes, x: float, y: float, label: Label) -> Text:
    # Placed by its last baseline, text does not move with the letters that it happens to have.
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
    """Draws nothing, but keeps text and lines in scale when the axes are resized or zoomed."""

    zorder = -1

    def __init__(self, ax: Axes, sized: list[tuple[Text | Line2D | FancyBboxPatch, float]]) -> None:
        super().__init__()
        self._ax, self._sized, self._scale = ax, sized, 0.0
        self.set_in_layout(False)
        ax.apply_aspect()
        self._rescale()

    def draw(self, renderer: RendererBase) -> None:
        self._rescale()

    def _rescale(self) -> None:
        low, high = self._ax.get_xlim()
        scale = self._ax.bbox.width * 72 / self._ax.figure.dpi / abs(high - low)
        if scale != self._scale:
            self._scale = scale
            for artist, size in self._sized:
                if isinstance(artist, Text):
                    artist.set_fontsize(max(size * scale, 1))
                else:
                    artist.set_linewidth(size * scale)
